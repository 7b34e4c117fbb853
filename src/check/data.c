#include "check/data.h"

#include <string.h>

#include "base/integers.h"

// Whether the input is a divisor or is under a root or logarithm, alone or as a term or factor.
static bool wants_positive(const Routine *routine, int operand) {
  const Graph *graph = &routine->graph;
  Arena arena = {0};
  bool *wanted = NEW(&arena, bool, graph->nodes.count), found = false;
  for (NodeId id = graph->nodes.count - 1; id >= 0; id--) {
    const Node node = graph_node(graph, id);
    const bool passes_on = wanted[id] && (node.op == OP_ADD || node.op == OP_MUL || node.op == OP_ROUND);
    for (int i = 0; passes_on && i < node_arity(node); i++) wanted[node.args[i]] = true;
    if (node.op == OP_SQRT || node.op == OP_RSQRT || node.op == OP_LOG || node.op == OP_LOG2)
      wanted[node.args[0]] = true;
    if (node.op == OP_DIV) wanted[node.args[1]] = true;
    found |= wanted[id] && node.op == OP_INPUT && node.index == operand;
  }
  arena_free(&arena);
  return found;
}

static const Distribution *stated_distribution(const Task *task, const char *name) {
  const CheckOptions *check = &task->problem->check;
  for (int i = 0; i < check->data.count; i++) {
    if (strcmp(check->data.items[i].operand, name) == 0) return &check->data.items[i];
  }
  return NULL;
}

void choose_data(const Task *task, int operand, DataKind kind, uint64_t seed, Probe *view) {
  const Routine *routine = task_routine(task);
  const Operand *input = routine_operand(routine, operand);
  const Distribution *stated = stated_distribution(task, input->name);
  Distribution chosen = {.spread = input->dtype == DTYPE_INT32 ? 1000 : input->dtype == DTYPE_INT8 ? 40 : 1};
  if (stated) {
    chosen = *stated;
  } else if (wants_positive(routine, operand)) {
    // One value for many columns is a scale or an eps: small enough that codes use their range.
    const double size = input->layout.span == SPAN_COLUMN || !dtype_is_real(input->dtype) ? chosen.spread : 0.04;
    chosen = (Distribution){.uniform = true, .centre = size, .spread = size / 2};
  } else if (operand_is_streamed(routine, input) && dtype_is_real(input->dtype)) {
    view->row_kinds = kind == DATA_PLAIN ? 1 : kind == DATA_HARD ? FINITE_ROW_KINDS : ALL_ROW_KINDS;
  }
  seed += (uint64_t)operand << 32;
  view->seed = random_next(&seed);
  view->uniform = chosen.uniform;
  view->centre = (float)chosen.centre;
  view->spread = (float)chosen.spread;
}

float drawn_scalar(const Task *task, int operand, uint64_t seed) {
  Probe view = {0};
  choose_data(task, operand, DATA_PLAIN, seed, &view);
  // Away from the centre, which is often zero.
  return view.centre + view.spread * (0.25F + (float)(view.seed % 1024) / 2048);
}
