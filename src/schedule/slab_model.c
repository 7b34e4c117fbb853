#include "schedule/slab_model.h"

#include <math.h>

#include "base/integers.h"
#include "schedule/launch.h"
#include "schedule/occupancy.h"
#include "schedule/schedules.h"
#include "schedule/slab.h"

// For a routine that streams nothing.
enum { USUAL_ELEMENT_BYTES = 2 };

static int element_bytes(const Profile *profile) {
  return profile->narrowest_streamed ? profile->narrowest_streamed : USUAL_ELEMENT_BYTES;
}

int slab_aligned_vector(const Profile *profile, const Sizes *sizes) {
  const int lanes = profile->slab.row_span;
  Variant plain = {{[AXIS_THREADS] = MAX_BLOCK_THREADS,
                    [AXIS_ROWS] = 1,
                    [AXIS_VECTOR] = PIECE_BYTES / element_bytes(profile),
                    [AXIS_CLUSTER] = 1,
                    [AXIS_LANES] = lanes,
                    [AXIS_STEPS] = 1}};
  while (!variant_schedule(&plain)->is_spatial) plain.on[AXIS_SCHEDULE]++;
  while (plain.on[AXIS_VECTOR] > 1 && tuned_access(profile, &plain, sizes) == ACCESS_STRIDED)
    plain.on[AXIS_VECTOR] /= 2;
  return plain.on[AXIS_VECTOR];
}

static bool is_among(int value, const int *values, int count) {
  for (int i = 0; i < count; i++) {
    if (values[i] == value) return true;
  }
  return false;
}

// The fewest that hold whole rows, times a power of two; or those that take a short line at once.
static bool are_usual_lanes(const SlabShape *shape, int vector, int lanes) {
  const int64_t fewest = shape->row_span / common_divisor(shape->row_span, vector);
  const int64_t whole_line = divide_up(shape->length, vector);
  if (shape->line_in_row) return WARP_THREADS % lanes == 0 && (lanes == WARP_THREADS || whole_line < 4 * WARP_THREADS);
  if (lanes % fewest != 0 || lanes >= 2 * whole_line) return false;
  return is_power_of_two(lanes / fewest) || lanes == whole_line;
}

bool slab_is_usual(const Workload *workload, const Variant *so_far, Axis axis, int value) {
  static const int threads[] = {32, 64, 96, 128, 160, 192, 256, 320, 384, 512, 640, 1024};
  static const int steps[] = {1, 2, 3, 4, 5, 6, 8, 10, 12, 16};
  switch (axis) {
    case AXIS_SCHEDULE:
    case AXIS_CLUSTER:
    case AXIS_GRID:
    case AXIS_TURNS: return true;
    case AXIS_VECTOR: return value == workload->aligned_vector || 2 * value == workload->aligned_vector;
    case AXIS_THREADS: return is_among(value, threads, COUNT_OF(threads));
    case AXIS_LANES: return value > 0 && are_usual_lanes(&workload->profile->slab, so_far->on[AXIS_VECTOR], value);
    case AXIS_BLOCKS: return value == 0;
    case AXIS_STEPS: return is_among(value, steps, COUNT_OF(steps));
    default: return value == AXES[axis].least;
  }
}

double slab_count(const Estimate *estimate) {
  const Profile *profile = estimate->workload->profile;
  const SlabShape *shape = &profile->slab;
  const double stacks =
      (double)estimate->workload->rows * (double)profile->columns / (double)(shape->lines * shape->length);
  return shape->line_in_row ? stacks
                            : stacks * (double)divide_up(shape->length, slab_strip(estimate->variant, profile));
}

// A guess: addresses and counters, the batch, and for each slot its states and its row's values.
static const double REGISTERS_OF_ANY_THREAD = 28, REGISTER_BYTES = 4;

static double thread_registers(const Variant *variant, const Profile *profile) {
  const int *on = variant->on;
  const int kept_bytes = on[AXIS_TURNS] ? 0 : profile->kept_bytes;
  const double batch = on[AXIS_STEPS] * on[AXIS_VECTOR] * (profile->streamed_bytes + kept_bytes) / REGISTER_BYTES;
  const double by_column = profile->slab.line_in_row ? 0 : profile->reused_bytes / 2.0 + profile->sums;
  return REGISTERS_OF_ANY_THREAD + batch + on[AXIS_VECTOR] * by_column +
         slab_slots(variant, profile) * (double)larger(profile->state_words, profile->shared_values);
}

static Estimate estimate_of(const Variant *variant, const Workload *workload) {
  const int *on = variant->on;
  const Profile *profile = workload->profile;
  const double wanted = thread_registers(variant, profile);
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
static const SweetSpot BLOCK_THREADS = {.least = 128, .most = 384, .per_octave = 0.04};
static const SweetSpot LOADED_BYTES_PER_SM = {.least = 2 * BYTES_IN_FLIGHT, .most = INFINITY, .per_octave = 0.06};

// A variant that has no lanes or steps is only asked about to explain an empty space.
static const double MALFORMED_COST = 1e3;

double slab_cost(const Variant *variant, const Workload *workload) {
  const int *on = variant->on;
  const Profile *profile = workload->profile;
  if (slab_objection(variant, profile)) return MALFORMED_COST;
  const Estimate estimate = estimate_of(variant, workload);
  const double vector = on[AXIS_VECTOR], bytes = element_bytes(profile);
  const SweetSpot coalesced = {.least = fmin(COALESCED_BYTES, (double)profile->slab.length * bytes),
                               .most = INFINITY,
                               .per_octave = UNCOALESCED_COST_PER_OCTAVE};
  double cost = 1 + IDLE_THREADS_COST * (1 / estimate.busy_share - 1);
  cost += vector > workload->aligned_vector ? MISALIGNED_COST
                                            : NARROW_VECTOR_COST_PER_OCTAVE * log2(workload->aligned_vector / vector);
  if (estimate.blocks_per_sm < 1) cost += SPILLING_COST + SPILLED_SHARE_COST * (1 - estimate.blocks_per_sm);
  cost += cost_outside(coalesced, on[AXIS_LANES] * vector * bytes);
  cost += cost_outside(BLOCKS_PER_SM, estimate.blocks_per_sm) + cost_outside(BLOCK_THREADS, on[AXIS_THREADS]);
  cost += cost_outside(LOADED_BYTES_PER_SM, estimate.blocks_per_sm * on[AXIS_THREADS] * estimate.held_columns *
                                                fmax(profile->streamed_bytes, 1));
  variant_schedule(variant)->add_cost(&estimate, &cost);
  return cost;
}
