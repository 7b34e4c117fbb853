#include "lower/block_scales.h"

#include <float.h>
#include <math.h>

static bool rounds_to_e8m0(Node node) { return node.op == OP_ROUND && node.index == DTYPE_E8M0; }

bool is_reciprocal_of_e8m0(const Graph *graph, NodeId id) {
  const Node node = graph_node(graph, id);
  if (node.op != OP_DIV) return false;
  const Node dividend = graph_node(graph, node.args[0]);
  return dividend.op == OP_CONSTANT && dividend.constant == 1 && rounds_to_e8m0(graph_node(graph, node.args[1]));
}

bool is_floored_scale(const Graph *graph, NodeId id, FlooredScale *scale) {
  static const Opcode inwards[] = {OP_EXP2, OP_SUB, OP_FLOOR, OP_LOG2, OP_AMAX};
  Node node = graph_node(graph, id);
  if (!rounds_to_e8m0(node) || node.span <= SPAN_COLUMN) return false;
  for (int i = 0; i < COUNT_OF(inwards); i++) {
    scale->peak = node.args[0];
    node = graph_node(graph, node.args[0]);
    if (node.op != inwards[i]) return false;
    if (node.op != OP_SUB) continue;
    const Node k = graph_node(graph, node.args[1]);
    if (k.op != OP_CONSTANT || k.constant != floor(k.constant) || k.constant < 1 || k.constant > -FLT_MIN_EXP)
      return false;
    scale->factor = exp2(-k.constant);
  }
  return true;
}
