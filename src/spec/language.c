#include "spec/language.h"

#include "base/dtype.h"
#include "ir/operation.h"

static cJSON *append_object(cJSON *list) {
  cJSON *object = cJSON_CreateObject();
  cJSON_AddItemToArray(list, object);
  return object;
}

static void add_dtype(cJSON *list, Dtype dtype) {
  cJSON *object = append_object(list);
  cJSON_AddStringToObject(object, "name", DTYPES[dtype].name);
  cJSON_AddStringToObject(object, "torch", DTYPES[dtype].torch);
  cJSON_AddBoolToObject(object, "is_real", dtype_is_real(dtype));
  cJSON_AddBoolToObject(object, "is_input_only", dtype_is_input_only(dtype));
}

static void add_operation(cJSON *list, Opcode op) {
  const Operation *operation = &OPERATIONS[op];
  static const char *const syntaxes[] = {
      [SYNTAX_NONE] = "none",     [SYNTAX_COMPARISON] = "infix", [SYNTAX_TERM] = "infix", [SYNTAX_FACTOR] = "infix",
      [SYNTAX_PREFIX] = "prefix", [SYNTAX_POWER] = "power",      [SYNTAX_CALL] = "call"};
  static const char *const reaches[] = {
      [REACH_ELEMENT] = "element", [REACH_REDUCE] = "reduce", [REACH_ROTATE] = "rotate", [REACH_NORM] = "norm"};
  cJSON *object = append_object(list);
  cJSON_AddStringToObject(object, "name", operation->name);
  cJSON_AddStringToObject(object, "syntax", syntaxes[operation->syntax]);
  cJSON_AddNumberToObject(object, "arity", written_arity(op));
  cJSON_AddStringToObject(object, "reach", reaches[operation->reach]);
  cJSON_AddBoolToObject(object, "takes_width", operation->takes_width);
  cJSON_AddBoolToObject(object, "has_kink", operation->has_kink);
  cJSON_AddStringToObject(object, "cuda", operation->cuda ? operation->cuda : "");
}

cJSON *language_json(Arena *arena) {
  cJSON *root = json_own(arena, cJSON_CreateObject());
  cJSON *dtypes = cJSON_AddArrayToObject(root, "dtypes"), *operations = cJSON_AddArrayToObject(root, "operations");
  for (Dtype dtype = 0; dtype < DTYPE_COUNT; dtype++) add_dtype(dtypes, dtype);
  for (Opcode op = 0; op < OP_COUNT; op++) add_operation(operations, op);
  return root;
}
