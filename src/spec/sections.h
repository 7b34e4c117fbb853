// The parts of a spec, each read by a file of its own. Private to src/spec.
#pragma once

#include "spec/reader.h"

// The keys of a spec. Those from KEY_NORM to KEY_STATS are the flags, which a formula replaces.
typedef enum {
  KEY_NAME,
  KEY_DESCRIPTION,
  KEY_SCHEMA,
  KEY_SHAPE,
  KEY_SIZES,
  KEY_DTYPE,
  KEY_OVER,
  KEY_FREE,
  KEY_NORM,
  KEY_GROUPS,
  KEY_EPS,
  KEY_X,
  KEY_X_SCALE,
  KEY_GATE,
  KEY_RESIDUAL,
  KEY_WEIGHT,
  KEY_BIAS,
  KEY_SCALE,
  KEY_SHIFT,
  KEY_AFFINE,
  KEY_WEIGHT_OFFSET,
  KEY_ACTIVATION,
  KEY_DROPOUT,
  KEY_Y,
  KEY_UPDATED,
  KEY_ROUND,
  KEY_STATS,
  KEY_INPUTS,
  KEY_FORMULA,
  KEY_OUTPUTS,
  KEY_QUANT,
  KEY_IN_PLACE,
  KEY_BACKWARD,
  KEY_BATCH_INVARIANT,
  KEY_SPACE,
  KEY_CHECK,
  KEY_COUNT
} SpecKey;

extern const char *const SPEC_KEYS[KEY_COUNT];

// shape.c: the dimensions and the points.
bool read_shape(const Reader *reader, const cJSON *shape, const cJSON *sizes);

// over.c: which dimensions make a row.
#define BESIDE_SPATIAL "beside \"over\", \"free\" or a group norm"
bool states_row(const cJSON *const *keys);
bool read_over(const Reader *reader, const cJSON *const *keys);
// Refuses what `problem->written` has that a spatial row cannot.
bool check_spatial(const Reader *reader, const cJSON *const *keys);

// operands.c
typedef LIST(Operand) Operands;
// The view of a weight that states none. If there is no such thing, read_input asks for a layout.
View weight_view(const Problem *problem);
// Adds the input that `item` describes. What it leaves unsaid, or all if it is null, comes from `input`.
bool read_input(const Reader *reader, const cJSON *item, Operand input, NodeId *node);
// Changes the dtype, strides and layout of `output` to those that `item` gives.
bool read_output(const Reader *reader, const cJSON *item, Operand *output);
bool read_strides(const Reader *reader, const cJSON *item, Operand *operand);
bool check_strides(const Reader *reader, const cJSON *place, const Operand *operand);
// An output, not yet added, with the shape of its value. Those named `mean` and `rstd` are statistics.
Operand output_for(const Reader *reader, const char *name, Dtype dtype, NodeId value);
// Refuses a name that is taken, and an operand past the limit.
bool check_room_for(const Reader *reader, const cJSON *place, const char *name);
bool add_outputs(const Reader *reader, const cJSON *place, Operands outputs);

// picks.c: layouts with entries such as `P=positions`.
// Whether the spec has such an entry for a dimension of this name.
bool is_picked_in_a_layout(const Reader *reader, const char *name);
// Once all operands are there: finds each index, and refuses what cannot be picked.
bool settle_picks(const Reader *reader, const cJSON *const *keys);

// packing.c: operands that are tiled, or have four bits.
bool read_tiles(const Reader *reader, const cJSON *item, Operand *operand);
// Refuses a layout or strides that would split a byte.
bool check_4_bit(const Reader *reader, const cJSON *place, const Operand *operand);

// seed.c: adds the last input, if any of these outputs depends on a dropout.
bool add_seed(const Reader *reader, const cJSON *place, Operands outputs);

// quant.c: changes the output `y`, not yet added, to codes. The others hold their values, and are not added either.
bool read_quant(const Reader *reader, const cJSON *quant, const cJSON *y_item, Operand *y, Operands *others);

// flags.c and formula.c: the two ways to fill in `problem->written`.
typedef enum { NORM_LAYER, NORM_RMS, NORM_NONE, NORM_GROUP } Norm;
bool read_norm(const Reader *reader, const cJSON *item, Norm *norm);
bool read_flags(const Reader *reader, const cJSON *const *keys);
bool read_formula(const Reader *reader, const cJSON *const *keys);

// options.c
bool read_in_place(const Reader *reader, const cJSON *item);
bool read_backward(const Reader *reader, const cJSON *item);
bool read_space(const Reader *reader, const cJSON *item);

// check_options.c
bool read_check(const Reader *reader, const cJSON *item);
