// What lowering does differently for a spatial row, where a sweep may be a trip to memory and registers are scarce.
#pragma once

#include "ir/routine.h"

// Of `sum((terms - mean) ** 2)`, where `mean` is the mean of those terms.
typedef struct {
  NodeId terms, mean;
} Variance;

// Whether the node is such a sum. It can be taken from moments that are gathered in the same sweep as the mean.
bool is_variance(const Routine *routine, NodeId id, Variance *variance);
// Whether a value with one for each column is better made again from its packed input than kept in fp32.
bool is_cheap_to_remake(const Routine *routine, NodeId id);
