#include "tune/plan.h"

#include <inttypes.h>

#include "check/suites.h"

bool plan_outline(Arena *arena, const Task *task, Plan *plan, Error *error) {
  plan->task = *task;
  plan->ranked = (Variants){0};
  return kernel_op(arena, task_routine(task), &task->sizes, &plan->op, error) ||
         FAIL_WITHIN(error, "%s", task->problem->source);
}

bool plan_rank(Arena *arena, const GpuLimits *gpu, Plan *plan, Error *error) {
  return plan->ranked.count > 0 || rank_variants(arena, &plan->task, &plan->op.profile, gpu, &plan->ranked, error);
}

bool plan_task(Arena *arena, const Task *task, const GpuLimits *gpu, Plan *plan, Error *error) {
  return plan_outline(arena, task, plan, error) && plan_rank(arena, gpu, plan, error);
}

static bool describe_file(Text *text, const Problem *problem, const char *path, Error *error) {
  Tensors tensors = {0};
  Sizes sizes;
  if (!read_check_file(text->arena, problem, path, &tensors, &sizes, error)) return false;
  for (int i = 0; i < tensors.count; i++)
    text_put(text, hash_bytes(tensors.items[i].elements, tensor_bytes(&tensors.items[i])).hex);
  for (int i = 0; i < problem->points.count; i++) {
    if (sizes_share_kernels(&problem->points.items[i], &sizes)) return true;
  }
  if (is_spatial(sizes.over)) {
    return FAIL_INPUT(error, "%s: it has %s, and no point has the same sizes in the row's fixed dimensions", path,
                      sizes_text(text->arena, problem, &sizes));
  }
  return FAIL_INPUT(error, "%s: its rows are %" PRId64 " wide, and no point is", path, sizes_columns(&sizes));
}

bool check_options_hash(const Problem *problem, Hash *hash, Error *error) {
  Arena arena = {0};
  Text text = {.arena = &arena};
  text_put(&text, problem->check.text);
  bool read = true;
  for (int i = 0; read && i < problem->check.files.count; i++)
    read = describe_file(&text, problem, problem->check.files.items[i], error);
  *hash = hash_string(text_string(&text));
  arena_free(&arena);
  return read || FAIL_WITHIN(error, "%s: check.files", problem->source);
}
