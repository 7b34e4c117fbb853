// The reference over whole tensors.
#pragma once

#include "tensor/tensor.h"

// Computes a routine by the reference and adds its outputs to `tensors`, which has its inputs. A picked
// output is among them already, and is changed there.
void reference_run(Arena *arena, const Routine *routine, const Sizes *sizes, Tensors *tensors);
