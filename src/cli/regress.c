// fntune regress

#include "tune/regress.h"

#include "base/integers.h"
#include "base/process.h"
#include "base/units.h"
#include "cli/context.h"
#include "cli/findings.h"
#include "cli/output.h"
#include "cli/selection.h"
#include "device/busy.h"
#include "store/label.h"

static const double USUAL_THRESHOLD_PERCENT = 5;

static bool check_usage(Arena *arena, const Options *options, Error *error) {
  const char *junit = options->given[OPTION_JUNIT];
  if (options->sample && options->given[OPTION_UPDATE])
    return FAIL_INPUT(error, "--update stores only what has been checked, so it does not go with --sample");
  if (junit && strcmp(junit, "-") == 0) return FAIL_INPUT(error, "--junit needs a file, since the results take stdout");
  if (!junit) return true;
  return spares_inputs(options, junit, error) && (file_exists(path_directory(arena, junit)) ||
                                                  FAIL_INPUT(error, "--junit %s: make its directory first", junit));
}

// A GPU can judge only the winners that its own model timed.
static bool choose_findings(Arena *arena, const Options *options, Store *store, const DeviceInfo *device,
                            Findings *findings, Error *error) {
  Selection selection = {0};
  if (!select_winners(arena, options, store, device->kind == DEVICE_CUDA ? device : NULL, &selection, error))
    return false;
  for (int i = 0; i < selection.count; i++)
    *PUSH(arena, findings) = (Finding){.stored = *selection.items[i].winner, .problem = selection.items[i].problem};
  // Selection sampling (Knuth's Algorithm S): each is as likely to be checked as any other.
  uint64_t state = options->seed;
  int wanted = options->sample ? options->sample : findings->count;
  for (int i = 0; i < findings->count; i++) {
    findings->items[i].check_values = random_selects(&state, wanted, findings->count - i);
    wanted -= findings->items[i].check_values;
  }
  return true;
}

// The history is a convenience, so failing to keep it fails no run.
static void record_run(Arena *arena, Store *store, const DeviceInfo *device, Findings findings) {
  RegressionRuns runs = {0};
  Error error;
  if (!store_keeps_history(store) || !store_check_writable(store, &error)) return;
  for (const Finding *finding = findings.items; finding < findings.items + findings.count; finding++) {
    *PUSH(arena, &runs) = (RegressionRun){.winner = finding->rebuilt,
                                          .run_at = finding->rebuilt.stored_at,
                                          .run_on = device->name,
                                          .verdict = VERDICT_NAMES[finding->verdict],
                                          .detail = finding_text(arena, finding)};
  }
  if (!history_add(store, runs, &error)) notify("warning: this run was not recorded: %s", error.message);
}

static bool update_winners(Arena *arena, Store *store, Findings findings, Error *error) {
  Winners winners = {0};
  for (int i = 0; i < findings.count; i++) {
    Winner updated;
    if (finding_update(&findings.items[i], &updated)) *PUSH(arena, &winners) = updated;
  }
  if (winners.count > 0 && !store_amend(store, winners, error)) return false;
  notify("updated %d of %d winners", winners.count, findings.count);
  return true;
}

// Leaves only those that have a verdict. False if there were others: the last is the error, and the rest are notified.
static bool drop_unjudged(Arena *arena, Findings *findings, Error *error) {
  int judged = 0;
  for (int i = 0; i < findings->count; i++) {
    const Finding *finding = &findings->items[i];
    if (!finding->obstacle) {
      findings->items[judged++] = *finding;
      continue;
    }
    const Winner *winner = &finding->stored;
    const bool follows_another = judged < i;
    if (follows_another) notify("%s", error->message);
    error_set(error, finding->obstacle->status, "%s %s %s: %s", winner->name, winner->pass,
              winner_sizes_text(arena, winner), finding->obstacle->message);
  }
  const bool all_judged = judged == findings->count;
  findings->count = judged;
  return all_judged;
}

static bool run_regress(Arena *arena, const Options *options, Error *error) {
  const double start = seconds_now();
  const bool update = options->given[OPTION_UPDATE];
  Options no_fallback = *options;
  if (options->device == DEVICE_AUTO) no_fallback.device = DEVICE_CUDA;
  RegressOptions how = {.jobs = options->jobs,
                        .threshold = (options->threshold > 0 ? options->threshold : USUAL_THRESHOLD_PERCENT) / PERCENT,
                        .on_progress = progress_show};
  const DeviceInfo *device = &how.settings.device;
  Store *store;
  Findings findings = {0};
  if (!find_device(&no_fallback, &how.settings, error) || !check_usage(arena, options, error) ||
      !open_database(arena, options, &store, error) ||
      !choose_findings(arena, options, store, device, &findings, error) ||
      (update && !store_check_writable(store, error)))
    return false;
  device_warn_if_busy(device);
  interrupts_catch();
  const bool judged = regress(arena, findings, &how, error);
  progress_clear();
  if (!judged) return false;
  Error obstacle = {0};
  const bool all_judged = drop_unjudged(arena, &findings, &obstacle);
  if (findings.count == 0) return FAIL(error, obstacle.status, "%s", obstacle.message);
  (options->given[OPTION_JSON] ? findings_print_json : findings_print_table)(arena, findings, device);
  record_run(arena, store, device, findings);
  const char *junit = options->given[OPTION_JUNIT];
  if ((junit && !findings_write_junit(arena, findings, device, seconds_now() - start, junit, error)) ||
      (update && !update_winners(arena, store, findings, error)))
    return false;
  if (!all_judged) return FAIL(error, obstacle.status, "%s", obstacle.message);
  int alarms = 0;
  for (int i = 0; i < findings.count; i++) alarms += verdict_is_alarm(findings.items[i].verdict);
  return alarms == 0 || FAIL(error, STATUS_FAILED, "%d of %d winners have regressed", alarms, findings.count);
}

const Command REGRESS_COMMAND = {.name = "regress",
                                 .usage = "[OP...]",
                                 .summary =
                                     "Rebuild, check and time the stored winners, and fail if one is slower or wrong. "
                                     "On the emulator, new spills and lost occupancy count as slower.",
                                 .example = "fntune regress --junit regress.xml",
                                 .options = TAKES(THRESHOLD) | TAKES(SAMPLE) | TAKES(UPDATE) | TAKES(JUNIT) |
                                            TAKES(GPU) | TAKES(CACHE) | TAKES(SEED) | TAKES(TIMEOUT) | TAKES(SET),
                                 .run = run_regress};
