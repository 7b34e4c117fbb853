#include "kernel/profile.h"

#include "base/integers.h"

bool operand_is_streamed(const Routine *routine, const Operand *operand) {
  const int rank = routine_rank(routine);
  return operand->role == ROLE_INPUT && operand->layout.span == SPAN_COLUMN && !operand->layout.period &&
         layout_dims(&operand->layout, rank) == all_leading_dims(rank);
}

static bool reaches_across(Node node) {
  return node.op == OP_ROTATE_HALF || (OPERATIONS[node.op].reach == REACH_REDUCE && node.span != SPAN_ROW);
}

// A vector lies within one group, and either holds whole rotations or lies within one half.
static bool vector_fits(const Routine *routine, int64_t columns, int vector) {
  for (int i = 0; i < routine->operands.count; i++) {
    const Layout *layout = &routine_operand(routine, i)->layout;
    if (layout->period % vector != 0 || (layout->span > SPAN_COLUMN && layout->span % vector != 0)) return false;
  }
  for (NodeId id = 0; id < routine->graph.nodes.count; id++) {
    const Node node = graph_node(&routine->graph, id);
    const int64_t width = width_in(node.width, columns);
    if (node.span > SPAN_COLUMN && node.span % vector != 0) return false;
    if (node.op == OP_ROTATE_HALF && vector % width != 0 && width / 2 % vector != 0) return false;
  }
  return vector <= columns;
}

static bool reads_overwritten_across(const Routine *routine) {
  const Graph *graph = &routine->graph;
  Arena arena = {0};
  bool *tainted = NEW(&arena, bool, graph->nodes.count), found = false;
  for (NodeId id = 0; id < graph->nodes.count; id++) {
    const Node node = graph_node(graph, id);
    tainted[id] = node.op == OP_INPUT && routine_overwrites(routine, node.index);
    for (int i = 0; node.span != SPAN_ROW && i < node_arity(node); i++) tainted[id] |= tainted[node.args[i]];
    found |= tainted[id] && (reaches_across(node) || (node.op == OP_INPUT && node.span != SPAN_COLUMN));
  }
  arena_free(&arena);
  return found;
}

Profile routine_profile(const Routine *routine, int64_t columns) {
  Profile profile = {routine, columns, .widest_realigned = MAX_VECTOR, .sums = routine_sum_count(routine),
                     .defers_stores = reads_overwritten_across(routine)};
  while (!vector_fits(routine, columns, profile.widest_realigned)) profile.widest_realigned /= 2;
  profile.widest_vector = (int)smaller(profile.widest_realigned, columns & -columns);
  Arena arena = {0};
  const int *uses = routine_count_uses(&arena, routine);
  for (NodeId id = 0; id < routine->graph.nodes.count; id++) {
    const Node node = graph_node(&routine->graph, id);
    profile.reductions += uses[id] && node_reduces_row(node);
  }
  arena_free(&arena);
  for (int i = 0; i < routine->operands.count; i++) {
    const Operand *operand = routine_operand(routine, i);
    const int bytes = DTYPES[operand->dtype].bytes;
    if (operand->layout.span != SPAN_COLUMN) continue;
    if (operand_is_streamed(routine, operand)) {
      profile.streamed_bytes += bytes;
      if (!profile.narrowest_streamed || bytes < profile.narrowest_streamed) profile.narrowest_streamed = bytes;
    } else if (operand->role == ROLE_INPUT) {
      profile.reused_bytes += bytes;
      profile.reused_dims |= layout_dims(&operand->layout, routine_rank(routine));
    } else if (operand->role == ROLE_OUTPUT && operand->twin == NO_OPERAND) {
      profile.written_bytes += bytes;
      if (!profile.narrowest_written || bytes < profile.narrowest_written) profile.narrowest_written = bytes;
    }
  }
  return profile;
}
