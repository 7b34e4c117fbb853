#include "schedule/slab_model.h"

#include <math.h>

#include "base/integers.h"
#include "schedule/launch.h"
#include "schedule/occupancy.h"
#include "schedule/schedules.h"
#include "schedule/slab.h"
#include "schedule/slab_estimates.h"

int slab_aligned_vector(const Profile *profile, const Sizes *sizes) {
  const int lanes = profile->slab.row_span;
  Variant plain = {{[AXIS_THREADS] = MAX_BLOCK_THREADS,
                    [AXIS_ROWS] = 1,
                    [AXIS_VECTOR] = PIECE_BYTES / slab_element_bytes(profile),
                    [AXIS_CLUSTER] = 1,
                    [AXIS_LANES] = lanes,
                    [AXIS_STEPS] = 1}};
  while (!variant_schedule(&plain)->is_spatial) plain.on[AXIS_SCHEDULE]++;
  while (plain.on[AXIS_VECTOR] > 1 && tuned_access(profile, &plain, sizes) == ACCESS_STRIDED)
    plain.on[AXIS_VECTOR] /= 2;
  return plain.on[AXIS_VECTOR];
}

static Estimate estimate_of(const Variant *variant, const Workload *workload) {
  const int *on = variant->on;
  const Profile *profile = workload->profile;
  const double wanted = slab_registers(variant, profile);
  const double most = fmin(MAX_THREAD_REGISTERS, (double)MULTIPROCESSOR_REGISTERS / on[AXIS_THREADS]);
  Estimate estimate = {.variant = variant,
                       .workload = workload,
                       .held_columns = on[AXIS_STEPS] * on[AXIS_VECTOR],
                       .blocks_per_sm = wanted > most
                                            ? most / wanted
                                            : fmax(blocks_per_sm(variant, profile, workload->gpu, (int)wanted), 1)};
  const double batches = (double)larger(slab_batches(variant, profile), on[AXIS_CLUSTER]);
  estimate.busy_share = (double)workload->rows * (double)profile->columns /
                        (slab_count(&estimate) * batches * on[AXIS_THREADS] * estimate.held_columns);
  return estimate;
}

// For as many idle threads as busy ones.
static const double IDLE_THREADS_COST = 0.5;
static const double NARROW_VECTOR_COST_PER_OCTAVE = 0.1, MISALIGNED_COST = 0.6;
// For spilling at all, and in proportion to the share of the registers that spill.
static const double SPILLING_COST = 0.3, SPILLED_SHARE_COST = 2;
// What a walker reads of a line at a step. Less than two cache lines wastes requests.
static const double COALESCED_BYTES = 256, UNCOALESCED_COST_PER_OCTAVE = 0.035;
// Blocks wait at their meetings, and others must have loads on their way meanwhile.
static const SweetSpot BLOCKS_PER_SM = {.least = 3, .most = INFINITY, .per_octave = 0.04};
static const double LONE_BLOCK_COST = 0.06;
static const SweetSpot BLOCK_THREADS = {.least = 128, .most = 384, .per_octave = 0.04};
static const SweetSpot LOADED_BYTES_PER_SM = {.least = 2 * BYTES_IN_FLIGHT, .most = INFINITY, .per_octave = 0.06};

// A variant that has no lanes or steps is only asked about to explain an empty space.
static const double MALFORMED_COST = 1e3;

double slab_cost(const Variant *variant, const Workload *workload) {
  const int *on = variant->on;
  const Profile *profile = workload->profile;
  if (slab_objection(variant, profile)) return MALFORMED_COST;
  const Estimate estimate = estimate_of(variant, workload);
  const double vector = on[AXIS_VECTOR], bytes = slab_element_bytes(profile);
  const SweetSpot coalesced = {.least = fmin(COALESCED_BYTES, (double)profile->slab.length * bytes),
                               .most = INFINITY,
                               .per_octave = UNCOALESCED_COST_PER_OCTAVE};
  double cost = 1 + IDLE_THREADS_COST * (1 / estimate.busy_share - 1);
  cost += vector > workload->aligned_vector ? MISALIGNED_COST
                                            : NARROW_VECTOR_COST_PER_OCTAVE * log2(workload->aligned_vector / vector);
  if (estimate.blocks_per_sm < 1) cost += SPILLING_COST + SPILLED_SHARE_COST * (1 - estimate.blocks_per_sm);
  if (estimate.blocks_per_sm < 2) cost += LONE_BLOCK_COST;
  cost += cost_outside(coalesced, on[AXIS_LANES] * vector * bytes);
  cost += cost_outside(BLOCKS_PER_SM, estimate.blocks_per_sm) + cost_outside(BLOCK_THREADS, on[AXIS_THREADS]);
  cost += cost_outside(LOADED_BYTES_PER_SM, estimate.blocks_per_sm * on[AXIS_THREADS] * estimate.held_columns *
                                                fmax(profile->streamed_bytes, 1));
  variant_schedule(variant)->add_cost(&estimate, &cost);
  return cost;
}
