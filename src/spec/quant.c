// `quant`: shorthand for the last steps of a formula.

#include "spec/block_formats.h"
#include "spec/sections.h"

enum { DTYPE, PER, SCALE_DTYPE, SCALE_STRIDES, SMOOTH, SUM, FORMAT, SCALE_ROUND, SCALE_LAYOUT, COUNT };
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

// How y is to be stored: in a format, or else as `dtype`, `per` and `scale_dtype` say.
typedef struct {
  BlockFormat format;  // with no name if there is none
  Dtype codes, scales;
} Storage;

static bool read_format(const Reader *reader, const cJSON *const *found, Storage *storage) {
  if (!read_block_format(reader, found[FORMAT], found[SCALE_ROUND], &storage->format)) return false;
  for (int key = DTYPE; key <= SCALE_DTYPE; key++) {
    if (found[key]) return REFUSE(reader, found[key], "this cannot take effect: %s decides it", storage->format.name);
  }
  storage->codes = storage->format.codes;
  storage->scales = storage->format.scales;
  return true;
}

static bool read_dtypes(const Reader *reader, const cJSON *quant, const cJSON *const *found, Storage *storage) {
  if (!found[DTYPE])
    return REFUSE(reader, quant, "\"dtype\" is missing: int8, fp8_e4m3 or fp8_e5m2; or give a \"format\"");
  if (!found[PER]) return REFUSE(reader, quant, "\"per\" is missing: \"token\", \"tensor\" or a group's width");
  for (int key = SCALE_ROUND; key <= SCALE_LAYOUT; key++) {
    if (found[key]) return REFUSE(reader, found[key], "this cannot take effect without a \"format\"");
  }
  if (!read_dtype(reader, found[DTYPE], &storage->codes)) return false;
  if (storage->codes != DTYPE_INT8 && storage->codes != DTYPE_FP8_E4M3 && storage->codes != DTYPE_FP8_E5M2)
    return REFUSE(reader, found[DTYPE], "expected int8, fp8_e4m3 or fp8_e5m2; for four bits give a \"format\"");
  return read_real_dtype(reader, found[SCALE_DTYPE], &storage->scales);
}

static bool scale_codes(const Reader *reader, const cJSON *const *found, const Storage *storage, Operand *y,
                        Operands *others) {
  NodeId scale;
  if (!storage->format.name) {
    if (!add_scale(reader, found, storage->scales, y, others, &scale)) return false;
    y->value = graph_binary(&reader->problem->written.graph, OP_DIV, y->value, scale);
    return true;
  }
  if (!scale_by_blocks(reader, found[FORMAT], &storage->format, &y->value, &scale)) return false;
  Operand *output = PUSH(reader->arena, others);
  *output = output_for(reader, "y_scale", storage->scales, scale);
  return read_strides(reader, found[SCALE_STRIDES], output) && read_tiles(reader, found[SCALE_LAYOUT], output);
}

bool read_quant(const Reader *reader, const cJSON *quant, const cJSON *y_item, Operand *y, Operands *others) {
  static const char *const keys[COUNT] = {"dtype", "per",    "scale_dtype", "scale_strides", "smooth",
                                          "sum",   "format", "scale_round", "scale_layout"};
  if (!is_given(quant)) return true;
  Graph *graph = &reader->problem->written.graph;
  const cJSON *found[COUNT] = {[FORMAT] = quant};
  Storage storage = {.scales = DTYPE_FP32};
  bool with_sum = false;
  if (!cJSON_IsString(quant) && !read_members(reader, quant, keys, COUNT, found)) return false;
  if (!(found[FORMAT] ? read_format(reader, found, &storage) : read_dtypes(reader, quant, found, &storage)) ||
      !read_boolean(reader, found[SUM], &with_sum))
    return false;
  if (!view_is_per_column(&y->view)) return REFUSE(reader, quant, "y needs a value for each column");
  if (is_given(cJSON_GetObjectItem(y_item, "dtype")) && y->dtype != storage.codes)
    return REFUSE(reader, y_item, "its dtype cannot take effect: quant makes y %s", DTYPES[storage.codes].name);
  y->dtype = storage.codes;

  if (is_given(found[SMOOTH])) {
    const Operand input = operand_new("smooth", ROLE_INPUT, reader->problem->dtype, weight_view(reader->problem));
    NodeId smooth;
    if (!read_input(reader, found[SMOOTH], input, &smooth)) return false;
    y->value = graph_binary(graph, OP_MUL, y->value, smooth);
  }
  const NodeId unscaled = y->value;
  if (!scale_codes(reader, found, &storage, y, others)) return false;
  if (with_sum) {
    const Dtype dtype = storage.format.name ? DTYPE_FP32 : storage.scales;
    *PUSH(reader->arena, others) = output_for(reader, "y_sum", dtype, graph_along(graph, OP_SUM, unscaled, SPAN_ROW));
  }
  return true;
}
