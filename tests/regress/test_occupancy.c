// Blocks that run at once on a multiprocessor.

#include "../spec/specs.h"
#include "schedule/occupancy.h"

static int blocks(int arch, const char *variant_words, int64_t rows, int registers) {
  const Task task = {problem_of(RMS, ""), FORWARD, {.rank = 3, .of = {1, rows, 1024}}};
  const Profile profile = routine_profile(task_routine(&task), &(Sizes){.rank = 1, .of = {1024}});
  const GpuLimits gpu = gpu_typical(arch);
  Variant variant;
  EXPECT_OK(variant_parse(variant_words, &variant, error));
  return running_blocks(&variant, &profile, &task.sizes, &gpu, registers);
}

// The answers are those of cudaOccMaxActiveBlocksPerMultiprocessor, in CUDA 13.0.
TEST(registers_and_threads_limit_them_as_the_toolkit_says) {
  static const struct {
    int arch, threads, registers, blocks;
  } cases[] = {{90, 32, 16, 32}, {90, 128, 32, 16}, {90, 128, 33, 12}, {90, 128, 40, 12}, {90, 128, 41, 10},
               {90, 96, 56, 12}, {90, 160, 72, 5},  {90, 224, 129, 1}, {90, 1024, 32, 2}, {90, 1024, 64, 1},
               {80, 256, 65, 3}, {86, 64, 32, 16},  {86, 512, 32, 3},  {89, 32, 24, 24}};
  FOR_EACH(wanted, cases) {
    const char *variant = arena_printf(arena, "resident threads=%d", wanted->threads);
    const int found = blocks(wanted->arch, variant, 1 << 20, wanted->registers);
    EXPECT(found == wanted->blocks, "sm_%d, %s, %d registers: %d", wanted->arch, variant, wanted->registers, found);
  }
}

TEST(no_more_run_than_the_grid_has) {
  assert_int_equal(blocks(90, "resident threads=128", 132, 32), 1);
  assert_int_equal(blocks(90, "resident threads=128", 133, 32), 2);
  assert_int_equal(blocks(90, "persistent threads=128 grid=396", 1 << 20, 32), 3);
  assert_int_equal(blocks(90, "persistent threads=128 grid=396", 1 << 20, 200), 2);
}

// Each block's ring is 4 stages of 4 rows of 2 kB.
TEST(shared_memory_limits_them) {
  assert_int_equal(blocks(90, "persistent threads=32 rows=4 vector=8 grid=2112 stages=4", 1 << 20, 32), 6);
  assert_int_equal(blocks(80, "persistent threads=32 rows=4 vector=8 grid=2112 stages=4", 1 << 20, 32), 4);
}
