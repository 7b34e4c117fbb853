// A kernel on the user's own tensors.
#pragma once

#include "check/kernels.h"
#include "tensor/tensor.h"

// Adds the routine's outputs to `tensors`, which has its inputs. A picked output is among them already, and is changed
// there.
bool execute(Arena *arena, Kernels *kernels, const Sizes *sizes, Tensors *tensors, Error *error);
