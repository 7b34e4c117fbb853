#include "check/data.h"

#include <string.h>

#include "base/integers.h"
#include "check/boundary_values.h"

// Three deviations of this are still finite in fp16.
static const double HUGE_FACTOR = 0x1p14;
enum { MOST_BOUNDARY_DRAWS = 27 };  // three inputs with three boundary values each

// One positive value for many columns is a scale or an eps: small enough that codes use their range.
static const double SCALE_SIZE = 0.04;
// Labels are drawn all along their dimension, and for this share of its size below zero.
static const double NEGATIVE_LABELS = 0.125;
// How far apart the means of channels lie, in deviations.
static const float CHANNEL_SPREAD = 100;
// Each operand's seeds lie this many bits apart, clear of the user's.
enum { OPERAND_SEED_SHIFT = 32 };

// Whether the input is a divisor or is under a root or logarithm, alone or as a term or factor.
static bool wants_positive(const Routine *routine, int operand) {
  const Graph *graph = &routine->graph;
  Arena arena = {0};
  bool *wanted = NEW(&arena, bool, graph->nodes.count), found = false;
  for (NodeId id = graph->nodes.count - 1; id >= 0; id--) {
    const Node node = graph_node(graph, id);
    const bool propagates = wanted[id] && (node.op == OP_ADD || node.op == OP_MUL || node.op == OP_ROUND);
    for (int i = 0; propagates && i < node_arity(node); i++) wanted[node.args[i]] = true;
    if (OPERATIONS[node.op].wants_positive) wanted[node.args[0]] = true;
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

static int row_kinds(DataKind kind) {
  return kind == DATA_HARD ? FINITE_ROW_KINDS : kind == DATA_NOT_FINITE ? ALL_ROW_KINDS : 1;
}

static double size_factor(DataKind kind, bool positive) {
  if (kind == DATA_ALL_ZERO || (kind == DATA_ZERO && !positive)) return 0;
  return kind == DATA_ALL_HUGE || (kind == DATA_HUGE && !positive) ? HUGE_FACTOR : 1;
}

typedef struct {
  int draws;   // that all the inputs need
  int period;  // how many draws the input in question keeps each of its values for
} BoundaryDraws;

// An input with a value for each column meets all its boundary values at once. The others go through their
// combinations like the digits of a counter, since one condition can hide another.
static BoundaryDraws count_boundary_draws(const Task *task, int operand) {
  const Routine *routine = task_routine(task);
  BoundaryDraws counts = {.draws = 0, .period = 1};
  int combinations = 1;
  for (int i = 0; i < routine->operands.count; i++) {
    const Operand *input = routine_operand(routine, i);
    Probe probe = {0};
    if (!operand_is_written(input) && !stated_distribution(task, input->name)) find_boundary_values(task, i, &probe);
    if (probe.boundary_count == 0) continue;
    const int count = view_is_per_column(&input->view) && !view_period(&input->view) ? 1 : probe.boundary_count;
    if (combinations * count > MOST_BOUNDARY_DRAWS) combinations = 1;
    if (i == operand) counts.period = combinations;
    combinations *= count;
    counts.draws = (int)larger(counts.draws, combinations);
  }
  return counts;
}

int boundary_draws(const Task *task) { return count_boundary_draws(task, NO_OPERAND).draws; }

// Codes then cover their range, and int32 is like the sums of a quantised matrix product. Half of a uint8's values are
// zero, as a mask's are.
static double usual_spread(Dtype dtype) {
  static const double spreads[DTYPE_COUNT] = {
      [DTYPE_INT8] = 40, [DTYPE_UINT8] = 100, [DTYPE_INT32] = 1000, [DTYPE_INT64] = 1000, [DTYPE_FP4_E2M1] = 3};
  return spreads[dtype] > 0 ? spreads[dtype] : 1;
}

void choose_data(const Task *task, int operand, DataKind kind, uint64_t seed, Probe *probe) {
  const Routine *routine = task_routine(task);
  const Operand *input = routine_operand(routine, operand);
  const Distribution *stated = stated_distribution(task, input->name);
  const bool positive = wants_positive(routine, operand);
  const double labelled = dtype_is_real(input->dtype) ? 0 : (double)size_compared_with(task, operand);
  Distribution chosen = {.spread = usual_spread(input->dtype)};
  if (stated) {
    chosen = *stated;
  } else if (labelled > 0) {
    chosen = (Distribution){.uniform = true,
                            .centre = labelled * (1 - NEGATIVE_LABELS) / 2,
                            .spread = labelled * (1 + NEGATIVE_LABELS) / 2};
  } else if (positive) {
    const double size = view_is_per_column(&input->view) || !dtype_is_real(input->dtype) ? chosen.spread : SCALE_SIZE;
    chosen = (Distribution){.uniform = true, .centre = size, .spread = size / 2};
  } else if (operand_is_streamed(input) && dtype_is_real(input->dtype)) {
    probe->row_kinds = row_kinds(kind);
    if (kind == DATA_CHANNELS) probe->channel_spread = CHANNEL_SPREAD;
  }
  if (!stated && kind == DATA_BOUNDARY) {
    find_boundary_values(task, operand, probe);
    if (probe->boundary_count > 0)
      probe->first_boundary = (int)(seed / count_boundary_draws(task, operand).period % probe->boundary_count);
  }
  const double factor = stated || input->is_gradient ? 1 : size_factor(kind, positive);
  seed += (uint64_t)operand << OPERAND_SEED_SHIFT;
  probe->seed = random_next(&seed);
  probe->uniform = chosen.uniform;
  probe->centre = (float)(factor * chosen.centre);
  probe->spread = (float)(factor * chosen.spread);
}

float choose_scalar(const Task *task, int operand, DataKind kind, uint64_t seed) {
  Probe probe = {0};
  choose_data(task, operand, kind, seed, &probe);
  if (probe.boundary_count > 0) return probe.boundary_values[probe.first_boundary];
  // From a quarter to three quarters of the spread above the centre, which is often zero.
  enum { STEPS = 1024 };
  const float nearest = 0.25F, range = 0.5F;
  return probe.centre + probe.spread * (nearest + range * (float)(probe.seed % STEPS) / STEPS);
}
