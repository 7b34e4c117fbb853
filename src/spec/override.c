#include "spec/override.h"

#include <string.h>

#include <strings.h>

#include "base/words.h"

// The spec's own keys match in any letter case, and users' names exactly.
static cJSON *find_member(const cJSON *object, const char *key) {
  static const char *const hold_names[] = {"sizes", "inputs", "outputs", "in_place", "tolerance", "data"};
  const bool exact = object->string && word_index_loosely(object->string, hold_names, COUNT_OF(hold_names)) >= 0;
  return exact ? cJSON_GetObjectItemCaseSensitive(object, key) : cJSON_GetObjectItem(object, key);
}

// In place of the old member, since the order of inputs and outputs is part of the interface.
static void set_member(cJSON *object, const char *key, cJSON *value) {
  const cJSON *old = find_member(object, key);
  if (old) {
    cJSON_ReplaceItemInObjectCaseSensitive(object, old->string, value);
  } else {
    cJSON_AddItemToObject(object, key, value);
  }
}

// An operand that was given as a bare layout keeps it, as `quant` does its format.
static cJSON *enter_object(cJSON *parent, const char *key) {
  cJSON *old = find_member(parent, key);
  if (cJSON_IsObject(old)) return old;
  cJSON *object = cJSON_CreateObject();
  const char *bare_key = strcasecmp(key, "quant") == 0 && !parent->string ? "format" : "shape";
  if (cJSON_IsString(old) || cJSON_IsArray(old)) cJSON_AddItemToObject(object, bare_key, json_copy_unplaced(old));
  set_member(parent, key, object);
  return object;
}

bool apply_override(Arena *arena, cJSON *spec, const char *assignment, Error *error) {
  const char *equals = strchr(assignment, '=');
  if (!equals || equals == assignment)
    return FAIL_INPUT(error, "--set %s: expected KEY=VALUE, such as sizes.D=4096", assignment);
  char *key = arena_copy(arena, assignment, equals - assignment);
  int depth = 0;
  for (char *dot; (dot = strchr(key, '.')); key = dot + 1) {
    if (++depth > MAX_NESTING)
      return FAIL_INPUT(error, "--set: the key has more than the limit of %d levels", MAX_NESTING);
    *dot = '\0';
    spec = enter_object(spec, key);
  }
  static const char *const booleans[] = {"false", "true"};
  const int boolean = word_index_loosely(equals + 1, booleans, COUNT_OF(booleans));
  const char *text = boolean < 0 ? equals + 1 : booleans[boolean];
  cJSON *parsed;
  const bool is_json =
      json_parse(arena, arena_printf(arena, "--set %s", key), (Bytes){text, strlen(text)}, &parsed, error);
  if (!is_json && *text == '{') return false;
  set_member(spec, key, is_json ? json_copy_unplaced(parsed) : cJSON_CreateString(text));
  return true;
}
