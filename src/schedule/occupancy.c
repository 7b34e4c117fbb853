#include "schedule/occupancy.h"

#include "base/integers.h"
#include "schedule/launch.h"
#include "schedule/registers.h"
#include "schedule/schedules.h"

// As in the toolkit's cuda_occupancy.h.
enum { SHARED_UNIT = 128, RESERVED_SHARED_BYTES = 1024 };

// On one multiprocessor, from the same file.
static int most_blocks(int arch) {
  if (arch >= 86 && arch <= 88) return 16;
  return arch == 89 || arch == 101 || arch >= 110 ? 24 : 32;
}

static int64_t grid_blocks(const Variant *variant, const Profile *profile, const Sizes *sizes) {
  Arena arena = {0};
  const fnt_routine routine = launcher_routine(&arena, profile, variant);
  fnt_plan plan;
  const int64_t blocks = fnt_plan_grid(&routine, sizes->of, &plan) ? plan.blocks : 0;
  arena_free(&arena);
  return blocks;
}

int blocks_per_sm(const Variant *variant, const Profile *profile, const GpuLimits *gpu, int registers) {
  const int64_t warps = divide_up(variant_block_threads(variant), WARP_THREADS),
                warp_registers = round_up(larger(registers, 1) * WARP_THREADS, WARP_REGISTER_UNIT),
                shared_bytes = round_up(variant_shared_bytes(variant, profile) + RESERVED_SHARED_BYTES, SHARED_UNIT);
  const int64_t by_registers =
                    MULTIPROCESSOR_REGISTERS / REGISTER_PARTITIONS / warp_registers * REGISTER_PARTITIONS / warps,
                by_threads = gpu->resident_threads / WARP_THREADS / warps,
                by_shared = (gpu->shared_bytes + RESERVED_SHARED_BYTES) / shared_bytes;
  return (int)smaller(smaller(by_registers, by_threads), smaller(by_shared, most_blocks(gpu->arch)));
}

int running_blocks(const Variant *variant, const Profile *profile, const Sizes *sizes, const GpuLimits *gpu,
                   int registers) {
  return (int)smaller(blocks_per_sm(variant, profile, gpu, registers),
                      divide_up(grid_blocks(variant, profile, sizes), gpu->multiprocessors));
}
