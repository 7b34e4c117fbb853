// Sums whose terms are taken about another reduction of the row: a variance about its mean, and a softmax's about its
// maximum. A kernel can gather one in the same sweep as that other, about a pivot of its own, and move it there after.
#pragma once

#include "ir/graph.h"

typedef enum {
  PIVOT_NONE,
  PIVOT_MOMENTS,       // sum((terms - centre) ** 2), where the centre is their mean. Only for a spatial row
  PIVOT_EXPONENTIALS,  // sum(exp(terms - centre)), where it is their maximum: the online softmax
} PivotKind;

typedef struct {
  PivotKind kind;
  NodeId terms, centre;
} PivotedSum;

PivotedSum as_pivoted_sum(const Graph *graph, NodeId id);
