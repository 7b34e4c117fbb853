#include "check/boundary_values.h"

#include <math.h>

#include "reference/sides.h"

// Steps from a condition back to an input. Each may fork.
enum { FURTHEST_TRACE = 6 };
// What two values that are compared with each other are both given. It suits an index too.
static const double COMMON_VALUE = 1;

// A walk from each condition back to one input, which gives the probe the values that it finds.
typedef struct {
  const Routine *routine;
  int operand;
  Probe *probe;
} Trace;

static void add_boundary_value(Probe *probe, double value) {
  const float rounded = (float)value;
  for (int i = 0; i < probe->boundary_count; i++) {
    if (probe->boundary_values[i] == rounded) return;
  }
  if (isfinite(rounded) && probe->boundary_count < MOST_BOUNDARY_VALUES)
    probe->boundary_values[probe->boundary_count++] = rounded;
}

// What the argument of this number must be for the node to have this value, the other being `constant`.
static double solved_for(Opcode op, int argument, double constant, double value) {
  switch (op) {
    case OP_ADD: return value - constant;
    case OP_SUB: return argument == 0 ? value + constant : constant - value;
    case OP_MUL: return value / constant;
    default: return argument == 0 ? value * constant : constant / value;
  }
}

// Looks for a value of the input that gives the node this one. A wrong guess is only more test data.
static void trace_back(const Trace *trace, NodeId id, double value, int steps_left) {
  const Graph *graph = &trace->routine->graph;
  const Node node = graph_node(graph, id);
  if (node.op == OP_INPUT && node.index == trace->operand) {
    const bool whole = DTYPES[routine_operand(trace->routine, node.index)->dtype].exponent_bits == 0;
    const double step = whole || value == 0 ? 1 : value / 2;
    add_boundary_value(trace->probe, value);
    add_boundary_value(trace->probe, value + step);
    add_boundary_value(trace->probe, value - step);
  }
  for (int argument = 0; steps_left > 0 && argument < node_arity(node); argument++) {
    switch (node.op) {
      case OP_ADD:
      case OP_SUB:
      case OP_MUL:
      case OP_DIV: {
        const Node other = graph_node(graph, node.args[1 - argument]);
        if (other.op == OP_CONSTANT || value == 0)
          trace_back(trace, node.args[argument],
                     other.op == OP_CONSTANT ? solved_for(node.op, argument, other.constant, value) : 0,
                     steps_left - 1);
        break;
      }
      case OP_NEG: trace_back(trace, node.args[0], -value, steps_left - 1); break;
      case OP_ABS:
      case OP_FLOOR:
      case OP_CEIL:
      case OP_TRUNC:
      case OP_NEAREST:
      case OP_DETACH:
      case OP_MIN:
      case OP_MAX:
      case OP_ROUND:
      case OP_SPREAD: trace_back(trace, node.args[argument], value, steps_left - 1); break;
      default: break;
    }
  }
}

static bool compares_two(Node node) { return sides_of(node) && node_arity(node) == 2; }

int64_t size_compared_with(const Task *task, int operand) {
  const Graph *graph = &task_routine(task)->graph;
  for (NodeId id = 0; id < graph->nodes.count; id++) {
    const Node node = graph_node(graph, id);
    for (int argument = 0; compares_two(node) && argument < 2; argument++) {
      const Node own = graph_node(graph, node.args[argument]), other = graph_node(graph, node.args[1 - argument]);
      if (own.op == OP_INPUT && own.index == operand && other.op == OP_INDEX) return task->sizes.of[other.index];
    }
  }
  return 0;
}

void find_boundary_values(const Task *task, int operand, Probe *probe) {
  const Routine *routine = task_routine(task);
  const Trace trace = {.routine = routine, .operand = operand, .probe = probe};
  for (NodeId id = 0; id < routine->graph.nodes.count; id++) {
    const Node node = graph_node(&routine->graph, id);
    if (node.op == OP_WHERE || node.op == OP_ABS) trace_back(&trace, node.args[0], 0, FURTHEST_TRACE);
    for (int argument = 0; compares_two(node) && argument < 2; argument++) {
      const Node other = graph_node(&routine->graph, node.args[1 - argument]);
      trace_back(&trace, node.args[argument], other.op == OP_CONSTANT ? other.constant : COMMON_VALUE, FURTHEST_TRACE);
      if (other.op == OP_INDEX)
        trace_back(&trace, node.args[argument], (double)task->sizes.of[other.index] - 1, FURTHEST_TRACE);
    }
  }
}
