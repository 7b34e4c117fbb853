#include "check/edge_sizes.h"

#include "base/integers.h"
#include "check/test_sizes.h"
#include "ir/tiles.h"

enum {
  PAST_16_BIT_GRID = 65537,
  MOST_EDGE_ELEMENTS = 1 << 26,
  MOST_EMULATED_EDGE_ELEMENTS = 1 << 21,
  SEVERAL = 3,
  OTHER_ROWS = 4,  // shared among the leading dimensions, before an edge case sets one of them
  OUTER_ROWS = 2,
  LOOPING_GRID = 2,
};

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

static Scenario stretched(Scenario scenario, const char *title, int64_t pixels) {
  scenario.title = title;
  scenario.sizes = with_pixels(&scenario.sizes, larger(pixels, 1));
  return scenario;
}

// Into how many the launcher divides a slab, once it has been adapted to the scenario.
static int64_t chunks_at(const Check *check, const Scenario *scenario, int64_t pixels) {
  const Sizes sizes = with_pixels(&scenario->sizes, pixels);
  fnt_plan plan = {0};
  return fnt_plan_grid(&check->kernels->table, sizes.of, &plan) ? plan.words[fnt_slab_chunks] : INT64_MAX;
}

// The fewest whole vectors of pixels that make more than this many chunks.
static int64_t pixels_past(const Check *check, const Scenario *scenario, int64_t chunks, int64_t vector) {
  adapt_launcher(check->kernels, scenario);
  int64_t within = 0, past = 1;
  for (; chunks_at(check, scenario, past * vector) <= chunks; past *= 2) within = past;
  while (past - within > 1) {
    const int64_t middle = (within + past) / 2;
    if (chunks_at(check, scenario, middle * vector) > chunks) {
      past = middle;
    } else {
      within = middle;
    }
  }
  return past * vector;
}

// A small call would take one turn a chunk, and might be held on the chip. This one works as a huge one does.
static Scenario as_if_huge(Scenario scenario) {
  scenario.grid = LOOPING_GRID;
  scenario.falls_back = true;
  return scenario;
}

static int64_t pixels_in_a_vector(const Check *check) {
  const Sizes tuned = loosened(&check->task->sizes);
  return tuned.over.free >> (tuned.rank - 1) & 1 ? check->kernels->variant.on[AXIS_VECTOR] : 1;
}

// Rows that end around the end of a chunk, and rows of several.
static bool free_sizes(Check *check) {
  const Scenario one = small_scenario(check, "", 1);
  const Sizes tuned = loosened(&check->task->sizes);
  const int *on = check->kernels->variant.on;
  const int64_t vector = pixels_in_a_vector(check);
  const int64_t past_chunk = pixels_past(check, &one, chunks_at(check, &one, 1), vector);
  Scenario chained = as_if_huge(one);
  chained.data = DATA_CHANNELS;
  return run_if_affordable(check, stretched(one, "rows just short of a chunk", past_chunk - 2 * vector)) &&
         run_if_affordable(check, stretched(one, "rows just past a chunk", past_chunk)) &&
         run_if_affordable(check, stretched(chained, "odd rows just past a chunk", past_chunk | 1)) &&
         run_if_affordable(check, stretched(one, "rows of several chunks",
                                            pixels_past(check, &one, larger(on[AXIS_CLUSTER], SEVERAL), vector))) &&
         run_if_affordable(
             check, stretched(chained, "rows of several long chunks", pixels_past(check, &chained, SEVERAL, vector))) &&
         (!check->task->sizes.over.free ||
          run_if_affordable(check, stretched(one, "rows longer than the tuned ones", SEVERAL * sizes_pixels(&tuned))));
}

// Where rows lie side by side, more of them than a slab has.
static bool many_lanes(Check *check) {
  const int *on = check->kernels->variant.on;
  Scenario scenario = small_scenario(check, "rows side by side, past a slab", OUTER_ROWS);
  scenario.sizes.of[scenario.sizes.rank - 1] = (int64_t)(on[AXIS_LANES] + 1) * on[AXIS_VECTOR];
  return run_if_affordable(check, scenario);
}

// Such slabs go one by one, with some chunks of each put off.
static bool slabs_past_l2(Check *check) {
  Scenario scenario = as_if_huge(small_scenario(check, "rows too large for L2", OUTER_ROWS));
  scenario.outgrows_l2 = true;
  if (!scenario.sizes.over.free) return run_scenario(check, scenario);
  const int64_t pixels = pixels_past(check, &scenario, SEVERAL, pixels_in_a_vector(check));
  return run_if_affordable(check, stretched(scenario, scenario.title, pixels));
}

static bool spatial_edge_sizes(Check *check) {
  const Sizes tuned = loosened(&check->task->sizes);
  return odd_sizes(check) &&
         run_scenario(check, as_if_huge(small_scenario(check, "rows read again for each sweep", OUTER_ROWS))) &&
         slabs_past_l2(check) && (!tuned.over.free || free_sizes(check)) &&
         (last_outside_dim(&tuned) != tuned.rank - 1 || many_lanes(check));
}

// Rows that fill a tile of scales, and that end partway through the lines of a second.
static bool around_a_tile(Check *check, int dim) {
  const Routine *routine = task_routine(check->task);
  bool is_tiled = false;
  for (int i = 0; i < routine->operands.count; i++) is_tiled |= routine_operand(routine, i)->view.is_tiled;
  Scenario full = small_scenario(check, "a whole tile of rows", 1), more = small_scenario(check, "rows past a tile", 1);
  full.sizes.of[dim] = TILE_ROWS;
  more.sizes.of[dim] = TILE_ROWS + TILE_LINES + 1;
  return !is_tiled || (run_if_affordable(check, full) && run_if_affordable(check, more));
}

bool edge_sizes(Check *check) {
  const int *on = check->kernels->variant.on;
  const int last = last_outside_dim(&check->task->sizes);
  if (!none_and_many_rows(check)) return false;
  if (is_spatial(check->task->sizes.over)) return spatial_edge_sizes(check);
  if (!run_scenario(check, small_scenario(check, "one row", 1))) return false;
  if (last == NO_DIM) return true;
  if (!around_a_tile(check, last)) return false;
  if (on[AXIS_ROWS] > 2 && !with_one_size(check, "a row short of a block", 1, last, on[AXIS_ROWS] - 1)) return false;
  if (!with_one_size(check, "a row past a block", 1, last, on[AXIS_ROWS] + 1)) return false;
  Scenario looping = small_scenario(check, "many rows for each block", OTHER_ROWS);
  looping.grid = LOOPING_GRID;
  // Each block goes round its ring and on into the next lap, and one row is left over.
  const int iterations = on[AXIS_STAGES] + 2;
  looping.sizes.of[last] = LOOPING_GRID * on[AXIS_ROWS] * iterations + 1;
  return on[AXIS_GRID] == 0 || run_scenario(check, looping);
}
