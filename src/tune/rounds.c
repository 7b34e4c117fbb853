#include "tune/rounds.h"

#include <limits.h>
#include <math.h>

#include "base/integers.h"
#include "schedule/neighbours.h"
#include "schedule/shortlist.h"
#include "tune/attempts.h"

// The opening is as long as two of the later rounds.
enum { LATER_ROUNDS = 3, OPENING_SHARES = 2, USUAL_ROUND = 16 };
enum { HINTED_ONE_IN = 4 };  // of the opening variants
enum { CLIMB_ORIGINS = 3 };  // the fastest so far, whose neighbours a climb tries
// A leader that is not among so many of the best-ranked shows the model wrong, which then guides only a part of a
// climb.
enum { FAVOURITES = 160, GUIDED_ONE_IN = 8 };
// Under this share of a copy, the fastest so far may be of the wrong kind altogether. But with a few rows, any kernel
// may trail the copy by the time that one thread takes.
static const double FAR_BELOW_THE_COPY = 0.8, ONE_THREADS_US = 1;
// A round that gains this factor is more than noise, and earns another.
static const double CLEAR_GAIN = 1.02;

Rounds rounds_new(Variants ranked, Variants legal, Variants hints, int planned, int overtime) {
  const bool is_exhaustive = planned == INT_MAX;
  const int each = is_exhaustive ? USUAL_ROUND : planned / (OPENING_SHARES + LATER_ROUNDS);
  if (is_exhaustive) planned = ranked.count + LATER_ROUNDS * each;
  return (Rounds){.ranked = ranked,
                  .hints = hints,
                  .legal = legal,
                  .opening = (int)smaller(planned - LATER_ROUNDS * each, ranked.count),
                  .each = each,
                  .planned = (int)smaller(planned, legal.count),
                  .most = (int)smaller((int64_t)planned + overtime, legal.count)};
}

// What won nearby comes first, since a budget may leave time for little else.
Variants opening_variants(Arena *arena, Variants ranked, Variants hints, int count) {
  Variants list = nearest_variants(arena, ranked, hints, (Variants){0}, count / HINTED_ONE_IN);
  const Variants hinted = list;
  // A hint that the model also likes leaves room for one more of its own.
  for (int wanted = count - hinted.count; list.count < count; wanted++) {
    const Variants modelled = shortlist(arena, ranked, wanted);
    list.count = hinted.count;
    for (int i = 0; i < modelled.count && list.count < count; i++) {
      if (!variants_include(hinted, &modelled.items[i])) *PUSH(arena, &list) = modelled.items[i];
    }
  }
  return list;
}

// Of the first `count` attempts; null if none passed.
static const Attempt *fastest_of(const SearchResult *result, int count) {
  SearchResult earlier = *result;
  earlier.attempts.count = count;
  Attempt *fastest = NULL;
  leaders(&earlier, &fastest, 1);
  return fastest;
}

static Variants attempted(Arena *arena, const SearchResult *result, bool only_passed) {
  Variants list = {0};
  for (const Attempt *attempt = result->attempts.items; attempt < result->attempts.items + result->attempts.count;
       attempt++) {
    if (!only_passed || attempt->outcome == OUTCOME_PASSED) *PUSH(arena, &list) = attempt->variant;
  }
  return list;
}

static bool is_far_below_the_copy(const SearchResult *result) {
  const Attempt *leader = fastest_of(result, result->attempts.count);
  if (!leader) return true;
  return result->copy_us > 0 && result->copy_us < fmin(FAR_BELOW_THE_COPY * leader->us, leader->us - ONE_THREADS_US);
}

// Pattern moves, after Hooke and Jeeves: the latest round's step once more, and all of its steps that gained at once.
static void add_strides(Arena *arena, Variants legal, const SearchResult *result, int last_start, Variants *moves) {
  const Attempt *before = fastest_of(result, last_start), *leader = fastest_of(result, result->attempts.count);
  if (!before || before == leader) return;
  Variant combined = leader->variant;
  for (Axis axis = 0; axis < AXIS_COUNT; axis++) {
    const int old = before->variant.on[axis];
    double least_us = before->us;
    for (int i = last_start; i < result->attempts.count; i++) {
      const Attempt *attempt = &result->attempts.items[i];
      if (attempt->outcome != OUTCOME_PASSED || attempt->variant.on[axis] == old || attempt->us >= least_us) continue;
      combined.on[axis] = attempt->variant.on[axis];
      least_us = attempt->us;
    }
  }
  const Variant targets[] = {combined, variant_moved(combined, &before->variant, &combined),
                             variant_moved(leader->variant, &before->variant, &leader->variant)};
  for (int i = 0; i < COUNT_OF(targets); i++) *PUSH(arena, moves) = *nearest_variant(legal, &targets[i]);
}

// The fastest few. Far below the copy, the last is the fastest of another kind than the first, which may yet overtake
// it.
static Variants climb_origins(Arena *arena, const SearchResult *result) {
  Attempt **best = NEW(arena, Attempt *, result->attempts.count + 1);
  const int found = leaders(result, best, result->attempts.count);
  Variants origins = {0};
  for (int i = 0; i < smaller(found, CLIMB_ORIGINS); i++) *PUSH(arena, &origins) = best[i]->variant;
  int other = 1;
  while (other < found && variant_kind(&best[other]->variant) == variant_kind(&best[0]->variant)) other++;
  if (is_far_below_the_copy(result) && other >= CLIMB_ORIGINS && other < found)
    origins.items[CLIMB_ORIGINS - 1] = best[other]->variant;
  return origins;
}

// Up to half, or more, are steps from the leader that the model has no say in. It helps to choose the rest.
Variants climbing_variants(Arena *arena, Variants legal, const SearchResult *result, int last_start, int count) {
  Variants origins = climb_origins(arena, result), tried = attempted(arena, result, false), list = {0}, moves = {0};
  if (origins.count == 0) *PUSH(arena, &origins) = legal.items[0];
  const Variants favourites = {.items = legal.items, .count = (int)smaller(FAVOURITES, legal.count)};
  const int unguided = variants_include(favourites, &origins.items[0]) ? count / 2 : count - count / GUIDED_ONE_IN;
  add_strides(arena, legal, result, last_start, &moves);
  const Variants steps = steps_from(arena, legal, &origins.items[0]);
  for (int i = 0; i < steps.count; i++) *PUSH(arena, &moves) = steps.items[i];
  for (int i = 0; i < moves.count && list.count < unguided; i++) {
    if (variants_include(tried, &moves.items[i])) continue;
    *PUSH(arena, &list) = moves.items[i];
    *PUSH(arena, &tried) = moves.items[i];
  }
  const Variants guided = nearest_variants(arena, legal, origins, tried, count - list.count);
  for (int i = 0; i < guided.count; i++) *PUSH(arena, &list) = guided.items[i];
  return list;
}

static bool gained_clearly(const Rounds *rounds, const SearchResult *result) {
  const Attempt *before = fastest_of(result, rounds->last_start), *leader = fastest_of(result, result->attempts.count);
  return leader && (!before || before->us > CLEAR_GAIN * leader->us);
}

static void extend(Rounds *rounds, int count) { rounds->planned = (int)smaller(rounds->planned + count, rounds->most); }

static Variants later_round(Arena *arena, Rounds *rounds, const SearchResult *result) {
  const int tried = result->attempts.count;
  if (!rounds->has_surveyed && is_far_below_the_copy(result)) {
    rounds->has_surveyed = true;
    const Variants others = survey(arena, rounds->legal, attempted(arena, result, false),
                                   attempted(arena, result, true), rounds->each, rounds->most - tried);
    extend(rounds, others.count);
    if (others.count > 0) return others;
  }
  if (tried >= rounds->planned && gained_clearly(rounds, result)) extend(rounds, rounds->each);
  const int count = (int)smaller(rounds->each, rounds->planned - tried);
  return count > 0 ? climbing_variants(arena, rounds->legal, result, rounds->last_start, count) : (Variants){0};
}

Variants rounds_next(Arena *arena, Rounds *rounds, const SearchResult *result) {
  const Variants next = result->attempts.count == 0
                            ? opening_variants(arena, rounds->ranked, rounds->hints, rounds->opening)
                            : later_round(arena, rounds, result);
  rounds->last_start = result->attempts.count;
  return next;
}
