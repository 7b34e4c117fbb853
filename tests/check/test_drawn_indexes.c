// The indexes that kernels are timed and checked with.

#include "../spec/specs.h"
#include "check/indexes.h"

enum { TOKENS = 500, SLOTS = 4096, STRETCHES = 16 };

static const char PAGED[] =
    "{'shape': '[M,D]', 'sizes': {'M': 500, 'D': 8, 'N': 256, 'S': 16}, 'dtype': 'bf16',"
    " 'inputs': {'x': true, 'slots': {'shape': '[M]', 'dtype': 'int64'}}, 'formula': 'cache = x',"
    " 'outputs': {'cache': {'shape': '[N=slots/16,S=slots%16,D]'}}}";

static OwnRows stored_rows(const char *changes, IndexKind kind) {
  const Problem *problem = problem_of(PAGED, changes);
  const Routine *routine = &problem->routines[FORWARD];
  const Tensors indexes = draw_indexes(arena, routine, problem->points.items, (IndexDraw){.kind = kind, .seed = 1});
  OwnRows stored;
  EXPECT_OK(find_stored_rows(arena, routine_operand(routine, routine_find(routine, "cache")), problem->points.items,
                             &indexes, &stored, error));
  return stored;
}

TEST(timed_indexes_all_hit_and_are_distinct_and_spread) {
  const OwnRows stored = stored_rows("", INDEXES_HIT);
  int in_stretch[STRETCHES] = {0};
  assert_int_equal(stored.count, TOKENS);
  for (int i = 0; i < TOKENS; i++) in_stretch[stored.rows[i] * STRETCHES / SLOTS]++;
  for (int i = 0; i < STRETCHES; i++) assert_true(in_stretch[i] > TOKENS / STRETCHES / 2);
}

TEST(a_cache_that_is_too_small_is_filled_once) { assert_int_equal(stored_rows("sizes.N=2", INDEXES_HIT).count, 32); }

TEST(checked_indexes_both_hit_and_miss) {
  for (IndexKind kind = INDEXES_MOSTLY_HIT; kind <= INDEXES_HARD; kind++)
    assert_in_range(stored_rows("", kind).count, TOKENS / 8, TOKENS - 1);
}
