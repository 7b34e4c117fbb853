// The course of a timed search, over made-up times.

#include <limits.h>

#include "../spec/specs.h"
#include "schedule/shortlist.h"
#include "tune/attempts.h"
#include "tune/rounds.h"

#define TRAINED "backward=true|sizes={'B': 1, 'T': 4096, 'D': 1024}"

enum { PLANNED = 80, OVERTIME = 32 };
static const double COPY_US = 10, SHORTEST_COPY_US = 1;

typedef struct {
  Variants ranked, legal;
} Space;

static Space space_of(const char *changes) {
  const Problem *problem = problem_of(RMS, changes);
  const Task task = first_task(problem, problem->direction_count - 1);
  const Profile profile = routine_profile(task_routine(&task), &task.sizes);
  const GpuLimits gpu = gpu_typical(DEFAULT_ARCH);
  Space space = {.legal = legal_variants(arena, &task, &profile, &gpu)};
  EXPECT_OK(rank_variants(arena, &task, &profile, &gpu, &space.ranked, error));
  return space;
}

// A variant's time, given the one that is meant to be fastest; 0 if it is rejected.
typedef double Landscape(const Variant *variant, const Variant *fastest);

// Each axis that is off costs a twentieth for each octave.
static double bowl(const Variant *variant, const Variant *fastest) {
  double octaves = 0;
  for (Axis axis = 0; axis < AXIS_COUNT; axis++) {
    const double own = variant->on[axis], best = fastest->on[axis];
    octaves += AXES[axis].words ? own != best : fabs(log2((own + 1) / (best + 1)));
  }
  return COPY_US * (1 + octaves / 20);
}

static double all_slow(const Variant *variant, const Variant *fastest) {
  (void)variant, (void)fastest;
  return 3 * COPY_US;
}

static double level(const Variant *variant, const Variant *fastest) {
  (void)variant, (void)fastest;
  return COPY_US;
}

static double all_rejected(const Variant *variant, const Variant *fastest) {
  (void)variant, (void)fastest;
  return 0;
}

// Also holds it to trying only legal variants, and each once.
static SearchResult searched_against(double copy_us, Space space, int planned, int overtime, Landscape *landscape,
                                     const Variant *fastest) {
  Rounds rounds = rounds_new(space.ranked, space.legal, (Variants){0}, planned, overtime);
  SearchResult result = {.copy_us = copy_us};
  Variants tried = {0};
  for (Variants next; (next = rounds_next(arena, &rounds, &result)).count > 0;) {
    for (const Variant *variant = next.items; variant < next.items + next.count; variant++) {
      EXPECT(variants_include(space.legal, variant) && !variants_include(tried, variant), "it tries %s",
             variant_text(arena, variant));
      *PUSH(arena, &tried) = *variant;
      const double us = landscape(variant, fastest);
      *PUSH(arena, &result.attempts) =
          (Attempt){.variant = *variant, .outcome = us > 0 ? OUTCOME_PASSED : OUTCOME_SPILLS, .us = us};
    }
    assert_true(result.attempts.count <= rounds.planned);
  }
  return result;
}

static SearchResult searched(Space space, int planned, int overtime, Landscape *landscape, const Variant *fastest) {
  return searched_against(COPY_US, space, planned, overtime, landscape, fastest);
}

// How many times as long as the fastest its winner takes.
static double shortfall(Space space, const Variant *fastest) {
  const SearchResult result = searched(space, PLANNED, OVERTIME, bowl, fastest);
  Attempt *winner;
  assert_int_equal(leaders(&result, &winner, 1), 1);
  assert_in_range(result.attempts.count, PLANNED, PLANNED + OVERTIME);
  return winner->us / COPY_US;
}

TEST(it_finds_the_best_where_the_model_says_it_is_worst) {
  static const char *const tasks[] = {TRAINED, "sizes={'B': 1, 'T': 4096, 'D': 1024}"};
  FOR_EACH(changes, tasks) {
    const Space space = space_of(*changes);
    const double ratio = shortfall(space, &space.legal.items[space.legal.count - 1]);
    EXPECT(ratio <= 1.03, "%s: its winner takes %.3f times as long", *changes, ratio);
  }
}

TEST(it_nearly_always_comes_within_3_percent_of_a_best_that_is_anywhere) {
  enum { DRAWS = 12, MOST_MISSES = 2 };
  const Space space = space_of(TRAINED);
  int misses = 0;
  for (int i = 0; i < DRAWS; i++)
    misses += shortfall(space, &space.legal.items[random_below(space.legal.count)]) > 1.03;
  assert_in_range(misses, 0, MOST_MISSES);
}

TEST(it_tries_each_kind_when_it_is_far_below_the_copy) {
  const Space space = space_of(TRAINED);
  const SearchResult result = searched(space, PLANNED, OVERTIME, all_slow, NULL);
  for (const Variant *variant = space.legal.items; variant < space.legal.items + space.legal.count; variant++) {
    bool tried = false;
    for (int i = 0; i < result.attempts.count; i++)
      tried |= variant_kind(&result.attempts.items[i].variant) == variant_kind(variant);
    EXPECT(tried, "nothing like %s is tried", variant_text(arena, variant));
  }
}

TEST(it_times_both_forms_of_the_sum_kernel) {
  const Space space = space_of(TRAINED);
  Variant plain = space.ranked.items[0];
  assert_int_equal(plain.on[AXIS_SUMS], SUMS_OVERLAPPED);
  plain.on[AXIS_SUMS] = SUMS_PLAIN;
  assert_false(variants_include(space.ranked, &plain));
  assert_true(shortfall(space, &plain) == 1);
}

TEST(it_takes_no_overtime_at_the_speed_of_a_copy_or_when_it_has_none) {
  const Space space = space_of(TRAINED);
  const Variant *worst = &space.legal.items[space.legal.count - 1];
  assert_int_equal(searched(space, PLANNED, OVERTIME, level, NULL).attempts.count, PLANNED);
  static const int limits[] = {16, 19, 37};
  FOR_EACH(limit, limits) assert_int_equal(searched(space, *limit, 0, bowl, worst).attempts.count, *limit);
}

static double a_microsecond_behind(const Variant *variant, const Variant *fastest) {
  (void)variant, (void)fastest;
  return 2 * SHORTEST_COPY_US;
}

TEST(it_takes_no_overtime_within_a_microsecond_of_the_copy) {
  const Space space = space_of(TRAINED);
  const SearchResult result = searched_against(SHORTEST_COPY_US, space, PLANNED, OVERTIME, a_microsecond_behind, NULL);
  assert_int_equal(result.attempts.count, PLANNED);
}

TEST(it_ends_when_nothing_passes_or_nothing_is_left) {
  assert_in_range(searched(space_of(TRAINED), PLANNED, OVERTIME, all_rejected, NULL).attempts.count, PLANNED,
                  PLANNED + OVERTIME);
  const Space few = space_of(TRAINED "|space={'threads': 128, 'rows': 1, 'vector': 8, 'grid': 132}");
  assert_true(few.legal.count < PLANNED);
  assert_int_equal(searched(few, PLANNED, OVERTIME, level, NULL).attempts.count, few.legal.count);
}

TEST(an_exhaustive_search_goes_on_past_what_the_model_allows) {
  const Space space = space_of(TRAINED "|space.rows=2");
  const SearchResult result = searched(space, INT_MAX, OVERTIME, level, NULL);
  assert_true(result.attempts.count > space.ranked.count);
  for (int i = 0; i < space.ranked.count; i++)
    assert_true(variants_equal(&result.attempts.items[i].variant, &space.ranked.items[i]));
}

TEST(a_sample_is_seeded_and_even_over_the_legal_variants) {
  enum { SAMPLE = 300 };
  const Variants legal = space_of(TRAINED).legal, sample = sample_variants(arena, legal, SAMPLE, 1);
  assert_int_equal(sample.count, SAMPLE);
  assert_memory_equal(sample.items, sample_variants(arena, legal, SAMPLE, 1).items, SAMPLE * sizeof(Variant));
  assert_memory_not_equal(sample.items, sample_variants(arena, legal, SAMPLE, 2).items, SAMPLE * sizeof(Variant));
  const Variants better_half = {.items = legal.items, .count = legal.count / 2};
  int in_better_half = 0;
  for (int i = 0; i < SAMPLE; i++) in_better_half += variants_include(better_half, &sample.items[i]);
  assert_in_range(in_better_half, 120, 180);
  assert_int_equal(sample_variants(arena, legal, INT_MAX, 1).count, legal.count);
}
