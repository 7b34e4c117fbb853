#include "spec/spec.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "ir/expand.h"
#include "spec/json_tokens.h"
#include "spec/override.h"
#include "spec/sections.h"

bool spec_read_file(Arena *arena, const char *path, SpecText *spec, Error *error) {
  if (!file_read(arena, path, MAX_SPEC_BYTES, &spec->text, error)) return false;
  if (spec->text.size > MAX_SPEC_BYTES) return FAIL_INPUT(error, "%s: the spec is larger than the limit of 1 MB", path);
  char *directory = realpath(path_directory(arena, path), NULL);
  arena_adopt(arena, directory, free);
  spec->source = path;
  spec->directory = directory ? directory : ".";
  return true;
}

enum { UTF8_KIND_BITS = 0xc0, UTF8_CONTINUATION = 0x80 };

static const char *name_from_stem(Arena *arena, const char *path) {
  const char *stem = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
  const char *end = strrchr(stem, '.') > stem ? strrchr(stem, '.') : stem + strlen(stem);
  Text name = {.arena = arena};
  for (const char *at = stem; at < end && name.length < MAX_NAME_LENGTH; at++) {
    const bool continues_character = (*at & UTF8_KIND_BITS) == UTF8_CONTINUATION;
    if (!continues_character) text_append(&name, isalnum((unsigned char)*at) ? at : "_", 1);
  }
  if (!name_objection(arena, text_string(&name), NAME_OF_SPEC)) return text_string(&name);
  return arena_printf(arena, "op_%.*s", MAX_NAME_LENGTH - (int)strlen("op_"), text_string(&name));
}

static bool read_labels(const Reader *reader, cJSON *root, const cJSON *const *keys) {
  Problem *problem = reader->problem;
  for (SpecKey key = KEY_NAME; key <= KEY_SCHEMA; key++) {
    if (keys[key] && !cJSON_IsString(keys[key])) return REFUSE(reader, keys[key], "expected text in quotes");
  }
  problem->description = keys[KEY_DESCRIPTION] ? keys[KEY_DESCRIPTION]->valuestring : "";
  if (keys[KEY_NAME]) {
    problem->name = keys[KEY_NAME]->valuestring;
    return check_name(reader, keys[KEY_NAME], problem->name, NAME_OF_SPEC);
  }
  problem->name = name_from_stem(reader->arena, problem->source);
  cJSON_DeleteItemFromObject(root, "name");
  cJSON_AddStringToObject(root, "name", problem->name);
  return true;
}

static bool check_points(const Reader *reader, const cJSON *place) {
  const Problem *problem = reader->problem;
  for (int i = 0; i < problem->points.count; i++) {
    if (routine_fits_sizes(&problem->routines[FORWARD], problem->dims, &problem->points.items[i], reader->error))
      continue;
    reader_place_error(reader, place);
    return false;
  }
  return true;
}

static void to_lowercase(char *text) {
  for (; text && *text; text++) *text = (char)tolower((unsigned char)*text);
}

// Under flags the operands' names are the spec's own words, so they match in any letter case wherever they are named.
static void lowercase_operand_names(const cJSON *const *keys) {
  const cJSON *holders[] = {keys[KEY_IN_PLACE], keys[KEY_BACKWARD], cJSON_GetObjectItem(keys[KEY_CHECK], "tolerance"),
                            cJSON_GetObjectItem(keys[KEY_CHECK], "data")};
  for (int i = 0; i < COUNT_OF(holders); i++) {
    if (!holders[i]) continue;
    to_lowercase(holders[i]->valuestring);
    for (const cJSON *item = holders[i]->child; item; item = item->next) {
      to_lowercase(item->string);
      to_lowercase(item->valuestring);
    }
  }
}

static bool read_problem(const Reader *reader, cJSON *root) {
  Problem *problem = reader->problem;
  const cJSON *keys[KEY_COUNT];
  if (!read_members(reader, root, SPEC_KEYS, KEY_COUNT, keys) || !read_labels(reader, root, keys)) return false;
  if (!keys[KEY_SHAPE]) return REFUSE(reader, root, "\"shape\" is missing, such as \"[M,D]\" or [1024, 4096]");
  if (!keys[KEY_DTYPE]) return REFUSE(reader, root, "\"dtype\" is missing: fp16, bf16 or fp32");
  problem->states_row = states_row(keys);
  if (!read_shape(reader, keys[KEY_SHAPE], keys[KEY_SIZES]) || !read_over(reader, keys) ||
      !read_real_dtype(reader, keys[KEY_DTYPE], &problem->dtype))
    return false;
  if (!keys[KEY_FORMULA]) lowercase_operand_names(keys);
  problem->written.graph = graph_new(reader->arena, problem->rank - 1);
  problem->written.graph.over = problem->over;
  if (!(keys[KEY_FORMULA] ? read_formula(reader, keys) : read_flags(reader, keys)) || !check_spatial(reader, keys) ||
      !read_in_place(reader, keys[KEY_IN_PLACE]))
    return false;
  problem->routines[FORWARD] = routine_canonical(reader->arena, &problem->written, graph_expand_start);
  problem->direction_count = 1;
  return check_points(reader, keys[keys[KEY_SIZES] ? KEY_SIZES : KEY_SHAPE]) &&
         read_backward(reader, keys[KEY_BACKWARD]) &&
         read_boolean(reader, keys[KEY_BATCH_INVARIANT], &problem->batch_invariant) &&
         read_space(reader, keys[KEY_SPACE]) && read_check(reader, keys[KEY_CHECK]);
}

bool spec_parse(Arena *arena, const SpecText *spec, Strings overrides, Problem *problem, Error *error) {
  cJSON *root;
  if (!json_parse(arena, spec->source, spec->text, &root, error)) return false;
  if (!cJSON_IsObject(root)) return FAIL_INPUT(error, "%s: a spec is one JSON object, in { }", spec->source);
  for (int i = 0; i < overrides.count; i++) {
    if (!apply_override(arena, root, overrides.items[i], error)) return false;
  }
  // What the overrides put in must be as sound as a file, since the spec is stored as one.
  const char *place, *fault = overrides.count ? json_token_fault(json_text(arena, root, false), &place) : NULL;
  if (fault) return FAIL_INPUT(error, "%s: --set: %s", spec->source, fault);
  *problem = (Problem){.source = spec->source, .directory = spec->directory, .json = root};
  return read_problem(&(Reader){.arena = arena, .problem = problem, .error = error}, root);
}

SpecText problem_spec(Arena *arena, const Problem *problem) {
  const char *text = json_text(arena, problem->json, false);
  return (SpecText){.source = problem->source, .directory = problem->directory, .text = {text, strlen(text)}};
}

Variations problem_variations(Arena *arena, const Problem *problem) {
  Variations variations = {0};
  for (int combination = 0;; combination++) {
    Strings overrides = {0};
    int rest = combination;
    for (const cJSON *key = problem->check.vary ? problem->check.vary->child : NULL; key; key = key->next) {
      if (cJSON_IsNull(key)) continue;
      const cJSON *value = cJSON_GetArrayItem(key, rest % cJSON_GetArraySize(key));
      const char *text = cJSON_IsString(value) ? value->valuestring : json_text(arena, value, false);
      *PUSH(arena, &overrides) = arena_printf(arena, "%s=%s", key->string, text);
      rest /= cJSON_GetArraySize(key);
    }
    if (rest > 0) return variations;
    *PUSH(arena, &variations) = overrides;
  }
}
