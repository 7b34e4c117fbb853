// The persistent schedule: a fixed grid, in which each block takes row after row and holds each in registers. So it can
// keep broadcast operands and sums over rows there too, and copy the next rows ahead into a ring of `stages` in shared
// memory. It is the usual winner backward.

#include "base/integers.h"
#include "schedule/held_row.h"
#include "schedule/tile.h"

enum { LEAST_CP_ASYNC_BYTES = 4 };
// A grid rounds the distance up to whole turns, and one is enough. Beyond a deep ring, rows leave L2 unread.
enum { ONE_TURNS_MIB = 2, MOST_STAGES_WITH_PREFETCH = 2 };

static int most_stages(const Variant *variant) {
  return variant->on[AXIS_COPY] == COPY_REALIGN ? 1 : AXES[AXIS_STAGES].most;
}

static const char *objection(const Variant *variant, const Profile *profile) {
  const int *on = variant->on;
  const bool has_ring = on[AXIS_STAGES] > 0;
  if (on[AXIS_GRID] == 0) return "the persistent schedule needs a grid";
  if (has_ring && on[AXIS_VECTOR] * profile->narrowest_streamed < LEAST_CP_ASYNC_BYTES)
    return "stages need loads of 4 bytes or more";
  if (on[AXIS_STAGES] > most_stages(variant)) return "rows are realigned in at most one stage";
  if (!has_ring && on[AXIS_COPY] == COPY_BULK) return "the persistent schedule's bulk copies need stages";
  return held_row_objection(variant, profile);
}

static bool is_usual(const Workload *workload, const Variant *so_far, Axis axis, int value) {
  switch (axis) {
    case AXIS_STAGES: return value <= most_stages(so_far);
    case AXIS_GRID: return value > 0;
    case AXIS_PREFETCH:
      return value == 0 || (value == ONE_TURNS_MIB && workload->profile->sums > 0 &&
                            so_far->on[AXIS_STAGES] <= MOST_STAGES_WITH_PREFETCH);
    default: return true;
  }
}

// Three things use the same bytes: the tile; the plain ring, which an older GPU runs in place of bulk copies; and,
// after the last row, the exchange of sums between a block's rows.
static int64_t shared_bytes(const Variant *variant, const Profile *profile) {
  const int64_t step_columns = (int64_t)variant_block_threads(variant) * variant->on[AXIS_VECTOR];
  const int64_t plain_stages = variant->on[AXIS_COPY] == COPY_REALIGN ? 0 : variant->on[AXIS_STAGES];
  const int64_t plain_ring = plain_stages * variant_steps(variant, profile) * step_columns * profile->streamed_bytes;
  const int64_t rows = variant->on[AXIS_ROWS];
  const int64_t all_sums = (rows > 1 ? rows : 0) * variant_slice_columns(variant, profile) * profile->sums;
  const int64_t exchanged = variant_overlaps_sums(variant, profile) ? all_sums : profile->sums > 0 ? step_columns : 0;
  const int64_t exchange = exchanged * (int64_t)sizeof(float);
  return larger(tile_end(variant, profile), tile_start(variant, profile) + larger(plain_ring, exchange));
}

// Broadcast operands that are loaded once must be the same for all of a block's rows.
static unsigned outer_dims(const Variant *variant, const Profile *profile) {
  return variant->on[AXIS_LOADS] == LOADS_EARLY ? profile->reused_dims : 0;
}

// With no sums, bulk copies gain on plain loads only where their rings fill the shared memory. Measured on an H100:
// between 50 and 75 MB the fullest ring wins by 2 to 4%.
static const double UNFILLED_RING_COST_PER_OCTAVE = 0.05;
static const SweetSpot BULK_HELD_COLUMNS = {.least = 8, .most = 48, .per_octave = 0.1};
// Broadcast operands are read again for every row.
static const double LATE_LOADS_COST = 0.1;
// Those that change from row to row are then not in the cache either. Chosen, not fitted, as is the next.
static const double LATE_TABLES_COST = 0.1;
// No ring fetches ahead what an index picks, so each turn waits for it. Measured on an H100, with rotary tables.
static const double PICKS_COST = 0.15;
// With sums, each turn then waits for memory; and a bulk ring's barrier holds the block's rows in step.
static const double NO_RING_COST = 0.2, BULK_WITH_SUMS_COST = 0.04;
// For each stage that no block has the rows to use.
static const double IDLE_STAGE_COST = 0.02;
// With no sums it must beat many short-lived blocks, which takes small blocks that fetch well ahead.
static const SweetSpot THREADS_WITHOUT_SUMS = {.least = 64, .most = 128, .per_octave = 0.04};
static const double UNDER_TWO_STAGES_COST = 0.05;

static double bulk_ring_cost(const Estimate *estimate) {
  const SweetSpot full_ring = {
      .least = estimate->workload->gpu->shared_bytes, .most = INFINITY, .per_octave = UNFILLED_RING_COST_PER_OCTAVE};
  return cost_outside(full_ring, held_row_bytes_in_flight(estimate)) +
         cost_outside(BULK_HELD_COLUMNS, estimate->held_columns);
}

static void add_cost(const Estimate *estimate, double *cost) {
  const int *on = estimate->variant->on;
  const Profile *profile = estimate->workload->profile;
  const double turns = ceil(estimate->grid.turns), useful_stages = turns > 1 ? turns : 0;
  *cost += IDLE_STAGE_COST * fmax(on[AXIS_STAGES] - useful_stages, 0);
  if (profile->sums > 0 && on[AXIS_STAGES] == 0 && turns > 1) *cost += NO_RING_COST;
  if (profile->sums > 0 && on[AXIS_COPY] == COPY_BULK) *cost += BULK_WITH_SUMS_COST;
  if (estimate->latency_bound) {
    held_row_add_latency_cost(estimate, cost);
    return;
  }
  const bool has_sums = profile->sums > 0;
  *cost += on[AXIS_COPY] == COPY_BULK && !has_sums ? bulk_ring_cost(estimate) : held_row_bandwidth_cost(estimate);
  if (held_row_loads_late(estimate))
    *cost += LATE_LOADS_COST + (has_sums && reuses_beyond_sums(profile) ? LATE_TABLES_COST : 0);
  if (routine_picks(profile->routine) > 0) *cost += PICKS_COST;
  if (has_sums) return;
  *cost += cost_outside(THREADS_WITHOUT_SUMS, variant_block_threads(estimate->variant)) +
           (on[AXIS_STAGES] < smaller(2, most_stages(estimate->variant)) ? UNDER_TWO_STAGES_COST : 0);
}

const Schedule persistent_schedule = {
    .device_struct = "Persistent",
    .order_of_additions = HELD_ROW_ORDER,
    .overlaps_rows_and_sums = true,
    .cluster_cost = HELD_ROW_CLUSTER_COST,
    .objection = objection,
    .is_usual = is_usual,
    .hold = held_row_hold,
    .shared_bytes = shared_bytes,
    .outer_dims = outer_dims,
    .held_vectors = variant_steps,
    .add_cost = add_cost,
};
