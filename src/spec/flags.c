// A spec by flags: shorthand for one family of formulas.

#include <float.h>

#include "ir/parse.h"
#include "spec/sections.h"

enum { ROUND_UPDATED, ROUND_NORMALIZED, ROUND_Y, ROUND_ALL, ROUND_COUNT };

// The usual ones of PyTorch's LayerNorm and of Llama's RMSNorm.
static const double LAYER_NORM_EPS = 1e-5, RMS_NORM_EPS = 1e-6;

// A value, with the dtype that eager PyTorch would hold it in.
typedef struct {
  NodeId node;  // NO_NODE for an operand that is left out
  Dtype dtype;
} Typed;

typedef struct {
  const Reader *reader;
  Graph *graph;
  const cJSON *const *keys;
  Norm norm;  // a group norm is a layer norm over its own row
  bool round[ROUND_COUNT];
  Typed operand[KEY_COUNT];
} Flags;

// That of a plain number.
static const Dtype UNTYPED = DTYPE_COUNT;

// Codes and numbers take the other side's dtype if that is real. Codes and a number make fp32.
static Dtype promoted(Dtype a, Dtype b) {
  if (dtype_is_real(a) != dtype_is_real(b)) return dtype_is_real(a) ? a : b;
  if (a == UNTYPED || b == UNTYPED) return a == b ? UNTYPED : DTYPE_FP32;
  return a == b || !dtype_is_real(a) ? a : DTYPE_FP32;
}

static Typed number(const Flags *flags, double value) {
  return (Typed){.node = graph_constant(flags->graph, value), .dtype = UNTYPED};
}

// `a` alone if `b` is left out.
static Typed combine(const Flags *flags, Opcode op, Typed a, Typed b) {
  if (b.node == NO_NODE) return a;
  return (Typed){.node = graph_binary(flags->graph, op, a.node, b.node), .dtype = promoted(a.dtype, b.dtype)};
}

// Where eager PyTorch would store a tensor, which `"round": "all"` imitates.
static Typed end_step(const Flags *flags, Typed value) {
  if (flags->round[ROUND_ALL] && dtype_is_real(value.dtype))
    value.node = graph_round(flags->graph, value.dtype, value.node);
  return value;
}

static Typed step(const Flags *flags, Opcode op, Typed a, Typed b) {
  return b.node == NO_NODE ? a : end_step(flags, combine(flags, op, a, b));
}

static Typed rounded_if(const Flags *flags, bool wanted, Dtype dtype, Typed value) {
  return wanted ? (Typed){.node = graph_round(flags->graph, dtype, value.node), .dtype = dtype} : value;
}

static bool read_roundings(Flags *flags) {
  static const char *const words[ROUND_COUNT] = {"updated", "normalized", "y", "all"};
  const cJSON *list = flags->keys[KEY_ROUND];
  flags->round[ROUND_UPDATED] = !list;
  for (const cJSON *item = list ? first_of(list) : NULL; item; item = next_of(list, item)) {
    int word = 0;
    if (!read_word(flags->reader, item, words, ROUND_COUNT, &word)) return false;
    flags->round[word] = true;
  }
  return true;
}

static bool read_operands(Flags *flags) {
  const Reader *reader = flags->reader;
  const Problem *problem = reader->problem;
  bool affine = false;
  if (!read_boolean(reader, flags->keys[KEY_AFFINE], &affine)) return false;
  if (cJSON_IsFalse(flags->keys[KEY_X])) return REFUSE(reader, flags->keys[KEY_X], "x cannot be left out");
  for (SpecKey key = KEY_X; key <= KEY_SHIFT; key++) {
    const cJSON *item = flags->keys[key];
    const bool by_default =
        key == KEY_X || (affine && (key == KEY_WEIGHT || (key == KEY_BIAS && flags->norm == NORM_LAYER)));
    Typed *operand = &flags->operand[key];
    operand->node = NO_NODE;
    if (item ? !is_given(item) : !by_default) continue;
    const bool full = key == KEY_X || key == KEY_RESIDUAL;
    const View view = full ? view_at_span(flags->graph, SPAN_COLUMN) : weight_view(problem);
    if (!read_input(reader, item, operand_new(SPEC_KEYS[key], ROLE_INPUT, problem->dtype, view), &operand->node))
      return false;
    const Operand *input = routine_operand(&problem->written, problem->written.operands.count - 1);
    if (key == KEY_X && !view_is_per_column(&input->view))
      return REFUSE(reader, item, "x needs a value for each column");
    operand->dtype = input->role == ROLE_SCALAR ? UNTYPED : input->dtype;
  }
  return true;
}

// A number that is not negative, by default `value`, or else an input of the key's name that comes with each call.
static bool read_setting(const Flags *flags, SpecKey key, double value, NodeId *node) {
  const Reader *reader = flags->reader;
  const cJSON *item = flags->keys[key];
  if (item && !as_number(item, &value)) {
    Strings entries = {0};
    if (!read_entries(reader, item, &entries) || entries.count > 0) {
      return REFUSE(reader, item, "expected a number, or \"[]\" to pass it with each call");
    }
    return read_input(reader, item, operand_new(SPEC_KEYS[key], ROLE_SCALAR, DTYPE_FP32, view_new(flags->graph)), node);
  }
  if (!read_number(reader, item, 0, &value)) return false;
  *node = graph_constant(flags->graph, value);
  return true;
}

static bool add_dropout(const Flags *flags, Typed *value) {
  const cJSON *item = flags->keys[KEY_DROPOUT];
  if (!is_given(item)) return true;
  NodeId probability;
  if (!read_setting(flags, KEY_DROPOUT, 0, &probability)) return false;
  if (graph_node(flags->graph, probability).constant > 1)
    return REFUSE(flags->reader, item, "a probability is from 0 to 1");
  value->node = graph_dropout(flags->graph, value->node, probability, 0);
  *value = end_step(flags, *value);
  return true;
}

// The residual sum, as the norm sees it.
static bool add_update(const Flags *flags, Typed *value, Operands *outputs) {
  const Typed *operand = flags->operand;
  const cJSON *item = flags->keys[KEY_UPDATED];
  *value = step(flags, OP_MUL, operand[KEY_X], operand[KEY_X_SCALE]);
  *value = step(flags, OP_MUL, *value, operand[KEY_GATE]);
  if (!add_dropout(flags, value)) return false;
  *value = step(flags, OP_ADD, *value, operand[KEY_RESIDUAL]);
  const Operand *residual = operand[KEY_RESIDUAL].node == NO_NODE
                                ? NULL
                                : routine_operand(&flags->reader->problem->written,
                                                  graph_node(flags->graph, operand[KEY_RESIDUAL].node).index);
  const bool feeds_norm = residual && flags->norm != NORM_NONE;
  const Dtype dtype = residual && residual->role != ROLE_SCALAR ? residual->dtype : flags->reader->problem->dtype;
  Operand updated = output_for(flags->reader, "updated", dtype, value->node);
  if (is_given(item) && !read_output(flags->reader, item, &updated)) return false;
  if (item ? is_given(item) : feeds_norm) *PUSH(flags->reader->arena, outputs) = updated;
  *value = rounded_if(flags, feeds_norm && flags->round[ROUND_UPDATED], updated.dtype, *value);
  return true;
}

// The same nodes that the norm expands to, so that they are computed once.
static void add_statistics(const Flags *flags, Node norm, Operands *outputs) {
  const bool centred = flags->norm == NORM_LAYER;
  const char *rstd = centred ? "rsqrt(mean((a - mean(a)) ** 2) + b)" : "rsqrt(mean(a ** 2) + b)";
  if (centred) {
    *PUSH(flags->reader->arena, outputs) =
        output_for(flags->reader, "mean", DTYPE_FP32, graph_along(flags->graph, OP_MEAN, norm.args[0], SPAN_ROW));
  }
  *PUSH(flags->reader->arena, outputs) =
      output_for(flags->reader, "rstd", DTYPE_FP32, apply_table_formula(flags->graph, rstd, norm, NO_NODE, NO_NODE));
}

static bool add_norm(const Flags *flags, Typed *value, Operands *statistics) {
  const Reader *reader = flags->reader;
  const cJSON *const *keys = flags->keys;
  bool with_statistics = false;
  double offset = 0;
  if (!read_boolean(reader, keys[KEY_STATS], &with_statistics) ||
      !read_number(reader, keys[KEY_WEIGHT_OFFSET], -FLT_MAX, &offset))
    return false;
  Typed weight = flags->operand[KEY_WEIGHT];
  if (offset != 0 && weight.node == NO_NODE)
    return REFUSE(reader, keys[KEY_WEIGHT_OFFSET], "this cannot take effect with no weight");
  if (offset != 0) weight = combine(flags, OP_ADD, number(flags, offset), weight);
  const NodeId before = value->node;
  if (flags->norm != NORM_NONE) {
    NodeId eps;
    if (!read_setting(flags, KEY_EPS, flags->norm == NORM_LAYER ? LAYER_NORM_EPS : RMS_NORM_EPS, &eps)) return false;
    value->node = graph_binary(flags->graph, flags->norm == NORM_LAYER ? OP_LAYER_NORM : OP_RMS_NORM, value->node, eps);
    if (with_statistics) add_statistics(flags, graph_node(flags->graph, value->node), statistics);
  } else if (with_statistics || keys[KEY_EPS]) {
    return REFUSE(reader, keys[with_statistics ? KEY_STATS : KEY_EPS], "this cannot take effect with no norm");
  }
  *value = rounded_if(flags, flags->round[ROUND_NORMALIZED], reader->problem->dtype, *value);
  *value = combine(flags, OP_ADD, combine(flags, OP_MUL, *value, weight), flags->operand[KEY_BIAS]);
  if (value->node != before) *value = end_step(flags, *value);
  return true;
}

static bool add_activation(const Flags *flags, Typed *value) {
  static const char *const words[] = {"silu", "gelu", "gelu_tanh", "relu", "none"};
  const cJSON *item = flags->keys[KEY_ACTIVATION];
  int word = COUNT_OF(words) - 1;
  if (is_given(item) && !read_word(flags->reader, item, words, COUNT_OF(words), &word)) return false;
  const Opcode op = operation_called(words[word], 1);
  if (op == OP_COUNT) return true;
  value->node = graph_unary(flags->graph, op, value->node);
  *value = end_step(flags, *value);
  return true;
}

bool read_norm(const Reader *reader, const cJSON *item, Norm *norm) {
  static const char *const words[] = {
      [NORM_LAYER] = "layer", [NORM_RMS] = "rms", [NORM_NONE] = "none", [NORM_GROUP] = "group"};
  int word = *norm;
  if (!read_word(reader, item, words, COUNT_OF(words), &word)) return false;
  *norm = word;
  return true;
}

bool read_flags(const Reader *reader, const cJSON *const *keys) {
  Problem *problem = reader->problem;
  Flags flags = {.reader = reader, .graph = &problem->written.graph, .keys = keys};
  for (SpecKey key = KEY_INPUTS; key <= KEY_OUTPUTS; key++) {
    if (keys[key]) return REFUSE(reader, keys[key], "this cannot take effect with no \"formula\"");
  }
  if (!keys[KEY_NORM])
    return REFUSE(reader, problem->json, "\"norm\" (layer, rms, group or none) or a \"formula\" is missing");
  if (!read_norm(reader, keys[KEY_NORM], &flags.norm)) return false;
  if (flags.norm == NORM_GROUP) flags.norm = NORM_LAYER;
  if (!read_roundings(&flags) || !read_operands(&flags)) return false;

  Operands after_y = {0}, statistics = {0};
  Typed value;
  if (!add_update(&flags, &value, &after_y) || !add_norm(&flags, &value, &statistics)) return false;
  const Typed scale = flags.operand[KEY_SCALE];
  if (scale.node != NO_NODE) value = step(&flags, OP_MUL, value, step(&flags, OP_ADD, number(&flags, 1), scale));
  value = step(&flags, OP_ADD, value, flags.operand[KEY_SHIFT]);
  if (!add_activation(&flags, &value)) return false;
  value = rounded_if(&flags, flags.round[ROUND_Y], problem->dtype, value);

  Operand y = output_for(reader, "y", problem->dtype, value.node);
  const Operands first = {.items = &y, .count = 1};
  return read_output(reader, keys[KEY_Y], &y) && read_quant(reader, keys[KEY_QUANT], keys[KEY_Y], &y, &after_y) &&
         add_seed(reader, keys[KEY_DROPOUT], first) && add_outputs(reader, problem->json, first) &&
         add_outputs(reader, problem->json, after_y) && add_outputs(reader, problem->json, statistics);
}
