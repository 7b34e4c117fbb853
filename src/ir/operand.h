// A tensor that a routine reads or writes.
#pragma once

#include "base/dtype.h"
#include "ir/view.h"

typedef enum {
  ROLE_INPUT,
  ROLE_SCALAR,  // `[]`: an fp32 value passed with the call
  ROLE_OUTPUT,
  ROLE_SUM,  // an output that adds up its value over the rows and columns that it broadcasts over
} Role;

enum { NO_OPERAND = -1 };

// An operand joins memory to a routine's graph. An input is read by the OP_INPUT node that has its index, and an output
// stores the node that is its `value`. Either way the node has the span of the operand's view.
typedef struct {
  const char *name;
  Role role;
  Dtype dtype;
  View view;
  bool has_strides;
  int64_t strides[MAX_DIMS];  // to tune for, one for each entry of the view
  NodeId value;               // of an output; NO_NODE for an input
  bool is_gradient;           // so that it may be null: read as zero, or not written
  bool is_statistic;          // an output that takes no gradient, and that backward reads rather than computes
  int overwrites;             // the input whose memory this output takes, or NO_OPERAND
  int twin;                   // an earlier gradient with the same value, whose memory it may share, or NO_OPERAND
} Operand;

Operand operand_new(const char *name, Role role, Dtype dtype, View view);
static inline bool operand_is_written(const Operand *operand) {
  return operand->role == ROLE_OUTPUT || operand->role == ROLE_SUM;
}
static inline bool operand_is_picked(const Operand *operand) { return view_picks(&operand->view) > 0; }

// An input with a value for each row and column, which a kernel reads once.
static inline bool operand_is_streamed(const Operand *operand) {
  return operand->role == ROLE_INPUT && view_is_per_column(&operand->view) && !view_repeats(&operand->view) &&
         !operand_is_picked(operand);
}
// An input that differs from row to row, but that no copy to shared memory can fetch: each thread loads its own part.
static inline bool operand_is_direct(const Operand *operand) {
  if (operand_is_picked(operand)) return operand->role == ROLE_INPUT && view_is_per_column(&operand->view);
  return operand_is_streamed(operand) && (dtype_is_4_bit(operand->dtype) || operand->dtype == DTYPE_INT64);
}

// The strides that it is tuned for: its own, or else contiguous ones.
void operand_strides(const Operand *operand, const Sizes *sizes, int64_t strides[MAX_DIMS]);
