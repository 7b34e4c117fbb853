#include "spec/reader.h"

#include <ctype.h>
#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "base/words.h"

void reader_place_error(const Reader *reader, const cJSON *item) {
  const Problem *problem = reader->problem;
  const char *path = json_path(reader->arena, problem->json, item);
  if (!*path) {
    error_prefix(reader->error, "%s", problem->source);
  } else if (json_line(item) > 0) {
    error_prefix(reader->error, "%s:%d: %s", problem->source, json_line(item), path);
  } else {
    error_prefix(reader->error, "%s: --set %s", problem->source, path);
  }
}

bool read_members(const Reader *reader, const cJSON *object, const char *const *keys, int count, const cJSON **found) {
  if (!cJSON_IsObject(object)) return REFUSE(reader, object, "expected an object, in { }");
  for (int i = 0; i < count; i++) found[i] = NULL;
  for (const cJSON *member = object->child; member; member = member->next) {
    int i = 0;
    while (i < count && strcasecmp(member->string, keys[i]) != 0) i++;
    if (i == count)
      return REFUSE(reader, member, "unknown key%s", word_suggestion(reader->arena, member->string, keys, count));
    if (found[i]) return REFUSE(reader, member, "the key '%s' is repeated", keys[i]);
    found[i] = member;
  }
  for (int i = 0; i < count; i++) {
    if (cJSON_IsNull(found[i])) found[i] = NULL;
  }
  return true;
}

const cJSON *first_of(const cJSON *list_or_value) {
  return cJSON_IsArray(list_or_value) ? list_or_value->child : list_or_value;
}

const cJSON *next_of(const cJSON *list_or_value, const cJSON *item) {
  return item == list_or_value ? NULL : item->next;
}

bool check_unquoted(const Reader *reader, const cJSON *item) {
  static const char *const literals[] = {"true", "false", "null"};
  const int index = cJSON_IsString(item) ? word_index_loosely(item->valuestring, literals, COUNT_OF(literals)) : -1;
  return index < 0 || REFUSE(reader, item, "write %s without quotes", literals[index]);
}

bool is_given(const cJSON *item) { return item && !cJSON_IsNull(item) && !cJSON_IsFalse(item); }

bool read_boolean(const Reader *reader, const cJSON *item, bool *value) {
  if (!item) return true;
  if (!cJSON_IsBool(item)) return check_unquoted(reader, item) && REFUSE(reader, item, "expected true or false");
  *value = cJSON_IsTrue(item);
  return true;
}

bool as_number(const cJSON *item, double *value) {
  if (cJSON_IsNumber(item)) {
    *value = item->valuedouble;
    return true;
  }
  if (!cJSON_IsString(item)) return false;
  char *end;
  *value = strtod(item->valuestring, &end);
  return end != item->valuestring && !end[strspn(end, " ")] && isfinite(*value);
}

bool read_number(const Reader *reader, const cJSON *item, double least, double *value) {
  if (!item) return true;
  if (!as_number(item, value)) return REFUSE(reader, item, "expected a number");
  if (fabs(*value) > FLT_MAX) return REFUSE(reader, item, "%g is too large for fp32", *value);
  return *value >= least || REFUSE(reader, item, "%g is below %g", *value, least);
}

bool read_integer(const Reader *reader, const cJSON *item, int64_t least, int64_t most, int64_t *value) {
  if (!item) return true;
  double number;
  if (!as_number(item, &number) || number != floor(number)) return REFUSE(reader, item, "expected a whole number");
  if (number < (double)least) return REFUSE(reader, item, "%.15g is below %" PRId64, number, least);
  if (number > (double)most) return REFUSE(reader, item, "%.15g is above the limit of %" PRId64, number, most);
  *value = (int64_t)number;
  return true;
}

// The usual other spellings of the spec's words.
static const char *plain_word(const char *word) {
  static const char *const spellings[][2] = {
      {"float32", "fp32"},
      {"float", "fp32"},
      {"f32", "fp32"},
      {"float16", "fp16"},
      {"half", "fp16"},
      {"f16", "fp16"},
      {"bfloat16", "bf16"},
      {"int", "int32"},
      {"long", "int64"},
      {"float8_e4m3fn", "fp8_e4m3"},
      {"float8_e4m3", "fp8_e4m3"},
      {"fp8_e4m3fn", "fp8_e4m3"},
      {"e4m3", "fp8_e4m3"},
      {"float8_e5m2", "fp8_e5m2"},
      {"e5m2", "fp8_e5m2"},
      {"float8_e8m0fnu", "e8m0"},
      {"e2m1", "fp4_e2m1"},
      {"layer_norm", "layer"},
      {"rms_norm", "rms"},
      {"group_norm", "group"},
      {"swish", "silu"},
      {"normalised", "normalized"},
      {"gelu_pytorch_tanh", "gelu_tanh"},
  };
  if (strncasecmp(word, "torch.", strlen("torch.")) == 0) word += strlen("torch.");
  for (int i = 0; i < COUNT_OF(spellings); i++) {
    if (word_index_loosely(word, spellings[i], 1) == 0) return spellings[i][1];
  }
  return word;
}

bool read_word(const Reader *reader, const cJSON *item, const char *const *words, int count, int *value) {
  if (!item) return true;
  if (!cJSON_IsString(item))
    return REFUSE(reader, item, "expected a word in quotes%s", word_suggestion(reader->arena, "", words, count));
  const char *word = plain_word(item->valuestring);
  const int index = word_index_loosely(word, words, count);
  if (index < 0) {
    return REFUSE(reader, item, "unknown word '%.80s'%s", item->valuestring,
                  word_suggestion(reader->arena, word, words, count));
  }
  *value = index;
  return true;
}

bool read_dtype(const Reader *reader, const cJSON *item, Dtype *dtype) {
  const char *names[DTYPE_COUNT];
  for (int i = 0; i < DTYPE_COUNT; i++) names[i] = DTYPES[i].name;
  int index = *dtype;
  if (!read_word(reader, item, names, DTYPE_COUNT, &index)) return false;
  *dtype = index;
  return true;
}

bool read_real_dtype(const Reader *reader, const cJSON *item, Dtype *dtype) {
  return read_dtype(reader, item, dtype) &&
         (dtype_is_real(*dtype) || REFUSE(reader, item, "expected fp16, bf16 or fp32, not %s", DTYPES[*dtype].name));
}

// A space between two letters or digits stays, so that "B T" is not taken for "BT".
static const char *without_spaces(Arena *arena, const char *text) {
  const size_t length = strlen(text);
  char *kept = arena_alloc(arena, length + 1, 1), *end = kept;
  for (size_t i = 0; i < length; i++) {
    const bool parts_words =
        end > kept && isalnum((unsigned char)end[-1]) && i + 1 < length && isalnum((unsigned char)text[i + 1]);
    if (!isspace((unsigned char)text[i]) || parts_words) *end++ = text[i];
  }
  return kept;
}

static void split_entries(Arena *arena, const char *text, Strings *entries) {
  text = without_spaces(arena, text);
  size_t length = strlen(text);
  if (length >= 2 && ((text[0] == '[' && text[length - 1] == ']') || (text[0] == '(' && text[length - 1] == ')'))) {
    text = arena_copy(arena, text + 1, length - 2);
  }
  // Spaces can stand for all the commas, except among numbers alone, where "4 096" may be one.
  const char *separator = strchr(text, ',') || !text[strspn(text, "0123456789 ")] ? "," : " ";
  for (; *text && entries->count <= MAX_DIMS; text += length + (text[length] != '\0')) {
    length = strcspn(text, separator);
    *PUSH(arena, entries) = arena_copy(arena, text, length);
  }
}

bool read_entries(const Reader *reader, const cJSON *item, Strings *entries) {
  if (cJSON_IsString(item) && item->valuestring[strspn(item->valuestring, " ")]) {
    if (!check_unquoted(reader, item)) return false;
    split_entries(reader->arena, item->valuestring, entries);
    for (int i = 0; i < entries->count; i++) {
      if (strpbrk(entries->items[i], "[]()")) return REFUSE(reader, item, "a layout has one pair of brackets, or none");
    }
  } else if (!cJSON_IsArray(item)) {
    return REFUSE(reader, item, "expected a layout, such as \"[B,T,D]\"");
  }
  for (const cJSON *entry = item->child; entry && entries->count <= MAX_DIMS; entry = entry->next) {
    if (!cJSON_IsString(entry) && !cJSON_IsNumber(entry)) return REFUSE(reader, entry, "expected a name or a number");
    *PUSH(reader->arena, entries) = cJSON_IsNumber(entry) ? number_text(reader->arena, entry->valuedouble)
                                                          : without_spaces(reader->arena, entry->valuestring);
  }
  return entries->count <= MAX_DIMS || REFUSE(reader, item, "this has more than the limit of %d dimensions", MAX_DIMS);
}
