#include "ir/sign.h"

#include <math.h>

static Sign weaker(Sign a, Sign b) { return a < b ? a : b; }
static Sign stronger(Sign a, Sign b) { return a > b ? a : b; }

// From those of its first two arguments. Products, quotients and roundings can underflow, so none is sure to be
// positive.
static Sign sign_of(const Graph *graph, Node node, Sign a, Sign b) {
  const Reducer *reducer = node_reducer(node);
  if (reducer) {
    const Sign term = sign_of(graph, (Node){.op = reducer->term}, a, SIGN_UNKNOWN);
    const Node join_of_two_terms = {.op = reducer->join, .args = {0, 1}};
    return sign_of(graph, join_of_two_terms, term, term);
  }
  if (OPERATIONS[node.op].syntax == SYNTAX_COMPARISON) return SIGN_NOT_NEGATIVE;
  switch (node.op) {
    case OP_CONSTANT:
      return (float)node.constant > 0 ? SIGN_POSITIVE : node.constant >= 0 ? SIGN_NOT_NEGATIVE : SIGN_UNKNOWN;
    case OP_SIZE: return SIGN_POSITIVE;
    case OP_ADD: return weaker(a, b) == SIGN_UNKNOWN ? SIGN_UNKNOWN : stronger(a, b);
    case OP_MAX: return stronger(a, b);
    case OP_MIN: return weaker(a, b);
    case OP_MUL: return node.args[0] == node.args[1] ? SIGN_NOT_NEGATIVE : weaker(weaker(a, b), SIGN_NOT_NEGATIVE);
    case OP_DIV:
    case OP_DIV_BY_RECIPROCAL: return weaker(weaker(a, b), SIGN_NOT_NEGATIVE);
    case OP_POW:
      return fmod(graph_node(graph, node.args[1]).constant, 2) == 0 ? SIGN_NOT_NEGATIVE : weaker(a, SIGN_NOT_NEGATIVE);
    case OP_MEAN:
    case OP_ROUND: return weaker(a, SIGN_NOT_NEGATIVE);
    case OP_DETACH:
    case OP_SPREAD: return a;
    case OP_ABS:
    case OP_RELU:
    case OP_SQRT: return stronger(a, SIGN_NOT_NEGATIVE);
    case OP_INDEX:
    case OP_SQUARE:
    case OP_RSQRT:
    case OP_EXP:
    case OP_EXP2:
    case OP_EXP_BELOW:
    case OP_SOFTMAX:
    case OP_SOFTPLUS:
    case OP_SIGMOID: return SIGN_NOT_NEGATIVE;
    default: return SIGN_UNKNOWN;
  }
}

const Sign *graph_signs(Arena *arena, const Graph *graph) {
  Sign *signs = NEW(arena, Sign, graph->nodes.count);
  for (NodeId id = 0; id < graph->nodes.count; id++) {
    const Node node = graph_node(graph, id);
    signs[id] = sign_of(graph, node, node_arity(node) > 0 ? signs[node.args[0]] : SIGN_UNKNOWN,
                        node_arity(node) > 1 ? signs[node.args[1]] : SIGN_UNKNOWN);
  }
  return signs;
}
