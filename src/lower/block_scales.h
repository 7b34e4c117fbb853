// Steps on a microscaling format's scale that need only its exponent. Every vector takes them, so they must be short.
#pragma once

#include "ir/graph.h"

// 1 / s, where s is rounded to e8m0.
bool is_reciprocal_of_e8m0(const Graph *graph, NodeId id);

typedef struct {
  NodeId peak;
  double factor;  // 2 ** -k
} FlooredScale;

// e8m0(exp2(floor(log2(peak)) - k)), for a group's amax and a whole k above 0.
bool is_floored_scale(const Graph *graph, NodeId id, FlooredScale *scale);
