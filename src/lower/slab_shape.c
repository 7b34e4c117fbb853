#include "lower/slab_shape.h"

// A run of the last dimension that is this long makes a line by itself. Shorter ones would not fill a walker's loads.
enum { SHORTEST_RUN_FOR_A_LINE = 128 };

static bool asks_for_index(const Graph *graph, int dim) {
  for (NodeId id = 0; id < graph->nodes.count; id++) {
    if (graph_node(graph, id).op == OP_INDEX && graph_node(graph, id).index == dim) return true;
  }
  return false;
}

static bool joins_next(const Routine *routine, int dim) {
  const Graph *graph = &routine->graph;
  for (int each = dim; each <= dim + 1; each++) {
    if (over_cuts(graph->over, each) || asks_for_index(graph, each)) return false;
  }
  const unsigned both = 3U << dim;
  bool alike = (graph->over.dims & both) == 0 || (graph->over.dims & both) == both;
  for (int i = 0; i < routine->operands.count; i++) {
    const unsigned named = view_dims(&routine_operand(routine, i)->view) & both;
    alike &= named == 0 || named == both;
  }
  return alike;
}

SlabShape slab_shape(const Routine *routine, const Sizes *sizes) {
  const Over over = routine->graph.over;
  const int last = sizes->rank - 1;
  SlabShape shape = {
      .line_dims = 1U << last, .cut_dim = -1, .runs = 1, .run_size = 1, .row_span = 1, .length = 1, .lines = 1};
  if (over.runs) {
    shape.cut_dim = over.cut_dim;
    shape.runs = over.runs;
    shape.run_size = sizes_in_row(sizes, over.cut_dim);
  }
  for (int dim = 0; dim < last; dim++) shape.joined |= (unsigned)joins_next(routine, dim) << dim;
  for (unsigned bit = shape.line_dims >> 1; shape.joined & bit; bit >>= 1) shape.line_dims |= bit;

  const bool crosses_runs = shape.cut_dim == last && shape.run_size < SHORTEST_RUN_FOR_A_LINE;
  shape.line_in_row = over.dims >> last & 1 && !crosses_runs;
  if (crosses_runs) shape.row_span = (int)shape.run_size;
  shape.stack_dims = over.dims & ~shape.line_dims;
  for (int dim = 0; dim <= last; dim++) {
    const bool is_of_line = shape.line_dims >> dim & 1;
    if (rows_differ_in(over, sizes->rank, dim) && (!is_of_line || shape.line_in_row)) shape.outer_dims |= 1U << dim;
    if (is_of_line) shape.length *= shape.line_in_row ? sizes_in_row(sizes, dim) : sizes->of[dim];
    if (shape.stack_dims >> dim & 1) shape.lines *= sizes_in_row(sizes, dim);
  }
  return shape;
}
