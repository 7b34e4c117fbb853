#include "tensor/safetensors.h"

#include <string.h>

#include "base/text.h"

enum { LENGTH_BYTES = 8, WIDEST_OPERAND_BYTES = 8 };

bool safetensors_open(Arena *arena, const char *path, Bytes file, cJSON **header, Bytes *data, Error *error) {
  uint64_t length = 0;
  if (file.size >= LENGTH_BYTES) memcpy(&length, file.data, LENGTH_BYTES);
  if (length == 0 || length > file.size - LENGTH_BYTES)
    return FAIL_INPUT(error, "%s: this is no safetensors file, or it is cut off", path);
  *data = (Bytes){file.data + LENGTH_BYTES + length, file.size - LENGTH_BYTES - length};
  return json_parse(arena, arena_printf(arena, "%s (its header)", path),
                    (Bytes){arena_copy(arena, file.data + LENGTH_BYTES, length), length}, header, error);
}

// NumPy's default, F64, is read too, though no operand has it.
static int stored_bytes(const char *name, Dtype *dtype) {
  if (strcmp(name, "BOOL") == 0) name = DTYPES[DTYPE_UINT8].safetensors;
  for (*dtype = 0; *dtype < DTYPE_COUNT; ++*dtype) {
    if (strcmp(name, DTYPES[*dtype].safetensors) == 0) return DTYPES[*dtype].bytes;
  }
  return strcmp(name, "F64") == 0 ? (int)sizeof(double) : 0;
}

static double load_fp64(const char *at) {
  double real;
  memcpy(&real, at, sizeof real);
  return real;
}

bool tensor_from_safetensors(Arena *arena, const cJSON *entry, Bytes data, Tensor *tensor, Error *error) {
  const char *name = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(entry, "dtype"));
  Dtype stored = DTYPE_COUNT;
  const int bytes = name ? stored_bytes(name, &stored) : 0;
  if (!bytes) return FAIL_INPUT(error, "its dtype, %s, is not one that fntune reads", name ? name : "missing");
  if (!tensor_read_shape(cJSON_GetObjectItemCaseSensitive(entry, "shape"), tensor, error)) return false;
  const cJSON *offsets = cJSON_GetObjectItemCaseSensitive(entry, "data_offsets");
  const double start = cJSON_GetNumberValue(cJSON_GetArrayItem(offsets, 0)),
               end = cJSON_GetNumberValue(cJSON_GetArrayItem(offsets, 1));
  const int64_t count = tensor_count(tensor);
  if (!(start >= 0 && end <= (double)data.size && end - start == (double)(count * bytes))) {
    return FAIL_INPUT(error, "its data_offsets do not fit its shape and the file; is the file cut off?");
  }
  const char *from = data.data + (size_t)start;
  if (stored == DTYPE_UINT8 && dtype_is_4_bit(tensor->dtype) && tensor->rank > 0) {
    stored = tensor->dtype;
    tensor->shape[tensor->rank - 1] *= NIBBLES_A_BYTE;
  }
  tensor->elements = arena_alloc(arena, tensor_bytes(tensor), 1);
  if (stored == tensor->dtype) tensor_unpack(tensor, from);
  for (int64_t i = 0; stored != tensor->dtype && i < count; i++) {
    dtype_store(tensor->dtype, tensor->elements, i,
                stored == DTYPE_COUNT ? load_fp64(from + i * bytes) : dtype_load(stored, from, i));
  }
  return true;
}

Bytes tensors_to_safetensors(Arena *arena, const Tensors *tensors) {
  Text header = {.arena = arena}, data = {.arena = arena}, file = {.arena = arena};
  text_put(&header, "{");
  // The widest come first, so that each is aligned.
  for (int bytes = WIDEST_OPERAND_BYTES; bytes > 0; bytes /= 2) {
    for (int i = 0; i < tensors->count; i++) {
      const Tensor *tensor = &tensors->items[i];
      if (DTYPES[tensor->dtype].bytes != bytes) continue;
      const Bytes packed = tensor_packed(arena, tensor);
      int64_t shape[MAX_DIMS];
      memcpy(shape, tensor->shape, sizeof shape);
      if (dtype_is_4_bit(tensor->dtype)) shape[tensor->rank - 1] /= NIBBLES_A_BYTE;
      text_printf(&header, "%s\"%s\":{\"dtype\":\"%s\",\"shape\":%s,\"data_offsets\":[%zu,%zu]}",
                  header.length > 1 ? "," : "", tensor->name, DTYPES[tensor->dtype].safetensors,
                  integers_text(arena, shape, tensor->rank), data.length, data.length + packed.size);
      text_append(&data, packed.data, packed.size);
    }
  }
  text_put(&header, "}");
  while (header.length % LENGTH_BYTES) text_put(&header, " ");
  const uint64_t length = header.length;
  text_append(&file, (const char *)&length, LENGTH_BYTES);
  text_append(&file, text_string(&header), header.length);
  text_append(&file, text_string(&data), data.length);
  return (Bytes){text_string(&file), file.length};
}
