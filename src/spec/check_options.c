// `check`: the user's own tolerances, data, files and variations.

#include <float.h>
#include <string.h>

#include "base/words.h"
#include "spec/sections.h"

// Whether some pass writes, or else reads, an operand named as `member` is.
static bool check_operand_name(const Reader *reader, const cJSON *member, bool written) {
  const Problem *problem = reader->problem;
  Strings names = {0};
  for (int direction = 0; direction < problem->direction_count; direction++) {
    const Routine *routine = &problem->routines[direction];
    for (int i = 0; i < routine->operands.count; i++) {
      if (operand_is_written(routine_operand(routine, i)) == written)
        *PUSH(reader->arena, &names) = routine_operand(routine, i)->name;
    }
  }
  return word_index(member->string, names.items, names.count) >= 0 ||
         REFUSE(reader, member, "there is no such %s%s", written ? "output" : "input",
                word_suggestion(reader->arena, member->string, names.items, names.count));
}

static bool read_tolerance(const Reader *reader, const cJSON *member) {
  static const char *const keys[] = {"rtol", "atol"};
  const cJSON *found[COUNT_OF(keys)];
  Tolerance *tolerance = PUSH(reader->arena, &reader->problem->check.tolerances);
  tolerance->operand = member->string;
  return check_operand_name(reader, member, true) && read_members(reader, member, keys, COUNT_OF(keys), found) &&
         (found[0] || found[1] || REFUSE(reader, member, "expected \"rtol\", \"atol\" or both")) &&
         read_number(reader, found[0], 0, &tolerance->rtol) && read_number(reader, found[1], 0, &tolerance->atol);
}

static bool read_distribution(const Reader *reader, const cJSON *member) {
  enum { MEAN, STD, MIN, MAX, COUNT };
  static const char *const keys[COUNT] = {"mean", "std", "min", "max"};
  const cJSON *found[COUNT];
  if (!check_operand_name(reader, member, false) || !read_members(reader, member, keys, COUNT, found)) return false;
  const int input = routine_find(&reader->problem->written, member->string);
  if (input != NO_OPERAND && routine_indexes_by(&reader->problem->written, input))
    return REFUSE(reader, member,
                  "this cannot take effect: an index is drawn to hit and miss; give yours in \"files\"");
  double value[COUNT] = {[STD] = 1};
  for (int key = 0; key < COUNT; key++) {
    const double least = key == STD ? 0 : key == MAX ? value[MIN] : -FLT_MAX;
    if (!read_number(reader, found[key], least, &value[key])) return false;
  }
  const bool uniform = found[MIN] || found[MAX];
  if (uniform && (found[MEAN] || found[STD] || !found[MIN] || !found[MAX])) {
    return REFUSE(reader, member, "give \"mean\" and \"std\", or else both \"min\" and \"max\"");
  }
  *PUSH(reader->arena, &reader->problem->check.data) =
      uniform
          ? (Distribution){.operand = member->string,
                           .uniform = true,
                           .centre = (value[MAX] + value[MIN]) / 2,
                           .spread = (value[MAX] - value[MIN]) / 2}
          : (Distribution){.operand = member->string, .uniform = false, .centre = value[MEAN], .spread = value[STD]};
  return true;
}

static bool read_variation(const Reader *reader, const cJSON *member) {
  const char *key = arena_copy(reader->arena, member->string, strcspn(member->string, "."));
  if (word_index_loosely(key, SPEC_KEYS, KEY_COUNT) < 0) {
    return REFUSE(reader, member, "a spec has no such key%s",
                  word_suggestion(reader->arena, key, SPEC_KEYS, KEY_COUNT));
  }
  return (cJSON_IsArray(member) && member->child) || REFUSE(reader, member, "expected a list of the values to try");
}

static bool read_each(const Reader *reader, const cJSON *object, bool (*read)(const Reader *, const cJSON *)) {
  if (!object) return true;
  if (!cJSON_IsObject(object)) return REFUSE(reader, object, "expected an object, in { }");
  for (const cJSON *member = object->child; member; member = member->next) {
    if (!cJSON_IsNull(member) && !read(reader, member)) return false;
  }
  return true;
}

static bool read_files(const Reader *reader, const cJSON *list) {
  Problem *problem = reader->problem;
  for (const cJSON *item = list ? first_of(list) : NULL; item; item = next_of(list, item)) {
    if (!cJSON_IsString(item)) return REFUSE(reader, item, "expected the path of a tensor file");
    const char *path = item->valuestring;
    *PUSH(reader->arena, &problem->check.files) =
        *path == '/' ? path : arena_printf(reader->arena, "%s/%s", problem->directory, path);
  }
  return true;
}

bool read_check(const Reader *reader, const cJSON *item) {
  enum { TOLERANCE, DATA, FILES, VARY, COUNT };
  static const char *const keys[COUNT] = {"tolerance", "data", "files", "vary"};
  CheckOptions *check = &reader->problem->check;
  check->text = item ? json_text(reader->arena, item, false) : "";
  if (!item) return true;
  const cJSON *found[COUNT];
  if (!read_members(reader, item, keys, COUNT, found) || !read_each(reader, found[TOLERANCE], read_tolerance) ||
      !read_each(reader, found[DATA], read_distribution) || !read_files(reader, found[FILES]) ||
      !read_each(reader, found[VARY], read_variation)) {
    return false;
  }
  check->vary = found[VARY];
  int combinations = 1;
  for (const cJSON *member = check->vary ? check->vary->child : NULL; member; member = member->next) {
    if (!cJSON_IsNull(member)) combinations *= cJSON_GetArraySize(member);
    if (combinations > MAX_POINTS)
      return REFUSE(reader, check->vary, "these make more than the limit of %d combinations", MAX_POINTS);
  }
  return true;
}
