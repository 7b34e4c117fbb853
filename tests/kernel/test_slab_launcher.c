// The launcher's half for spatial rows.

#include "calls.h"
#include "schedule/space.h"

#define GROUP_NORM                                                                                                   \
  "{'shape': '[N,C,H,W]', 'sizes': {'N': 2, 'C': 8, 'H': 16, 'W': 16}, 'dtype': 'bf16', 'norm': 'group', 'groups': " \
  "2, "                                                                                                              \
  "'weight': true, 'free': '[H,W]'}"
// Each takes 1024 elements a batch, which is one row.
#define ONCHIP "onchip threads=64 vector=8 lanes=16 steps=2"
#define CHAINED "chained threads=64 vector=8 lanes=16 steps=2 turns=4 grid=8"
#define CLUSTER "onchip threads=64 vector=8 lanes=32 steps=1 cluster=2"

enum { N, C, H, W };

static Call resized(Call call, int dim, int64_t size) {
  call.sizes[dim] = size;
  return call;
}

// The kernels' names, or "refused".
static const char *launched(Call call, bool has_clusters) {
  if (!served(&call)) return "refused";
  Text text = {.arena = arena};
  for (const fnt_launch *launch = call.plan.launches; launch < call.plan.launches + call.plan.launch_count; launch++) {
    if (fnt_launch_applies(launch, has_clusters)) text_printf(&text, "%s ", fnt_kernel_name(launch->kernel));
  }
  return text_string(&text);
}

static bool is_strided(Call call, const int64_t *x_strides) {
  call.values[routine_find(call.routine, "x")].strides = x_strides;
  assert_true(served(&call));
  return call.plan.strided;
}

TEST(a_row_that_does_not_fit_on_the_chip_is_chained) {
  const Call call = call_of(GROUP_NORM, "", ONCHIP);
  assert_string_equal(launched(call, true), "row_kernel ");
  assert_string_equal(launched(resized(call, H, 1), true), "row_kernel ");
  assert_string_equal(launched(resized(call, H, 33), true), "clear_kernel chain_kernel ");
}

TEST(a_gpu_without_clusters_gets_the_chained_kernel) {
  const Call call = call_of(GROUP_NORM, "backward=true", CLUSTER);
  assert_string_equal(launched(call, true), "row_kernel sum_kernel ");
  assert_string_equal(launched(call, false), "clear_kernel chain_kernel sum_kernel ");
}

TEST(only_a_call_that_chains_needs_a_workspace) {
  Call call = call_of(GROUP_NORM, "", ONCHIP);
  call.workspace = NULL;
  assert_true(served(&call));
  assert_int_equal(call.plan.workspace_bytes, 0);
  assert_string_equal(launched(resized(call, H, 33), true), "refused");
}

TEST(a_row_keeps_its_fixed_sizes_and_is_never_empty) {
  const Call call = call_of(GROUP_NORM, "", CHAINED);
  assert_string_equal(launched(resized(call, C, 16), true), "refused");
  assert_string_equal(launched(resized(call, W, 0), true), "refused");
  assert_string_equal(launched(resized(call, N, 0), true), "");
  assert_string_equal(launched(resized(call_of(GROUP_NORM, "backward=true", CHAINED), N, 0), true), "sum_kernel ");
  assert_string_equal(launched(resized(call_of(GROUP_NORM, "free=null", CHAINED), W, 8), true), "refused");
}

TEST(the_packed_kernel_needs_dense_aligned_lines) {
  const Call call = call_of(GROUP_NORM, "", CHAINED);
  assert_false(is_strided(call, NULL));
  assert_false(is_strided(call, (int64_t[]){4096, 264, 16, 1}));
  assert_false(is_strided(resized(call, W, 1), (int64_t[]){128, 16, 1, 7}));
  assert_true(is_strided(call, (int64_t[]){4096, 260, 16, 1}));
  assert_true(is_strided(call, (int64_t[]){4096, 512, 32, 1}));
  assert_true(is_strided(call, (int64_t[]){2048, 1, 128, 8}));
  assert_true(is_strided(resized(resized(call, H, 3), W, 3), NULL));
}

TEST(a_row_of_2_to_the_40_elements_is_counted_in_64_bits) {
  Call call = resized(resized(call_of(GROUP_NORM, "", CHAINED), H, 1 << 19), W, 1 << 19);
  assert_true(served(&call));
  assert_true(call.plan.strided);
  assert_int_equal(call.plan.words[fnt_slab_chunks], (1LL << 40) / 4096);
}

TEST(a_small_call_takes_fewer_turns) {
  Call small = call_of(GROUP_NORM, "", CHAINED), large = resized(small, H, 1024);
  assert_true(served(&small) && served(&large));
  assert_int_equal(small.plan.words[fnt_slab_turns], 1);
  assert_int_equal(large.plan.words[fnt_slab_turns], 4);
}

TEST(a_call_takes_the_point_that_is_nearest_by_its_elements) {
  Call call = call_of(GROUP_NORM, "", CHAINED);
  fnt_point points[] = {*call.table.points, *call.table.points, *call.table.points};
  points[0].columns = points[1].columns = 1 << 10, points[2].columns = 1 << 20;
  points[0].rows = points[1].rows = points[2].rows = 4;
  points[0].slabs.fixed[C] = 16;
  call.table.points = points;
  call.table.point_count = COUNT_OF(points);
  assert_int_equal(fnt_point_for(&call.table, (int64_t[]){2, 8, 64, 64}), 1);
  assert_int_equal(fnt_point_for(&call.table, (int64_t[]){64, 8, 64, 64}), 2);
  assert_int_equal(fnt_point_for(&call.table, (int64_t[]){64, 16, 64, 64}), 0);
}

static bool has_variants(const char *spec, const char *changes) {
  const Task task = first_task(problem_of(spec, changes), FORWARD);
  const Profile profile = routine_profile(task_routine(&task), &task.sizes);
  const GpuLimits gpu = gpu_typical(DEFAULT_ARCH);
  return rank_variants(arena, &task, &profile, &gpu, &(Variants){0}, error);
}

TEST(a_schedule_for_the_other_kind_of_row_is_refused_with_the_reason) {
  assert_false(has_variants(RMS, "space.schedule=chained"));
  assert_non_null(strstr(error->message, "takes only spatial rows"));
  assert_false(has_variants(GROUP_NORM, "space.schedule=resident"));
  assert_non_null(strstr(error->message, "takes only rows along the last dimension"));
}

TEST(every_group_size_and_order_has_a_variant) {
  static const char *const shapes[] = {"[N,C,H,W]", "[N,H,W,C]", "[N,H,C,W]"};
  static const int run_sizes[] = {1, 3, 10, 127, 128, 1001};
  FOR_EACH(shape, shapes) {
    FOR_EACH(run_size, run_sizes) {
      const char *changes =
          arena_printf(arena, "shape=%s|sizes.C=%d|sizes.W=%d", *shape, 2 * *run_size, *run_size % 4 + 1);
      EXPECT(has_variants(GROUP_NORM, changes), "%s: %s", changes, error->message);
    }
  }
}
