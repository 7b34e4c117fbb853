// Writes a problem back as a spec in formula form.

#include "ir/tiles.h"
#include "spec/problem.h"

static void copy_member(cJSON *spec, const Problem *problem, const char *key) {
  const cJSON *member = cJSON_GetObjectItem(problem->json, key);
  if (member && !cJSON_IsNull(member)) cJSON_AddItemToObject(spec, key, json_copy_unplaced(member));
}

static void add_operand(Arena *arena, cJSON *operands, const Problem *problem, const Operand *operand) {
  cJSON *object = cJSON_AddObjectToObject(operands, operand->name);
  if (!operand_is_written(operand) || operand_is_picked(operand)) {
    cJSON_AddStringToObject(object, "shape", view_text(arena, &operand->view, problem->dims));
  }
  cJSON_AddStringToObject(object, "dtype", DTYPES[operand->dtype].name);
  if (operand->view.is_tiled) cJSON_AddStringToObject(object, "tiles", TILES_WORD);
  if (!operand->has_strides) return;
  cJSON *strides = cJSON_AddArrayToObject(object, "strides");
  for (int i = 0; i < operand->view.rank; i++)
    cJSON_AddItemToArray(strides, cJSON_CreateNumber((double)operand->strides[i]));
}

cJSON *problem_as_formula(Arena *arena, const Problem *problem) {
  static const char *const before[] = {"name", "description", "shape", "sizes", "dtype"};
  static const char *const after[] = {"in_place", "backward", "batch_invariant", "space"};
  const Routine *written = &problem->written;
  cJSON *spec = json_own(arena, cJSON_CreateObject());
  for (int i = 0; i < COUNT_OF(before); i++) copy_member(spec, problem, before[i]);
  if (problem->states_row) cJSON_AddStringToObject(spec, "over", dims_text(arena, problem, row_dims(problem)));
  copy_member(spec, problem, "free");
  cJSON *inputs = cJSON_AddObjectToObject(spec, "inputs");
  const Strings lines = routine_formula(arena, written, problem->dims);
  cJSON_AddItemToObject(spec, "formula", cJSON_CreateStringArray(lines.items, lines.count));
  cJSON *outputs = cJSON_AddObjectToObject(spec, "outputs");
  for (int i = 0; i < written->operands.count; i++) {
    const Operand *operand = routine_operand(written, i);
    add_operand(arena, operand_is_written(operand) ? outputs : inputs, problem, operand);
  }
  for (int i = 0; i < COUNT_OF(after); i++) copy_member(spec, problem, after[i]);
  return spec;
}
