// The reference: an interpreter that runs a routine on the CPU, one row at a time. It shares the graph with the
// kernels, and nothing of their lowering.
#pragma once

#include "ir/routine.h"
#include "reference/sides.h"
#include "tensor/element_map.h"

// One row to evaluate, or part of one: where its inputs are, and who takes its outputs.
typedef struct {
  int64_t row;
  Columns columns;
  // For part of a row, the result of each node that reduces the whole of it. Null for a whole row.
  const Bound *reductions;
  // For each input, an element for each value that its node has in these columns. A null input is zeros.
  const void *elements[MAX_ROUTINE_OPERANDS];
  // Called for each output as soon as it is known, unless it is null. `bounds` has one for each value of the output's
  // node, and the rest of the row goes on from whatever this leaves in it.
  void (*on_output)(void *context, int operand, Bound *bounds, int64_t count);
  void *context;
  Sides *untaken;  // of each node; those that this row takes are cleared. May be null.
} RowRequest;

typedef struct Evaluator Evaluator;

// For requests of up to `columns` columns.
Evaluator *evaluator_new(Arena *arena, const Routine *routine, const Sizes *sizes, int64_t columns);
// The same, for only the nodes that have `uses`.
Evaluator *evaluator_of_nodes(Arena *arena, const Routine *routine, const Sizes *sizes, int64_t columns,
                              const int *uses);
void evaluate_row(Evaluator *evaluator, const RowRequest *request);
// After a request, the values of a node that has more uses than the evaluated nodes make of it.
const Bound *evaluated(const Evaluator *evaluator, NodeId id);

static inline bool node_folds_row(Node node) { return node_reducer(node) && node.span == SPAN_ROW; }
// How a kernel may add up these rows.
static inline SumOrder row_sum_order(const Sizes *sizes) { return is_spatial(sizes->over) ? MERGED_ROW_SUM : ROW_SUM; }
