// The launcher that every export carries.

#include "calls.h"

#define RESIDENT "resident threads=32 rows=4 vector=8"
#define PERSISTENT "persistent threads=32 rows=4 vector=8 grid=132"

static int index_of(const Call *call, const char *name) {
  const int index = routine_find(call->routine, name);
  EXPECT(index != NO_OPERAND, "there is no operand named %s", name);
  return index;
}

static fnt_value *value_of(Call *call, const char *name) { return &call->values[index_of(call, name)]; }
static const int64_t *words_of(Call *call, const char *name) {
  return fnt_operand_words(&call->table, &call->plan, index_of(call, name));
}

// 0 if the plan does not launch it.
static unsigned blocks_of(const Call *call, int kernel) {
  for (int i = 0; i < call->plan.launch_count; i++) {
    if (call->plan.launches[i].kernel == kernel) return call->plan.launches[i].blocks;
  }
  return 0;
}

typedef enum { REFUSED, PACKED, STRIDED } Outcome;

static Outcome outcome(Call call) { return !served(&call) ? REFUSED : call.plan.strided ? STRIDED : PACKED; }

static Call moved(Call call, const char *name, int bytes) {
  value_of(&call, name)->address = (const char *)value_of(&call, name)->address + bytes;
  return call;
}

static Call without(Call call, const char *name) {
  value_of(&call, name)->address = NULL;
  return call;
}

static Call strided(Call call, const char *name, int64_t batch, int64_t token, int64_t column) {
  value_of(&call, name)->strides =
      (const int64_t *)arena_copy(arena, (int64_t[]){batch, token, column}, 3 * sizeof(int64_t));
  return call;
}

static Call sized(Call call, int64_t batches, int64_t tokens, int64_t columns) {
  memcpy(call.sizes, (int64_t[MAX_DIMS]){batches, tokens, columns}, sizeof call.sizes);
  return call;
}

TEST(any_one_operand_off_its_vector_alignment_takes_the_strided_kernel) {
  static const char *const names[] = {"x", "residual", "gate", "y", "updated"};
  const Call call = call_of(RMS, "residual=true|gate=[B,1,D]", RESIDENT);
  assert_int_equal(outcome(call), PACKED);
  assert_int_equal(outcome(moved(call, "weight", 2)), STRIDED);
  FOR_EACH(name, names) {
    assert_int_equal(outcome(moved(call, *name, 16)), PACKED);
    assert_int_equal(outcome(moved(call, *name, 8)), STRIDED);
    assert_int_equal(outcome(moved(call, *name, 1)), REFUSED);
    assert_int_equal(outcome(strided(call, *name, 6144, 768, 1)), PACKED);
    assert_int_equal(outcome(strided(call, *name, 6148, 768, 1)), STRIDED);
    assert_int_equal(outcome(strided(call, *name, 6144, 768, 2)), STRIDED);
    assert_int_equal(outcome(strided(call, *name, -6144, 768, 1)), REFUSED);
  }
  assert_int_equal(outcome(strided(call, "x", 6144, 257, 1)), STRIDED);
  assert_int_equal(outcome(strided(call, "x", 0, 0, 1)), PACKED);
  assert_int_equal(outcome(strided(call, "x", 0, 0, 0)), STRIDED);
}

TEST(alignment_is_asked_only_as_far_as_a_load_needs_it) {
  const Call call = call_of(RMS, "x.dtype=int8|y.dtype=fp32|x_scale=[B,T,D/64]|stats=true", RESIDENT);
  assert_int_equal(outcome(moved(call, "x", 8)), PACKED);
  assert_int_equal(outcome(moved(call, "x", 4)), STRIDED);
  assert_int_equal(outcome(moved(call, "y", 16)), PACKED);
  assert_int_equal(outcome(moved(call, "rstd", 4)), PACKED);
  assert_int_equal(outcome(strided(call, "x_scale", 8, 1, 16)), PACKED);
  assert_int_equal(outcome(strided(sized(call, 1, 8, 256), "x", -7, 256, 1)), PACKED);
}

TEST(the_tuned_strides_decide_which_kernel_is_timed) {
  static const char *const changes[ACCESS_COUNT] = {
      [ACCESS_PACKED] = "x.strides=[8192,264,1]", [ACCESS_STRIDED] = "x.strides=[8192,260,1]"};
  for (Access access = 0; access < ACCESS_COUNT; access++) {
    const Task task = first_task(problem_of(RMS, changes[access]), FORWARD);
    const Profile profile = routine_profile(task_routine(&task), &(Sizes){.rank = 1, .of = {256}});
    Variant variant;
    EXPECT_OK(variant_parse(RESIDENT, &variant, error));
    assert_int_equal(tuned_access(&profile, &variant, &task.sizes), access);
  }
}

TEST(each_operand_gets_its_own_strides_in_bytes) {
  Call call = strided(call_of(RMS, "gate=[B,1,D]|scale=[T,D/64]|eps=[]", RESIDENT), "x", 1LL << 40, 1LL << 31, 3);
  value_of(&call, "eps")->scalar = 1.5F;
  assert_true(served(&call));
  static const struct {
    const char *name;
    int64_t batch, token, column;
  } wanted[] = {{"x", 1LL << 41, 1LL << 32, 6},
                {"y", 4096, 512, 2},
                {"gate", 512, 0, 2},
                {"scale", 0, 8, 2},
                {"weight", 0, 0, 2}};
  FOR_EACH(operand, wanted) {
    const int64_t *words = words_of(&call, operand->name);
    assert_int_equal(words[fnt_word_address], (uintptr_t)value_of(&call, operand->name)->address);
    assert_int_equal(words[fnt_word_strides], operand->batch);
    assert_int_equal(words[fnt_word_strides + 1], operand->token);
    assert_int_equal(words[fnt_word_column_stride], operand->column);
  }
  assert_int_equal(words_of(&call, "eps")[fnt_word_address], 0x3fc00000);
}

TEST(the_nearest_point_is_of_the_same_width_and_nearest_by_ratio) {
  const fnt_point points[] = {
      {.columns = 64, .rows = 4096}, {.columns = 128, .rows = 300}, {.columns = 64, .rows = 16}};
  const fnt_routine routine = {.point_count = COUNT_OF(points), .points = points};
  assert_int_equal(fnt_nearest_point(&routine, 64, 0), 2);
  assert_int_equal(fnt_nearest_point(&routine, 64, 255), 2);
  assert_int_equal(fnt_nearest_point(&routine, 64, 300), 0);
  assert_int_equal(fnt_nearest_point(&routine, 128, 1LL << 40), 1);
  assert_int_equal(fnt_nearest_point(&routine, 96, 300), -1);
}

TEST(bad_sizes_and_missing_operands_are_refused) {
  const Call call = call_of(RMS, "", RESIDENT);
  assert_int_equal(outcome(sized(call, 2, 8, 512)), REFUSED);
  assert_int_equal(outcome(sized(call, -2, -8, 256)), REFUSED);
  assert_int_equal(outcome(sized(call, 1LL << 32, 1LL << 32, 256)), REFUSED);
  assert_int_equal(outcome(sized(call, 0, INT64_MAX, 256)), REFUSED);
  for (int i = 0; i < call.table.operand_count; i++)
    assert_int_equal(outcome(without(call, routine_operand(call.routine, i)->name)), REFUSED);
}

TEST(with_no_rows_nothing_is_needed_and_only_the_sums_are_written) {
  for (int empty = 0; empty < 2; empty++) {
    Call call = call_of(RMS, "backward=true|scale=[B,1,D]", PERSISTENT);
    call = without(without(without(call, "x"), "weight"), "grad_x");
    call.sizes[empty] = 0;
    call.workspace = NULL;
    assert_true(served(&call));
    assert_int_equal(blocks_of(&call, fnt_row_kernel), 0);
    assert_int_equal(call.plan.workspace_bytes, 0);
    assert_true(blocks_of(&call, fnt_sum_kernel) > 0);
    assert_int_equal(words_of(&call, "grad_scale")[fnt_word_address] == 0, empty == 0);
  }
}

TEST(backward_may_lack_gradients_but_not_its_workspace) {
  Call call = without(without(call_of(RMS, "backward=true", PERSISTENT), "grad_y"), "grad_weight");
  assert_true(served(&call));
  assert_int_equal(blocks_of(&call, fnt_sum_kernel), 0);
  assert_int_equal(outcome(without(call, "x")), REFUSED);
  call.workspace = (char *)call.workspace + 2;
  assert_int_equal(outcome(call), REFUSED);
  call.workspace = NULL;
  assert_int_equal(outcome(call), REFUSED);
}

TEST(the_sum_kernel_follows_the_row_kernel_with_its_own_shape) {
  Call call = call_of(RMS, "backward=true", "persistent threads=16 rows=2 vector=8 grid=132 launch=dependent");
  assert_true(served(&call));
  assert_int_equal(call.plan.launch_count, 2);
  const fnt_launch *rows = &call.plan.launches[0], *sums = &call.plan.launches[1];
  assert_true(rows->kernel == fnt_row_kernel && rows->threads == 32 && rows->dependent);
  assert_int_equal(rows->shared_bytes, call.table.points[0].shared_bytes);
  assert_true(sums->kernel == fnt_sum_kernel && sums->threads == fnt_sum_threads && sums->dependent);
  assert_int_equal(sums->shared_bytes, fnt_sum_shared_bytes);
}

TEST(an_overlapped_sum_kernel_alone_starts_early) {
  Call call = call_of(RMS, "backward=true", PERSISTENT " sums=overlapped");
  assert_true(served(&call));
  assert_int_equal(call.plan.launch_count, 2);
  assert_true(!call.plan.launches[0].dependent && call.plan.launches[1].dependent);
}

TEST(there_is_no_sum_kernel_just_where_each_block_has_the_whole_of_its_sums) {
  static const struct {
    const char *changes, *variant;
    int batches, tokens, launches;
  } cases[] = {{"weight=null|scale=[B,1,D]", PERSISTENT " sums=overlapped", 67, 8, 1},
               {"weight=null|scale=[B,1,D]", PERSISTENT " sums=overlapped", 66, 8, 2},
               {"weight=null|scale=[B,1,D]", PERSISTENT " sums=overlapped", 67, 4 * fnt_longest_run + 1, 2},
               {"weight=null|scale=[B,1,D]", PERSISTENT, 67, 8, 2},
               {"weight=null|scale=[B,1,D/64]", PERSISTENT " sums=overlapped", 67, 8, 2},
               {"scale=[B,1,D]", PERSISTENT " sums=overlapped", 67, 8, 2},
               {"scale=null", PERSISTENT " sums=overlapped", 1, 4, 1}};
  FOR_EACH(sample, cases) {
    const char *changes = arena_printf(arena, "backward=true|%s", sample->changes);
    Call call = sized(call_of(RMS, changes, sample->variant), sample->batches, sample->tokens, 256);
    assert_true(served(&call));
    EXPECT(call.plan.launch_count == sample->launches, "%s at B=%d T=%d has %d launches", changes, sample->batches,
           sample->tokens, call.plan.launch_count);
  }
}

TEST(a_plan_lists_no_kernel_that_has_nothing_to_do) {
  Call call = call_of(RMS, "", "resident threads=16 rows=2 vector=8");
  assert_true(served(&call));
  assert_int_equal(call.plan.launch_count, 1);
  call.sizes[0] = 0;
  assert_true(served(&call));
  assert_int_equal(call.plan.launch_count, 0);
}

TEST(equal_gradients_at_one_address_are_written_once) {
  Call call = call_of(RMS, "backward=true|residual=true", PERSISTENT);
  assert_true(served(&call));
  assert_true(words_of(&call, "grad_x")[fnt_word_address] && words_of(&call, "grad_residual")[fnt_word_address]);
  *value_of(&call, "grad_x") = *value_of(&call, "grad_residual");
  assert_true(served(&call));
  assert_true(!words_of(&call, "grad_x")[fnt_word_address] != !words_of(&call, "grad_residual")[fnt_word_address]);
}

static void expect_true_quotients(int64_t size) {
  const uint64_t divider = fnt_divider(size), last_multiple = INT32_MAX / size * size;
  const uint32_t dividends[] = {
      0, size - 1, size, last_multiple - 1, last_multiple, INT32_MAX, random_below(INT32_MAX)};
  FOR_EACH(n, dividends)
  assert_int_equal(((uint32_t)(*n * (divider & UINT32_MAX) >> 32) + *n) >> (divider >> 32), *n / size);
}

TEST(the_divider_gives_the_true_quotient) {
  for (int size = 1; size < 1000; size++) expect_true_quotients(size);
  for (int64_t power = 1024; power <= INT32_MAX; power *= 2) {
    expect_true_quotients(power);
    expect_true_quotients(power + 1);
    expect_true_quotients(2 * power - 1);
    for (int i = 0; i < 1000; i++) expect_true_quotients(power + random_below((int)power));
  }
}

TEST(rows_that_outgrow_32_bits_take_the_strided_kernel) {
  const Call call = call_of(RMS, "", RESIDENT);
  assert_int_equal(outcome(sized(call, 1 << 15, 1 << 15, 256)), PACKED);
  assert_int_equal(outcome(sized(call, 1 << 16, 1 << 15, 256)), STRIDED);
  assert_int_equal(outcome(sized(call, 1, (1LL << 32) + 1, 256)), STRIDED);
}

TEST(grids_stay_within_the_limit_and_sums_within_their_longest_run) {
  static const int64_t counts[] = {1, 3, 5, 133, 65535, 65537, (1LL << 31) + 1, 1LL << 35};
  const Call calls[] = {call_of(RMS, "", RESIDENT), call_of(RMS, "backward=true|scale=[B,1,D]", PERSISTENT)};
  FOR_EACH(base, calls) {
    for (int i = 0; i < COUNT_OF(counts) * COUNT_OF(counts); i++) {
      const int64_t batches = counts[i / COUNT_OF(counts)], tokens = counts[i % COUNT_OF(counts)];
      if (batches > MAX_ELEMENTS / 256 / tokens) continue;
      Call call = sized(*base, batches, tokens, 256);
      EXPECT(served(&call), "%s is refused", integers_text(arena, call.sizes, call.table.rank));
      const int64_t *words = call.plan.words, sums = routine_sum_count(call.routine);
      assert_int_equal(blocks_of(&call, fnt_row_kernel), smaller(words[fnt_word_blocks], MAX_GRID_BLOCKS));
      assert_int_equal(words[fnt_word_blocks], words[fnt_word_segment_blocks] * (sums ? batches : 1));
      assert_int_equal(words[fnt_word_rows], sums ? tokens : batches * tokens);
      assert_in_range(words[fnt_word_rows], 4 * words[fnt_word_segment_blocks] - 3,
                      4 * words[fnt_word_segment_blocks] * (sums ? fnt_longest_run : 1));
      assert_in_range(blocks_of(&call, fnt_sum_kernel), sums, sums ? MAX_GRID_BLOCKS : 0);
      assert_int_equal(call.plan.workspace_bytes, words[fnt_word_blocks] * sums * 256 * sizeof(float) +
                                                      (sums ? fnt_piece_bytes - sizeof(float) : 0));
    }
  }
}
