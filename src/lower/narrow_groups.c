#include "lower/narrow_groups.h"

#include "spec/axes.h"

static bool is_narrow_group(Node node) { return node.span > SPAN_COLUMN && node.span % MAX_VECTOR != 0; }

// The values that are written, overwritten, reduced or rotated by groups, and the groups that they are computed from.
static bool *needed_by_group(Arena *arena, const Routine *routine) {
  const Graph *graph = &routine->graph;
  bool *needed = NEW(arena, bool, graph->nodes.count);
  for (int i = 0; i < routine->operands.count; i++) {
    const Operand *operand = routine_operand(routine, i);
    if (operand_is_written(operand)) needed[operand->value] = true;
  }
  for (NodeId id = graph->nodes.count - 1; id >= 0; id--) {
    const Node node = graph_node(graph, id);
    needed[id] |= node.op == OP_INPUT && routine_overwrites(routine, node.index);
    const bool needs_arguments = OPERATIONS[node.op].reach != REACH_ELEMENT || (needed[id] && node.span != SPAN_COLUMN);
    for (int i = 0; i < node_arity(node); i++) needed[node.args[i]] |= needs_arguments;
  }
  return needed;
}

Graph graph_without_narrow_groups(Arena *arena, const Routine *routine) {
  const bool *needed = needed_by_group(arena, routine);
  Graph graph = graph_like(arena, &routine->graph);
  for (NodeId id = 0; id < routine->graph.nodes.count; id++) {
    Node node = graph_node(&routine->graph, id);
    if (node.op == OP_INPUT && is_narrow_group(node) && !needed[id]) node.span = SPAN_COLUMN;
    for (int i = 0; OPERATIONS[node.op].reach == REACH_ELEMENT && i < node_arity(node); i++) {
      if (graph_node(&graph, node.args[i]).span == SPAN_COLUMN) node.span = SPAN_COLUMN;
    }
    *PUSH(arena, &graph.nodes) = node;
  }
  return graph;
}
