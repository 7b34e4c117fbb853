// A row that is too long to hold. What depends on all of it is worked out once, piece by piece and on every core. Any
// of its columns can then be evaluated alone.
#pragma once

#include "reference/evaluate.h"
#include "reference/sums.h"

enum { LONGEST_WHOLE_ROW = 1 << 17 };

// How many neighbouring columns must be evaluated together, for the routine's groups; 0 if it takes whole rows.
int64_t routine_column_unit(const Routine *routine);

// Where a long row's inputs come from. `read` packs an input's elements at `to`, as a RowRequest takes them.
typedef struct {
  bool (*read)(void *context, int operand, int64_t row, const Columns *columns, void *to, Error *error);
  void *context;
  uint64_t null_inputs;  // a bit for each operand
} RowSource;

typedef struct {
  Bound *reductions;                     // for a RowRequest
  BoundSum *sums[MAX_ROUTINE_OPERANDS];  // what the row adds to each of those that were asked for
} RowTotals;

typedef struct {
  const Routine *routine;
  const Sizes *sizes;
  RowSource source;
  const SumColumns *sums[MAX_ROUTINE_OPERANDS];  // the outputs to add up; null for the others
} LongRows;

// Fills in `totals` for each of `count` rows.
bool long_rows_total(Arena *arena, const LongRows *rows, const int64_t *numbers, int64_t count, RowTotals *totals,
                     Error *error);
