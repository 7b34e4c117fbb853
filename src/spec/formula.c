// A spec by formula: `inputs`, `formula` and `outputs`.

#include <string.h>

#include "base/words.h"
#include "ir/parse.h"
#include "spec/sections.h"

static bool read_inputs(const Reader *reader, const cJSON *inputs, Scope *scope) {
  const Problem *problem = reader->problem;
  if (!cJSON_IsObject(inputs))
    return REFUSE(reader, inputs, "expected an object, such as {\"x\": true, \"w\": \"[D]\"}");
  for (const cJSON *item = inputs->child; item; item = item->next) {
    if (!is_given(item)) continue;
    const Operand input =
        operand_new(item->string, ROLE_INPUT, problem->dtype, view_at_span(&problem->written.graph, SPAN_COLUMN));
    NodeId node;
    if (!check_name(reader, item, item->string, NAME_OF_OPERAND) || !read_input(reader, item, input, &node))
      return false;
    scope_bind(scope, item->string, node);
    const int index = problem->written.operands.count - 1;
    if (routine_operand(&problem->written, index)->role == ROLE_SCALAR) scope->scalars |= 1ULL << index;
  }
  return true;
}

static bool read_lines(const Reader *reader, const cJSON *formula, Scope *scope, Strings *assigned) {
  for (const cJSON *item = first_of(formula); item; item = next_of(formula, item)) {
    if (!cJSON_IsString(item)) return REFUSE(reader, item, "expected an assignment in quotes, such as \"y = x * 2\"");
    for (const char *rest = item->valuestring; *rest;) {
      const size_t length = strcspn(rest, "\n");
      const char *name;
      if (!parse_assignment(scope, arena_copy(reader->arena, rest, length), &name, reader->error)) {
        reader_place_error(reader, item);
        return false;
      }
      rest += length + (rest[length] != '\0');
      if (!name) continue;
      if (!check_name(reader, item, name, NAME_OF_TEMPORARY)) return false;
      *PUSH(reader->arena, assigned) = name;
      if (assigned->count > 2 * MAX_OPERATIONS) {
        return REFUSE(reader, item, "the formula is longer than the limit of %d operations allows", MAX_OPERATIONS);
      }
    }
  }
  return true;
}

static bool read_named_output(const Reader *reader, const cJSON *item, const Scope *scope, Strings assigned,
                              Operand *output) {
  const char *name = item->string;
  if (!check_name(reader, item, name, NAME_OF_OPERAND) || !check_room_for(reader, item, name)) return false;
  const Binding *binding = scope_find(scope, name);
  if (!binding) {
    return REFUSE(reader, item, "the formula never assigns '%s'%s", name,
                  word_suggestion(reader->arena, name, assigned.items, assigned.count));
  }
  *output = output_for(reader, name, reader->problem->dtype, binding->node);
  if (output->is_statistic) {
    if (view_span(&output->view) != SPAN_ROW)
      return REFUSE(reader, item, "an output of this name is a statistic, so it needs one value a row");
    output->dtype = DTYPE_FP32;
  }
  if (binding->rounded_to != NOT_ROUNDED) output->dtype = binding->rounded_to;
  return read_output(reader, item, output);
}

static bool read_outputs(const Reader *reader, const cJSON *const *keys, const Scope *scope, Strings assigned) {
  const cJSON *items = keys[KEY_OUTPUTS];
  if (!cJSON_IsObject(items)) return REFUSE(reader, items, "expected an object, such as {\"y\": true}");
  Operands outputs = {0};
  int y = NO_OPERAND;
  for (const cJSON *item = items->child; item && outputs.count <= MAX_OPERANDS; item = item->next) {
    if (!is_given(item)) continue;
    if (strcmp(item->string, "y") == 0) y = outputs.count;
    if (!read_named_output(reader, item, scope, assigned, PUSH(reader->arena, &outputs))) return false;
  }
  if (outputs.count == 0) return REFUSE(reader, items, "there must be at least one output");
  Operands scales = {0};
  if (is_given(keys[KEY_QUANT])) {
    if (y == NO_OPERAND) return REFUSE(reader, keys[KEY_QUANT], "this cannot take effect with no output named y");
    if (!read_quant(reader, keys[KEY_QUANT], cJSON_GetObjectItemCaseSensitive(items, "y"), &outputs.items[y], &scales))
      return false;
  }
  return add_seed(reader, keys[KEY_INPUTS], outputs) && add_outputs(reader, items, outputs) &&
         add_outputs(reader, keys[KEY_QUANT], scales);
}

static bool check_inputs_used(const Reader *reader, const cJSON *inputs) {
  const Routine *written = &reader->problem->written;
  const int *uses = routine_count_uses(reader->arena, written);
  for (const cJSON *item = inputs->child; item; item = item->next) {
    if (is_given(item) && !routine_reads(written, uses, routine_find(written, item->string))) {
      return REFUSE(reader, item, "this input cannot take effect: no output depends on it");
    }
  }
  return true;
}

bool read_formula(const Reader *reader, const cJSON *const *keys) {
  Problem *problem = reader->problem;
  for (SpecKey key = KEY_NORM; key <= KEY_STATS; key++) {
    if (keys[key])
      return REFUSE(reader, keys[key], "a flag cannot take effect beside \"formula\": say it in the formula");
  }
  if (!keys[KEY_INPUTS]) return REFUSE(reader, keys[KEY_FORMULA], "a formula needs \"inputs\", such as {\"x\": true}");
  if (!keys[KEY_OUTPUTS])
    return REFUSE(reader, keys[KEY_FORMULA], "a formula needs \"outputs\", such as {\"y\": true}");
  Scope scope = {.graph = &problem->written.graph, .dims = problem->dims};
  Strings assigned = {0};
  return read_inputs(reader, keys[KEY_INPUTS], &scope) && read_lines(reader, keys[KEY_FORMULA], &scope, &assigned) &&
         read_outputs(reader, keys, &scope, assigned) && settle_picks(reader, keys) &&
         check_inputs_used(reader, keys[KEY_INPUTS]);
}
