#include "check/conditions.h"

#include "ir/sign.h"

// Whether each node can differ from call to call. The others depend on the column alone, and every column is compared.
static const bool *find_varying(Arena *arena, const Graph *graph) {
  bool *varies = NEW(arena, bool, graph->nodes.count);
  for (NodeId id = 0; id < graph->nodes.count; id++) {
    const Node node = graph_node(graph, id);
    varies[id] = node.op == OP_INPUT || ((node.op == OP_INDEX || node.op == OP_SIZE) &&
                                         !is_fixed_dim(graph->over, graph->column_dim + 1, node.index));
    for (int i = 0; i < node_arity(node); i++) varies[id] |= varies[node.args[i]];
  }
  return varies;
}

// As in `abs(x ** 2)` or `max(x ** 2, 0)`.
static bool is_decided_by_sign(const Graph *graph, Node node, const Sign *signs) {
  if (node.op == OP_ABS) return signs[node.args[0]] != SIGN_UNKNOWN;
  for (int i = 0; (node.op == OP_MIN || node.op == OP_MAX) && i < 2; i++) {
    const Node limit = graph_node(graph, node.args[i]);
    if (limit.op == OP_CONSTANT && limit.constant <= 0 && signs[node.args[1 - i]] != SIGN_UNKNOWN) return true;
  }
  return false;
}

static bool has_limits(const Graph *graph) {
  for (NodeId id = 0; id < graph->nodes.count; id++) {
    const Opcode op = graph_node(graph, id).op;
    if (op == OP_MIN || op == OP_MAX || op == OP_CLAMP || op == OP_RELU) return true;
  }
  return false;
}

// Each of the formula's choices comes back as a `where`. So do its limits, which may be out of reach by design and
// need never tie. Among those, sides are sought but not reported: the forward's check tells which matter.
static Sides sides_in_backward(const Graph *graph, Node node, bool among_limits) {
  if (node.op != OP_WHERE) return 0;
  if (!among_limits) return sides_of(node);
  return graph_node(graph, node.args[0]).op == OP_EQ ? 0 : TAKES_FIRST | TAKES_SECOND;
}

Conditions conditions_new(Arena *arena, const Task *task) {
  const Routine *routine = task_routine(task);
  const Graph *graph = &routine->graph;
  const Conditions conditions = {.graph = graph,
                                 .untaken = NEW(arena, Sides, graph->nodes.count),
                                 .outputs = NEW(arena, uint64_t, graph->nodes.count)};
  const bool *varies = find_varying(arena, graph);
  const Sign *signs = graph_signs(arena, graph);
  const bool limited = has_limits(&task->problem->written.graph);
  for (int i = 0; i < routine->operands.count; i++) {
    const Operand *operand = routine_operand(routine, i);
    if (operand_is_written(operand)) conditions.outputs[operand->value] |= 1ULL << i;
  }
  for (NodeId id = graph->nodes.count - 1; id >= 0; id--) {
    const Node node = graph_node(graph, id);
    for (int i = 0; i < node_arity(node); i++) conditions.outputs[node.args[i]] |= conditions.outputs[id];
    const bool watched = conditions.outputs[id] && varies[node.op == OP_WHERE ? node.args[0] : id] &&
                         !is_decided_by_sign(graph, node, signs);
    if (watched)
      conditions.untaken[id] = task->direction == FORWARD ? sides_of(node) : sides_in_backward(graph, node, limited);
  }
  return conditions;
}

bool conditions_all_taken(const Conditions *conditions) {
  for (NodeId id = 0; id < conditions->graph->nodes.count; id++) {
    if (conditions->untaken[id]) return false;
  }
  return true;
}

void conditions_note_row(Conditions *conditions, const Sides *untaken, uint64_t tight_outputs) {
  for (NodeId id = 0; id < conditions->graph->nodes.count; id++) {
    if (conditions->outputs[id] & tight_outputs) conditions->untaken[id] &= untaken[id];
  }
}

// A limit that the data came close to counts as tested on its far side too.
static Sides never_neared(const Conditions *conditions, NodeId id) {
  const Sides untaken = conditions->untaken[id];
  return (untaken & NEARS_FIRST ? FIRST_SIDE : 0) | (untaken & NEARS_SECOND ? SECOND_SIDE : 0);
}

void conditions_report(const Conditions *conditions, Coverage *coverage) {
  uint64_t tight_outputs = 0;
  for (int i = 0; i < MAX_ROUTINE_OPERANDS; i++) tight_outputs |= (uint64_t)!is_mostly_slack(coverage->outputs[i]) << i;
  for (NodeId id = 0; id < conditions->graph->nodes.count; id++) {
    const Node node = graph_node(conditions->graph, id);
    const Sides untaken = never_neared(conditions, id);
    const bool already_told = (node.op == OP_WHERE && never_neared(conditions, node.args[0])) ||
                              (sides_of(node) == FIRST_SIDE && !(conditions->outputs[id] & tight_outputs));
    if (!untaken || already_told) continue;
    if (coverage->one_sided_count < MOST_NAMED_CONDITIONS)
      coverage->one_sided[coverage->one_sided_count] =
          (OneSided){.node = id, .untaken = untaken, .output = __builtin_ctzll(conditions->outputs[id])};
    coverage->one_sided_count++;
  }
}
