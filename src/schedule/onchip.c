// The onchip schedule, for spatial rows: a block or a cluster loads a slab once and keeps it in registers. A call whose
// slabs are too large for that runs as the chained schedule would. With a `grid`, each block first fetches to L2 what
// the block that many later will load.
#include <math.h>
#include <stddef.h>

#include "schedule/schedule.h"
#include "schedule/slab.h"
#include "schedule/slab_estimates.h"

static const char *objection(const Variant *variant, const Profile *profile) {
  const int *on = variant->on;
  if (on[AXIS_TURNS] > 0) return "the onchip schedule has no turns";
  return slab_objection(variant, profile);
}

static bool is_usual(const Workload *workload, const Variant *so_far, Axis axis, int value) {
  if (axis == AXIS_TURNS) return value == 0;
  if (axis == AXIS_GRID) return value <= workload->gpu->multiprocessors;
  if (axis == AXIS_BLOCKS) {
    const int most = slab_most_blocks(so_far, workload->profile);
    return workload->profile->kept_bytes > 0 && most > 0 ? value == most : value == 0;
  }
  if (axis == AXIS_CLUSTER) return value == 1 || workload->gpu->arch >= FIRST_CLUSTER_ARCH;
  if (axis != AXIS_STEPS) return slab_is_usual(workload, so_far, axis, value);
  // The tuned slab fits, with work for every block.
  Variant whole = *so_far;
  whole.on[AXIS_STEPS] = value;
  return slab_is_usual(workload, so_far, axis, value) && whole.on[AXIS_LANES] > 0 && slab_walkers(&whole) > 0 &&
         slab_batches(&whole, workload->profile) == whole.on[AXIS_CLUSTER];
}

// Few columns a thread do not repay its share of each meeting.
static const SweetSpot HELD_COLUMNS = {.least = 32, .most = 64, .per_octave = 0.05};
static const SweetSpot CLUSTER_BLOCKS = {.most = 1, .per_octave = 0.015};
// Where lines cross rows, a cluster has many more states to trade.
static const double CLUSTER_ACROSS_ROWS_COST = 0.02;
static const double IDLE_MULTIPROCESSORS_COST_PER_OCTAVE = 0.3;

// Fetching ahead pays where kept values leave few registers for loads, unless each request is for part of a line.
static const double WRONG_FETCHING_COST = 0.04;

static void add_cost(const Estimate *estimate, double *cost) {
  const int cluster = estimate->variant->on[AXIS_CLUSTER];
  const SweetSpot enough_blocks = {.least = estimate->workload->gpu->multiprocessors,
                                   .most = INFINITY,
                                   .per_octave = IDLE_MULTIPROCESSORS_COST_PER_OCTAVE};
  *cost += cost_outside(HELD_COLUMNS, estimate->held_columns) + cost_outside(CLUSTER_BLOCKS, cluster) +
           cost_outside(enough_blocks, slab_count(estimate) * cluster);
  if (cluster > 1 && !estimate->workload->profile->slab.line_in_row) *cost += CLUSTER_ACROSS_ROWS_COST;
  const bool should_fetch_ahead = estimate->workload->profile->kept_bytes > 0 && slab_loads_whole_lines(estimate);
  if (should_fetch_ahead != (estimate->variant->on[AXIS_GRID] > 0)) *cost += WRONG_FETCHING_COST;
}

const Schedule onchip_schedule = {
    .device_struct = "OnChip",
    .is_spatial = true,
    .order_of_additions = "a slab's chunks, in one cluster",
    .objection = objection,
    .is_usual = is_usual,
    .shared_bytes = slab_shared_bytes,
    .add_cost = add_cost,
};
