#include "tune/regress.h"

#include <inttypes.h>
#include <math.h>
#include <time.h>

#include "base/integers.h"
#include "base/process.h"
#include "base/units.h"
#include "compile/nvrtc.h"
#include "schedule/legality.h"
#include "schedule/occupancy.h"
#include "store/choose.h"

// What it takes to build and run one finding's winner. `builds.op` is null if it cannot be.
typedef struct {
  Plan plan;
  Variant variant;
  WorkerSettings settings;
  Builds builds;
} Rebuild;

// One run of `regress`. `rebuilds` has an item for each finding.
typedef struct {
  Arena *arena;
  Findings findings;
  const RegressOptions *options;
  Rebuild *rebuilds;
  Worker worker;
} Regression;

static bool on_emulator(const Regression *run) { return run->options->settings.device.kind == DEVICE_EMULATOR; }

static void conclude(const Regression *run, Finding *finding, Verdict verdict, const char *detail) {
  finding->verdict = verdict;
  finding->detail = arena_printf(run->arena, "%s", detail);
}

// Only Ctrl-C stops the other winners too.
static bool note_obstacle(const Regression *run, Finding *finding, const Error *error) {
  if (error->status == STATUS_INTERRUPTED) return false;
  finding->obstacle = memcpy(NEW(run->arena, Error, 1), error, sizeof *error);
  return true;
}

// A spec's points lie next to each other, and share one reading of it.
static bool read_stored_spec(const Regression *run, int index, Error *error) {
  Finding *finding = &run->findings.items[index];
  const Winner *winner = &finding->stored;
  const Problem *last = index > 0 ? finding[-1].problem : NULL;
  if (last && strcmp(problem_spec(run->arena, last).text.data, winner->spec) == 0 &&
      strcmp(last->directory, winner->directory) == 0) {
    finding->problem = last;
    return true;
  }
  Problem *problem = NEW(run->arena, Problem, 1);
  const SpecText spec = winner_spec(winner);
  if (!spec_parse(run->arena, &spec, (Strings){0}, problem, error)) return FAIL_WITHIN(error, "its stored spec");
  finding->problem = problem;
  return true;
}

static bool find_task(Arena *arena, const Finding *finding, Task *task, Error *error) {
  Tasks tasks = {0};
  problem_add_tasks(arena, finding->problem, &tasks);
  for (int i = 0; i < tasks.count; i++) {
    *task = tasks.items[i];
    if (strcmp(task_key(task).hex, finding->stored.key) == 0) return true;
  }
  return FAIL_INPUT(error, "no point of its stored spec has its key; search it again");
}

// An error here is the winner's alone.
static bool prepare(const Regression *run, int index, Error *error) {
  Finding *finding = &run->findings.items[index];
  Rebuild *rebuild = &run->rebuilds[index];
  Plan *plan = &rebuild->plan;
  if ((!finding->problem && !read_stored_spec(run, index, error)) ||
      !find_task(run->arena, finding, &plan->task, error) ||
      !kernel_op(run->arena, task_routine(&plan->task), &plan->task.sizes, &plan->op, error) ||
      !variant_parse(finding->stored.variant, &rebuild->variant, error))
    return false;
  if (finding->check_values && !check_options_hash(finding->problem, &plan->check_hash, error)) {
    const Error cause = *error;
    return FAIL_INPUT(error, "%s; `fntune db prune` or `db remove` drops a winner that is not wanted", cause.message);
  }
  const char *objection = variant_objection(&rebuild->variant, &plan->op.profile);
  if (objection) return FAIL_INPUT(error, "its variant cannot run it: %s; search it again", objection);
  rebuild->settings = run->options->settings;
  rebuild->settings.warm = strcmp(finding->stored.cache, "warm") == 0;
  if (on_emulator(run)) rebuild->settings.device.limits = gpu_typical((int)finding->stored.arch);
  rebuild->builds =
      full_builds(&(Worker){.settings = rebuild->settings}, plan, LIST_OF_ONE(Variants, &rebuild->variant));
  if (!finding->check_values) rebuild->builds.for_emulator = rebuild->builds.both_kernels = false;
  finding->rebuilt.source_hash = arena_printf(run->arena, "%s", variant_source_hash(&plan->op, &rebuild->variant).hex);
  return true;
}

// A worker learns its settings with each task, but its architecture only once.
static Worker *worker_for(Regression *run, const Rebuild *rebuild) {
  if (run->worker.settings.device.limits.arch != rebuild->settings.device.limits.arch) worker_stop(&run->worker);
  run->worker.settings = rebuild->settings;
  return &run->worker;
}

static void show_progress(const Regression *run, int index) {
  if (run->options->on_progress) run->options->on_progress(&run->rebuilds[index].plan.task, index, run->findings.count);
}

// With no clock to go by, these two are the signs of a slower kernel.
static void compare_resources(const Regression *run, Finding *finding, const Rebuild *rebuild) {
  const Winner *then = &finding->stored, *now = &finding->rebuilt;
  const Plan *plan = &rebuild->plan;
  const GpuLimits *gpu = &rebuild->settings.device.limits;
  const int had = running_blocks(&rebuild->variant, &plan->op.profile, &plan->task.sizes, gpu, (int)then->registers),
            has = running_blocks(&rebuild->variant, &plan->op.profile, &plan->task.sizes, gpu, (int)now->registers);
  Text text = {.arena = run->arena};
  if (now->spilled_bytes > then->spilled_bytes) {
    text_printf(&text, "it spills %" PRId64 " bytes, up from %" PRId64, now->spilled_bytes, then->spilled_bytes);
  } else if (has < had) {
    text_printf(&text, "with %" PRId64 " registers, up from %" PRId64 ", a multiprocessor runs %d blocks, down from %d",
                now->registers, then->registers, has, had);
  }
  if (text.length > 0) conclude(run, finding, VERDICT_SLOWER, text_string(&text));
}

static bool check_rebuild(Regression *run, int index, Error *error) {
  Finding *finding = &run->findings.items[index];
  const Rebuild *rebuild = &run->rebuilds[index];
  Checked checked;
  const Build *build = &checked.build;
  const Reply *reply = &checked.reply;
  show_progress(run, index);
  if (!check_built(finding->check_values ? worker_for(run, rebuild) : NULL, &rebuild->builds, 0, &checked, error))
    return note_obstacle(run, finding, error);
  if (build->compiled) {
    finding->rebuilt.cubin_hash = arena_printf(run->arena, "%s", build->hash.hex);
    finding->rebuilt.registers = build->registers;
    finding->rebuilt.spilled_bytes = build->spilled_bytes;
  }
  if (reply->outcome != OUTCOME_PASSED) {
    conclude(run, finding, reply->outcome == OUTCOME_WRONG ? VERDICT_WRONG : VERDICT_BROKEN, reply->error.message);
  } else if (on_emulator(run)) {
    compare_resources(run, finding, rebuild);
  } else if (winner_is_quick(&finding->stored)) {
    finding->detail = "it is from a quick search, so there is no time to compare";
  }
  return not_interrupted(error);
}

// As many winners as there are jobs compile ahead of the one that is being checked.
static bool check_all(Regression *run, Error *error) {
  const int count = run->findings.count, jobs = run->options->jobs;

  int started = 0, checked = 0;
  bool going = true;
  for (; going && checked < count; checked++) {
    for (; started < smaller(count, checked + jobs); started++) {
      Builds *builds = &run->rebuilds[started].builds;
      if (builds->op) builds_start(run->arena, builds, (int)divide_up(jobs, count));
    }
    if (!run->rebuilds[checked].builds.op) continue;
    going = check_rebuild(run, checked, error);
    builds_stop(&run->rebuilds[checked].builds);
  }
  // After Ctrl-C, some are still compiling.
  for (int i = checked; i < started; i++) {
    if (run->rebuilds[i].builds.op) builds_stop(&run->rebuilds[i].builds);
  }
  return going;
}

static bool race_rebuild(void *context, int index, Timing *timing, Error *error) {
  Regression *run = context;
  Rebuild *rebuild = &run->rebuilds[index];
  Reply reply;
  show_progress(run, index);
  if (!worker_ask(worker_for(run, rebuild), &rebuild->plan.task, REQUEST_RACE, LIST_OF_ONE(Variants, &rebuild->variant),
                  &reply, error))
    return note_obstacle(run, &run->findings.items[index], error);
  if (reply.outcome == OUTCOME_PASSED) {
    *timing = (Timing){.us = reply.us[0], .copy_us = reply.copy_us};
  } else {
    conclude(run, &run->findings.items[index], VERDICT_BROKEN, reply.error.message);
  }
  return true;
}

static void stop_worker(void *run) { worker_stop(&((Regression *)run)->worker); }

static void note_speed(const Regression *run, Finding *finding, const Speed *speed) {
  finding->speed = *speed;
  finding->rebuilt.us = speed->timing.us;
  finding->rebuilt.copy_us = speed->timing.copy_us;
  if (fabs(speed->change) <= run->options->threshold) return;
  const char *doubt = speed->verdict == VERDICT_OK ? "not twice past the noise, which is" : "twice, with noise of";
  conclude(run, finding, speed->verdict,
           arena_printf(run->arena, "time / copy %s by %.1f%%, %s %.1f%%", speed->change > 0 ? "grew" : "fell",
                        PERCENT * fabs(speed->change), doubt, PERCENT * speed->noise));
}

static bool time_all(Regression *run, Error *error) {
  const Findings findings = run->findings;
  Speed *speeds = NEW(run->arena, Speed, findings.count);
  for (int i = 0; i < findings.count; i++) {
    const Winner *stored = &findings.items[i].stored;
    if (findings.items[i].verdict == VERDICT_OK && !findings.items[i].obstacle)
      speeds[i].stored = (Timing){.us = stored->us, .copy_us = stored->copy_us};
  }
  if (!judge_speeds(speeds, findings.count, run->options->threshold,
                    &(Timer){.race = race_rebuild, .start_afresh = stop_worker, .context = run}, error))
    return false;
  for (int i = 0; i < findings.count; i++) note_speed(run, &findings.items[i], &speeds[i]);
  return true;
}

bool regress(Arena *arena, Findings findings, const RegressOptions *options, Error *error) {
  Regression run = {
      .arena = arena, .findings = findings, .options = options, .rebuilds = NEW(arena, Rebuild, findings.count)};
  for (int i = 0; i < findings.count; i++) {
    Finding *finding = &findings.items[i];
    NvrtcInfo nvrtc;
    if (!nvrtc_find((int)finding->stored.arch, &nvrtc, error)) {
      if (!note_obstacle(&run, finding, error)) return false;
      continue;
    }
    Winner *rebuilt = &finding->rebuilt;
    *rebuilt = finding->stored;
    rebuilt->us = rebuilt->copy_us = 0;
    rebuilt->cubin_hash = finding->detail = "";
    rebuilt->nvrtc = arena_printf(arena, "%s", nvrtc.version);
    rebuilt->driver = options->settings.device.driver;
    rebuilt->stored_at = time(NULL);
    if (!prepare(&run, i, error)) conclude(&run, finding, VERDICT_BROKEN, error->message);
  }
  const bool done = check_all(&run, error) && (on_emulator(&run) || time_all(&run, error));
  worker_stop(&run.worker);
  return done;
}
