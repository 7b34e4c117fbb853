// A graph with its operands: what one call computes.
#pragma once

#include "base/error.h"
#include "ir/operand.h"

typedef enum { FORWARD, BACKWARD, DIRECTION_COUNT } Direction;
extern const char *const DIRECTION_NAMES[DIRECTION_COUNT];

// One pass of an op, at any sizes. A problem holds the forward as it was written, which gives the key and the order of
// the interface, and a canonical, expanded routine for each pass, which is what lowering and the reference take.
typedef struct {
  Graph graph;  // OP_INPUT's index is into `operands`
  LIST(Operand) operands;
} Routine;

static inline int routine_rank(const Routine *routine) { return routine->graph.column_dim + 1; }
static inline const Operand *routine_operand(const Routine *routine, int index) {
  return &routine->operands.items[index];
}
// NO_OPERAND if there is none of that name.
int routine_find(const Routine *routine, const char *name);
// Adds an input, and returns its node.
NodeId routine_add_input(Routine *routine, Operand input);
// Adds an output. Its value becomes `value` as the output's dtype stores it, which is returned.
NodeId routine_add_output(Routine *routine, Operand output, NodeId value);
// See graph_count_uses.
int *routine_count_uses(Arena *arena, const Routine *routine);
// Whether the outputs depend on this operand, as a value, an index or the seed.
bool routine_reads(const Routine *routine, const int *uses, int operand);
// The input that its random numbers come from, or NO_OPERAND if it has none.
#define SEED_NAME "seed"
int routine_seed(const Routine *routine);
// Whether some operand's layout has it as an index.
bool routine_indexes_by(const Routine *routine, int input);
// How many picked entries its operands have.
int routine_picks(const Routine *routine);
// Whether an output takes this input's memory.
bool routine_overwrites(const Routine *routine, int input);
// The same routine in the one form that all its spellings share: inputs then outputs, each by name, with nodes in
// the order that the outputs need them and nothing unused. `start` is graph_copy_start or graph_expand_start.
Routine routine_canonical(Arena *arena, const Routine *routine, GraphCopy (*start)(const Graph *, Graph *));
// Each input read once and each output written once. Of a picked operand, the rows that distinct indexes would touch.
int64_t routine_bytes(const Routine *routine, const Sizes *sizes);
// The leading dimensions that its ROLE_SUM outputs keep apart.
unsigned routine_sum_dims(const Routine *routine);
int routine_sum_count(const Routine *routine);
// The index of the n-th ROLE_SUM output.
int routine_sum(const Routine *routine, int nth);
// A bad-input error unless the routine can run on rows of these sizes.
bool routine_fits_sizes(const Routine *routine, const char *const *dims, const Sizes *sizes, Error *error);
// The lines of its formula.
Strings routine_formula(Arena *arena, const Routine *routine, const char *const *dims);
// See print_outline.
const char *routine_outline(Arena *arena, const Routine *routine, const char *const *dims, NodeId node);
