// `quant`: shorthand for the last steps of a formula.

#include "spec/sections.h"

enum { DTYPE, PER, SCALE_DTYPE, SCALE_STRIDES, SMOOTH, SUM, COUNT };
enum { PER_TENSOR = -1 };

// A row of zeros must not be divided by zero. fp16's is its smallest normal number.
static const double SMALLEST_SCALE = 0x1p-40, SMALLEST_FP16_SCALE = 0x1p-14;

// PER_TENSOR, SPAN_ROW or a group's width.
static bool read_per(const Reader *reader, const cJSON *item, int *per) {
  static const char *const words[] = {"token", "tensor"};
  static const int meanings[] = {SPAN_ROW, PER_TENSOR};
  double number;
  if (as_number(item, &number)) {
    int64_t width = 0;
    if (!read_integer(reader, item, 1, MAX_COLUMNS, &width)) return false;
    *per = (int)width;
    return true;
  }
  int word = 0;
  if (!read_word(reader, item, words, COUNT_OF(words), &word)) return false;
  *per = meanings[word];
  return true;
}

static bool add_scale(const Reader *reader, const cJSON *const *found, Dtype scale_dtype, const Operand *y,
                      Operands *others, NodeId *scale) {
  Routine *written = &reader->problem->written;
  Graph *graph = &written->graph;
  int per;
  if (!read_per(reader, found[PER], &per)) return false;
  if (per == PER_TENSOR) {
    Operand input = operand_new("y_scale", ROLE_INPUT, scale_dtype, view_along(graph, DIM_ONE));
    if (!read_strides(reader, found[SCALE_STRIDES], &input) || !check_room_for(reader, found[PER], input.name))
      return false;
    *scale = routine_add_input(written, input);
    return true;
  }
  const NodeId peak = graph_along(graph, OP_AMAX, y->value, per);
  const NodeId step = graph_binary(graph, OP_DIV, peak, graph_constant(graph, DTYPES[y->dtype].largest));
  const NodeId least = graph_constant(graph, scale_dtype == DTYPE_FP16 ? SMALLEST_FP16_SCALE : SMALLEST_SCALE);
  *scale = graph_round(graph, scale_dtype, graph_binary(graph, OP_MAX, step, least));
  Operand *output = PUSH(reader->arena, others);
  *output = output_for(reader, "y_scale", scale_dtype, *scale);
  return read_strides(reader, found[SCALE_STRIDES], output);
}

static bool read_code_dtype(const Reader *reader, const cJSON *item, const cJSON *y_item, Operand *y) {
  const Dtype stated = y->dtype;
  if (!read_dtype(reader, item, &y->dtype)) return false;
  if (DTYPES[y->dtype].bytes != 1) return REFUSE(reader, item, "expected int8, fp8_e4m3 or fp8_e5m2");
  const bool conflicts = is_given(cJSON_GetObjectItem(y_item, "dtype")) && stated != y->dtype;
  return !conflicts || REFUSE(reader, y_item, "its dtype cannot take effect: quant makes y %s", DTYPES[y->dtype].name);
}

bool read_quant(const Reader *reader, const cJSON *quant, const cJSON *y_item, Operand *y, Operands *others) {
  static const char *const keys[COUNT] = {"dtype", "per", "scale_dtype", "scale_strides", "smooth", "sum"};
  if (!is_given(quant)) return true;
  Graph *graph = &reader->problem->written.graph;
  const cJSON *found[COUNT];
  Dtype scale_dtype = DTYPE_FP32;
  bool with_sum = false;
  if (!read_members(reader, quant, keys, COUNT, found)) return false;
  if (!found[DTYPE]) return REFUSE(reader, quant, "\"dtype\" is missing: int8, fp8_e4m3 or fp8_e5m2");
  if (!found[PER]) return REFUSE(reader, quant, "\"per\" is missing: \"token\", \"tensor\" or a group's width");
  if (!view_is_per_column(&y->view)) return REFUSE(reader, quant, "y needs a value for each column");
  if (!read_code_dtype(reader, found[DTYPE], y_item, y) || !read_real_dtype(reader, found[SCALE_DTYPE], &scale_dtype) ||
      !read_boolean(reader, found[SUM], &with_sum)) {
    return false;
  }
  if (is_given(found[SMOOTH])) {
    const Operand input = operand_new("smooth", ROLE_INPUT, reader->problem->dtype, weight_view(reader->problem));
    NodeId smooth;
    if (!read_input(reader, found[SMOOTH], input, &smooth)) return false;
    y->value = graph_binary(graph, OP_MUL, y->value, smooth);
  }
  NodeId scale;
  if (!add_scale(reader, found, scale_dtype, y, others, &scale)) return false;
  if (with_sum)
    *PUSH(reader->arena, others) =
        output_for(reader, "y_sum", scale_dtype, graph_along(graph, OP_SUM, y->value, SPAN_ROW));
  y->value = graph_binary(graph, OP_DIV, y->value, scale);
  return true;
}
