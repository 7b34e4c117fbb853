#include "graph/gradient.h"

#include "graph/parse.h"

static NodeId spread_to(Graph *graph, NodeId value, int span) {
  const int own = graph_node(graph, value).span;
  const bool coarser = span_is_coarser(own, span) && own % span == 0;
  return coarser ? graph_along(graph, OP_SPREAD, value, span) : value;
}

// A value that was repeated over columns gets the sum of their gradients, and one that was reduced gets a repeat.
static NodeId fit_to_argument(Graph *graph, NodeId gradient, int result_span, int argument_span) {
  gradient = spread_to(graph, spread_to(graph, gradient, result_span), argument_span);
  return graph_along(graph, OP_SUM, gradient, argument_span);
}

static void accumulate(Graph *graph, NodeId *total, NodeId term) {
  *total = *total == NO_NODE ? term : graph_binary(graph, OP_ADD, *total, term);
}

const NodeId *graph_differentiate(Graph *graph, const Seed *seeds, int seed_count) {
  const int count = graph->nodes.count;
  NodeId *gradients = NEW(graph->arena, NodeId, count);
  for (NodeId id = 0; id < count; id++) gradients[id] = NO_NODE;
  for (int i = 0; i < seed_count; i++) accumulate(graph, &gradients[seeds[i].value], seeds[i].gradient);
  for (NodeId id = count - 1; id >= 0; id--) {
    const Node node = graph_node(graph, id);
    if (node.op == OP_POW && graph_node(graph, node.args[1]).constant == 0) continue;
    for (int i = 0; gradients[id] != NO_NODE && i < node_arity(node); i++) {
      const char *derivative = OPERATIONS[node.op].derivative[i];
      const Node argument = graph_node(graph, node.args[i]);
      if (!derivative || argument.op == OP_CONSTANT) continue;
      const NodeId term = apply_table_formula(graph, derivative, node, id, gradients[id]);
      accumulate(graph, &gradients[node.args[i]], fit_to_argument(graph, term, node.span, argument.span));
    }
  }
  return gradients;
}
