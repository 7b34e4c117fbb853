#include "tensor/tensor.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "base/text.h"
#include "ir/backward.h"

int64_t tensor_count(const Tensor *tensor) {
  int64_t count = 1;
  for (int i = 0; i < tensor->rank; i++) count *= tensor->shape[i];
  return count;
}

size_t tensor_bytes(const Tensor *tensor) { return (size_t)tensor_count(tensor) * DTYPES[tensor->dtype].bytes; }

Bytes tensor_packed(Arena *arena, const Tensor *tensor) {
  const size_t size = dtype_packed_bytes(tensor->dtype, tensor_count(tensor));
  if (!dtype_is_4_bit(tensor->dtype)) return (Bytes){tensor->elements, size};
  const uint8_t *pair = tensor->elements;
  uint8_t *packed = NEW(arena, uint8_t, size);
  for (size_t i = 0; i < size; i++, pair += NIBBLES_A_BYTE) packed[i] = pair[0] | pair[1] << NIBBLE_BITS;
  return (Bytes){(const char *)packed, size};
}

void tensor_unpack(const Tensor *tensor, const void *packed) {
  if (!dtype_is_4_bit(tensor->dtype)) {
    memmove(tensor->elements, packed, tensor_bytes(tensor));
    return;
  }
  uint8_t *elements = tensor->elements;
  // From the end, so that no byte is overwritten before it is read.
  for (int64_t i = tensor_count(tensor) - 1; i >= 0; i--) {
    const uint8_t pair = ((const uint8_t *)packed)[i / NIBBLES_A_BYTE];
    elements[i] = (i % NIBBLES_A_BYTE ? pair >> NIBBLE_BITS : pair) % (1 << NIBBLE_BITS);
  }
}

Tensor tensor_for(Arena *arena, const Operand *operand, const Sizes *sizes) {
  Tensor tensor = {.name = operand->name, .dtype = operand->dtype, .rank = operand->view.rank};
  view_shape(&operand->view, sizes, tensor.shape);
  if (operand->view.is_tiled) {
    tensor.rank = 1;
    tensor.shape[0] = view_elements(&operand->view, sizes);
  }
  tensor.elements = arena_alloc(arena, tensor_bytes(&tensor), 1);
  return tensor;
}

static bool must_be_given(const Operand *operand) { return !operand_is_written(operand) || operand_is_picked(operand); }

const char *given_tensor_name(Arena *arena, const Operand *operand) {
  return must_be_given(operand) ? operand->name : gradient_name(arena, operand->name);
}

const Tensor *tensors_find(const Tensors *tensors, const char *name) {
  for (int i = 0; i < tensors->count; i++) {
    if (strcmp(tensors->items[i].name, name) == 0) return &tensors->items[i];
  }
  return NULL;
}

// The tensor's size for each entry of the layout, whose `1`s it may lack. A lone value fits any layout of `1`s.
static bool align_shape(const Tensor *tensor, const View *view, int64_t shape[MAX_DIMS]) {
  int named = 0;
  for (int i = 0; i < view->rank; i++) named += view->entries[i].dim != DIM_ONE;
  if (named == 0) return tensor_count(tensor) == 1;
  if (tensor->rank != view->rank && tensor->rank != named) {
    // Nested arrays cannot say what lies within an empty one.
    for (int i = 0; i < view->rank; i++) shape[i] = i < tensor->rank ? tensor->shape[i] : UNKNOWN_SIZE;
    return tensor->rank > 0 && tensor->rank < view->rank && tensor->shape[tensor->rank - 1] == 0;
  }
  for (int i = 0, next = 0; i < view->rank; i++) {
    shape[i] = view->entries[i].dim != DIM_ONE || tensor->rank == view->rank ? tensor->shape[next++] : 1;
    if (view->entries[i].dim == DIM_ONE && shape[i] != 1) return false;
  }
  return true;
}

// Learns the sizes that are still UNKNOWN_SIZE, and says whether the tensor agrees with the others.
static bool learn_sizes(const Tensor *tensor, const View *view, Sizes *sizes) {
  int64_t shape[MAX_DIMS] = {0};
  return align_shape(tensor, view, shape) && view_learn_sizes(view, shape, sizes);
}

static bool refuse_shape(Arena *arena, const Problem *problem, const Tensor *tensor, const View *view,
                         const Sizes *known, Error *error) {
  Text sizes = {.arena = arena};
  for (int dim = 0; dim < size_count(problem); dim++) {
    if (known->of[dim] >= 0)
      text_printf(&sizes, "%s %s=%" PRId64, sizes.length ? "" : " with", problem->dims[dim], known->of[dim]);
  }
  return FAIL_INPUT(error, "%s has shape %s, which does not fit %s%s", tensor->name,
                    integers_text(arena, tensor->shape, tensor->rank), view_text(arena, view, problem->dims),
                    text_string(&sizes));
}

// A tiled input is flat, so it tells no size, and can only be held to those of the others.
static bool check_tiled_inputs(Arena *arena, const Problem *problem, const Tensors *tensors, const Sizes *sizes,
                               Error *error) {
  for (int i = 0; i < problem->written.operands.count; i++) {
    const Operand *operand = routine_operand(&problem->written, i);
    if (!operand->view.is_tiled || operand_is_written(operand)) continue;
    const int64_t given = tensor_count(tensors_find(tensors, operand->name)),
                  wanted = view_elements(&operand->view, sizes);
    if (given != wanted)
      return FAIL_INPUT(error, "%s has %" PRId64 " elements, but its tiles take %" PRId64 " with %s", operand->name,
                        given, wanted, sizes_text(arena, problem, sizes));
  }
  return true;
}

bool sizes_from_tensors(Arena *arena, const Problem *problem, const Tensors *tensors, const char *source, Sizes *sizes,
                        Error *error) {
  sizes->rank = problem->rank;
  sizes->over = problem->over;
  sizes->picked = problem->picked;
  for (int dim = 0; dim < size_count(problem); dim++) sizes->of[dim] = UNKNOWN_SIZE;
  for (int i = 0; i < problem->written.operands.count; i++) {
    const Operand *operand = routine_operand(&problem->written, i);
    const Tensor *tensor = tensors_find(tensors, given_tensor_name(arena, operand));
    if (!tensor && must_be_given(operand))
      return FAIL_INPUT(error, "%s: there is no tensor named '%s'", source, operand->name);
    const Sizes known = *sizes;
    if (tensor && !operand->view.is_tiled && !learn_sizes(tensor, &operand->view, sizes)) {
      refuse_shape(arena, problem, tensor, &operand->view, &known, error);
      return FAIL_WITHIN(error, "%s", source);
    }
  }
  double elements = 1;
  for (int dim = 0; dim < size_count(problem); dim++) {
    if (sizes->of[dim] < 0) sizes->of[dim] = problem->points.items[0].of[dim];
    if (dim < problem->rank) elements *= (double)sizes->of[dim] + (sizes->of[dim] == 0);
  }
  if (elements > (double)MAX_ELEMENTS)
    return FAIL_INPUT(error, "%s: these sizes make more than the limit of 2^46 elements", source);
  return (routine_fits_sizes(&problem->routines[FORWARD], problem->dims, sizes, error) &&
          check_tiled_inputs(arena, problem, tensors, sizes, error)) ||
         FAIL_WITHIN(error, "%s", source);
}

bool tensor_read_shape(const cJSON *list, Tensor *tensor, Error *error) {
  if (!cJSON_IsArray(list) || cJSON_GetArraySize(list) > MAX_DIMS)
    return FAIL_INPUT(error, "its shape is not a list of at most %d sizes", MAX_DIMS);
  double elements = 1;
  for (const cJSON *size = list->child; size; size = size->next) {
    elements *= fmax(size->valuedouble, 1);
    if (!cJSON_IsNumber(size) || size->valuedouble < 0 || size->valuedouble != floor(size->valuedouble) ||
        elements > (double)MAX_ELEMENTS) {
      return FAIL_INPUT(error, "its shape must be whole numbers from 0 up, within the limit of 2^46 elements");
    }
    tensor->shape[tensor->rank++] = (int64_t)size->valuedouble;
  }
  return true;
}
