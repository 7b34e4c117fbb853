#include "reference/evaluate.h"

#include <string.h>

#include "base/integers.h"
#include "base/units.h"
#include "reference/random.h"

struct Evaluator {
  const Routine *routine;
  Sizes sizes;
  const int *uses;
  Bound **values;  // of each node. Nodes that are never needed at the same time share memory.
};

Evaluator *evaluator_of_nodes(Arena *arena, const Routine *routine, const Sizes *sizes, int64_t columns,
                              const int *uses) {
  const Graph *graph = &routine->graph;
  Evaluator *evaluator = NEW(arena, Evaluator, 1);
  *evaluator =
      (Evaluator){.routine = routine, .sizes = *sizes, .uses = uses, .values = NEW(arena, Bound *, graph->nodes.count)};
  int *uses_left = NEW(arena, int, graph->nodes.count);
  memcpy(uses_left, uses, graph->nodes.count * sizeof *uses);
  const bool is_whole = columns == sizes_columns(sizes);
  LIST(Bound *) spare = {0};
  for (NodeId id = 0; id < graph->nodes.count; id++) {
    const Node node = graph_node(graph, id);
    if (!evaluator->uses[id]) continue;
    const bool reuses = node.span == SPAN_COLUMN && spare.count > 0;
    evaluator->values[id] = reuses ? spare.items[--spare.count] : NEW(arena, Bound, span_count(node.span, columns));
    if (!is_whole && node_folds_row(node)) continue;
    for (int i = 0; i < node_arity(node); i++) {
      const NodeId argument = node.args[i];
      if (--uses_left[argument] == 0 && graph_node(graph, argument).span == SPAN_COLUMN)
        *PUSH(arena, &spare) = evaluator->values[argument];
    }
  }
  return evaluator;
}

Evaluator *evaluator_new(Arena *arena, const Routine *routine, const Sizes *sizes, int64_t columns) {
  return evaluator_of_nodes(arena, routine, sizes, columns, routine_count_uses(arena, routine));
}

const Bound *evaluated(const Evaluator *evaluator, NodeId id) { return evaluator->values[id]; }

static double leaf_value(const Evaluator *evaluator, const RowRequest *request, Node node, int64_t position) {
  if (node.op == OP_CONSTANT) return node.constant;
  if (node.op == OP_GIVEN) return request->elements[node.index] != NULL;
  if (node.op == OP_SIZE) return (double)evaluator->sizes.of[node.index];
  return (double)coordinate_along(&evaluator->sizes, request->row, column_at(&request->columns, node.span, position),
                                  node.index);
}

static void draw_random_numbers(const Evaluator *evaluator, const RowRequest *request, Node node, Bound *out) {
  const Sizes *sizes = &evaluator->sizes;
  const uint64_t seed = dtype_load_integer(DTYPE_INT64, request->elements[routine_seed(evaluator->routine)], 0);
  for (int64_t i = 0; i < request->columns.count; i++) {
    const int64_t column = column_at(&request->columns, SPAN_COLUMN, i);
    uint64_t position = 0;
    for (int dim = 0; dim < sizes->rank; dim++)
      position = position * sizes->of[dim] + coordinate_along(sizes, request->row, column, dim);
    out[i] = bound_of(random_number(seed, node.index, position));
  }
}

static float element_as_fp32(Dtype dtype, const void *elements, int64_t index) {
  if (dtype == DTYPE_INT64) return (float)dtype_load_integer(dtype, elements, index);
  if (dtype != DTYPE_FP32 && dtype != DTYPE_BF16) return (float)dtype_load(dtype, elements, index);
  // These two need no decoding, which would take longer than the arithmetic: bf16 is the upper half of fp32.
  uint32_t bits;
  uint16_t half;
  if (dtype == DTYPE_FP32) {
    memcpy(&bits, (const char *)elements + index * sizeof bits, sizeof bits);
  } else {
    memcpy(&half, (const char *)elements + index * sizeof half, sizeof half);
    bits = (uint32_t)half << BYTE_BITS * sizeof half;
  }
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

static void load_input(Dtype dtype, const void *elements, int64_t count, Bound *out) {
  for (int64_t i = 0; i < count; i++) {
    const double value = elements ? element_as_fp32(dtype, elements, i) : 0;
    out[i] = (Bound){.value = value, .low = value, .high = value};
  }
}

static void rotate(const Bound *in, int64_t width, int64_t columns, Bound *out) {
  for (int64_t column = 0; column < columns; column++) {
    const bool in_first_half = column % width < width / 2;
    const Bound partner = in[column + (in_first_half ? width / 2 : -width / 2)];
    out[column] =
        in_first_half ? (Bound){.value = -partner.value, .low = -partner.high, .high = -partner.low} : partner;
  }
}

static void note_sides(Node node, const Stream *streams, int64_t count, const Bound *results, Sides *untaken) {
  Bound arguments[MAX_ARITY] = {0};
  for (int64_t position = 0; *untaken && position < count; position++) {
    for (int i = 0; i < MAX_ARITY && streams[i].values; i++)
      arguments[i] = streams[i].values[position * streams[i].step];
    *untaken &= ~sides_taken(node, arguments, results[position]);
  }
}

// An argument of a coarser span is broadcast. It goes in stretches along which none of those changes.
static void apply_to_each(const Evaluator *evaluator, Node node, int64_t columns, Sides *untaken, Bound *out) {
  const int64_t count = span_count(node.span, columns);
  int64_t repeats[MAX_ARITY], stretch = count;
  for (int i = 0; i < node_arity(node); i++) {
    repeats[i] = count / span_count(graph_node(&evaluator->routine->graph, node.args[i]).span, columns);
    if (repeats[i] > 1) stretch = common_divisor(stretch, repeats[i]);
  }
  for (int64_t first = 0; first < count; first += stretch) {
    Stream streams[MAX_ARITY] = {0};
    for (int i = 0; i < node_arity(node); i++)
      streams[i] = (Stream){.values = evaluator->values[node.args[i]] + first / repeats[i], .step = repeats[i] == 1};
    bound_apply_each(node, streams, stretch, out + first);
    note_sides(node, streams, stretch, out + first, untaken);
  }
}

// Whether the node compares a reduction that selects with its own terms, as `abs(a) == amax(a)` does in a derivative.
static bool marks_peaks(const Graph *graph, Node node) {
  if (node.op != OP_EQ) return false;
  const Node term = graph_node(graph, node.args[0]), peak = graph_node(graph, node.args[1]);
  const Reducer *reducer = node_reducer(peak);
  if (!reducer || reducer->bound != REDUCTION_SELECTS) return false;
  if (reducer->term == UNCHANGED) return node.args[0] == peak.args[0];
  return term.op == reducer->term && term.args[0] == peak.args[0];
}

// Intervals alone never show two values to be equal. But where only one of a group can be its peak, that one is.
static void confirm_lone_peaks(Bound *marks, int64_t count, const Bound *peaks, int64_t groups) {
  const int64_t width = count / groups;
  for (int64_t group = 0; group < groups; group++, marks += width) {
    int64_t candidates = 0, last = 0;
    for (int64_t i = 0; i < width; i++) {
      candidates += marks[i].high > 0;
      if (marks[i].high > 0) last = i;
    }
    if (candidates == 1 && bound_is_number(peaks[group])) marks[last].low = 1;
  }
}

static void evaluate_node(const Evaluator *evaluator, const RowRequest *request, NodeId id, int64_t count) {
  const Graph *graph = &evaluator->routine->graph;
  const Node node = graph_node(graph, id);
  const int64_t columns = request->columns.count;
  Bound *out = evaluator->values[id];
  if (node.op == OP_INPUT) {
    load_input(routine_operand(evaluator->routine, node.index)->dtype, request->elements[node.index], count, out);
  } else if (node.op == OP_RANDOM) {
    draw_random_numbers(evaluator, request, node, out);
  } else if (node_arity(node) == 0) {
    for (int64_t i = 0; i < count; i++) out[i] = bound_of((float)leaf_value(evaluator, request, node, i));
  } else if (request->reductions && node_folds_row(node)) {
    *out = request->reductions[id];
  } else if (node_reducer(node)) {
    const int64_t terms = span_count(graph_node(graph, node.args[0]).span, columns) / count;
    for (int64_t i = 0; i < count; i++) {
      Fold fold = fold_new(node_reducer(node));
      fold_add(&fold, evaluator->values[node.args[0]] + i * terms, terms);
      out[i] = fold_result(&fold, row_sum_order(&evaluator->sizes));
    }
  } else if (node.op == OP_ROTATE_HALF) {
    rotate(evaluator->values[node.args[0]], width_in(node.width, columns), columns, out);
  } else {
    apply_to_each(evaluator, node, columns, request->untaken ? &request->untaken[id] : &(Sides){0}, out);
  }
  // Part of a row does not show what else could be its peak.
  if (marks_peaks(graph, node) && !(request->reductions && node_folds_row(graph_node(graph, node.args[1])))) {
    confirm_lone_peaks(out, count, evaluator->values[node.args[1]],
                       span_count(graph_node(graph, node.args[1]).span, columns));
  }
}

// An int32 is stored whole, but later steps see it as a load would give it.
static void narrow_to_fp32(Bound *bounds, int64_t count) {
  for (int64_t i = 0; i < count; i++) bounds[i] = bound_round(DTYPE_FP32, bounds[i]);
}

void evaluate_row(Evaluator *evaluator, const RowRequest *request) {
  const Routine *routine = evaluator->routine;
  for (NodeId id = 0; id < routine->graph.nodes.count; id++) {
    if (!evaluator->uses[id]) continue;
    const Node node = graph_node(&routine->graph, id);
    const int64_t count = span_count(node.span, request->columns.count);
    evaluate_node(evaluator, request, id, count);
    for (int i = 0; request->on_output && i < routine->operands.count; i++) {
      if (routine_operand(routine, i)->value == id)
        request->on_output(request->context, i, evaluator->values[id], count);
    }
    if (node.op == OP_ROUND && node.index == DTYPE_INT32) narrow_to_fp32(evaluator->values[id], count);
  }
}
