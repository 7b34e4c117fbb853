#include "tensor/tensor_json.h"

#include <math.h>
#include <stdlib.h>

#include "base/text.h"

typedef LIST(double) Numbers;

// From here on, a double cannot tell neighbouring whole numbers apart.
static const double INEXACT_FROM = 0x1p53;

static bool read_nested(Arena *arena, const cJSON *item, const int64_t *shape, int rank, Numbers *numbers,
                        Error *error) {
  if (cJSON_IsArray(item) != (rank > 0) || (rank > 0 && cJSON_GetArraySize(item) != shape[0])) {
    return FAIL_INPUT(error, "line %d: its rows differ in length or depth", json_line(item));
  }
  if (rank > 0) {
    for (const cJSON *child = item->child; child; child = child->next) {
      if (!read_nested(arena, child, shape + 1, rank - 1, numbers, error)) return false;
    }
    return true;
  }
  char *end = "";
  *PUSH(arena, numbers) = cJSON_IsString(item) ? strtod(item->valuestring, &end) : item->valuedouble;
  return cJSON_IsNumber(item) || (cJSON_IsString(item) && *item->valuestring && !*end) ||
         FAIL_INPUT(error, "line %d: expected a number, \"nan\", \"inf\" or \"-inf\"", json_line(item));
}

static bool read_repeated(Arena *arena, const cJSON *item, Tensor *tensor, Numbers *numbers, Error *error) {
  const cJSON *values = cJSON_GetObjectItemCaseSensitive(item, "repeat");
  if (!cJSON_IsArray(values) || !values->child)
    return FAIL_INPUT(error, "expected nested arrays, or \"shape\" and a list to \"repeat\"");
  if (!tensor_read_shape(cJSON_GetObjectItemCaseSensitive(item, "shape"), tensor, error)) return false;
  if (tensor_count(tensor) > MOST_JSON_ITEMS)
    return FAIL_INPUT(error, "\"repeat\" has a limit of %d elements", MOST_JSON_ITEMS);
  return read_nested(arena, values, &(int64_t){cJSON_GetArraySize(values)}, 1, numbers, error);
}

bool tensor_from_json(Arena *arena, const cJSON *item, Tensor *tensor, Error *error) {
  Numbers numbers = {0};
  for (const cJSON *level = item; cJSON_IsArray(level); level = level->child) {
    if (tensor->rank == MAX_DIMS) return FAIL_INPUT(error, "it has more than the limit of %d dimensions", MAX_DIMS);
    tensor->shape[tensor->rank++] = cJSON_GetArraySize(level);
  }
  if (!(cJSON_IsObject(item) ? read_repeated(arena, item, tensor, &numbers, error)
                             : read_nested(arena, item, tensor->shape, tensor->rank, &numbers, error))) {
    return false;
  }
  for (int i = 0; tensor->dtype == DTYPE_INT64 && i < numbers.count; i++) {
    if (fabs(numbers.items[i]) >= INEXACT_FROM)
      return FAIL_INPUT(error, "JSON holds an int64 exactly only below 2^53; use a safetensors file");
  }
  tensor->elements = arena_alloc(arena, tensor_bytes(tensor), 1);
  const int64_t count = numbers.count ? tensor_count(tensor) : 0;
  for (int64_t i = 0; i < count; i++) dtype_store(tensor->dtype, tensor->elements, i, numbers.items[i % numbers.count]);
  return true;
}

static void put_nested(Text *text, const Tensor *tensor, int level, int64_t *next) {
  if (level < tensor->rank) {
    text_put(text, "[");
    for (int64_t i = 0; i < tensor->shape[level]; i++) {
      text_put(text, i ? ", " : "");
      put_nested(text, tensor, level + 1, next);
    }
    text_put(text, "]");
    return;
  }
  const double value = dtype_load(tensor->dtype, tensor->elements, (*next)++);
  if (isfinite(value)) {
    text_printf(text, "%.17g", value);
  } else {
    text_put(text, isnan(value) ? "\"nan\"" : value > 0 ? "\"inf\"" : "\"-inf\"");
  }
}

// Names are identifiers, so they need no escaping.
Bytes tensors_to_json(Arena *arena, const Tensors *tensors) {
  Text text = {.arena = arena};
  text_put(&text, "{");
  for (int i = 0; i < tensors->count; i++) {
    text_printf(&text, "%s\n  \"%s\": ", i ? "," : "", tensors->items[i].name);
    put_nested(&text, &tensors->items[i], 0, &(int64_t){0});
  }
  text_put(&text, "\n}\n");
  return (Bytes){text_string(&text), text.length};
}
