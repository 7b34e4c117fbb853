// Formula text to nodes.
#pragma once

#include "base/error.h"
#include "ir/graph.h"

enum { NOT_ROUNDED = -1 };

typedef struct {
  const char *name;
  NodeId node;
  int rounded_to;  // the dtype of the rounding function that was its last step, or NOT_ROUNDED
} Binding;

// The names that a formula may use, and those it has assigned.
typedef struct {
  Graph *graph;
  const char *const *dims;  // one for each dimension of the graph; null for none
  LIST(Binding) bindings;
  uint64_t scalars;    // a bit for each operand that is passed with the call
  int operations;      // parsed so far, against MAX_OPERATIONS
  LIST(int) dropouts;  // the number of each, in the order of the text
  bool internal;       // for the operation table, where a width of 0 is the row
} Scope;

void scope_bind(Scope *scope, const char *name, NodeId node);
// Null if nothing has that name.
const Binding *scope_find(const Scope *scope, const char *name);

// One line, `name = expression`, which a blank or a comment may stand in for. `assigned` gets the name, or null.
// An error names the column and points at it.
bool parse_assignment(Scope *scope, const char *line, const char **assigned, Error *error);

// Applies a formula of the operation table to a node of this graph. `result` and `gradient` may be NO_NODE.
NodeId apply_table_formula(Graph *graph, const char *formula, Node node, NodeId result, NodeId gradient);
