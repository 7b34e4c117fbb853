#include "spec/block_formats.h"

#include <math.h>

#include "spec/sections.h"

static const BlockFormat FORMATS[] = {
    {.name = "mxfp8", .codes = DTYPE_FP8_E4M3, .scales = DTYPE_E8M0, .block = 32},
    {.name = "mxfp4", .codes = DTYPE_FP4_E2M1, .scales = DTYPE_E8M0, .block = 32},
    {.name = "nvfp4", .codes = DTYPE_FP4_E2M1, .scales = DTYPE_FP8_E4M3, .block = 16, .has_global_scale = true},
};

bool read_block_format(const Reader *reader, const cJSON *name, const cJSON *scale_round, BlockFormat *format) {
  enum { UP, FLOOR };
  static const char *const roundings[] = {[UP] = "up", [FLOOR] = "floor"};
  const char *names[COUNT_OF(FORMATS)];
  for (int i = 0; i < COUNT_OF(FORMATS); i++) names[i] = FORMATS[i].name;
  int index = 0, rounding = UP;
  if (!read_word(reader, name, names, COUNT_OF(names), &index) ||
      !read_word(reader, scale_round, roundings, COUNT_OF(roundings), &rounding))
    return false;
  *format = FORMATS[index];
  format->floors_scale = rounding == FLOOR;
  if (is_spatial(reader->problem->over))
    return REFUSE(reader, name, "%s has a scale for each group, and there are no group widths " BESIDE_SPATIAL,
                  format->name);
  return !scale_round || format->scales == DTYPE_E8M0 ||
         REFUSE(reader, scale_round, "this cannot take effect: %s rounds its scales to nearest", format->name);
}

static NodeId power_of_two_scale(Graph *graph, const BlockFormat *format, NodeId peak) {
  const double largest = DTYPES[format->codes].largest;
  if (!format->floors_scale) return graph_binary(graph, OP_DIV, peak, graph_constant(graph, largest));
  const NodeId exponent = graph_unary(graph, OP_FLOOR, graph_unary(graph, OP_LOG2, peak));
  return graph_unary(graph, OP_EXP2, graph_binary(graph, OP_SUB, exponent, graph_constant(graph, ilogb(largest))));
}

bool scale_by_blocks(const Reader *reader, const cJSON *place, const BlockFormat *format, NodeId *value,
                     NodeId *scale) {
  Routine *written = &reader->problem->written;
  Graph *graph = &written->graph;
  const NodeId peak = graph_along(graph, OP_AMAX, *value, format->block);
  if (!format->has_global_scale) {
    *scale = graph_round(graph, format->scales, power_of_two_scale(graph, format, peak));
    *value = graph_binary(graph, OP_DIV, *value, *scale);
    return true;
  }
  const Operand input = operand_new("global_scale", ROLE_INPUT, DTYPE_FP32, view_along(graph, DIM_ONE));
  if (!check_room_for(reader, place, input.name)) return false;
  const NodeId global = routine_add_input(written, input), zero = graph_constant(graph, 0);
  const NodeId largest = graph_constant(graph, DTYPES[format->codes].largest);
  *scale = graph_round(graph, format->scales,
                       graph_binary(graph, OP_DIV, graph_binary(graph, OP_MUL, global, peak), largest));
  const NodeId scaled = graph_binary(graph, OP_MUL, *value, graph_binary(graph, OP_DIV, global, *scale));
  *value = graph_add(graph, (Node){.op = OP_WHERE, .args = {graph_binary(graph, OP_EQ, *scale, zero), zero, scaled}});
  return true;
}
