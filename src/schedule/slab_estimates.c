#include "schedule/slab_estimates.h"

#include <math.h>

#include "base/integers.h"
#include "schedule/registers.h"
#include "schedule/slab.h"

// For a routine that streams nothing.
enum { USUAL_ELEMENT_BYTES = 2 };

int slab_element_bytes(const Profile *profile) {
  return profile->narrowest_streamed ? profile->narrowest_streamed : USUAL_ELEMENT_BYTES;
}

static bool is_among(int value, const int *values, int count) {
  for (int i = 0; i < count; i++) {
    if (values[i] == value) return true;
  }
  return false;
}

enum { SHORT_LINE_VECTORS = 4 * WARP_THREADS };

// The fewest that hold whole rows, times a power of two; or those that take a short line at once.
static bool are_usual_lanes(const SlabShape *shape, int vector, int lanes) {
  const int64_t fewest = shape->row_span / common_divisor(shape->row_span, vector);
  const int64_t whole_line = divide_up(shape->length, vector);
  if (shape->line_in_row)
    return WARP_THREADS % lanes == 0 && (lanes == WARP_THREADS || whole_line < SHORT_LINE_VECTORS);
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
static const double REGISTERS_OF_ANY_THREAD = 28;

static double guessed_registers(const Variant *variant, const Profile *profile) {
  const int *on = variant->on;
  const int at_the_end = on[AXIS_TURNS] ? 0 : profile->last_streamed_bytes + profile->kept_bytes;
  const double batch =
      on[AXIS_STEPS] * on[AXIS_VECTOR] * (double)larger(profile->streamed_bytes, at_the_end) / REGISTER_BYTES;
  const double by_column = profile->slab.line_in_row ? 0 : profile->reused_bytes / 2.0 + profile->sums;
  return REGISTERS_OF_ANY_THREAD + batch + on[AXIS_VECTOR] * by_column +
         slab_slots(variant, profile) * (double)larger(profile->state_words, profile->shared_values);
}

// Held to a limit, the compiler makes do with a few under the guess. Left alone, it takes more where values are kept.
static const double SPARE_REGISTERS = 8, UNLIMITED_KEEPING_FACTOR = 1.25;

int slab_most_blocks(const Variant *variant, const Profile *profile) {
  int blocks = (int)smaller(PORTABLE_RESIDENT_THREADS / variant->on[AXIS_THREADS], MAX_RESIDENT_BLOCKS);
  while (blocks > 0 &&
         register_limit(variant->on[AXIS_THREADS], blocks) < guessed_registers(variant, profile) - SPARE_REGISTERS)
    blocks--;
  return blocks;
}

double slab_registers(const Variant *variant, const Profile *profile) {
  const int *on = variant->on;
  const double guess = guessed_registers(variant, profile);
  if (on[AXIS_BLOCKS]) return fmin(guess, register_limit(variant->on[AXIS_THREADS], on[AXIS_BLOCKS]));
  return profile->kept_bytes > 0 && !on[AXIS_TURNS] ? UNLIMITED_KEEPING_FACTOR * guess : guess;
}

bool slab_loads_whole_lines(const Estimate *estimate) {
  enum { CACHE_LINE_BYTES = 128 };
  const int *on = estimate->variant->on;
  return on[AXIS_LANES] * on[AXIS_VECTOR] * slab_element_bytes(estimate->workload->profile) >= CACHE_LINE_BYTES;
}
