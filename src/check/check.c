#include "check/check.h"

#include "check/test_sizes.h"

Scenario small_scenario(const Check *check, const char *title, int64_t rows) {
  return (Scenario){.title = title,
                    .sizes = with_rows(&check->task->sizes, rows),
                    .arrangement = ARRANGE_CONTIGUOUS,
                    .arranged_operand = EVERY_OPERAND,
                    .seed = check->seed + check->report->reached};
}

bool run_scenario(Check *check, Scenario scenario) {
  Arena arena = {0};
  Fixture *fixture = NEW(&arena, Fixture, 1);
  CheckReport *report = check->report;
  const bool is_plain = scenario.data == DATA_PLAIN && !scenario.given && !scenario.null_gradients;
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
