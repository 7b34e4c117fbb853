// The generated part of a kernel: `struct Op`, which a schedule runs.
#pragma once

#include "base/text.h"
#include "lower/profile.h"

// A routine at one width, ready to be instantiated.
typedef struct {
  Profile profile;
  const char *body;         // of its `struct Op`
  bool is_for_tuned_sizes;  // so that its module can leave out the kernel that larger rows fall back on
} KernelOp;

// The same op for calls at the tuned sizes alone, on a GPU of this architecture. It may be quicker to compile.
KernelOp op_for_tuned_sizes(const KernelOp *op, int arch);

// Fails, as bad input, for a routine that cannot be scheduled.
bool kernel_op(Arena *arena, const Routine *routine, const Sizes *sizes, KernelOp *op, Error *error);
void put_op(Text *text, const KernelOp *op, const char *op_name);
