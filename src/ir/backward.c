#include "ir/backward.h"

#include "ir/expand.h"
#include "ir/gradient.h"
#include "ir/ordinary_norm.h"

// Every subset of this many outputs is tried as the saved ones. Any further outputs are recomputed.
enum { MOST_SAVED_OUTPUTS = 6 };
// Of each leading dimension, when subsets are compared.
enum { NOMINAL_SIZE = 16 };

const char *gradient_name(Arena *arena, const char *name) { return arena_printf(arena, "grad_%s", name); }

static Operand gradient_of(Arena *arena, const Operand *operand, Role role) {
  Operand gradient = operand_new(gradient_name(arena, operand->name), role, operand->dtype, operand->view);
  gradient.is_gradient = true;
  return gradient;
}

// The forward's operands at their own indexes, with the gradients after them, all expanded.
static Routine differentiate(Arena *arena, const Routine *written, const bool *wanted) {
  Routine both = {.graph = graph_like(arena, &written->graph)};
  for (NodeId id = 0; id < written->graph.nodes.count; id++) graph_add(&both.graph, graph_node(&written->graph, id));
  for (int i = 0; i < written->operands.count; i++) *PUSH(arena, &both.operands) = *routine_operand(written, i);

  LIST(Seed) seeds = {0};
  for (int i = 0; i < written->operands.count; i++) {
    const Operand *output = routine_operand(written, i);
    if (!operand_is_written(output) || output->is_statistic) continue;
    const NodeId gradient = routine_add_input(&both, gradient_of(arena, output, ROLE_INPUT));
    const NodeId given = is_ordinary_norm(arena, written, output)
                             ? NO_NODE
                             : graph_add(&both.graph, (Node){.op = OP_GIVEN, .index = both.operands.count - 1});
    *PUSH(arena, &seeds) = (Seed){.value = output->value, .gradient = gradient, .given = given};
  }
  const NodeId *gradients = graph_differentiate(&both.graph, seeds.items, seeds.count);
  for (int i = 0; i < written->operands.count; i++) {
    if (!wanted[i]) continue;
    const View *view = &routine_operand(written, i)->view;
    NodeId gradient = gradients[graph_input(&both.graph, i, view_span(view))];
    if (gradient == NO_NODE)
      gradient = graph_along(&both.graph, OP_SPREAD, graph_constant(&both.graph, 0), view_span(view));
    routine_add_output(
        &both, gradient_of(arena, routine_operand(written, i), view_repeats(view) ? ROLE_SUM : ROLE_OUTPUT), gradient);
  }

  Graph expanded = graph_like(arena, &both.graph);
  GraphCopy copy = graph_expand_start(&both.graph, &expanded);
  for (int i = 0; i < both.operands.count; i++) {
    Operand *operand = &both.operands.items[i];
    if (operand_is_written(operand)) operand->value = graph_copy(&copy, operand->value);
  }
  both.graph = expanded;
  return both;
}

// Makes a backward routine of `both`, in which the forward's outputs become inputs. It reads the statistics, and the
// n-th of the others if bit n of `saved` is set. It recomputes the rest.
static Routine backward_reading(Arena *arena, const Routine *both, unsigned saved) {
  Routine backward = {.graph = graph_like(arena, &both->graph)};
  GraphCopy copy = graph_copy_start(&both->graph, &backward.graph);
  int nth = 0;
  for (int i = 0; i < both->operands.count; i++) {
    Operand operand = *routine_operand(both, i);
    if (operand_is_written(&operand) && operand.is_gradient) {
      operand.value = graph_copy(&copy, operand.value);
    } else if (operand_is_written(&operand)) {
      const bool is_read = operand.is_statistic || (saved & 1U << nth) != 0;
      if (is_read) copy.copies[operand.value] = graph_input(&backward.graph, i, view_span(&operand.view));
      if (!operand.is_statistic) nth++;
      operand.role = ROLE_INPUT;
      operand.is_statistic = false;
      operand.value = NO_NODE;
    }
    *PUSH(arena, &backward.operands) = operand;
  }
  return routine_canonical(arena, &backward, graph_copy_start);
}

// What backward reads is part of its interface, so it must not depend on the points that are tuned.
static Sizes nominal_sizes(const Routine *written) {
  Sizes sizes = {.rank = routine_rank(written), .over = written->graph.over};
  for (int dim = 0; dim < sizes.rank; dim++)
    sizes.of[dim] = (int64_t)NOMINAL_SIZE * (over_cuts(sizes.over, dim) ? sizes.over.runs : 1);
  for (int picked = sizes.rank; picked < MAX_DIMS; picked++) sizes.of[picked] = NOMINAL_SIZE;
  if (!is_spatial(sizes.over)) sizes.of[sizes.rank - 1] = MAX_COLUMNS;
  return sizes;
}

Routine derive_backward(Arena *arena, const Routine *written, const bool *wanted) {
  const Routine both = differentiate(arena, written, wanted);
  int candidates = 0;
  for (int i = 0; i < written->operands.count && candidates < MOST_SAVED_OUTPUTS; i++) {
    const Operand *operand = routine_operand(written, i);
    if (operand_is_written(operand) && !operand->is_statistic) candidates++;
  }
  const Sizes nominal = nominal_sizes(written);
  Routine best = backward_reading(arena, &both, 0);
  for (unsigned saved = 1; saved < 1U << candidates; saved++) {
    const Routine other = backward_reading(arena, &both, saved);
    // At equal bytes an output is the better read: it spares arithmetic, and the next layer keeps it anyway.
    if (routine_bytes(&other, &nominal) <= routine_bytes(&best, &nominal)) best = other;
  }
  return best;
}
