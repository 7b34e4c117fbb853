#include "check/suites.h"

#include "base/integers.h"
#include "check/test_sizes.h"
#include "reference/run.h"
#include "tensor/tensor_file.h"

const char *const SUITE_NAMES[SUITE_COUNT] = {"smoke", "shapes", "hard values", "repeatability", "edge sizes", "files"};

enum {
  FEW_ELEMENTS = 1 << 16,
  FEWEST_ROWS = 3,
  EMULATED_BYTES = 1 << 24,  // of one operand at the tuned strides
  PAST_16_BIT_GRID = 65537,
  MOST_EDGE_ELEMENTS = 1 << 26,
  MOST_EMULATED_EDGE_ELEMENTS = 1 << 21,
  MOST_HARD_ELEMENTS = 1 << 20,  // that are all compared
  SEVERAL = 3,
  MOST_MISSING_GRADIENTS = 2,
  FEW_ROWS = 11,  // a prime, so that the last block is seldom full
  VERY_FEW_ROWS = 6,
  OTHER_ROWS = 4,  // shared among the leading dimensions, before an edge case sets one of them
  OUTER_ROWS = 2,
  LOOPING_GRID = 2,
  GPU_EXTRA_RUNS = 18,
  EMULATOR_EXTRA_RUNS = 1,
};
static const uint64_t EVERY_OTHER_BIT = 0x5555555555555555;

// One variant on its way through the suites.
typedef struct {
  const Task *task;
  Kernels *kernels;
  uint64_t seed;
  CheckReport *report;
  Error *error;
  uint64_t checksum;  // of the last scenario
  Hash samples;       // its results in the rows that were compared
  Conditions conditions;
} Check;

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
  for (int dim = 0; dim < few.rank; dim++) scenario.sizes.of[dim] = smaller(few.of[dim], task->sizes.of[dim]);
  for (int i = 0; i < task_routine(task)->operands.count; i++) {
    const Operand *operand = routine_operand(task_routine(task), i);
    if (operand->has_strides && place_operand(operand, &scenario.sizes, ARRANGE_AS_TUNED, 0).bytes > EMULATED_BYTES)
      scenario.arrangement = ARRANGE_PADDED;
  }
  return scenario;
}

static Scenario small_scenario(const Check *check, const char *title, int64_t rows) {
  return (Scenario){.title = title,
                    .sizes = with_rows(&check->task->sizes, rows),
                    .arrangement = ARRANGE_CONTIGUOUS,
                    .arranged_operand = EVERY_OPERAND,
                    .seed = check->seed + check->report->reached};
}

static bool run_scenario(Check *check, Scenario scenario) {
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
    if (!view_is_per_column(&operand->view) || operand->overwrites != NO_OPERAND) continue;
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

// NaN would hide the other rows in a sum over them, so it comes in a scenario of its own.
static bool hard_values(Check *check) {
  const Scenario finite = with_data(check, "tiny, large, constant and lopsided rows", FINITE_ROW_KINDS, DATA_HARD);
  const Scenario others = with_data(check, "rows with NaN and infinity", ALL_ROW_KINDS, DATA_NOT_FINITE);
  Scenario channels = small_scenario(check, "channels whose means differ widely", FEWEST_ROWS);
  channels.data = DATA_CHANNELS;
  return with_each_kind(check, finite, ROW_TINY, FINITE_ROW_KINDS) &&
         with_each_kind(check, others, ROW_WITH_NAN, ALL_ROW_KINDS) &&
         (!is_spatial(channels.sizes.over) || run_scenario(check, channels)) && missing_gradients(check, others) &&
         other_sides(check);
}

static bool repeatability(Check *check) {
  const DeviceInfo *device = &check->kernels->rig->info;
  Scenario scenario = tuned_scenario(check->task, device, check->seed + SUITE_REPEATABILITY);
  scenario.title = "run after run";
  scenario.extra_runs = device->kind == DEVICE_CUDA ? GPU_EXTRA_RUNS : EMULATOR_EXTRA_RUNS;
  return run_scenario(check, scenario);
}

static bool with_one_size(Check *check, const char *title, int64_t others, int dim, int64_t size) {
  Scenario scenario = small_scenario(check, title, others);
  scenario.sizes.of[dim] = size;
  return run_scenario(check, scenario);
}

static bool on_gpu(const Check *check) { return check->kernels->rig->info.kind == DEVICE_CUDA; }

static bool run_if_affordable(Check *check, Scenario scenario) {
  const int64_t most = on_gpu(check) ? MOST_EDGE_ELEMENTS : MOST_EMULATED_EDGE_ELEMENTS;
  return sizes_elements(&scenario.sizes) > most || run_scenario(check, scenario);
}

static bool none_and_many_rows(Check *check) {
  const Sizes *tuned = &check->task->sizes;
  for (int dim = 0; dim < tuned->rank; dim++) {
    if (row_has_dim(tuned->over, tuned->rank, dim)) continue;
    Scenario many = small_scenario(check, "many rows", 1);
    many.sizes = with_pixels(&many.sizes, 1);
    many.sizes.of[dim] = PAST_16_BIT_GRID;
    if (!with_one_size(check, "no rows", OTHER_ROWS, dim, 0) || (on_gpu(check) && !run_if_affordable(check, many)))
      return false;
  }
  return true;
}

// Sizes that no vector divides, along the free dimensions and along the last that is outside the row.
static bool odd_sizes(Check *check) {
  static const int sizes[] = {1, 7, 63};
  const int last = last_outside_dim(&check->task->sizes);
  for (int i = 0; i < COUNT_OF(sizes); i++) {
    Scenario scenario = small_scenario(check, "odd sizes", i == 0 ? 1 : FEWEST_ROWS);
    scenario.sizes = with_pixels(&scenario.sizes, sizes[i]);
    if (last != NO_DIM && (last == scenario.sizes.rank - 1 || !scenario.sizes.over.free))
      scenario.sizes.of[last] = sizes[i];
    if (!run_if_affordable(check, scenario)) return false;
  }
  return true;
}

static Scenario stretched(const Check *check, const char *title, int64_t rows, int64_t pixels) {
  Scenario scenario = small_scenario(check, title, rows);
  scenario.sizes = with_pixels(&scenario.sizes, larger(pixels, 1));
  return scenario;
}

// Rows that end around the end of a chunk, and rows of more chunks than one cluster holds.
static bool free_sizes(Check *check) {
  const Variant *variant = &check->kernels->variant;
  const Sizes small = with_rows(&check->task->sizes, 1);
  const int64_t chunk = chunk_pixels(&small, variant), cluster = chunk * larger(variant->on[AXIS_CLUSTER], 1);
  const bool vectors_take_pixels = small.over.free >> (small.rank - 1) & 1;
  const int64_t step = vectors_take_pixels ? variant->on[AXIS_VECTOR] : 1, whole = chunk / step * step;
  Scenario several = stretched(check, "rows of several chunks", OUTER_ROWS, round_up(SEVERAL * cluster + 1, step));
  several.data = DATA_CHANNELS;
  return run_if_affordable(check, stretched(check, "rows just short of a chunk", 1, whole - step)) &&
         run_if_affordable(check, stretched(check, "rows just past a chunk", 1, whole + step)) &&
         run_if_affordable(check, several) &&
         run_if_affordable(check, stretched(check, "odd rows of several chunks", 1, (SEVERAL * cluster) | 1)) &&
         run_if_affordable(check, stretched(check, "rows longer than the tuned ones", 1,
                                            SEVERAL * sizes_pixels(&check->task->sizes)));
}

// Where rows lie side by side, more of them than a block takes.
static bool many_lanes(Check *check) {
  const int *on = check->kernels->variant.on;
  Scenario scenario = small_scenario(check, "rows side by side, past a block", OUTER_ROWS);
  scenario.sizes.of[scenario.sizes.rank - 1] = (int64_t)(on[AXIS_THREADS] + 1) * on[AXIS_VECTOR];
  return run_if_affordable(check, scenario);
}

static bool spatial_edge_sizes(Check *check) {
  const Sizes *tuned = &check->task->sizes;
  return odd_sizes(check) && (!tuned->over.free || free_sizes(check)) &&
         (last_outside_dim(tuned) != tuned->rank - 1 || many_lanes(check));
}

static bool edge_sizes(Check *check) {
  const int *on = check->kernels->variant.on;
  const int last = last_outside_dim(&check->task->sizes);
  if (!none_and_many_rows(check)) return false;
  if (is_spatial(check->task->sizes.over)) return spatial_edge_sizes(check);
  if (!run_scenario(check, small_scenario(check, "one row", 1))) return false;
  if (last == NO_DIM) return true;
  if (on[AXIS_ROWS] > 2 && !with_one_size(check, "a row short of a block", 1, last, on[AXIS_ROWS] - 1)) return false;
  if (!with_one_size(check, "a row past a block", 1, last, on[AXIS_ROWS] + 1)) return false;
  Scenario looping = small_scenario(check, "many rows for each block", OTHER_ROWS);
  looping.grid = LOOPING_GRID;
  // Each block goes round its ring and on into the next lap, and one row is left over.
  const int iterations = on[AXIS_STAGES] + 2;
  looping.sizes.of[last] = LOOPING_GRID * on[AXIS_ROWS] * iterations + 1;
  return on[AXIS_GRID] == 0 || run_scenario(check, looping);
}

bool read_check_file(Arena *arena, const Problem *problem, const char *path, Tensors *tensors, Sizes *sizes,
                     Error *error) {
  return tensors_read(arena, path, problem, tensors, error) &&
         sizes_from_tensors(arena, problem, tensors, path, sizes, error);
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
