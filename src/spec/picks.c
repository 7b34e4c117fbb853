// Operands picked by an index: entries of a layout such as `P=positions`, `N=slots/16` and `S=slots%16`.

#include <ctype.h>
#include <string.h>

#include "base/words.h"
#include "spec/json.h"
#include "spec/sections.h"

static bool is_part_of_name(char character) { return isalnum((unsigned char)character) || character == '_'; }

// `sizes` is read before the layouts, so this goes by their text.
bool is_picked_in_a_layout(const Reader *reader, const char *name) {
  for (const cJSON *member = reader->problem->json->child; member && *name; member = member->next) {
    const int key = word_index_loosely(member->string, SPEC_KEYS, KEY_COUNT);
    if (key != KEY_INPUTS && key != KEY_OUTPUTS && (key < KEY_X || key > KEY_SHIFT)) continue;
    const char *text = json_text(reader->arena, member, false);
    for (const char *at = text + 1; (at = strstr(at, name)); at++) {
      const char *after = at + strlen(name);
      if (!is_part_of_name(at[-1]) && after[strspn(after, " ")] == '=') return true;
    }
  }
  return false;
}

static bool find_index(const Reader *reader, const cJSON *place, ViewEntry *entry) {
  const Routine *written = &reader->problem->written;
  const int found = routine_find(written, entry->index);
  if (found == NO_OPERAND || operand_is_written(routine_operand(written, found)))
    return REFUSE(reader, place, "the index '%.80s' is no input", entry->index);
  const Operand *index = routine_operand(written, found);
  if (index->dtype != DTYPE_INT32 && index->dtype != DTYPE_INT64)
    return REFUSE(reader, place, "the index %s must be int32 or int64, not %s", index->name, DTYPES[index->dtype].name);
  if (view_span(&index->view) != SPAN_ROW)
    return REFUSE(reader, place, "the index %s picks whole rows, so it cannot have the last dimension", index->name);
  if (operand_is_picked(index))
    return REFUSE(reader, place, "the index %s cannot itself be picked by an index", index->name);
  entry->index_dims = view_leading_dims(&index->view);
  return true;
}

static bool check_picked(const Reader *reader, const cJSON *place, const Operand *operand) {
  const Problem *problem = reader->problem;
  for (int point = 0; point < problem->points.count; point++) {
    int64_t shape[MAX_DIMS];
    double elements = 1;
    view_shape(&operand->view, &problem->points.items[point], shape);
    for (int i = 0; i < operand->view.rank; i++) elements *= (double)shape[i];
    if (elements > (double)MAX_ELEMENTS) return REFUSE(reader, place, "it has more than the limit of 2^46 elements");
  }
  const unsigned missing = all_leading_dims(problem->rank) & ~view_reached_dims(&operand->view);
  return !operand_is_written(operand) || !missing ||
         REFUSE(reader, place, "neither it nor its index has %s, so many rows would be stored in one place",
                problem->dims[__builtin_ctz(missing)]);
}

bool settle_picks(const Reader *reader, const cJSON *const *keys) {
  const Routine *written = &reader->problem->written;
  for (Operand *operand = written->operands.items; operand < written->operands.items + written->operands.count;
       operand++) {
    if (!operand_is_picked(operand)) continue;
    const cJSON *stated =
        cJSON_GetObjectItemCaseSensitive(keys[operand_is_written(operand) ? KEY_OUTPUTS : KEY_INPUTS], operand->name);
    const cJSON *place = stated ? stated : keys[KEY_QUANT];
    for (int i = 0; i < operand->view.rank; i++) {
      if (operand->view.entries[i].index && !find_index(reader, place, &operand->view.entries[i])) return false;
    }
    if (!check_picked(reader, place, operand)) return false;
  }
  return true;
}
