// The generated part of a kernel: `struct Op`, which a schedule runs.
#pragma once

#include "base/text.h"
#include "lower/profile.h"

// A routine at one width, ready to be instantiated.
typedef struct {
  Profile profile;
  const char *body;  // of its `struct Op`
} KernelOp;

// Fails, as bad input, for a routine that cannot be scheduled.
bool kernel_op(Arena *arena, const Routine *routine, const Sizes *sizes, KernelOp *op, Error *error);
void put_op(Text *text, const KernelOp *op, const char *op_name);
