// A computation along one row. Equal nodes are one node, and a node's arguments come before it.
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "base/dtype.h"
#include "ir/operation.h"
#include "ir/over.h"

typedef int NodeId;
enum { NO_NODE = -1 };

// A span is the number of neighbouring columns that share one value: 1, a group's width, or the whole row.
enum { SPAN_ROW = 0, SPAN_COLUMN = 1 };

// One operation on earlier nodes. It stands for one fp32 value for every `span` columns of a row, whatever the row's
// width. Fields that its operation does not use are zero, so that equal nodes compare equal.
typedef struct {
  Opcode op;
  NodeId args[MAX_ARITY];
  int index;  // the operand of OP_INPUT and OP_GIVEN, the dimension of OP_SIZE and OP_INDEX, the dtype of OP_ROUND, the
              // number of OP_RANDOM
  int width;  // of a reduction's or rotation's groups, or SPAN_ROW; the span that OP_SPREAD makes
  int span;
  double constant;
} Node;

// A DAG in SSA form. Nodes are only ever appended, so their order is a topological one. They are hash-consed: adding a
// node that is there returns the old one, which eliminates common subexpressions. A rewrite copies into a new graph.
// A graph has no roots of its own: a Routine's outputs say which nodes matter.
typedef struct {
  Arena *arena;
  int column_dim;  // the last dimension
  Over over;
  LIST(Node) nodes;
  NodeId *table;  // a hash table with linear probing, from a node's contents to its id
  int table_size;
} Graph;

Graph graph_new(Arena *arena, int column_dim);
// An empty one over the same rows.
Graph graph_like(Arena *arena, const Graph *other);
static inline Node graph_node(const Graph *graph, NodeId id) { return graph->nodes.items[id]; }
static inline int node_arity(Node node) { return OPERATIONS[node.op].arity; }
// As a formula writes it.
static inline const char *node_name(Node node) {
  return node.op == OP_ROUND ? DTYPES[node.index].name : OPERATIONS[node.op].name;
}
// Null unless it is a reduction that has no expansion.
static inline const Reducer *node_reducer(Node node) { return OPERATIONS[node.op].reducer; }
static inline bool node_reduces_row(Node node) {
  return OPERATIONS[node.op].reach == REACH_REDUCE && node.span == SPAN_ROW;
}

// Works out the span of all but an input, and folds what is constant or does nothing. Keys are hashed from the
// result, so the folding must not change: a new simplification belongs in expand.c or in lowering.
NodeId graph_add(Graph *graph, Node node);
NodeId graph_constant(Graph *graph, double value);
NodeId graph_input(Graph *graph, int operand, int span);
NodeId graph_unary(Graph *graph, Opcode op, NodeId a);
NodeId graph_binary(Graph *graph, Opcode op, NodeId a, NodeId b);
// A reduction, a rotation or a spread.
NodeId graph_along(Graph *graph, Opcode op, NodeId a, int width);
NodeId graph_round(Graph *graph, Dtype dtype, NodeId a);
// Each number has a mask of its own.
NodeId graph_dropout(Graph *graph, NodeId a, NodeId probability, int number);

// Whether `span` is strictly coarser than `other`, of which it is a multiple.
static inline bool span_is_coarser(int span, int other) { return span != other && other != SPAN_ROW; }
// How many values a row of `columns` holds at this span.
static inline int64_t span_count(int span, int64_t columns) { return span == SPAN_ROW ? 1 : columns / span; }
// A reduction's or rotation's width in a row of `columns`.
static inline int64_t width_in(int width, int64_t columns) { return width == SPAN_ROW ? columns : width; }

// For each node, how many arguments and roots name it, among the nodes that the roots need.
int *graph_count_uses(Arena *arena, const Graph *graph, const NodeId *roots, int root_count);

// Copies what a root needs into another graph, depth first, so that the order of the copies depends on the roots
// alone. Setting `copies[id]` beforehand substitutes a node.
typedef struct GraphCopy {
  const Graph *from;
  Graph *to;
  NodeId *copies;
  NodeId (*make)(struct GraphCopy *copy, Node node);  // given the node with its arguments copied; null adds it as it is
  void *context;
} GraphCopy;

GraphCopy graph_copy_start(const Graph *from, Graph *to);
NodeId graph_copy(GraphCopy *copy, NodeId root);
