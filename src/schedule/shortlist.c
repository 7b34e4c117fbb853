#include "schedule/shortlist.h"

#include <math.h>
#include <stdlib.h>

#include "base/integers.h"

// A variant's kind is its schedule, its copy, and whether it has a cluster.
enum { KINDS = SCHEDULE_COUNT * COPY_COUNT * 2 };
// The model compares variants of one kind better than it compares kinds, so each kind gets this share of a list.
enum { LIST_FOR_EACH_OF_A_KIND = 12 };

bool variants_include(Variants variants, const Variant *variant) {
  for (int i = 0; i < variants.count; i++) {
    if (variants_equal(&variants.items[i], variant)) return true;
  }
  return false;
}

// Ways to sort variants into groups, which are numbered below KINDS.
static int by_schedule(const Variant *variant) { return variant->on[AXIS_SCHEDULE]; }

static int by_kind(const Variant *variant) {
  const int *on = variant->on;
  return (on[AXIS_SCHEDULE] * COPY_COUNT + on[AXIS_COPY]) * 2 + (on[AXIS_CLUSTER] > 1);
}

static int all_together(const Variant *variant) {
  (void)variant;
  return 0;
}

// Brings each group up to `each` of its best. Returns the room that is left.
static int choose_of_each(Variants ranked, bool *chosen, int (*group_of)(const Variant *), int each, int room) {
  int seen[KINDS] = {0};
  for (int i = 0; i < ranked.count && room > 0; i++) {
    const int place_in_group = seen[group_of(&ranked.items[i])]++;
    if (place_in_group >= each || chosen[i]) continue;
    chosen[i] = true;
    room--;
  }
  return room;
}

Variants shortlist(Arena *arena, Variants ranked, int count) {
  bool *chosen = NEW(arena, bool, ranked.count);
  int room = choose_of_each(ranked, chosen, by_schedule, 1, count);
  room = choose_of_each(ranked, chosen, by_kind, (int)larger(count / LIST_FOR_EACH_OF_A_KIND, 1), room);
  choose_of_each(ranked, chosen, all_together, count, room);
  Variants list = {0};
  for (int i = 0; i < ranked.count; i++) {
    if (chosen[i]) *PUSH(arena, &list) = ranked.items[i];
  }
  return list;
}

static double octaves(double a, double b) { return fabs(log2(a / b)); }

// Distances are in steps that a person tuning by hand would take. Another copy or `loads` is one, as is twice the
// cluster or vector. These weigh the other axes against that; they were chosen, not measured.
static const double OTHER_SCHEDULE = 3, OTHER_THREADS = 0.7, ONE_STAGE = 0.6;
static const double OCTAVE_OF_THREADS = 0.5, OCTAVE_OF_ROWS = 0.7, OCTAVE_OF_GRID = 0.7, OCTAVE_OF_TURNS = 0.7;
// Earlier seeds count for more, and so do variants that the model likes, though its first few ranks differ little.
static const double LATER_SEED = 0.2, OCTAVE_OF_RANK = 0.25, RANKS_ALIKE = 16;

static double distance(const Variant *first, const Variant *second) {
  const int *a = first->on, *b = second->on;
  const double threads = octaves((double)a[AXIS_THREADS] * a[AXIS_CLUSTER], (double)b[AXIS_THREADS] * b[AXIS_CLUSTER]);
  double steps = 0;
  if (a[AXIS_SCHEDULE] != b[AXIS_SCHEDULE]) steps += OTHER_SCHEDULE;
  if (a[AXIS_COPY] != b[AXIS_COPY]) steps += 1;
  if (a[AXIS_LOADS] != b[AXIS_LOADS]) steps += 1;
  if (threads > 0) steps += OTHER_THREADS + OCTAVE_OF_THREADS * threads;
  steps += octaves(a[AXIS_CLUSTER], b[AXIS_CLUSTER]);
  steps += octaves(a[AXIS_VECTOR], b[AXIS_VECTOR]);
  steps += OCTAVE_OF_ROWS * octaves(a[AXIS_ROWS], b[AXIS_ROWS]);
  const bool only_one_fetches_ahead = a[AXIS_LANES] > 0 && !a[AXIS_GRID] != !b[AXIS_GRID];
  steps += OCTAVE_OF_GRID * (only_one_fetches_ahead ? 1 : octaves(a[AXIS_GRID] + 1, b[AXIS_GRID] + 1));
  steps += ONE_STAGE * abs(a[AXIS_STAGES] - b[AXIS_STAGES]);
  steps += octaves(a[AXIS_STEPS] + 1, b[AXIS_STEPS] + 1) + octaves(a[AXIS_LANES] + 1, b[AXIS_LANES] + 1);

  steps += OCTAVE_OF_TURNS * octaves(a[AXIS_TURNS] + 1, b[AXIS_TURNS] + 1);
  return steps;
}

typedef struct {
  int rank;
  double remoteness;
} Neighbour;

static int nearest_first(const void *a, const void *b) {
  const Neighbour *first = a, *second = b;
  if (first->remoteness != second->remoteness) return first->remoteness < second->remoteness ? -1 : 1;
  return first->rank - second->rank;
}

Variants nearest_variants(Arena *arena, Variants ranked, Variants seeds, Variants tried, int count) {
  LIST(Neighbour) neighbours = {0};
  for (int i = 0; seeds.count > 0 && i < ranked.count; i++) {
    if (variants_include(tried, &ranked.items[i])) continue;
    double least = INFINITY;
    for (int n = 0; n < seeds.count; n++)
      least = fmin(least, distance(&ranked.items[i], &seeds.items[n]) + LATER_SEED * n);
    *PUSH(arena, &neighbours) = (Neighbour){.rank = i, .remoteness = least + OCTAVE_OF_RANK * log2(i + RANKS_ALIKE)};
  }
  if (neighbours.count > 1) qsort(neighbours.items, neighbours.count, sizeof(Neighbour), nearest_first);
  Variants list = {0};
  for (int i = 0; i < smaller(neighbours.count, count); i++)
    *PUSH(arena, &list) = ranked.items[neighbours.items[i].rank];
  return list;
}

Variant variant_for_width(Variant variant, int64_t from_columns, int64_t to_columns) {
  if (variant.on[AXIS_LANES] > 0) return variant;  // its threads do not go by the row's length
  const int64_t threads = divide_up(variant.on[AXIS_THREADS] * to_columns, from_columns);
  variant.on[AXIS_THREADS] = (int)smaller(threads, MAX_BLOCK_THREADS);
  return variant;
}
