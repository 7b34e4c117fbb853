// The chained schedule, for spatial rows: blocks take chunks of a slab by ticket, and read them again for each sweep.
// It runs any size on any GPU, and so is what a search and the onchip schedule fall back on.
#include <math.h>
#include <stddef.h>

#include "base/integers.h"
#include "schedule/schedule.h"
#include "schedule/slab.h"
#include "schedule/slab_estimates.h"

static const char *objection(const Variant *variant, const Profile *profile) {
  const int *on = variant->on;
  if (on[AXIS_GRID] == 0 || on[AXIS_TURNS] == 0) return "the chained schedule needs a grid and turns";
  if (on[AXIS_CLUSTER] > 1) return "the chained schedule has no clusters";
  return slab_objection(variant, profile);
}

// With three sweeps, larger batches gain nothing and take long to compile.
enum { MOST_REPLAYED_COLUMNS = 32 };

static bool is_usual(const Workload *workload, const Variant *so_far, Axis axis, int value) {
  switch (axis) {
    case AXIS_CLUSTER: return value == 1;
    case AXIS_TURNS: return is_power_of_two(value);
    case AXIS_STEPS:
      return is_power_of_two(value) &&
             (workload->profile->sweeps <= 2 || value * so_far->on[AXIS_VECTOR] <= MOST_REPLAYED_COLUMNS);
    case AXIS_GRID:
      return value > workload->gpu->multiprocessors && is_power_of_two(value / workload->gpu->multiprocessors);
    default: return slab_is_usual(workload, so_far, axis, value);
  }
}

// For each sweep after the first, and once for the launch that clears the counters.
static const double READING_AGAIN_COST = 0.12;
// A ticket and a meeting must be repaid. But the more that is under way at once, the less L2 keeps between sweeps.
static const SweetSpot CHUNK_ELEMENTS = {.least = 16384, .most = 40960, .per_octave = 0.05};
static const SweetSpot BATCH_BYTES = {.least = 128, .most = 256, .per_octave = 0.03};
// The grid sets how far a sweep trails. Waiting a little costs less than losing the slab from L2.
static const double BEST_SHARE_OF_RUNNING = 0.7;
static const double WRONG_GRID_COST_PER_OCTAVE = 0.02, NEEDLESS_TURNS_COST = 0.3;

static void add_cost(const Estimate *estimate, double *cost) {
  const int *on = estimate->variant->on;
  const double running = BEST_SHARE_OF_RUNNING * estimate->blocks_per_sm * estimate->workload->gpu->multiprocessors;
  const double batches = (double)slab_batches(estimate->variant, estimate->workload->profile);
  *cost += READING_AGAIN_COST * (double)larger(estimate->workload->profile->sweeps - 1, 1) +
           cost_outside(CHUNK_ELEMENTS, estimate->held_columns * on[AXIS_THREADS] * on[AXIS_TURNS]) +
           cost_outside(BATCH_BYTES, estimate->held_columns * fmax(estimate->workload->profile->streamed_bytes, 1)) +
           WRONG_GRID_COST_PER_OCTAVE * fabs(log2(fmax(on[AXIS_GRID], 1) / running));
  // The launcher would take fewer.
  if (on[AXIS_TURNS] > fmax(1, fmin(batches, slab_count(estimate) * batches / on[AXIS_GRID])))
    *cost += NEEDLESS_TURNS_COST;
}

const Schedule chained_schedule = {
    .device_struct = "Chained",
    .is_spatial = true,
    .order_of_additions = "a slab's chunks, up a tree",
    .objection = objection,
    .is_usual = is_usual,
    .shared_bytes = slab_shared_bytes,
    .add_cost = add_cost,
};
