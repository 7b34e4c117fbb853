#include "export/pass.h"

#include "compile/nvrtc.h"
#include "schedule/schedules.h"

bool least_driver(Archs archs, int *version, Error *error) {
  *version = 0;
  for (int i = 0; i < archs.count; i++) {
    NvrtcInfo nvrtc;
    if (!nvrtc_find(archs.items[i], &nvrtc, error)) return false;
    if (nvrtc.least_driver > *version) *version = nvrtc.least_driver;
  }
  return true;
}

// Winners from different versions might add up a row in different orders, which batch_invariant rules out.
static void keep_batch_invariant(Choices *points) {
  for (Choice *point = points->items; point < points->items + points->count; point++) {
    const Choice *first = points->items;
    while (sizes_columns(&first->task.sizes) != sizes_columns(&point->task.sizes)) first++;
    if (!variants_give_same_bits(&first->variant, &point->variant)) point->variant = first->variant;
  }
}

bool pass_from_choices(Arena *arena, const Problem *problem, Direction direction, Choices choices, Pass *pass,
                       Error *error) {
  *pass = (Pass){.routine = &problem->routines[direction],
                 .tag = DIRECTION_NAMES[direction],
                 .ops = NEW(arena, KernelOp, choices.count)};
  for (int i = 0; i < choices.count; i++) {
    const Task *task = &choices.items[i].task;
    if (task->direction != direction) continue;
    if (!kernel_op(arena, pass->routine, &task->sizes, &pass->ops[pass->points.count], error)) return false;
    *PUSH(arena, &pass->points) = choices.items[i];
  }
  if (problem->batch_invariant && direction == FORWARD) keep_batch_invariant(&pass->points);
  return true;
}
