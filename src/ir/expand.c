#include "ir/expand.h"

#include <float.h>
#include <math.h>

#include "ir/parse.h"

// Every double from here up is an even number.
static const double LARGEST_WHOLE_EXPONENT = 0x1p53;

// By repeated squaring.
static NodeId whole_power(Graph *graph, NodeId base, uint64_t exponent) {
  if (exponent == 1) return base;
  const NodeId even = graph_unary(graph, OP_SQUARE, whole_power(graph, base, exponent / 2));
  return exponent % 2 ? graph_binary(graph, OP_MUL, even, base) : even;
}

static NodeId expand_power(Graph *graph, Node node) {
  const NodeId base = node.args[0];
  const double exponent = graph_node(graph, node.args[1]).constant;
  if (exponent == 0) return graph_along(graph, OP_SPREAD, graph_constant(graph, 1), graph_node(graph, base).span);
  if (fabs(exponent) == 0.5) return graph_unary(graph, exponent > 0 ? OP_SQRT : OP_RSQRT, base);
  if (exponent != floor(exponent)) return apply_table_formula(graph, "exp2(b * log2(a))", node, NO_NODE, NO_NODE);
  const NodeId factor = exponent > 0 ? base : graph_binary(graph, OP_DIV, graph_constant(graph, 1), base);
  return whole_power(graph, factor, (uint64_t)fmin(fabs(exponent), LARGEST_WHOLE_EXPONENT));
}

// A power of two whose reciprocal, like itself, is well within fp32's normal numbers.
static bool has_exact_reciprocal(double number) {
  int exponent;
  return frexp(number, &exponent) == 0.5 && exponent > FLT_MIN_EXP && exponent < FLT_MAX_EXP - 1;
}

static NodeId divide_by_reciprocal(Graph *graph, Node quotient) {
  quotient.op = OP_DIV_BY_RECIPROCAL;
  quotient.args[2] = graph_binary(graph, OP_DIV, graph_constant(graph, 1), quotient.args[1]);
  return graph_add(graph, quotient);
}

// Columns that share a divisor share its reciprocal. Constants and sizes divide exactly, so that floor(i / 3) holds.
static NodeId expand_division(Graph *graph, Node node) {
  const Node dividend = graph_node(graph, node.args[0]), divisor = graph_node(graph, node.args[1]);
  if (divisor.op == OP_CONSTANT && has_exact_reciprocal(divisor.constant)) {
    return graph_binary(graph, OP_MUL, node.args[0], graph_constant(graph, 1 / divisor.constant));
  }
  const bool shared = dividend.span == SPAN_COLUMN && divisor.span != SPAN_COLUMN;
  if (!shared || divisor.op == OP_CONSTANT || divisor.op == OP_SIZE) return graph_add(graph, node);
  return divide_by_reciprocal(graph, node);
}

// A soft cap, as in tanh(x / 30), has no use for an exact quotient, which would take nearly as long as the tanh.
static NodeId expand_tanh(Graph *graph, Node node) {
  const Node argument = graph_node(graph, node.args[0]);
  if (argument.op != OP_DIV || argument.span != SPAN_COLUMN) return graph_add(graph, node);
  const Node cap = graph_node(graph, argument.args[1]);
  if (cap.op == OP_CONSTANT && isnormal((float)(1 / cap.constant)))
    node.args[0] = divide_by_reciprocal(graph, argument);
  return graph_add(graph, node);
}

// A softmax, whether it is called or written out, needs no care for large results.
static NodeId expand_exponential(Graph *graph, Node node) {
  const Node power = graph_node(graph, node.args[0]);
  if (power.op != OP_SUB) return graph_add(graph, node);
  const Node top = graph_node(graph, power.args[1]);
  if (top.op != OP_REDUCE_MAX || top.args[0] != power.args[0]) return graph_add(graph, node);
  return graph_binary(graph, OP_EXP_BELOW, power.args[0], power.args[1]);
}

static NodeId expand_node(GraphCopy *copy, Node node) {
  Graph *graph = copy->to;
  if (node.op == OP_POW) return expand_power(graph, node);
  if (node.op == OP_DIV) return expand_division(graph, node);
  if (node.op == OP_TANH) return expand_tanh(graph, node);
  if (node.op == OP_EXP) return expand_exponential(graph, node);
  if (node.op == OP_MUL && node.args[0] == node.args[1]) return graph_unary(graph, OP_SQUARE, node.args[0]);
  const Reducer *reducer = node_reducer(node);
  const bool reduces_one_value = reducer && graph_node(graph, node.args[0]).span == node.width;
  if (reduces_one_value && reducer->term != UNCHANGED) return graph_unary(graph, reducer->term, node.args[0]);
  return graph_add(graph, node);
}

// An expansion may itself hold powers and means, so it is written over stand-ins and then expanded in turn.
static NodeId expand_any(GraphCopy *copy, Node node) {
  const char *expansion = OPERATIONS[node.op].expansion;
  if (!expansion) return expand_node(copy, node);
  Graph body = graph_like(copy->to->arena, copy->to);
  Node over_stand_ins = node;
  for (int i = 0; i < node_arity(node); i++) {
    over_stand_ins.args[i] = graph_input(&body, i, graph_node(copy->to, node.args[i]).span);
  }
  const NodeId result = apply_table_formula(&body, expansion, over_stand_ins, NO_NODE, NO_NODE);
  GraphCopy inner = graph_expand_start(&body, copy->to);
  for (int i = 0; i < node_arity(node); i++) inner.copies[over_stand_ins.args[i]] = node.args[i];
  return graph_copy(&inner, result);
}

GraphCopy graph_expand_start(const Graph *from, Graph *to) {
  GraphCopy copy = graph_copy_start(from, to);
  copy.make = expand_any;
  return copy;
}
