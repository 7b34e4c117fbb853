// fntune search

#include <limits.h>
#include <math.h>
#include <stdio.h>

#include "base/process.h"
#include "base/units.h"
#include "cli/context.h"
#include "cli/noted_specs.h"
#include "cli/output.h"
#include "tune/tune.h"

enum { GPU_VARIANTS = 80, GPU_OVERTIME = 32, QUICK_VARIANTS = 12, EMULATOR_VARIANTS = 3 };

static bool read_problems(Arena *arena, const Options *options, Tasks *tasks, Error *error) {
  if (options->arguments.count < 2) return FAIL_INPUT(error, "search needs a spec; see `fntune search --help`");
  for (int i = 1; i < options->arguments.count; i++) {
    SpecText spec;
    Problem *problem = NEW(arena, Problem, 1);
    if (!find_spec(arena, options, options->arguments.items[i], &spec, error) ||
        !spec_parse(arena, &spec, options->overrides, problem, error))
      return false;
    problem_add_tasks(arena, problem, tasks);
  }
  return true;
}

// This shard's tasks, each with what comes of it.
typedef struct {
  Plans plans;
  LIST(Tuned) outcomes;
} Agenda;

// A point's two passes stay in one shard. A quick search goes on without a task that cannot be planned.
static bool plan_tasks(Arena *arena, const Options *options, const Tuner *tuner, Tasks tasks, Agenda *agenda,
                       Error *error) {
  Plans *plans = &agenda->plans;
  const GpuLimits *gpu = &tuner->worker.settings.device.limits;
  Hash check_hash = {{0}};
  for (int i = 0, point = -1; i < tasks.count; i++) {
    const Task *task = &tasks.items[i];
    if ((i == 0 || task->problem != task[-1].problem) && !check_options_hash(task->problem, &check_hash, error))
      return false;
    if (task->direction == FORWARD) point++;
    if (point % options->shards != options->shard) continue;
    Plan *plan = PUSH(arena, plans);
    Tuned *tuned = PUSH(arena, &agenda->outcomes);
    *plan = (Plan){.check_hash = check_hash, .number = plans->count};
    *tuned = tuned_new(arena, tuner, task);
    if (plan_outline(arena, task, plan, error) &&
        (!space_may_be_empty(task, &plan->op.profile) || plan_rank(arena, gpu, plan, error)))
      continue;
    if (!options->given[OPTION_QUICK]) return false;
    tuned->error = *error;
  }
  for (int i = 0; i < plans->count; i++) plans->items[i].out_of = plans->count;
  return true;
}

static void show_progress(const Plan *plan, int done, int total) {
  Arena arena = {0};
  progress_show_after(arena_printf(&arena, "%d of %d: ", plan->number, plan->out_of), &plan->task, done, total);
  arena_free(&arena);
}

static void add_result(Table *table, cJSON *results, const Tuned *tuned) {
  cJSON *result = results_add_winner(results, &tuned->winner), *rejections = cJSON_CreateObject();
  Text reasons = {.arena = table->arena};
  int rejected = 0;
  for (Outcome outcome = OUTCOME_WRONG; outcome < OUTCOME_COUNT; outcome++) {
    int count = 0;
    for (int i = 0; i < tuned->trials.count; i++)
      count += strcmp(tuned->trials.items[i].outcome, OUTCOME_NAMES[outcome]) == 0;
    if (count == 0) continue;
    text_printf(&reasons, "%s%d %s", rejected ? ", " : "", count, OUTCOME_NAMES[outcome]);
    cJSON_AddNumberToObject(rejections, OUTCOME_NAMES[outcome], count);
    rejected += count;
  }
  cJSON_AddItemToObject(result, "error", text_or_null(tuned->error.status != STATUS_OK ? tuned->error.message : NULL));
  cJSON_AddBoolToObject(result, "cached", tuned->cached);
  cJSON_AddNumberToObject(result, "tried", tuned->trials.count);
  cJSON_AddNumberToObject(result, "rejected", rejected);
  cJSON_AddItemToObject(result, "rejections", rejections);
  cJSON_AddNumberToObject(result, "seconds", round(tuned->seconds * MS_PER_SECOND) / MS_PER_SECOND);
  table_add_winner(table, &tuned->winner);
  table_add(table, "%s", tuned->cached ? "cached" : arena_printf(table->arena, "%d", tuned->trials.count));
  table_add(table, "%s", rejected ? text_string(&reasons) : "-");
}

static void report_first_fault(Arena *arena, const Task *task, const Trials *trials) {
  for (const Trial *trial = trials->items; trial < trials->items + trials->count; trial++) {
    if (!outcome_is_fault(trial->outcome)) continue;
    notify("%s: rejected %s (%s): %s", task_text(arena, task), trial->variant, trial->outcome, trial->detail);
    return;
  }
}

// What has come of the tasks so far.
typedef struct {
  Table table;
  cJSON *results;
  int answered;  // tasks that were searched or cached, with a winner or without
  int none_passed;
  Error obstacle;  // the last failure of any other kind; the earlier ones have been notified
} Summary;

static void note_obstacle(Summary *summary, const Error *error) {
  const bool is_new = strcmp(summary->obstacle.message, error->message) != 0;
  if (summary->obstacle.status != STATUS_OK && is_new) notify("%s", summary->obstacle.message);
  summary->obstacle = *error;
}

static void note_failure(Arena *arena, Summary *summary, const Task *task, Tuned *tuned) {
  Error *error = &tuned->error;
  if (tuned->none_passed) {
    summary->none_passed++;
    return;
  }
  if (error->status == STATUS_MISSING) error_prefix(error, "%s", task_text(arena, task));
  note_obstacle(summary, error);
}

static bool conclude(const Summary *summary, int tasks, Error *error) {
  const bool obstructed = summary->obstacle.status != STATUS_OK;
  if (summary->none_passed > 0) {
    error_set(error, STATUS_FAILED, "no variant passed for %d of %d points", summary->none_passed, tasks);
    if (obstructed) notify("%s", error->message);
  }
  if (obstructed) *error = summary->obstacle;
  return !obstructed && summary->none_passed == 0;
}

// Only Ctrl-C, or a database that takes no more winners, ends a search early. A quick one has done all its tasks by
// then, so each of them gets a result.
static bool tune_all(Arena *arena, const Options *options, Tuner *tuner, Plans plans, Tuned *outcomes, Error *error) {
  const bool quick = options->given[OPTION_QUICK];
  Summary summary = {.table = {.arena = arena, .alignment = WINNER_ALIGNMENT "rl"}, .results = results_new(arena)};
  table_add_each(&summary.table, WINNER_HEADINGS "|tried|rejected");
  NotedSpecs noted = {0};
  if (quick) tune_quickly(arena, tuner, plans, outcomes);
  for (int i = 0; i < plans.count; i++) {
    const Task *task = &plans.items[i].task;
    Tuned *tuned = &outcomes[i];
    const bool found = quick ? tuned->error.status == STATUS_OK : tune(arena, tuner, &plans.items[i], tuned);
    progress_clear();
    if (!found) note_failure(arena, &summary, task, tuned);
    if (!quick && (tuned->error.status == STATUS_INTERRUPTED || tuned->error.status == STATUS_INPUT)) break;
    summary.answered += found || tuned->trials.count > 0;
    report_first_fault(arena, task, &tuned->trials);
    warn_if_slack(arena, task, tuned->coverage);
    add_result(&summary.table, summary.results, tuned);
    if (found && !note_spec(arena, tuner->store, task->problem, &noted, error)) note_obstacle(&summary, error);
  }
  if (!quick && summary.answered == 0 && plans.count > 0) return conclude(&summary, plans.count, error);
  if (options->given[OPTION_JSON]) {
    results_print(arena, summary.results);
  } else {
    printf("Device: %s\n", tuner->worker.settings.device.name);
    table_print(&summary.table);
  }
  return conclude(&summary, plans.count, error);
}

static bool run_search(Arena *arena, const Options *options, Error *error) {
  Tasks tasks = {0};
  Agenda agenda = {0};
  Tuner *tuner = NEW(arena, Tuner, 1);
  const DeviceInfo *device = &tuner->worker.settings.device;
  if (!read_problems(arena, options, &tasks, error) || !open_database(arena, options, &tuner->store, error) ||
      !find_device(options, &tuner->worker.settings, error) ||
      !plan_tasks(arena, options, tuner, tasks, &agenda, error)) {
    return false;
  }
  // Whatever merges the shards expects a database from each.
  if (agenda.plans.count == 0 && !file_exists(options->database) &&
      !store_merge(tuner->store, (Strings){0}, &(MergeCounts){0}, error))
    return false;
  tuner->worker.settings.quick = options->given[OPTION_QUICK];
  const int usual = options->given[OPTION_EXHAUSTIVE] ? INT_MAX
                    : device->kind != DEVICE_CUDA     ? EMULATOR_VARIANTS
                    : options->given[OPTION_QUICK]    ? QUICK_VARIANTS
                                                      : GPU_VARIANTS;
  tuner->search =
      (SearchOptions){.jobs = options->jobs,
                      .max_variants = options->max_variants ? options->max_variants : usual,
                      .overtime = options->max_variants ? 0 : GPU_OVERTIME,
                      .sample = options->sample,
                      .backward_climb = device->kind == DEVICE_CUDA && !options->max_variants ? QUICK_VARIANTS : 0,
                      .budget = options->budget,
                      .on_progress = show_progress};
  tuner->force = options->given[OPTION_FORCE];
  interrupts_catch();
  const bool searched = tune_all(arena, options, tuner, agenda.plans, agenda.outcomes.items, error);
  worker_stop(&tuner->worker);
  return searched;
}

const Command SEARCH_COMMAND = {
    .name = "search",
    .usage = "OP...",
    .summary =
        "Tune each point of each spec, and store the winners. A point that is tuned already is not searched again.",
    .example = "fntune search flux_gated_adaln --set sizes.T=8192",
    .options = TAKES(BUDGET) | TAKES(MAX_VARIANTS) | TAKES(EXHAUSTIVE) | TAKES(SAMPLE) | TAKES(QUICK) | TAKES(FORCE) |
               TAKES(SHARD) | TAKES(CACHE) | TAKES(SEED) | TAKES(TIMEOUT) | TAKES(SET),
    .run = run_search};
