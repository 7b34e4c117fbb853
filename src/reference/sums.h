// What rows add to an output that is a sum over them.
#pragma once

#include "reference/bound.h"
#include "tensor/element_map.h"

// The own columns of a sum that have a total: every `spacing`-th, counted back from the last.
typedef struct {
  ElementMap map;
  int64_t spacing, count;
} SumColumns;

// All of them, or about `most` if it has more.
SumColumns sum_columns(const View *view, const Sizes *sizes, int64_t most);
// The first of the shape's columns that adds to the n-th total.
int64_t sum_column_at(const SumColumns *sum, int64_t n);
// Adds the output's values in these columns of a row to the totals of its own row.
void add_to_totals(const SumColumns *sum, const Columns *columns, const Bound *bounds, BoundSum *totals);
