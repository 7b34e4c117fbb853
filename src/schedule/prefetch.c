#include "schedule/prefetch.h"

// The first rows cannot be fetched ahead, so the inputs must be some times as long as the distance. Shorter ones than
// the least are all asked for at once anyway.
enum { MIB = 1 << 20, LEAST_DISTANCES = 2, LEAST_INPUT_MIB = 8 };
// Measured on an H100: 2 MiB is too late for heavy kernels, and from 4 on light ones lose rows from L2 unread.
enum { BEST_MIB = 3 };
static const SweetSpot DISTANCE_MIB = {.least = BEST_MIB, .most = BEST_MIB, .per_octave = 0.03};
// A fixed grid has its ring for that, and gains a hundredth at best.
static const double BESIDE_A_RING_COST = 0.05;
// Even with enough bytes in flight, a block has none while it computes.
static const double NO_PREFETCH_COST = 0.015;

bool prefetch_may_pay(const Workload *workload, int mib) {
  const Profile *profile = workload->profile;
  const double input_bytes = (double)workload->rows * (double)profile->columns * profile->streamed_bytes;
  return input_bytes >= fmax(LEAST_DISTANCES * mib, LEAST_INPUT_MIB) * MIB;
}

bool relies_on_prefetch(const Variant *variant) {
  return variant->on[AXIS_PREFETCH] > 0 && variant->on[AXIS_GRID] == 0;
}

double prefetch_cost(const Variant *variant, const Workload *workload) {
  const int mib = variant->on[AXIS_PREFETCH];
  if (variant->on[AXIS_GRID] > 0) return mib > 0 ? BESIDE_A_RING_COST : 0;
  if (mib > 0) return cost_outside(DISTANCE_MIB, mib);
  return prefetch_may_pay(workload, BEST_MIB) ? NO_PREFETCH_COST : 0;
}
