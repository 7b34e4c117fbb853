#include "ir/routine.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/integers.h"
#include "ir/print.h"

const char *const DIRECTION_NAMES[DIRECTION_COUNT] = {"forward", "backward"};

int routine_find(const Routine *routine, const char *name) {
  for (int i = 0; i < routine->operands.count; i++) {
    if (strcmp(routine_operand(routine, i)->name, name) == 0) return i;
  }
  return NO_OPERAND;
}

NodeId routine_add_input(Routine *routine, Operand input) {
  *PUSH(routine->graph.arena, &routine->operands) = input;
  return graph_input(&routine->graph, routine->operands.count - 1, view_span(&input.view));
}

NodeId routine_add_output(Routine *routine, Operand output, NodeId value) {
  output.value = output.role == ROLE_SUM ? value : graph_round(&routine->graph, output.dtype, value);
  *PUSH(routine->graph.arena, &routine->operands) = output;
  return output.value;
}

int *routine_count_uses(Arena *arena, const Routine *routine) {
  LIST(NodeId) roots = {0};
  for (int i = 0; i < routine->operands.count; i++) {
    if (operand_is_written(routine_operand(routine, i))) *PUSH(arena, &roots) = routine_operand(routine, i)->value;
  }
  return graph_count_uses(arena, &routine->graph, roots.items, roots.count);
}

static bool is_picked_by(const Operand *operand, const Operand *index) {
  for (int i = 0; i < operand->view.rank; i++) {
    if (operand->view.entries[i].index && strcmp(operand->view.entries[i].index, index->name) == 0) return true;
  }
  return false;
}

bool routine_indexes_by(const Routine *routine, int input) {
  for (int i = 0; i < routine->operands.count; i++) {
    if (is_picked_by(routine_operand(routine, i), routine_operand(routine, input))) return true;
  }
  return false;
}

int routine_picks(const Routine *routine) {
  int count = 0;
  for (int i = 0; i < routine->operands.count; i++) count += view_picks(&routine_operand(routine, i)->view);
  return count;
}

int routine_seed(const Routine *routine) {
  for (NodeId id = 0; id < routine->graph.nodes.count; id++) {
    if (graph_node(&routine->graph, id).op == OP_RANDOM) return routine_find(routine, SEED_NAME);
  }
  return NO_OPERAND;
}

bool routine_reads(const Routine *routine, const int *uses, int operand) {
  for (int i = 0; i < routine->operands.count; i++) {
    const Operand *other = routine_operand(routine, i);
    if (is_picked_by(other, routine_operand(routine, operand)) &&
        (operand_is_written(other) || routine_reads(routine, uses, i)))
      return true;
  }
  for (NodeId id = 0; id < routine->graph.nodes.count; id++) {
    const Node node = graph_node(&routine->graph, id);
    if (node.op == OP_INPUT && node.index == operand && uses[id]) return true;
    if (node.op == OP_RANDOM && uses[id] && operand == routine_find(routine, SEED_NAME)) return true;
  }
  return false;
}

bool routine_overwrites(const Routine *routine, int input) {
  for (int i = 0; i < routine->operands.count; i++) {
    if (routine_operand(routine, i)->overwrites == input) return true;
  }
  return false;
}

static int inputs_first_by_name(const void *a, const void *b) {
  const int order = operand_is_written(a) - operand_is_written(b);
  return order ? order : strcmp(((const Operand *)a)->name, ((const Operand *)b)->name);
}

static int find_twin(const Routine *routine, int index) {
  const Operand *output = routine_operand(routine, index);
  for (int i = 0; output->is_gradient && i < index; i++) {
    const Operand *other = routine_operand(routine, i);
    const bool same =
        other->value == output->value && other->dtype == output->dtype && views_match(&other->view, &output->view);
    if (same) return i;
  }
  return NO_OPERAND;
}

Routine routine_canonical(Arena *arena, const Routine *routine, GraphCopy (*start)(const Graph *, Graph *)) {
  Routine result = {.graph = graph_like(arena, &routine->graph)};
  const int *uses = routine_count_uses(arena, routine);
  for (int i = 0; i < routine->operands.count; i++) {
    const Operand *operand = routine_operand(routine, i);
    if (operand_is_written(operand) || routine_reads(routine, uses, i)) *PUSH(arena, &result.operands) = *operand;
  }
  if (result.operands.count > 1)
    qsort(result.operands.items, result.operands.count, sizeof(Operand), inputs_first_by_name);

  GraphCopy copy = start(&routine->graph, &result.graph);
  for (int i = 0; i < result.operands.count; i++) {
    Operand *operand = &result.operands.items[i];
    if (operand_is_written(operand)) {
      operand->value = graph_copy(&copy, operand->value);
      if (operand->overwrites != NO_OPERAND) {
        operand->overwrites = routine_find(&result, routine_operand(routine, operand->overwrites)->name);
      }
      operand->twin = find_twin(&result, i);
      continue;
    }
    const NodeId input = graph_input(&result.graph, i, view_span(&operand->view));
    for (NodeId id = 0; id < routine->graph.nodes.count; id++) {
      const Node node = graph_node(&routine->graph, id);
      const bool names_operand = node.op == OP_INPUT || (node.op == OP_GIVEN && uses[id]);
      if (!names_operand || strcmp(routine_operand(routine, node.index)->name, operand->name) != 0) continue;
      copy.copies[id] = node.op == OP_INPUT ? input : graph_add(&result.graph, (Node){.op = OP_GIVEN, .index = i});
    }
  }
  return result;
}

static int64_t touched_elements(const Operand *operand, const Sizes *sizes) {
  if (operand->view.is_tiled) return view_elements(&operand->view, sizes);
  const View *view = &operand->view;
  int64_t shape[MAX_DIMS], elements = 1, places = 1, indexes = 1;
  view_shape(view, sizes, shape);
  for (int entry = 0; entry < view->rank; entry++) {
    if (!operand->has_strides || operand->strides[entry] != 0)
      *(view->entries[entry].index ? &places : &elements) *= shape[entry];
  }
  for (int dim = 0; dim < sizes->rank; dim++) {
    if ((view_reached_dims(view) & ~view_dims(view)) >> dim & 1) indexes *= sizes->of[dim];
  }
  return elements * smaller(places, indexes);
}

int64_t routine_bytes(const Routine *routine, const Sizes *sizes) {
  int64_t total = 0;
  for (int i = 0; i < routine->operands.count; i++) {
    const Operand *operand = routine_operand(routine, i);
    if (operand->role == ROLE_SCALAR || operand->twin != NO_OPERAND) continue;
    total += dtype_packed_bytes(operand->dtype, touched_elements(operand, sizes));
  }
  return total;
}

unsigned routine_sum_dims(const Routine *routine) {
  unsigned dims = 0;
  for (int i = 0; i < routine->operands.count; i++) {
    const Operand *operand = routine_operand(routine, i);
    if (operand->role == ROLE_SUM) dims |= view_leading_dims(&operand->view);
  }
  return dims;
}

int routine_sum_count(const Routine *routine) {
  int count = 0;
  for (int i = 0; i < routine->operands.count; i++) count += routine_operand(routine, i)->role == ROLE_SUM;
  return count;
}

int routine_sum(const Routine *routine, int nth) {
  int index = 0;
  while (routine_operand(routine, index)->role != ROLE_SUM || nth-- > 0) index++;
  return index;
}

typedef LIST(int) Widths;

// Every group width and period, each of which must divide the row.
static Widths routine_widths(Arena *arena, const Routine *routine) {
  Widths widths = {0};
  for (int i = 0; i < routine->operands.count; i++) {
    *PUSH(arena, &widths) = view_width_unit(&routine_operand(routine, i)->view);
  }
  for (NodeId id = 0; id < routine->graph.nodes.count; id++) {
    const Node node = graph_node(&routine->graph, id);
    if (node.width != SPAN_ROW) *PUSH(arena, &widths) = node.width;
    const bool halves_the_row = node.op == OP_ROTATE_HALF && node.width == SPAN_ROW;
    if (halves_the_row) *PUSH(arena, &widths) = 2;
  }
  return widths;
}

static bool fits_columns(const Routine *routine, const char *column_name, int64_t columns, Error *error) {
  if (columns < 1 || columns > MAX_COLUMNS) {
    return FAIL_INPUT(error, "%s is %" PRId64 ", and must be from 1 to the limit of %d", column_name, columns,
                      MAX_COLUMNS);
  }
  for (int i = 0; i < routine->operands.count; i++) {
    const Operand *operand = routine_operand(routine, i);
    if (dtype_is_4_bit(operand->dtype) && columns % NIBBLES_A_BYTE != 0)
      return FAIL_INPUT(error, "%s is %" PRId64 ", but must be even, since %s has two columns in a byte", column_name,
                        columns, operand->name);
  }
  Arena arena = {0};
  const Widths widths = routine_widths(&arena, routine);
  int misfit = 0;
  for (int i = 0; i < widths.count; i++) {
    if (columns % widths.items[i] != 0) misfit = widths.items[i];
  }
  arena_free(&arena);
  return !misfit || FAIL_INPUT(error, "%s is %" PRId64 ", but a group, a rotation or a layout needs a multiple of %d",
                               column_name, columns, misfit);
}

static bool fits_spatial_row(const char *const *dims, const Sizes *sizes, Error *error) {
  for (int dim = 0; dim < sizes->rank; dim++) {
    if (row_has_dim(sizes->over, sizes->rank, dim) && sizes->of[dim] < 1)
      return FAIL_INPUT(error, "%s is 0, but a row cannot be empty", dims[dim]);
    if (over_cuts(sizes->over, dim) && sizes->of[dim] % sizes->over.runs != 0) {
      return FAIL_INPUT(error, "%s is %" PRId64 ", which does not divide into %d equal groups", dims[dim],
                        sizes->of[dim], sizes->over.runs);
    }
  }
  return sizes_columns(sizes) <= MAX_ROW_ELEMENTS ||
         FAIL_INPUT(error, "a row has more than the limit of 2^40 elements");
}

bool routine_fits_sizes(const Routine *routine, const char *const *dims, const Sizes *sizes, Error *error) {
  return is_spatial(sizes->over) ? fits_spatial_row(dims, sizes, error)
                                 : fits_columns(routine, dims[sizes->rank - 1], sizes_columns(sizes), error);
}

static FormulaNames formula_names(Arena *arena, const Routine *routine, const char *const *dims) {
  const char **names = NEW(arena, const char *, routine->operands.count);
  NodeId *outputs = NEW(arena, NodeId, routine->operands.count);
  for (int i = 0; i < routine->operands.count; i++) {
    names[i] = routine_operand(routine, i)->name;
    outputs[i] = routine_operand(routine, i)->value;
  }
  return (FormulaNames){.dims = dims, .operands = names, .operand_count = routine->operands.count, .outputs = outputs};
}

Strings routine_formula(Arena *arena, const Routine *routine, const char *const *dims) {
  const FormulaNames names = formula_names(arena, routine, dims);
  return print_formula(arena, &routine->graph, &names);
}

const char *routine_outline(Arena *arena, const Routine *routine, const char *const *dims, NodeId node) {
  const FormulaNames names = formula_names(arena, routine, dims);
  return print_outline(arena, &routine->graph, &names, node);
}
