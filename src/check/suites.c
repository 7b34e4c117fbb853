#include "check/suites.h"

#include "base/integers.h"
#include "check/edge_sizes.h"
#include "check/test_sizes.h"
#include "reference/run.h"
#include "tensor/tensor_file.h"

const char *const SUITE_NAMES[SUITE_COUNT] = {"smoke", "shapes", "hard values", "repeatability", "edge sizes", "files"};

enum {
  FEW_ELEMENTS = 1 << 16,
  EMULATED_BYTES = 1 << 24,      // of one operand at the tuned strides
  MOST_HARD_ELEMENTS = 1 << 20,  // that are all compared
  MOST_MISSING_GRADIENTS = 2,
  FEW_ROWS = 11,  // a prime, so that the last block is seldom full
  VERY_FEW_ROWS = 6,
  GPU_EXTRA_RUNS = 18,
  EMULATOR_EXTRA_RUNS = 1,
};
static const uint64_t EVERY_OTHER_BIT = 0x5555555555555555;

static int64_t few_rows(const Sizes *tuned) {
  const Sizes one = with_rows(tuned, 1);
  return larger(FEWEST_ROWS, smaller(FEW_ROWS, FEW_ELEMENTS / sizes_columns(&one)));
}
static int64_t very_few_rows(const Sizes *sizes) { return smaller(VERY_FEW_ROWS, few_rows(sizes)); }

Scenario tuned_scenario(const Task *task, const DeviceInfo *device, uint64_t seed) {
  Scenario scenario = {.title = "the tuned sizes",
                       .sizes = task->sizes,
                       .arrangement = ARRANGE_AS_TUNED,
                       .arranged_operand = EVERY_OPERAND,
                       .is_screening = true,
                       .seed = seed};
  if (device->kind == DEVICE_CUDA) return scenario;
  const Sizes few = with_rows(&task->sizes, few_rows(&task->sizes));
  scenario.sizes.over = few.over;
  for (int dim = 0; dim < few.rank; dim++) scenario.sizes.of[dim] = smaller(few.of[dim], task->sizes.of[dim]);
  shrink_tables(task_routine(task), &scenario.sizes);
  for (int i = 0; i < task_routine(task)->operands.count; i++) {
    const Operand *operand = routine_operand(task_routine(task), i);
    if (operand->has_strides && place_operand(operand, &scenario.sizes, ARRANGE_AS_TUNED, 0).bytes > EMULATED_BYTES)
      scenario.arrangement = ARRANGE_PADDED;
  }
  return scenario;
}

static bool smoke(Check *check) {
  return run_scenario(check, small_scenario(check, "a few rows", few_rows(&check->task->sizes)));
}

// Where the values lie must not change a bit of the result.
static bool same_when_arranged(Check *check, Scenario scenario, const char *title, Arrangement arrangement,
                               int operand) {
  const uint64_t expected = check->checksum;
  scenario.title = title;
  scenario.arrangement = arrangement;
  scenario.arranged_operand = operand;
  scenario.known_right = &check->samples;
  return run_scenario(check, scenario) &&
         (check->checksum == expected || FAIL(check->error, STATUS_FAILED, "%s: %s", title, OTHER_BITS));
}

static bool shapes(Check *check) {
  const Routine *routine = task_routine(check->task);
  const Scenario plain = small_scenario(check, "contiguous operands", very_few_rows(&check->task->sizes));
  if (!run_scenario(check, tuned_scenario(check->task, &check->kernels->rig->info, check->seed)) ||
      !run_scenario(check, plain) || !same_when_arranged(check, plain, "padded rows", ARRANGE_PADDED, EVERY_OPERAND) ||
      !same_when_arranged(check, plain, "odd row strides", ARRANGE_ODD_ROWS, EVERY_OPERAND) ||
      !same_when_arranged(check, plain, "transposed operands", ARRANGE_TRANSPOSED, EVERY_OPERAND)) {
    return false;
  }
  for (int i = 0; i < routine->operands.count; i++) {
    const Operand *operand = routine_operand(routine, i);
    if (!(view_is_per_column(&operand->view) || operand->view.is_tiled) || operand->overwrites != NO_OPERAND) continue;
    const char *title = arena_printf(check->kernels->arena, "%s moved by one element", operand->name);
    if (!same_when_arranged(check, plain, title, ARRANGE_SHIFTED, i)) return false;
  }
  for (int parity = 0; check->task->direction == BACKWARD && parity < 2; parity++) {
    Scenario some = plain;
    some.title = "every other gradient null";
    some.null_gradients = EVERY_OTHER_BIT << parity;
    if (!run_scenario(check, some)) return false;
  }
  return true;
}

static Scenario with_data(const Check *check, const char *title, int64_t rows, DataKind data) {
  Scenario scenario = small_scenario(check, title, rows);
  scenario.data = data;
  const bool some_suffice = has_row_kinds(data) && sizes_elements(&scenario.sizes) > MOST_HARD_ELEMENTS;
  scenario.compared_rows = some_suffice ? rows : sizes_rows(&scenario.sizes);
  return scenario;
}

// A shape may have fewer rows than there are kinds, as one scale for a whole tensor has.
static bool with_each_kind(Check *check, Scenario scenario, int first_kind, int kinds) {
  const int64_t rows = smaller(scenario.compared_rows, sizes_rows(&scenario.sizes));
  for (int64_t skipped = rows < kinds ? first_kind - 1 : 0; skipped < kinds - 1; skipped += rows) {
    scenario.skipped_kinds = (int)skipped;
    if (!run_scenario(check, scenario)) return false;
  }
  return true;
}

// Boundary values always run, for their ties. The rest run only while a condition has a side left to take.
static bool other_sides(Check *check) {
  static const struct {
    const char *title;
    DataKind data;
  } extremes[] = {{"zero inputs", DATA_ZERO},
                  {"huge inputs", DATA_HUGE},
                  {"zero inputs, divisors too", DATA_ALL_ZERO},
                  {"huge inputs, divisors too", DATA_ALL_HUGE}};
  const int64_t rows = very_few_rows(&check->task->sizes);
  const int draws = boundary_draws(check->task);
  for (int draw = 0; draw < draws; draw++) {
    Scenario scenario =
        with_data(check, "values at which conditions turn", larger(FEWEST_ROWS, rows / draws), DATA_BOUNDARY);
    scenario.seed += draw;
    if (!run_scenario(check, scenario)) return false;
  }
  for (int i = 0; i < COUNT_OF(extremes) && !conditions_all_taken(&check->conditions); i++) {
    if (!run_scenario(check, with_data(check, extremes[i].title, rows, extremes[i].data))) return false;
  }
  return true;
}

// Only a slope that is not finite tells a missing gradient from one of zeros.
static bool missing_gradients(Check *check, Scenario scenario) {
  const Graph *graph = &task_routine(check->task)->graph;
  scenario.title = "a null gradient on rows with zeros, NaN and infinity";
  int tried = 0;
  for (NodeId id = 0; id < graph->nodes.count && tried < MOST_MISSING_GRADIENTS; id++) {
    if (graph_node(graph, id).op != OP_GIVEN) continue;
    scenario.null_gradients = 1ULL << graph_node(graph, id).index;
    if (!run_scenario(check, scenario)) return false;
    tried++;
  }
  return true;
}

// An index with a single element needs a call for each hard value.
static bool hard_indexes(Check *check) {
  const Routine *routine = task_routine(check->task);
  if (routine_picks(routine) == 0) return true;
  Scenario scenario = small_scenario(check, "indexes that miss and repeat", FEWEST_ROWS), empty = scenario;
  int calls = 1;
  for (int i = 0; i < routine->operands.count; i++) {
    if (!routine_indexes_by(routine, i)) continue;
    const View *view = &routine_operand(routine, i)->view;
    if (view_dims(view) == 0) {
      calls = HARD_INDEXES;
    } else if (view_elements(view, &scenario.sizes) < HARD_INDEXES) {
      scenario.sizes.of[__builtin_ctz(view_dims(view))] = HARD_INDEXES;
    }
  }
  scenario.has_hard_indexes = empty.has_hard_indexes = true;
  scenario.compared_rows = sizes_rows(&scenario.sizes);
  for (int call = 0; call < calls; call++, scenario.seed++) {
    if (!run_scenario(check, scenario)) return false;
  }
  empty.title = "empty tables";
  for (int i = 0; i < empty.sizes.picked; i++) empty.sizes.of[empty.sizes.rank + i] = 0;
  return run_scenario(check, empty);
}

// NaN would hide the other rows in a sum over them, so it comes in a scenario of its own.
static bool hard_values(Check *check) {
  const Scenario finite = with_data(check, "tiny, large, constant and lopsided rows", FINITE_ROW_KINDS, DATA_HARD);
  const Scenario others = with_data(check, "rows with NaN and infinity", ALL_ROW_KINDS, DATA_NOT_FINITE);
  Scenario channels = small_scenario(check, "channels whose means differ widely", FEWEST_ROWS);
  channels.data = DATA_CHANNELS;
  return with_each_kind(check, finite, ROW_TINY, FINITE_ROW_KINDS) &&
         with_each_kind(check, others, ROW_WITH_NAN, ALL_ROW_KINDS) &&
         (!is_spatial(channels.sizes.over) || run_scenario(check, channels)) && missing_gradients(check, others) &&
         hard_indexes(check) && other_sides(check);
}

static bool repeatability(Check *check) {
  const DeviceInfo *device = &check->kernels->rig->info;
  Scenario scenario = tuned_scenario(check->task, device, check->seed + SUITE_REPEATABILITY);
  scenario.title = "run after run";
  scenario.extra_runs = device->kind == DEVICE_CUDA ? GPU_EXTRA_RUNS : EMULATOR_EXTRA_RUNS;
  return run_scenario(check, scenario);
}

bool read_check_file(Arena *arena, const Problem *problem, const char *path, Tensors *tensors, Sizes *sizes,
                     Error *error) {
  if (!tensors_read(arena, path, problem, tensors, error) ||
      !sizes_from_tensors(arena, problem, tensors, path, sizes, error))
    return false;
  for (int i = 0; i < problem->written.operands.count; i++) {
    const Operand *operand = routine_operand(&problem->written, i);
    if (operand_is_written(operand) && operand_is_picked(operand) &&
        !find_stored_rows(arena, operand, sizes, tensors, &(OwnRows){0}, error))
      return FAIL_WITHIN(error, "%s", path);
  }
  return true;
}

static bool run_file(Check *check, Arena *arena, const char *path) {
  const Problem *problem = check->task->problem;
  Tensors tensors = {0};
  Scenario scenario = small_scenario(check, path, 1);
  if (!read_check_file(arena, problem, path, &tensors, &scenario.sizes, check->error)) return false;
  if (!sizes_share_kernels(&scenario.sizes, &check->task->sizes)) return true;
  if (check->task->direction == BACKWARD) reference_run(arena, &problem->routines[FORWARD], &scenario.sizes, &tensors);
  scenario.given = &tensors;
  scenario.compared_rows = sizes_rows(&scenario.sizes);
  return run_scenario(check, scenario);
}

static bool files(Check *check) {
  const Strings *paths = &check->task->problem->check.files;
  bool passed = true;
  for (int i = 0; passed && i < paths->count; i++) {
    Arena arena = {0};
    passed = run_file(check, &arena, paths->items[i]);
    arena_free(&arena);
  }
  return passed;
}

bool check_variant(const Task *task, Kernels *kernels, uint64_t seed, CheckReport *report, Error *error) {
  static bool (*const suites[SUITE_COUNT])(Check *) = {smoke, shapes, hard_values, repeatability, edge_sizes, files};
  Check check = {.task = task,
                 .kernels = kernels,
                 .seed = seed,
                 .report = report,
                 .error = error,
                 .conditions = conditions_new(kernels->arena, task)};
  for (*report = (CheckReport){0}; report->reached < SUITE_COUNT; report->reached++) {
    if (!suites[report->reached](&check)) return FAIL_WITHIN(error, "%s", SUITE_NAMES[report->reached]);
  }
  conditions_report(&check.conditions, &report->coverage);
  return true;
}
