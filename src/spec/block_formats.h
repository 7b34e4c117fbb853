// `quant.format`: the block-scaled formats that tensor cores multiply. Private to src/spec.
#pragma once

#include "spec/reader.h"

typedef struct {
  const char *name;
  Dtype codes, scales;
  int block;  // columns that share a scale
  bool has_global_scale;
  bool floors_scale;  // by `scale_round`
} BlockFormat;

// `scale_round` may be null.
bool read_block_format(const Reader *reader, const cJSON *name, const cJSON *scale_round, BlockFormat *format);

// Makes `value` what the codes are rounded from, and adds the input `global_scale` if the format has one.
bool scale_by_blocks(const Reader *reader, const cJSON *place, const BlockFormat *format, NodeId *value, NodeId *scale);
