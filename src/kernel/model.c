#include "kernel/model.h"

#include <math.h>

#include "base/integers.h"

// What one multiprocessor must have on its way from memory to keep the bus busy.
static const double BYTES_IN_FLIGHT = 40e3;

// Octaves by which a value lies outside a range.
static double outside(double value, double low, double high) {
  return value < low ? log2(low / value) : value > high ? log2(value / high) : 0;
}

static double held_columns(const Variant *variant, const Profile *profile) {
  const int64_t steps = variant_steps(variant, profile);
  return (double)((variant->on[AXIS_SCHEDULE] == SCHEDULE_STREAMING ? smaller(steps, 4) : steps) *
                  variant->on[AXIS_VECTOR]);
}

static double registers(const Variant *variant, const Profile *profile) {
  const int reused = variant->on[AXIS_LOADS] == LOADS_EARLY ? profile->reused_bytes : 0;
  // Backward keeps a normalised value and a gradient across its reductions, and unpacks what rows share only once.
  const double for_backward = profile->sums ? 2 + profile->sums + reused / 4.0 : 0;
  return 24 + held_columns(variant, profile) * (fmax(1, profile->streamed_bytes / 4.0) + reused / 4.0 + for_backward);
}

// Blocks that one multiprocessor holds at once; under 1 if even one would spill.
static double resident_blocks(const Variant *variant, const Profile *profile, const GpuLimits *gpu) {
  const double block = variant_block_threads(variant), wanted = registers(variant, profile);
  const double by_registers = fmin(MULTIPROCESSOR_REGISTERS / (wanted * block),
                                   wanted > MAX_THREAD_REGISTERS ? MAX_THREAD_REGISTERS / wanted : 32);
  if (by_registers < 1) return by_registers;
  const double by_shared = (gpu->shared_bytes + 1024.0) / ((double)variant_shared_bytes(variant, profile) + 1024);
  return floor(fmin(by_registers, fmin(by_shared, gpu->resident_threads / block)));
}

static double vector_cost(const Variant *variant, const Profile *profile) {
  const int vector = variant->on[AXIS_VECTOR], element = profile->narrowest_streamed ? profile->narrowest_streamed : 2;
  const double best = fmin(16.0 / element, profile->widest_vector);
  return (vector > best ? 0.05 : profile->sums ? 0.04 : 0.1) * fabs(log2(vector / best));
}

// Of a fixed grid: idle multiprocessors, blocks that must wait their turn, and the partial sums' own traffic.
static double grid_cost(const Variant *variant, const Profile *profile, const Sizes *sizes, const GpuLimits *gpu,
                        double blocks) {
  const int *on = variant->on;
  const double each = (double)on[AXIS_GRID] / gpu->multiprocessors, rows = (double)sizes_rows(sizes);
  const double partials = fmin(on[AXIS_GRID], rows / on[AXIS_ROWS]) * profile->sums * sizeof(float);
  const double workspace_share = partials / (rows * fmax(1, profile->streamed_bytes + profile->written_bytes));
  const bool rows_to_spare = rows >= 4.0 * gpu->multiprocessors;
  return 0.3 * outside(each, 1, fmax(blocks, 1)) +
         0.05 * outside(fmin(each, blocks) * variant_block_threads(variant), 384, 1024) +
         (rows_to_spare ? 2 * workspace_share + (workspace_share >= 0.05 ? 3 : 0) : 0) +
         (profile->sums ? 0 : 0.1 + 0.1 * outside(rows / on[AXIS_GRID] / on[AXIS_ROWS], 3, INFINITY));
}

double variant_cost(const Variant *variant, const Profile *profile, const Sizes *sizes, const GpuLimits *gpu) {
  const int *on = variant->on;
  const double block = variant_block_threads(variant), held = held_columns(variant, profile),
               rows = (double)sizes_rows(sizes);
  const double busy =
      (double)profile->columns / (double)(variant_steps(variant, profile) * on[AXIS_THREADS] * on[AXIS_VECTOR]);
  const double blocks = resident_blocks(variant, profile, gpu);
  double cost = 1 + 0.7 * (1 / busy - 1) + vector_cost(variant, profile) + (blocks < 1 ? 2 * (1 - blocks) + 0.2 : 0);
  // A run of lanes that covers less than a cache line wastes requests.
  cost += 0.1 * outside((double)on[AXIS_THREADS] * on[AXIS_VECTOR], fmin(64, (double)profile->columns), INFINITY);
  if (on[AXIS_GRID] > 0) cost += grid_cost(variant, profile, sizes, gpu, blocks);
  if (on[AXIS_SCHEDULE] == SCHEDULE_STREAMING) return cost + 0.5 + 0.05 * outside(block, 512, 1024);

  const double running = on[AXIS_GRID] > 0 ? fmin(blocks, (double)on[AXIS_GRID] / gpu->multiprocessors) : blocks;
  const double ahead = on[AXIS_STAGES] > 0 ? on[AXIS_STAGES] : 0.6;
  const double in_flight = running * block * held * busy * fmax(profile->streamed_bytes, 1) * ahead;
  const double all_bytes = rows * (double)profile->columns * fmax(profile->streamed_bytes, 1) / gpu->multiprocessors;
  if (all_bytes < BYTES_IN_FLIGHT) {
    // Too little to fill the GPU, so latency is all: many blocks, short threads and no late loads.
    const double spread = fmin(rows, gpu->multiprocessors) / fmin(ceil(rows / on[AXIS_ROWS]), gpu->multiprocessors);
    return cost + 0.1 * log2(spread) + 0.05 * outside(held, 4, 16) + 0.03 * outside(block, 64, 1024) +
           (on[AXIS_LOADS] == LOADS_LATE ? 0.03 : 0);
  }
  cost += 0.1 * outside(in_flight, BYTES_IN_FLIGHT, 3 * BYTES_IN_FLIGHT) +
          0.04 * outside(held, profile->sums ? 4 : 8, 24) + 0.1 * outside(held, 1, 40);
  if (on[AXIS_SCHEDULE] == SCHEDULE_PERSISTENT)
    return cost + (on[AXIS_LOADS] == LOADS_LATE && profile->reused_bytes ? 0.04 : 0);
  return cost + 0.04 * outside(block, 128, 512) + (on[AXIS_THREADS] > WARP_THREADS ? 0.06 * log2(on[AXIS_ROWS]) : 0);
}
