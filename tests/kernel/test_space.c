// Which variants are tried, and in what order.

#include "../spec/specs.h"
#include "schedule/grid_model.h"
#include "schedule/launch.h"
#include "schedule/model.h"
#include "schedule/schedules.h"
#include "schedule/shortlist.h"

static Profile profile_of(const Task *task) { return routine_profile(task_routine(task), &task->sizes); }

static bool try_ranking(const Task *task, Variants *variants) {
  const Profile profile = profile_of(task);
  const GpuLimits gpu = gpu_typical(DEFAULT_ARCH);
  return rank_variants(arena, task, &profile, &gpu, variants, error);
}

static Variants ranked(Task task) {
  Variants variants;
  EXPECT_OK(try_ranking(&task, &variants));
  return variants;
}

static void expect_variants_at(const Problem *problem, int64_t columns) {
  for (Direction direction = 0; direction < DIRECTION_COUNT; direction++) {
    const Task task = {problem, direction, {.rank = 3, .of = {2, 8, columns}}};
    const Variants variants = ranked(task);
    for (int i = 0; i < variants.count; i++) {
      assert_true(columns % variants.items[i].on[AXIS_VECTOR] == 0 || variants.items[i].on[AXIS_COPY] == COPY_REALIGN);
      assert_in_range(variant_block_threads(&variants.items[i]), WARP_THREADS, MAX_BLOCK_THREADS);
    }
  }
}

TEST(every_width_has_a_variant) {
  // These pins only leave variants out, which keeps the sweep quick.
  const Problem *narrowed = problem_of(RMS, "backward=true|space={'threads': 64, 'rows': 1, 'stages': 0}");
  for (int columns = 1; columns <= 300; columns++) expect_variants_at(narrowed, columns);
  static const int64_t extremes[] = {1, 33, MAX_COLUMNS - 1, MAX_COLUMNS};
  FOR_EACH(columns, extremes) expect_variants_at(problem_of(RMS, "backward=true"), *columns);
}

TEST(a_vector_straddles_no_half_of_a_rotation_and_no_group_but_an_inputs) {
  static const struct {
    const char *formula;
    int widest;
  } cases[] = {{"y = a", 16},
               {"y = a * k", 4},
               {"y = a * g", 16},
               {"y = a / bf16(h * g + r)", 16},
               {"y = a * g + sum(g)", 2},
               {"y = a * g + sum(a * h)", 16},
               {"y = a * g + amax(g * h)", 16},
               {"y = a * h + amax(h * r)", 1},
               {"y = a * h;z = g + 1", 2},
               {"y = a * g / amax(a, 4)", 4},
               {"y = a / amax(a, 24)", 8},
               {"y = rotate_half(a, 24)", 4},
               {"y = rotate_half(a)", 8},
               {"y = rotate_pairs(a)", 16}};
  FOR_EACH(sample, cases) {
    const Task task = first_task(problem_of(formula_spec(sample->formula), "shape=[2,2,48]"), FORWARD);
    EXPECT(profile_of(&task).widest_vector == sample->widest, "%s allows %d", sample->formula,
           profile_of(&task).widest_vector);
  }
}

TEST(pins_are_honoured_even_with_unusual_values) {
  const Variants variants =
      ranked(first_task(problem_of(RMS, "space={'threads': [32, 64], 'vector': 2, 'rows': 5, 'grid': 7}"), FORWARD));
  for (int i = 0; i < variants.count; i++) {
    const int *on = variants.items[i].on;
    assert_true((on[AXIS_THREADS] == 32 || on[AXIS_THREADS] == 64) && on[AXIS_VECTOR] == 2 && on[AXIS_ROWS] == 5 &&
                on[AXIS_GRID] == 7);
  }
}

TEST(pins_that_allow_nothing_are_refused_with_the_reason) {
  static const char *const cases[][2] = {
      {"sizes.D=100|space={'vector': 8, 'copy': 'plain'}", "the vector does not divide"},
      {"sizes.D=100|space.copy=bulk", "a multiple of 16 bytes"},
      {"sizes.D=32|space.cluster=2", "too narrow for this cluster"},
      {"space={'threads': 1024, 'rows': 2}", "up to 1024"},
      {"space={'schedule': 'resident', 'threads': 32}|sizes.D=65536", "too wide"},
      {"space={'schedule': 'resident', 'stages': 2}", "only the persistent schedule has stages"},
      {"space={'schedule': 'resident', 'grid': 132}", "no fixed grid"},
  };
  FOR_EACH(sample, cases) {
    const Task task = first_task(problem_of(RMS, (*sample)[0]), FORWARD);
    expect_refusal(try_ranking(&task, &(Variants){0}), (*sample)[1]);
  }
}

static int likeliest_cluster(const char *changes) {
  return ranked(first_task(problem_of(RMS, changes), FORWARD)).items[0].on[AXIS_CLUSTER];
}

TEST(blocks_share_a_row_where_rows_are_few_and_arithmetic_is_much) {
  assert_true(likeliest_cluster("sizes={'B': 1, 'T': 16, 'D': 7168}|quant.format=nvfp4") > 1);
  assert_int_equal(likeliest_cluster("sizes={'B': 1, 'T': 8192, 'D': 7168}|quant.format=nvfp4"), 1);
  assert_int_equal(likeliest_cluster("sizes={'B': 1, 'T': 16, 'D': 4096}"), 1);
}

TEST(under_batch_invariant_every_row_count_adds_up_in_one_order) {
  const Problem *problem = problem_of(RMS, "batch_invariant=true|sizes={'B': 1, 'T': [1, 200, 65536], 'D': 4096}");
  const Variant first = ranked(first_task(problem, FORWARD)).items[0];
  for (int point = 0; point < problem->points.count; point++) {
    const Variants variants = ranked((Task){problem, FORWARD, problem->points.items[point]});
    for (int i = 0; i < variants.count; i++) {
      EXPECT(variants_give_same_bits(&variants.items[i], &first), "%s differs from %s",
             variant_text(arena, &variants.items[i]), variant_text(arena, &first));
    }
  }
}

TEST(batch_invariant_keeps_pins_that_only_realigning_can_meet) {
  const Problem *problem =
      problem_of(RMS, "batch_invariant=true|shape=[1,64,1000]|sizes=null|x={'strides': [0,1001,1]}|space.vector=16");
  assert_int_equal(ranked(first_task(problem, FORWARD)).items[0].on[AXIS_COPY], COPY_REALIGN);
}

TEST(a_short_list_starts_with_the_best_and_has_every_schedule) {
  const Variants all = ranked(first_task(problem_of(RMS, "sizes.T=4096|sizes.D=4096"), FORWARD));
  int ordinary_schedules = 0;
  FOR_EACH(schedule, SCHEDULES) ordinary_schedules += !(*schedule)->is_spatial;
  for (int count = 1; count < 6; count++) {
    const Variants list = shortlist(arena, all, count);
    unsigned schedules = 0;
    for (int i = 0; i < list.count; i++) schedules |= 1U << list.items[i].on[AXIS_SCHEDULE];
    assert_int_equal(list.count, count);
    assert_true(variants_equal(list.items, all.items));
    assert_int_equal(__builtin_popcount(schedules), smaller(count, ordinary_schedules));
  }
}

// On an H100 it beats every resident variant by 3%, and rings with less in flight do not.
TEST(a_short_list_has_the_bulk_ring_that_fills_shared_memory) {
  const Variants all = ranked(first_task(problem_of(RMS, "weight=true|sizes={'B': 1, 'T': 4096, 'D': 4096}"), FORWARD));
  Variant full;
  EXPECT_OK(
      variant_parse("persistent threads=128 rows=1 vector=8 loads=early grid=792 stages=4 copy=bulk", &full, error));
  assert_true(variants_include(shortlist(arena, all, 24), &full));
}

TEST(a_variant_reads_back_from_its_text_and_from_nothing_unsound) {
  const Variants all = ranked(first_task(problem_of(RMS, "space.rows=[1,4]"), FORWARD));
  Variant parsed;
  for (int i = 0; i < all.count; i++) {
    EXPECT_OK(variant_parse(variant_text(arena, &all.items[i]), &parsed, error));
    assert_true(variants_equal(&parsed, &all.items[i]));
  }
  static const char *const unsound[] = {"residnet", "resident threads=0", "resident threads=4294967328",
                                        "resident rows=2x", "resident colour=2"};
  FOR_EACH(text, unsound) expect_refusal(variant_parse(*text, &parsed, error), "is no variant");
}

#define MODULATED \
  "backward=true|weight=null|norm=layer|residual=true|gate=[B,1,D]|scale=[B,1,D]|shift=[B,1,D]|sizes.D=1152"
#define ROTARY                                                                                                       \
  "{'shape': [4096, 32, 128], 'dtype': 'bf16', 'inputs': {'x': true, 'w': '[D]', 'c': '[B,1,D]'}, 'formula': ['n = " \
  "rms_norm(x, 1e-6) * w', 'y = n * c + rotate_half(n)'], 'outputs': {'y': true}, 'backward': ['x', 'w']}"

static fnt_plan planned(const Task *task, const Variant *variant) {
  const Profile profile = profile_of(task);
  const fnt_routine table = launcher_routine(arena, &profile, variant);
  fnt_plan plan = {0};
  assert_true(fnt_plan_grid(&table, task->sizes.of, &plan));
  return plan;
}

// However large the workspace then is, and however the samples divide among the multiprocessors.
TEST(short_samples_keep_the_gpu_busy_and_spill_nothing) {
  static const int sizes[][2] = {{2, 256}, {4, 77}, {8, 256}, {16, 64}, {48, 256}, {70, 256}, {140, 64}};
  const GpuLimits gpu = gpu_typical(DEFAULT_ARCH);
  FOR_EACH(size, sizes) {
    const char *changes = arena_printf(arena, MODULATED "|sizes.B=%d|sizes.T=%d", (*size)[0], (*size)[1]);
    const Task task = first_task(problem_of(RMS, changes), BACKWARD);
    const Profile profile = profile_of(&task);
    const Workload workload = workload_of(&profile, &task.sizes, &gpu);
    const Variant best = ranked(task).items[0];
    double terms[TERM_COUNT];
    variant_terms(&best, &workload, terms);
    const int blocks = (int)planned(&task, &best).blocks;
    const double busy = (double)blocks / (double)round_up(blocks, gpu.multiprocessors);
    EXPECT(terms[TERM_SPILLS] == 0 && busy > 0.5, "%s: %s has %d blocks", task_text(arena, &task),
           variant_text(arena, &best), blocks);
  }
}

TEST(the_model_counts_the_blocks_that_the_launcher_plans) {
  const Task task = first_task(problem_of(RMS, MODULATED "|sizes.B=70|sizes.T=33"), BACKWARD);
  const Profile profile = profile_of(&task);
  const GpuLimits gpu = gpu_typical(DEFAULT_ARCH);
  const Workload workload = workload_of(&profile, &task.sizes, &gpu);
  const Variants legal = legal_variants(arena, &task, &profile, &gpu);
  for (int i = 0; i < 200; i++) {
    const Variant *variant = &legal.items[random_below(legal.count)];
    assert_int_equal(grid_shape(variant, &workload).blocks, planned(&task, variant).blocks);
  }
}

TEST(a_rotary_backward_loads_its_tables_ahead_in_one_wave) {
  const Task task = first_task(problem_of(ROTARY, ""), BACKWARD);
  const Variant best = ranked(task).items[0];
  assert_int_equal(best.on[AXIS_LOADS], LOADS_AHEAD);
  assert_int_equal(planned(&task, &best).blocks, best.on[AXIS_GRID]);
}

static Effort effort_of(const char *formula) {
  const Task task = first_task(problem_of(formula_spec(formula), ""), FORWARD);
  return profile_of(&task).effort;
}

TEST(arithmetic_is_counted_from_the_table_of_operations) {
  const Effort plain = effort_of("y = a / sum(a)"), costly = effort_of("y = tanh(a) / sum(tanh(a))");
  const int tanh = OPERATIONS[OP_TANH].instructions;
  assert_true(tanh > 1 && costly.once.a_column - plain.once.a_column == tanh);
  // A streamed row works it out in both rounds, unless it is stashed.
  assert_true(costly.replayed.a_column - plain.replayed.a_column == 2 * tanh);
  assert_true(costly.replayed_with_stash.a_column - plain.replayed.a_column <= tanh);
  assert_true(effort_of("y = a * tanh(sum(a))").row_instructions - effort_of("y = a * sum(a)").row_instructions ==
              tanh);
}

TEST(registers_are_counted_from_what_crosses_a_reduction) {
  static const struct {
    const char *formula;
    double carried;
  } cases[] = {{"y = a + b", 0},
               {"y = a * sum(a)", 1},
               {"y = a * w * sum(a)", 1},
               {"y = a * sum(a) + b", 2},
               {"y = (a + b + c) * sum(a + b + c)", 1},
               {"y = (a + b) * sum(a + b) + a", 2}};
  FOR_EACH(sample, cases) {
    const double carried = effort_of(sample->formula).carried_registers;
    EXPECT(carried == sample->carried, "%s carries %g", sample->formula, carried);
  }
}
