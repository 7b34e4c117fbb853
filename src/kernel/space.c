#include "kernel/space.h"

#include <math.h>
#include <stdlib.h>

#include "base/integers.h"
#include "kernel/model.h"

// How much dearer than the best a variant must look before it is left out of the space.
static const double HOPELESS_COST = 3;
// Added for each better variant that differs only in `loads`, `grid` and `stages`, so that a short list has variety.
static const double LIKENESS_COST = 0.025;

typedef struct {
  Variant variant;
  double cost;
} Ranked;

typedef struct {
  Arena *arena;
  const Task *task;
  const Profile *profile;
  const GpuLimits *gpu;
  Pins values[AXIS_COUNT];
  LIST(Ranked) found;
  Ranked refused;  // the likeliest that cannot run, to explain an empty space
  const char *objection;
} Enumeration;

static Pins usual_values(Arena *arena, Axis axis, const Profile *profile, const GpuLimits *gpu) {
  static const int rows[] = {1, 2, 3, 4, 6, 8, 16, 32, 64, 128}, blocks_each[] = {0, 1, 2, 3, 4, 6, 8};
  Pins values = {0};
  for (int i = 0; axis == AXIS_ROWS && i < COUNT_OF(rows); i++) *PUSH(arena, &values) = rows[i];
  for (int i = 0; axis == AXIS_GRID && i < COUNT_OF(blocks_each); i++)
    *PUSH(arena, &values) = blocks_each[i] * gpu->multiprocessors;
  if (values.count > 0) return values;
  for (int value = AXES[axis].least; value <= AXES[axis].most; value++) {
    const bool usual = axis == AXIS_THREADS  ? is_power_of_two(value) || value % WARP_THREADS == 0
                       : axis == AXIS_VECTOR ? is_power_of_two(value)
                       : axis == AXIS_LOADS  ? value == LOADS_LATE || profile->reused_bytes > 0
                       : axis == AXIS_STAGES ? value < MAX_STAGES
                                             : true;
    if (usual) *PUSH(arena, &values) = value;
  }
  return values;
}

static void enumerate(Enumeration *all, Variant variant, Axis axis) {
  const bool block_too_large = axis > AXIS_ROWS && variant_block_threads(&variant) > MAX_BLOCK_THREADS;
  if (block_too_large && (all->objection || all->found.count > 0)) return;
  if (axis < AXIS_COUNT) {
    for (int i = 0; i < all->values[axis].count; i++) {
      variant.on[axis] = all->values[axis].items[i];
      enumerate(all, variant, axis + 1);
    }
    return;
  }
  const char *objection = variant_objection(&variant, all->profile);
  if (objection && all->found.count > 0) return;
  const Ranked ranked = {variant, variant_cost(&variant, all->profile, &all->task->sizes, all->gpu)};
  if (!objection) {
    *PUSH(all->arena, &all->found) = ranked;
    return;
  }
  const double unlikeliness = ranked.cost + HOPELESS_COST * (variant_block_threads(&variant) % WARP_THREADS != 0);
  if (all->objection && !(unlikeliness < all->refused.cost)) return;
  all->objection = objection;
  all->refused = (Ranked){variant, isnan(unlikeliness) ? INFINITY : unlikeliness};
}

static int cheapest_first(const void *a, const void *b) {
  const Ranked *first = a, *second = b;
  if (first->cost != second->cost) return first->cost < second->cost ? -1 : 1;
  Axis axis = 0;
  while (axis < AXIS_COUNT - 1 && first->variant.on[axis] == second->variant.on[axis]) axis++;
  return first->variant.on[axis] - second->variant.on[axis];
}

static Enumeration enumerate_sorted(Arena *arena, const Task *task, const Profile *profile, const GpuLimits *gpu) {
  Enumeration all = {.arena = arena, .task = task, .profile = profile, .gpu = gpu};
  for (Axis axis = 0; axis < AXIS_COUNT; axis++) {
    all.values[axis] =
        task->problem->space[axis].count ? task->problem->space[axis] : usual_values(arena, axis, profile, gpu);
  }
  enumerate(&all, (Variant){{[AXIS_VECTOR] = 1}}, 0);
  if (all.found.count > 1) qsort(all.found.items, all.found.count, sizeof(Ranked), cheapest_first);
  return all;
}

// Under batch_invariant every point must add up a row in one order: that of the best variant for very many rows.
static void keep_one_order(Enumeration *all) {
  Task many = *all->task;
  for (int dim = 0; dim < many.sizes.rank - 1; dim++) many.sizes.of[dim] = dim == many.sizes.rank - 2 ? 1 << 20 : 1;
  const Variant model = enumerate_sorted(all->arena, &many, all->profile, all->gpu).found.items[0].variant;
  int kept = 0;
  for (int i = 0; i < all->found.count; i++) {
    if (variants_give_same_bits(&all->found.items[i].variant, &model)) all->found.items[kept++] = all->found.items[i];
  }
  all->found.count = kept;
}

static bool alike(const Variant *a, const Variant *b) {
  return variants_give_same_bits(a, b) && a->on[AXIS_SCHEDULE] == b->on[AXIS_SCHEDULE] &&
         a->on[AXIS_ROWS] == b->on[AXIS_ROWS];
}

// Keeps the best of each schedule however poor it looks, so that there is always something to fall back on.
static void thin_out(Enumeration *all) {
  Ranked *found = all->found.items;
  const double limit = HOPELESS_COST * found[0].cost;
  bool seen[SCHEDULE_STREAMING + 1] = {0};
  int kept = 0;
  for (int i = 0; i < all->found.count; i++) {
    Ranked next = found[i];
    if (next.cost > limit && seen[next.variant.on[AXIS_SCHEDULE]]) continue;
    seen[next.variant.on[AXIS_SCHEDULE]] = true;
    for (int better = 0; better < kept; better++)
      next.cost += LIKENESS_COST * alike(&found[better].variant, &next.variant);
    found[kept++] = next;
  }
  all->found.count = kept;
  qsort(found, kept, sizeof(Ranked), cheapest_first);
}

bool rank_variants(Arena *arena, const Task *task, const Profile *profile, const GpuLimits *gpu, Variants *ranked,
                   Error *error) {
  Arena scratch = {0};
  Enumeration all = enumerate_sorted(&scratch, task, profile, gpu);
  *ranked = (Variants){0};
  if (all.found.count > 0) {
    if (task->problem->batch_invariant && task->direction == FORWARD) keep_one_order(&all);
    thin_out(&all);
  }
  for (int i = 0; i < all.found.count; i++) *PUSH(arena, ranked) = all.found.items[i].variant;
  arena_free(&scratch);
  if (ranked->count > 0) return true;
  bool pinned = false;
  for (Axis axis = 0; axis < AXIS_COUNT; axis++) pinned |= task->problem->space[axis].count > 0;
  if (pinned) {
    return FAIL_INPUT(error, "%s: space: it allows no variant for %s: %s", task->problem->source,
                      task_text(arena, task), all.objection);
  }
  return FAIL_INPUT(
      error,
      "%s: %s cannot be scheduled: in_place overwrites columns that other threads read, so a row must fit in "
      "registers, and this one is too wide",
      task->problem->source, task_text(arena, task));
}

Variants shortlist(Arena *arena, Variants ranked, int count) {
  bool *chosen = NEW(arena, bool, ranked.count), seen[SCHEDULE_STREAMING + 1] = {0};
  int room = count;
  for (int i = 0; i < ranked.count && room > 0; i++) {
    chosen[i] = !seen[ranked.items[i].on[AXIS_SCHEDULE]];
    seen[ranked.items[i].on[AXIS_SCHEDULE]] = true;
    room -= chosen[i];
  }
  Variants list = {0};
  for (int i = 0; i < ranked.count; i++) {
    if (chosen[i] || room-- > 0) *PUSH(arena, &list) = ranked.items[i];
  }
  return list;
}
