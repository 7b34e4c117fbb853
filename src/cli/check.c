// fntune check

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

#include "base/process.h"
#include "cli/context.h"
#include "cli/output.h"
#include "cli/slack.h"
#include "schedule/shortlist.h"
#include "tune/search.h"

enum { GPU_VARIANTS = 8, EMULATOR_VARIANTS = 3 };

// One task of one combination of `check.vary`, with the variants to check.
typedef struct {
  const char *op;
  Strings overrides;  // the user's, then those of `check.vary`
  Plan plan;
  Variants variants;
} Case;
typedef LIST(Case) Cases;

// One run of `check`.
typedef struct {
  Arena *arena;
  const Options *options;
  Worker worker;
  cJSON *results;
  int checked, failed;
  Error *error;
} Checker;

static Strings with_variation(Arena *arena, const Options *options, Strings varied) {
  Strings overrides = {0};
  for (int i = 0; i < options->overrides.count; i++) *PUSH(arena, &overrides) = options->overrides.items[i];
  for (int i = 0; i < varied.count; i++) *PUSH(arena, &overrides) = varied.items[i];
  if (varied.count > 0) *PUSH(arena, &overrides) = "check.vary=null";
  return overrides;
}

static bool add_cases(Arena *arena, const char *op, const SpecText *spec, Strings overrides, Cases *cases,
                      Error *error) {
  Problem *problem = NEW(arena, Problem, 1);
  Hash unused;
  if (!spec_parse(arena, spec, overrides, problem, error) || !check_options_hash(problem, &unused, error)) return false;
  Tasks tasks = {0};
  problem_add_tasks(arena, problem, &tasks);
  for (int i = 0; i < tasks.count; i++)
    *PUSH(arena, cases) = (Case){.op = op, .overrides = overrides, .plan.task = tasks.items[i]};
  return true;
}

static bool read_cases(Arena *arena, const Options *options, Cases *cases, Error *error) {
  if (options->arguments.count < 2) return FAIL_INPUT(error, "check needs a spec; see `fntune check --help`");
  for (int i = 1; i < options->arguments.count; i++) {
    const char *op = options->arguments.items[i];
    SpecText spec;
    Problem problem;
    if (!find_spec(arena, options, op, &spec, error) || !spec_parse(arena, &spec, options->overrides, &problem, error))
      return false;
    const Variations variations = problem_variations(arena, &problem);
    for (int n = 0; n < variations.count; n++) {
      if (add_cases(arena, op, &spec, with_variation(arena, options, variations.items[n]), cases, error)) continue;
      return problem.check.vary ? FAIL_WITHIN(error, "in one combination of check.vary") : false;
    }
  }
  return true;
}

static Variants sample_of(Arena *arena, const Options *options, const Plan *plan, const GpuLimits *gpu) {
  Arena scratch = {0};
  const Variants legal = legal_variants(&scratch, &plan->task, &plan->op.profile, gpu);
  const Variants sample = sample_variants(arena, legal, options->sample, options->seed);
  arena_free(&scratch);
  return sample;
}

// --variant checks the passes that it can run, of which there must be one.
static bool plan_cases(Arena *arena, const Options *options, const DeviceInfo *device, Cases cases, Error *error) {
  const int usual = options->given[OPTION_EXHAUSTIVE] ? INT_MAX
                    : device->kind == DEVICE_CUDA     ? GPU_VARIANTS
                                                      : EMULATOR_VARIANTS;
  bool any = false;
  for (Case *item = cases.items; item < cases.items + cases.count; item++) {
    Variant variant;
    if (!plan_task(arena, &item->plan.task, &device->limits, &item->plan, error)) return false;
    if (options->sample) {
      item->variants = sample_of(arena, options, &item->plan, &device->limits);
    } else if (!options->given[OPTION_VARIANT]) {
      item->variants = shortlist(arena, item->plan.ranked, options->max_variants ? options->max_variants : usual);
    } else if (given_variant(options, &item->plan.op.profile, &variant, error)) {
      *PUSH(arena, &item->variants) = variant;
    }
    any |= item->variants.count > 0;
  }
  return any;
}

static const char *reproducer(const Checker *checker, const Case *item, const char *variant) {
  const Task *task = &item->plan.task;
  const WorkerSettings *settings = &checker->worker.settings;
  Text text = {.arena = checker->arena};
  text_put(&text, command_line(checker->arena, checker->options, "check", item->op, item->overrides));
  for (int dim = 0; task->problem->points.count > 1 && dim < size_count(task->problem); dim++) {
    text_printf(&text, " --set sizes.%s=%" PRId64, task->problem->dims[dim], task->sizes.of[dim]);
  }
  text_printf(&text, " --variant '%s' --seed %" PRIu64, variant, settings->seed);
  if (settings->device.kind == DEVICE_CUDA) {
    text_printf(&text, " --device cuda:%d", settings->device.ordinal);
  } else {
    text_printf(&text, " --device emulator --arch sm_%d", settings->device.limits.arch);
  }
  return text_string(&text);
}

static void report(Checker *checker, const Case *item, const char *variant, const Checked *checked) {
  const Build *build = &checked->build;
  const Reply *reply = &checked->reply;
  const Task *task = &item->plan.task;
  const bool passed = reply->outcome == OUTCOME_PASSED, ran = !checker->options->given[OPTION_COMPILE_ONLY];
  Text line = {.arena = checker->arena};
  cJSON *result = results_add(checker->results);
  cJSON_AddStringToObject(result, "name", task->problem->name);
  cJSON_AddStringToObject(result, "pass", DIRECTION_NAMES[task->direction]);
  cJSON_AddItemToObject(result, "sizes", sizes_json(task->problem, &task->sizes));
  cJSON_AddItemToObject(result, "device", text_or_null(ran ? checker->worker.settings.device.name : NULL));
  cJSON_AddNumberToObject(result, "arch", checker->worker.settings.device.limits.arch);
  cJSON_AddStringToObject(result, "variant", variant);
  cJSON_AddStringToObject(result, "outcome", passed && !ran ? "compiled" : OUTCOME_NAMES[reply->outcome]);
  cJSON_AddNumberToObject(result, "registers", build->registers);
  cJSON *suites = cJSON_AddObjectToObject(result, "stages");
  for (Suite suite = 0; suite < reply->report.reached; suite++) {
    cJSON_AddNumberToObject(suites, SUITE_NAMES[suite], reply->report.passed[suite]);
    if (reply->report.passed[suite] > 0) text_printf(&line, "%s ok, ", SUITE_NAMES[suite]);
  }
  if (!passed) {
    const char *command = reproducer(checker, item, variant);
    cJSON_AddStringToObject(result, "message", reply->error.message);
    cJSON_AddStringToObject(result, "reproduce", command);
    text_printf(&line, "FAILED (%s)\n    %s\n    To reproduce it: %s", OUTCOME_NAMES[reply->outcome],
                reply->error.message, command);
  } else if (ran) {
    describe_slack(checker->arena, task, &reply->report.coverage, result, &line);
  } else {
    text_printf(&line, "compiles for sm_%d, %d registers%s", checker->worker.settings.device.limits.arch,
                build->registers, build->spilled_bytes ? ", spills" : "");
  }
  checker->checked++;
  checker->failed += !passed;
  if (!checker->options->given[OPTION_JSON]) printf("  %s: %s\n", variant, text_string(&line));
}

static bool run_case(Checker *checker, const Case *item) {
  const Options *options = checker->options;
  const bool only_compiles = options->given[OPTION_COMPILE_ONLY];
  if (!options->given[OPTION_JSON]) {
    printf("%s", task_text(checker->arena, &item->plan.task));
    // Those of `check.vary`, but not the last, which only removes that key.
    for (int i = options->overrides.count; i < item->overrides.count - 1; i++) printf(" %s", item->overrides.items[i]);
    printf("\n");
  }
  Builds builds = full_builds(&checker->worker, &item->plan, item->variants);
  builds.for_emulator &= !only_compiles;
  builds_start(checker->arena, &builds, options->jobs);
  bool going = true;
  Coverage coverage = {0};
  for (int i = 0; going && i < item->variants.count; i++) {
    Checked checked;
    fflush(stdout);
    progress_show(&item->plan.task, i, item->variants.count);
    going = check_built(only_compiles ? NULL : &checker->worker, &builds, i, &checked, checker->error) &&
            not_interrupted(checker->error);
    progress_clear();
    if (going && checked.reply.outcome == OUTCOME_PASSED) coverage = checked.reply.report.coverage;
    if (going) report(checker, item, variant_text(checker->arena, &item->variants.items[i]), &checked);
  }
  builds_stop(&builds);
  warn_if_slack(checker->arena, &item->plan.task, coverage);
  return going;
}

static bool run_check(Arena *arena, const Options *options, Error *error) {
  Checker checker = {.arena = arena, .options = options, .results = results_new(arena), .error = error};
  WorkerSettings *settings = &checker.worker.settings;
  Cases cases = {0};
  if (!read_cases(arena, options, &cases, error)) return false;
  if (options->given[OPTION_COMPILE_ONLY]) {
    settings->device = local_device(options);
  } else if (!find_device(options, settings, error)) {
    return false;
  }
  if (!plan_cases(arena, options, &settings->device, cases, error)) return false;
  interrupts_catch();
  bool going = true;
  for (int i = 0; going && i < cases.count; i++)
    going = cases.items[i].variants.count == 0 || run_case(&checker, &cases.items[i]);
  worker_stop(&checker.worker);
  if (!going) return false;
  if (options->given[OPTION_JSON]) {
    results_print(arena, checker.results);
  } else {
    printf("%d of %d variants %s\n", checker.checked - checker.failed, checker.checked,
           options->given[OPTION_COMPILE_ONLY] ? "compile" : arena_printf(arena, "pass on %s", settings->device.name));
  }
  return checker.failed == 0 || FAIL(error, STATUS_FAILED, "%d of %d variants failed", checker.failed, checker.checked);
}

const Command CHECK_COMMAND = {
    .name = "check",
    .usage = "OP...",
    .summary = "Check variants against the fp64 reference, suite by suite. Nothing is stored.",
    .example = "fntune check spec.json --max-variants 20",
    .options = TAKES(MAX_VARIANTS) | TAKES(EXHAUSTIVE) | TAKES(SAMPLE) | TAKES(COMPILE_ONLY) | TAKES(VARIANT) |
               TAKES(SEED) | TAKES(TIMEOUT) | TAKES(SET),
    .run = run_check};
