#include "schedule/held_row.h"

#include "schedule/prefetch.h"

// Past this, registers spill and chains of additions outgrow the error bound.
enum { MOST_HELD_COLUMNS = 128 };

const char *held_row_objection(const Variant *variant, const Profile *profile) {
  const int64_t held_columns = variant_steps(variant, profile) * variant->on[AXIS_VECTOR];
  return held_columns > MOST_HELD_COLUMNS ? "the row is too wide for these threads' registers" : NULL;
}

Hold held_row_hold(const Variant *variant) { return variant->on[AXIS_LOADS] == LOADS_LATE ? HOLD_STREAMED : HOLD_ALL; }

bool held_row_loads_late(const Estimate *estimate) {
  return estimate->variant->on[AXIS_LOADS] == LOADS_LATE && estimate->workload->profile->reused_bytes > 0;
}

// With little to do, the time is that of one thread: it should be short, and wait for memory only once.
static const SweetSpot LATENCY_HELD_COLUMNS = {.least = 4, .most = 16, .per_octave = 0.05};
static const SweetSpot LATENCY_BLOCK_THREADS = {.least = 64, .most = 1024, .per_octave = 0.03};
static const double LATENCY_LATE_LOADS_COST = 0.03;

void held_row_add_latency_cost(const Estimate *estimate, double *cost) {
  *cost += cost_outside(LATENCY_HELD_COLUMNS, estimate->held_columns);
  *cost += cost_outside(LATENCY_BLOCK_THREADS, variant_block_threads(estimate->variant));
  if (estimate->variant->on[AXIS_LOADS] == LOADS_LATE) *cost += LATENCY_LATE_LOADS_COST;
}

// With no stages, a block has loads on their way for only this share of its time.
static const double SHARE_OF_TIME_LOADING = 0.6;

double held_row_bytes_in_flight(const Estimate *estimate) {
  const int *on = estimate->variant->on;
  const Workload *workload = estimate->workload;
  double running_blocks = estimate->blocks_per_sm;
  if (on[AXIS_GRID] > 0)
    running_blocks = fmin(running_blocks, (double)estimate->grid.blocks / workload->gpu->multiprocessors);
  const double columns =
      running_blocks * variant_block_threads(estimate->variant) * estimate->held_columns * estimate->busy_share;
  // A ring cannot be further ahead than the block has rows, and a fixed grid of one turn loads them all at once.
  const double turns = ceil(estimate->grid.turns);
  const bool loads_all_at_once = on[AXIS_GRID] > 0 && turns == 1 &&
                                 running_blocks * workload->gpu->multiprocessors >= (double)estimate->grid.blocks - 1;
  const double rows_ahead = loads_all_at_once     ? 1
                            : on[AXIS_STAGES] > 0 ? fmin(on[AXIS_STAGES], turns)
                                                  : SHARE_OF_TIME_LOADING;
  return columns * fmax(workload->profile->streamed_bytes, 1) * rows_ahead;
}

// Fewer leave the bus idle, and more gain nothing.
static const SweetSpot IN_FLIGHT_BYTES = {.least = BYTES_IN_FLIGHT, .most = 3 * BYTES_IN_FLIGHT, .per_octave = 0.1};
// With sums, deeper rings win less often.
static const SweetSpot IN_FLIGHT_BYTES_WITH_SUMS = {
    .least = 0.8 * BYTES_IN_FLIGHT, .most = 1.7 * BYTES_IN_FLIGHT, .per_octave = 0.1};
// What was prefetched comes sooner, so fewer will do.
static const double WAITS_FOR_L2_IN_ONE_FOR_MEMORY = 2.5;
// Few columns a thread do not repay its addresses and its share of each reduction. Many take registers, and the last
// of these adds to the others.
static const SweetSpot HELD_COLUMNS = {.least = 8, .most = 24, .per_octave = 0.04};
static const SweetSpot HELD_COLUMNS_WITH_SUMS = {.least = 4, .most = 24, .per_octave = 0.04};
static const SweetSpot HELD_COLUMNS_AT_MOST = {.most = 40, .per_octave = 0.1};

double held_row_bandwidth_cost(const Estimate *estimate) {
  const bool has_sums = estimate->workload->profile->sums > 0;
  const SweetSpot in_flight = has_sums ? IN_FLIGHT_BYTES_WITH_SUMS : IN_FLIGHT_BYTES;
  const double waits = relies_on_prefetch(estimate->variant) ? WAITS_FOR_L2_IN_ONE_FOR_MEMORY : 1;
  const double bytes = held_row_bytes_in_flight(estimate);
  return cost_outside(in_flight, fmax(bytes, fmin(waits * bytes, in_flight.least))) +
         cost_outside(has_sums ? HELD_COLUMNS_WITH_SUMS : HELD_COLUMNS, estimate->held_columns) +
         cost_outside(HELD_COLUMNS_AT_MOST, estimate->held_columns);
}
