// `in_place`, `backward` and `space`.

#include <string.h>

#include "base/integers.h"
#include "base/words.h"
#include "ir/backward.h"
#include "spec/sections.h"

static bool find_operand(const Reader *reader, const cJSON *place, const char *name, bool output, int *index) {
  const Routine *written = &reader->problem->written;
  Strings names = {0};
  for (int i = 0; i < written->operands.count; i++) {
    const Operand *operand = routine_operand(written, i);
    if (operand_is_written(operand) != output) continue;
    *PUSH(reader->arena, &names) = operand->name;
    *index = i;
    if (strcmp(operand->name, name) == 0) return true;
  }
  return REFUSE(reader, place, "there is no %s named '%.80s'%s", output ? "output" : "input", name,
                word_suggestion(reader->arena, name, names.items, names.count));
}

// The strides of `from`, for a layout that differs from its own only in `1`s.
static void copy_strides(const Operand *from, Operand *to) {
  to->has_strides = true;
  for (int i = 0; i < to->view.rank; i++) {
    for (int j = 0; j < from->view.rank; j++) {
      if (to->view.entries[i].dim != DIM_ONE && to->view.entries[i].dim == from->view.entries[j].dim)
        to->strides[i] = from->strides[j];
    }
  }
}

static bool share_strides(const Reader *reader, const cJSON *place, Operand *input, Operand *output) {
  const Operand stated = *output;
  if (input->has_strides) copy_strides(input, output);
  if (stated.has_strides && memcmp(stated.strides, output->strides, sizeof stated.strides) != 0) {
    return REFUSE(reader, place, "%s and %s must have the same strides", output->name, input->name);
  }
  if (output->has_strides) copy_strides(output, input);
  return check_strides(reader, place, output);
}

bool read_in_place(const Reader *reader, const cJSON *item) {
  if (!is_given(item)) return true;
  if (!cJSON_IsObject(item)) return REFUSE(reader, item, "expected an object, such as {\"y\": \"x\"}");
  Operand *operands = reader->problem->written.operands.items;
  bool taken[MAX_OPERANDS] = {0};
  for (const cJSON *pair = item->child; pair; pair = pair->next) {
    if (!is_given(pair)) continue;
    if (!cJSON_IsString(pair)) return REFUSE(reader, pair, "expected the name of an input");
    int from, to;
    if (!find_operand(reader, pair, pair->string, true, &to) ||
        !find_operand(reader, pair, pair->valuestring, false, &from))
      return false;
    Operand *input = &operands[from], *output = &operands[to];
    if (operand_is_picked(input) || operand_is_picked(output) || routine_indexes_by(&reader->problem->written, from))
      return REFUSE(reader, pair, "in_place takes neither an index nor an operand that one picks");
    if (input->role == ROLE_SCALAR || input->dtype != output->dtype || !views_match(&input->view, &output->view)) {
      return REFUSE(reader, pair, "%s cannot overwrite %s: it needs the same shape and dtype%s", output->name,
                    input->name, input->view.is_tiled != output->view.is_tiled ? ", and the same tiles" : "");
    }
    if (taken[from]) return REFUSE(reader, pair, "two outputs cannot both overwrite %s", input->name);
    taken[from] = true;
    output->overwrites = from;
    if (!share_strides(reader, pair, input, output)) return false;
  }
  return true;
}

static bool takes_gradient(const Operand *operand) {
  return operand->role == ROLE_INPUT && dtype_is_real(operand->dtype) && !operand_is_picked(operand);
}

static bool read_wanted(const Reader *reader, const cJSON *list, bool *wanted) {
  const Routine *written = &reader->problem->written;
  if (cJSON_IsTrue(list)) {
    for (int i = 0; i < written->operands.count; i++) wanted[i] = takes_gradient(routine_operand(written, i));
    return memchr(wanted, true, written->operands.count) || REFUSE(reader, list, "no input can take a gradient");
  }
  if (!check_unquoted(reader, list)) return false;
  for (const cJSON *item = first_of(list); item; item = next_of(list, item)) {
    int index;
    if (!cJSON_IsString(item))
      return REFUSE(reader, item, "expected true, or a list of the inputs that need a gradient");
    if (!find_operand(reader, item, item->valuestring, false, &index)) return false;
    if (operand_is_picked(routine_operand(written, index)))
      return REFUSE(reader, item, "an input that an index picks has no gradient");
    if (!takes_gradient(routine_operand(written, index)))
      return REFUSE(reader, item, "only an fp16, bf16 or fp32 tensor takes a gradient");
    wanted[index] = true;
  }
  return true;
}

bool read_backward(const Reader *reader, const cJSON *item) {
  if (!is_given(item) || !first_of(item)) return true;
  Problem *problem = reader->problem;
  for (int i = 0; i < problem->written.operands.count; i++) {
    const Operand *operand = routine_operand(&problem->written, i);
    if (operand->overwrites != NO_OPERAND)
      return REFUSE(reader, item, "there is no backward beside in_place, which destroys what it would read");
    if (operand_is_written(operand) && operand_is_picked(operand))
      return REFUSE(reader, item, "there is no backward beside an indexed output, and %s is one", operand->name);
    if (operand_is_written(operand) && !dtype_is_real(operand->dtype)) {
      return REFUSE(reader, item, "there is no backward for a quantised output, and %s is %s", operand->name,
                    DTYPES[operand->dtype].name);
    }
  }
  bool wanted[MAX_OPERANDS] = {0};
  if (!read_wanted(reader, item, wanted)) return false;
  problem->routines[BACKWARD] = derive_backward(reader->arena, &problem->written, wanted);
  problem->direction_count = DIRECTION_COUNT;
  return true;
}

static bool read_pin(const Reader *reader, const cJSON *item, Axis axis, int *value) {
  const AxisInfo *info = &AXES[axis];
  if (info->words) return read_word(reader, item, info->words, info->most + 1, value);
  int64_t number = 0;
  if (!read_integer(reader, item, info->least, info->most, &number)) return false;
  *value = (int)number;
  const bool possible =
      is_power_of_two(number) || (axis == AXIS_THREADS ? number % WARP_THREADS == 0 : axis != AXIS_VECTOR);
  return possible || REFUSE(reader, item, "%d is not possible: this axis is the %s", *value, info->meaning);
}

bool read_space(const Reader *reader, const cJSON *item) {
  if (!item) return true;
  const char *keys[AXIS_COUNT];
  const cJSON *found[AXIS_COUNT];
  for (Axis axis = 0; axis < AXIS_COUNT; axis++) keys[axis] = AXES[axis].name;
  if (!read_members(reader, item, keys, AXIS_COUNT, found)) return false;
  for (Axis axis = 0; axis < AXIS_COUNT; axis++) {
    if (!found[axis]) continue;
    if (!first_of(found[axis])) return REFUSE(reader, found[axis], "an empty list allows no variant");
    bool *pinned = NEW(reader->arena, bool, AXES[axis].most + 1);
    for (const cJSON *pin = first_of(found[axis]); pin; pin = next_of(found[axis], pin)) {
      int value = 0;
      if (!read_pin(reader, pin, axis, &value)) return false;
      pinned[value] = true;
    }
    for (int value = 0; value <= AXES[axis].most; value++) {
      if (pinned[value]) *PUSH(reader->arena, &reader->problem->space[axis]) = value;
    }
  }
  return true;
}
