// Tensors on the host, and how they match up with a routine's operands.
#pragma once

#include "base/file.h"
#include "spec/problem.h"

// A whole operand's values in host memory, contiguous and encoded in its dtype. `run` and `check.files` use these; the
// checker's drawn data stays on the device.
typedef struct {
  const char *name;
  Dtype dtype;
  int rank;
  int64_t shape[MAX_DIMS];
  void *elements;
} Tensor;

typedef LIST(Tensor) Tensors;

int64_t tensor_count(const Tensor *tensor);
size_t tensor_bytes(const Tensor *tensor);
// Its elements as a device or a file has them, which differs for four bits.
Bytes tensor_packed(Arena *arena, const Tensor *tensor);
// The reverse, into its own elements. `packed` may be those.
void tensor_unpack(const Tensor *tensor, const void *packed);
// Of zeros.
Tensor tensor_for(Arena *arena, const Operand *operand, const Sizes *sizes);
// Takes its rank and shape from a JSON list of sizes, as both file formats have.
bool tensor_read_shape(const cJSON *list, Tensor *tensor, Error *error);
// What a caller gives for this operand of the forward: itself if it is an input or picked, and else its gradient.
const char *given_tensor_name(Arena *arena, const Operand *operand);
// Null if there is none.
const Tensor *tensors_find(const Tensors *tensors, const char *name);

// Finds the sizes from the forward's inputs, which must all be there and agree. `source` is for messages.
bool sizes_from_tensors(Arena *arena, const Problem *problem, const Tensors *tensors, const char *source, Sizes *sizes,
                        Error *error);
