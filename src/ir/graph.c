#include "ir/graph.h"

#include <string.h>

#include "base/integers.h"

Graph graph_new(Arena *arena, int column_dim) { return (Graph){.arena = arena, .column_dim = column_dim}; }

Graph graph_like(Arena *arena, const Graph *other) {
  return (Graph){.arena = arena, .column_dim = other->column_dim, .over = other->over};
}

enum { KEY_WORDS = 8 };
// The table grows when it is half full, to a quarter full.
enum { FEWEST_SLOTS_A_NODE = 2, SLOTS_A_NODE = 4, SPARE_SLOTS = 64 };

static void node_key(Node node, uint64_t key[KEY_WORDS]) {
  const int fields[KEY_WORDS - 1] = {node.op,    node.args[0], node.args[1], node.args[2],
                                     node.index, node.width,   node.span};
  for (int i = 0; i < KEY_WORDS - 1; i++) key[i] = (uint64_t)fields[i];
  memcpy(&key[KEY_WORDS - 1], &node.constant, sizeof node.constant);
}

// The slot that holds this node, or the empty one where it belongs.
static NodeId *find_slot(const Graph *graph, Node node) {
  uint64_t key[KEY_WORDS], other[KEY_WORDS], hash = 0;
  node_key(node, key);
  for (int i = 0; i < KEY_WORDS; i++) {
    uint64_t state = hash ^ key[i];
    hash = random_next(&state);
  }
  for (;; hash++) {
    NodeId *slot = &graph->table[hash % graph->table_size];
    if (*slot == NO_NODE) return slot;
    node_key(graph_node(graph, *slot), other);
    if (memcmp(key, other, sizeof key) == 0) return slot;
  }
}

static NodeId *no_nodes(Arena *arena, int count) {
  NodeId *ids = NEW(arena, NodeId, count);
  for (int i = 0; i < count; i++) ids[i] = NO_NODE;
  return ids;
}

// Common subexpression elimination (CSE): a node equal to an earlier one gets that one's id.
static NodeId intern(Graph *graph, Node node) {
  if (FEWEST_SLOTS_A_NODE * graph->nodes.count >= graph->table_size) {
    graph->table_size = SLOTS_A_NODE * graph->nodes.count + SPARE_SLOTS;
    graph->table = no_nodes(graph->arena, graph->table_size);
    for (NodeId id = 0; id < graph->nodes.count; id++) *find_slot(graph, graph_node(graph, id)) = id;
  }
  NodeId *slot = find_slot(graph, node);
  if (*slot == NO_NODE) {
    *slot = graph->nodes.count;
    *PUSH(graph->arena, &graph->nodes) = node;
  }
  return *slot;
}

static int span_of(const Graph *graph, Node node) {
  if (node.op == OP_INPUT) return node.span;
  if (node.op == OP_RANDOM) return SPAN_COLUMN;
  if (node.op == OP_INDEX) return row_has_dim(graph->over, graph->column_dim + 1, node.index) ? SPAN_COLUMN : SPAN_ROW;
  if (node.op == OP_SPREAD || OPERATIONS[node.op].reach == REACH_REDUCE) return node.width;
  int span = SPAN_ROW;
  for (int i = 0; i < node_arity(node); i++) span = (int)common_divisor(span, graph_node(graph, node.args[i]).span);
  return span;
}

static bool is_constant(const Graph *graph, NodeId id, double value) {
  return graph_node(graph, id).op == OP_CONSTANT && graph_node(graph, id).constant == value;
}

// Whether the node's value is that of its first argument.
static bool does_nothing(const Graph *graph, Node node) {
  const Node first = graph_node(graph, node.args[0]);
  if (node_reducer(node)) return node_reducer(node)->term == UNCHANGED && first.span == node.width;
  switch (node.op) {
    case OP_ROUND: return node.index == DTYPE_FP32 || (first.op == OP_ROUND && first.index == node.index);
    case OP_SPREAD:
    case OP_MEAN: return first.span == node.width;
    case OP_POW: return is_constant(graph, node.args[1], 1);
    default: return false;
  }
}

NodeId graph_add(Graph *graph, Node node) {
  double constants[MAX_ARITY] = {0};
  bool all_constant = OPERATIONS[node.op].value && node.op != OP_SPREAD;
  for (int i = 0; i < MAX_ARITY; i++) {
    if (i >= node_arity(node)) {
      node.args[i] = NO_NODE;
      continue;
    }
    const Node argument = graph_node(graph, node.args[i]);
    all_constant &= argument.op == OP_CONSTANT;
    constants[i] = argument.constant;
  }
  if (all_constant) return graph_constant(graph, OPERATIONS[node.op].value(constants));
  if (node_arity(node) > 0 && does_nothing(graph, node)) return node.args[0];
  node.span = span_of(graph, node);
  return intern(graph, node);
}

NodeId graph_constant(Graph *graph, double value) {
  return graph_add(graph, (Node){.op = OP_CONSTANT, .constant = value});
}

NodeId graph_input(Graph *graph, int operand, int span) {
  return graph_add(graph, (Node){.op = OP_INPUT, .index = operand, .span = span});
}

NodeId graph_unary(Graph *graph, Opcode op, NodeId a) { return graph_add(graph, (Node){.op = op, .args = {a}}); }

NodeId graph_binary(Graph *graph, Opcode op, NodeId a, NodeId b) {
  return graph_add(graph, (Node){.op = op, .args = {a, b}});
}

NodeId graph_along(Graph *graph, Opcode op, NodeId a, int width) {
  return graph_add(graph, (Node){.op = op, .args = {a}, .width = width});
}

NodeId graph_round(Graph *graph, Dtype dtype, NodeId a) {
  return graph_add(graph, (Node){.op = OP_ROUND, .args = {a}, .index = dtype});
}

NodeId graph_dropout(Graph *graph, NodeId a, NodeId probability, int number) {
  const NodeId random = graph_add(graph, (Node){.op = OP_RANDOM, .index = number});
  return graph_add(graph, (Node){.op = OP_DROPOUT, .args = {a, probability, random}});
}

int *graph_count_uses(Arena *arena, const Graph *graph, const NodeId *roots, int root_count) {
  int *uses = NEW(arena, int, graph->nodes.count);
  for (int i = 0; i < root_count; i++) uses[roots[i]]++;
  for (NodeId id = graph->nodes.count - 1; id >= 0; id--) {
    const Node node = graph_node(graph, id);
    for (int i = 0; uses[id] && i < node_arity(node); i++) uses[node.args[i]]++;
  }
  return uses;
}

GraphCopy graph_copy_start(const Graph *from, Graph *to) {
  return (GraphCopy){.from = from, .to = to, .copies = no_nodes(to->arena, from->nodes.count)};
}

NodeId graph_copy(GraphCopy *copy, NodeId root) {
  if (copy->copies[root] == NO_NODE) {
    Node node = graph_node(copy->from, root);
    for (int i = 0; i < node_arity(node); i++) node.args[i] = graph_copy(copy, node.args[i]);
    copy->copies[root] = copy->make ? copy->make(copy, node) : graph_add(copy->to, node);
  }
  return copy->copies[root];
}
