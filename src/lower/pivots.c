#include "lower/pivots.h"

static bool is_mean_of(const Graph *graph, NodeId mean, NodeId terms) {
  Node node = graph_node(graph, mean);
  if (node.op == OP_ROUND) node = graph_node(graph, node.args[0]);
  if (node.op != OP_DIV && node.op != OP_MUL) return false;
  const Node sum = graph_node(graph, node.args[0]);
  return node.span == SPAN_ROW && sum.op == OP_SUM && sum.args[0] == terms;
}

PivotedSum as_pivoted_sum(const Graph *graph, NodeId id) {
  const PivotedSum none = {.kind = PIVOT_NONE};
  const Node sum = graph_node(graph, id);
  if (sum.op != OP_SUM || sum.span != SPAN_ROW) return none;
  const Node term = graph_node(graph, sum.args[0]);
  if (term.op == OP_EXP_BELOW && term.span == SPAN_COLUMN && graph_node(graph, term.args[1]).span == SPAN_ROW)
    return (PivotedSum){.kind = PIVOT_EXPONENTIALS, .terms = term.args[0], .centre = term.args[1]};
  if (term.op != OP_SQUARE || !is_spatial(graph->over)) return none;
  const Node centred = graph_node(graph, term.args[0]);
  if (centred.op != OP_SUB || !is_mean_of(graph, centred.args[1], centred.args[0])) return none;
  return (PivotedSum){.kind = PIVOT_MOMENTS, .terms = centred.args[0], .centre = centred.args[1]};
}
