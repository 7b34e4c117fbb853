// A value in fp64, and the interval of values that fp32 arithmetic could have reached in its place.
#pragma once

#include "ir/graph.h"

// `value` is what `run` gives on the reference. A kernel passes if its result lies from `low` to `high`.
// NaN at both ends means that it must be NaN. Both infinities mean that it may be anything, NaN too.
typedef struct {
  double value, low, high;
} Bound;

// Roundings in a chain that a sum's bound allows for.
enum { SUM_CHAIN = 64, MERGED_SUM_CHAIN = 128 };

// How a kernel may add up a sum: no term passes through more than `chain` roundings.
typedef struct {
  int64_t chain;
  bool merges;  // as moments, which round however few terms there are
} SumOrder;

#define ROW_SUM ((SumOrder){.chain = SUM_CHAIN})
#define MERGED_ROW_SUM ((SumOrder){.chain = MERGED_SUM_CHAIN, .merges = true})

// A number that fp32 may have to round.
Bound bound_of(double value);
Bound bound_round(Dtype dtype, Bound bound);
// An element-wise node.
Bound bound_apply(Node node, const Bound *arguments);
// The same for `count` positions. An argument has a value for each, or with a step of 0 one for all.
typedef struct {
  const Bound *values;
  int step;
} Stream;
void bound_apply_each(Node node, const Stream *arguments, int64_t count, Bound *results);
bool bound_allows(Bound bound, double got);
// Whether it cannot be NaN.
bool bound_is_number(Bound bound);

// A running sum of bounds, with what it takes to bound the error of adding them in fp32. Start one as {0}.
typedef struct {
  Bound sum;
  double magnitudes;
  int64_t terms;
  bool unbounded;
} BoundSum;

void bound_sum_add(BoundSum *sum, Bound term);
void bound_sums_join(BoundSum *sums, const BoundSum *others, int64_t count);
Bound bound_sum_result(const BoundSum *sum, SumOrder order);

// A reduction under way. Its result covers any order that a schedule may take.
typedef struct {
  const Reducer *reducer;
  BoundSum sum;    // if it adds
  Bound selected;  // if it selects
} Fold;

Fold fold_new(const Reducer *reducer);
void fold_add(Fold *fold, const Bound *values, int64_t count);
void fold_join(Fold *fold, const Fold *other);
Bound fold_result(const Fold *fold, SumOrder order);
