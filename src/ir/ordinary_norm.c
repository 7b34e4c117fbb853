#include "ir/ordinary_norm.h"

#include <math.h>

#include "ir/sign.h"

static bool has_finite_slope(const Routine *written, Node node, const Sign *signs) {
  const Node second = node_arity(node) > 1 ? graph_node(&written->graph, node.args[1]) : node;
  if (OPERATIONS[node.op].wants_positive) return signs[node.args[0]] == SIGN_POSITIVE;
  switch (node.op) {
    case OP_EXP:
    case OP_EXP2:
    case OP_EXPM1:
    // A row of these may be masked whole, with -inf.
    case OP_SOFTMAX:
    case OP_LOG_SOFTMAX:
    case OP_LOGSUMEXP: return false;
    case OP_DIV: return signs[node.args[1]] == SIGN_POSITIVE;
    case OP_POW:
      return signs[node.args[0]] == SIGN_POSITIVE ||
             (second.constant >= 0 && second.constant == floor(second.constant));
    case OP_LAYER_NORM:
    case OP_RMS_NORM:
      // An eps that is passed with the call is taken to be positive.
      return signs[node.args[1]] == SIGN_POSITIVE ||
             (second.op == OP_INPUT && routine_operand(written, second.index)->role == ROLE_SCALAR);
    default: return true;
  }
}

bool is_ordinary_norm(Arena *arena, const Routine *written, const Operand *output) {
  const Graph *graph = &written->graph;
  const int *uses = graph_count_uses(arena, graph, &output->value, 1);
  for (int i = 0; i < written->operands.count; i++) {
    const Operand *other = routine_operand(written, i);
    if (!operand_is_written(other) || other->is_statistic) continue;
    const Node stored = graph_node(graph, other->value);
    if (!uses[stored.op == OP_ROUND ? stored.args[0] : other->value]) return false;
  }
  const Sign *signs = graph_signs(arena, graph);
  bool reduces = false;
  for (NodeId id = 0; id < graph->nodes.count; id++) {
    const Node node = graph_node(graph, id);
    if (!uses[id]) continue;
    if (!has_finite_slope(written, node, signs)) return false;
    reduces |= OPERATIONS[node.op].reach == REACH_NORM || OPERATIONS[node.op].reach == REACH_REDUCE;
  }
  return reduces && view_is_per_column(&output->view);
}
