#include "spec/problem.h"

#include <inttypes.h>

#include "base/text.h"

void problem_add_tasks(Arena *arena, const Problem *problem, Tasks *tasks) {
  for (int i = 0; i < problem->points.count; i++) {
    for (int direction = 0; direction < problem->direction_count; direction++) {
      *PUSH(arena, tasks) = (Task){.problem = problem, .direction = direction, .sizes = problem->points.items[i]};
    }
  }
}

const char *sizes_text(Arena *arena, const Problem *problem, const Sizes *sizes) {
  Text text = {.arena = arena};
  for (int dim = 0; dim < size_count(problem); dim++) {
    text_printf(&text, "%s%s=%" PRId64, dim ? " " : "", problem->dims[dim], sizes->of[dim]);
  }
  return text_string(&text);
}

const char *dims_text(Arena *arena, const Problem *problem, unsigned dims) {
  Text text = {.arena = arena};
  for (int dim = 0; dim < problem->rank; dim++) {
    if (!(dims >> dim & 1)) continue;
    text_printf(&text, "%s%s", text.length ? "," : "", problem->dims[dim]);
    if (over_cuts(problem->over, dim)) text_printf(&text, "/%d", problem->over.runs);
  }
  return arena_printf(arena, "[%s]", text_string(&text));
}

cJSON *sizes_json(const Problem *problem, const Sizes *sizes) {
  cJSON *object = cJSON_CreateObject();
  for (int dim = 0; dim < size_count(problem); dim++)
    cJSON_AddNumberToObject(object, problem->dims[dim], (double)sizes->of[dim]);
  return object;
}

const char *task_text(Arena *arena, const Task *task) {
  return arena_printf(arena, "%s%s %s", task->problem->name, task->direction == BACKWARD ? " backward" : "",
                      sizes_text(arena, task->problem, &task->sizes));
}
