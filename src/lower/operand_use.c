#include "lower/operand_use.h"

static OperandUse use_by_view(const Operand *operand) {
  switch (operand->role) {
    case ROLE_SCALAR: return USE_SCALAR;
    case ROLE_OUTPUT: return USE_OUTPUT;
    case ROLE_SUM: return USE_SUM;
    case ROLE_INPUT: break;
  }
  if (operand_is_direct(operand)) return USE_DIRECT;
  if (operand_is_streamed(operand)) return USE_STREAMED;
  return view_is_per_column(&operand->view) ? USE_REUSED : USE_COARSE;
}

void find_operand_uses(const Routine *routine, const Graph *graph, OperandUse uses[MAX_ROUTINE_OPERANDS]) {
  for (int i = 0; i < routine->operands.count; i++) uses[i] = use_by_view(routine_operand(routine, i));
  // Narrow groups are loaded by vectors too. Holding those that each row has its own of would tie a block to one row.
  for (NodeId id = 0; id < graph->nodes.count; id++) {
    const Node node = graph_node(graph, id);
    const bool is_loaded_by_vectors = node.op == OP_INPUT && node.span == SPAN_COLUMN;
    if (!is_loaded_by_vectors) continue;
    const Operand *input = routine_operand(routine, node.index);
    if (!view_is_per_row(&input->view) && !operand_is_picked(input)) uses[node.index] = USE_REUSED;
  }
}

static bool reaches_across(Node node) { return OPERATIONS[node.op].reach != REACH_ELEMENT && !node_reduces_row(node); }

bool reads_overwritten_across(const Routine *routine) {
  const Graph *graph = &routine->graph;
  Arena arena = {0};
  bool *from_overwritten = NEW(&arena, bool, graph->nodes.count), found = false;
  for (NodeId id = 0; id < graph->nodes.count; id++) {
    const Node node = graph_node(graph, id);
    from_overwritten[id] = node.op == OP_INPUT && routine_overwrites(routine, node.index);
    for (int i = 0; node.span != SPAN_ROW && i < node_arity(node); i++)
      from_overwritten[id] |= from_overwritten[node.args[i]];
    found |= from_overwritten[id] && (reaches_across(node) || (node.op == OP_INPUT && node.span != SPAN_COLUMN));
  }
  arena_free(&arena);
  return found;
}
