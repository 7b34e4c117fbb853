#include "check/check.h"

#include "base/integers.h"
#include "check/test_sizes.h"

Scenario small_scenario(const Check *check, const char *title, int64_t rows) {
  return (Scenario){.title = title,
                    .sizes = with_rows(&check->task->sizes, rows),
                    .arrangement = ARRANGE_CONTIGUOUS,
                    .arranged_operand = EVERY_OPERAND,
                    .seed = check->seed + check->report->reached};
}

// A variant may rely on its fixed sizes to fit on the chip, so a test can shrink those but not stretch them.
static void keep_within_fixed(const Sizes *tuned, Sizes *sizes) {
  for (int dim = 0; dim < tuned->rank; dim++) {
    if (is_fixed_dim(tuned->over, tuned->rank, dim)) sizes->of[dim] = smaller(sizes->of[dim], tuned->of[dim]);
  }
}

bool run_scenario(Check *check, Scenario scenario) {
  keep_within_fixed(&check->task->sizes, &scenario.sizes);
  if (!scenario.given && !scenario.is_screening) shrink_tables(task_routine(check->task), &scenario.sizes);
  Arena arena = {0};
  Fixture *fixture = NEW(&arena, Fixture, 1);
  CheckReport *report = check->report;
  const bool is_plain =
      scenario.data == DATA_PLAIN && !scenario.given && !scenario.null_gradients && !scenario.has_hard_indexes;
  // Slack is measured on plain data alone.
  Coverage ignored = {0};
  Coverage *coverage = is_plain ? &report->coverage : &ignored;
  scenario.conditions = &check->conditions;
  const bool passed = fixture_new(&arena, check->kernels->rig, check->task, &scenario, fixture, check->error) &&
                      examine(fixture, check->kernels, coverage, &check->checksum, check->error);
  if (!passed)
    error_prefix(check->error, "%s, %s", scenario.title, sizes_text(&arena, check->task->problem, &scenario.sizes));
  if (passed) check->samples = fixture->right_results.items[0];
  report->passed[report->reached] += passed;
  arena_free(&arena);
  return passed;
}
