#include "tensor/tensor_file.h"

#include <string.h>

#include "tensor/safetensors.h"
#include "tensor/tensor_json.h"

static bool is_safetensors(const char *path) { return path_ends_with(path, ".safetensors"); }

bool tensors_check_path(const char *path, Error *error) {
  return is_safetensors(path) || path_ends_with(path, ".json") || strcmp(path, "-") == 0 ||
         FAIL_INPUT(error, "%s: a tensor file's name ends in .safetensors or .json", path);
}

static void warn_of_others(const char *path, const cJSON *root, const Tensors *tensors) {
  for (const cJSON *item = root->child; item; item = item->next) {
    if (tensors_find(tensors, item->string) || cJSON_IsNull(item) || strcmp(item->string, "__metadata__") == 0)
      continue;
    notify("warning: %s: '%s' is no input of the spec, and is not used", path, item->string);
  }
}

// A file whose tensors have been listed, and not yet converted.
typedef struct {
  const char *path;
  cJSON *root;  // a member for each tensor
  Bytes data;   // only of a safetensors file
} TensorFile;

static bool open_bytes(Arena *arena, const char *path, Bytes bytes, TensorFile *file, Error *error) {
  *file = (TensorFile){.path = path};
  const bool parsed = is_safetensors(path) ? safetensors_open(arena, path, bytes, &file->root, &file->data, error)
                                           : json_parse(arena, path, bytes, &file->root, error);
  return parsed &&
         (cJSON_IsObject(file->root) || FAIL_INPUT(error, "%s: expected an object with a tensor for each input", path));
}

static bool open_file(Arena *arena, const char *path, TensorFile *file, Error *error) {
  Bytes bytes;
  return tensors_check_path(path, error) &&
         file_read(arena, strcmp(path, "-") == 0 ? "/dev/stdin" : path, ANY_SIZE, &bytes, error) &&
         open_bytes(arena, path, bytes, file, error);
}

static bool take_inputs(Arena *arena, const TensorFile *file, const Problem *problem, Tensors *tensors, Error *error) {
  for (int i = 0; i < problem->written.operands.count; i++) {
    const Operand *operand = routine_operand(&problem->written, i);
    Tensor tensor = {.name = given_tensor_name(arena, operand), .dtype = operand->dtype};
    const cJSON *item = cJSON_GetObjectItemCaseSensitive(file->root, tensor.name);
    if (!item || cJSON_IsNull(item)) continue;
    if (!(is_safetensors(file->path) ? tensor_from_safetensors(arena, item, file->data, &tensor, error)
                                     : tensor_from_json(arena, item, &tensor, error))) {
      return FAIL_WITHIN(error, "%s: %s", file->path, tensor.name);
    }
    *PUSH(arena, tensors) = tensor;
  }
  return true;
}

bool tensors_parse(Arena *arena, const char *path, Bytes bytes, const Problem *problem, Tensors *tensors,
                   Error *error) {
  TensorFile file;
  return open_bytes(arena, path, bytes, &file, error) && take_inputs(arena, &file, problem, tensors, error);
}

bool tensors_read(Arena *arena, const char *path, const Problem *problem, Tensors *tensors, Error *error) {
  TensorFile file;
  return open_file(arena, path, &file, error) && take_inputs(arena, &file, problem, tensors, error);
}

bool tensors_read_and_warn(Arena *arena, const char *path, const Problem *problem, Tensors *tensors, Error *error) {
  TensorFile file;
  if (!open_file(arena, path, &file, error) || !take_inputs(arena, &file, problem, tensors, error)) return false;
  warn_of_others(path, file.root, tensors);
  return true;
}

// Its numbers, or its empty lists.
static int64_t json_items(const Tensor *tensor) {
  int64_t count = 1;
  for (int i = 0; i < tensor->rank && tensor->shape[i] > 0; i++) count *= tensor->shape[i];
  return count;
}

bool tensors_write(Arena *arena, const char *path, const Tensors *tensors, Error *error) {
  if (!tensors_check_path(path, error)) return false;
  for (int i = 0; !is_safetensors(path) && i < tensors->count; i++) {
    if (json_items(&tensors->items[i]) <= MOST_JSON_ITEMS) continue;
    return FAIL_INPUT(error, "%s: %s is past the limit of %d items in JSON; write a .safetensors file", path,
                      tensors->items[i].name, MOST_JSON_ITEMS);
  }
  const Bytes bytes = is_safetensors(path) ? tensors_to_safetensors(arena, tensors) : tensors_to_json(arena, tensors);
  return file_write(path, bytes.data, bytes.size, error);
}
