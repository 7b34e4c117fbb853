// Which of an operand's elements belongs to each row and column of the shape, at given sizes.
#pragma once

#include "ir/view.h"

// One dimension's part in the number n of a row or a column: its coordinate is n / step % size.
typedef struct {
  int64_t step, size;
  int entry;           // of the view
  int64_t entry_step;  // how far one coordinate moves along that entry: more than 1 for the runs of a cut dimension
  int64_t stride;      // and how far in a contiguous tensor
} Digit;

// The digits that an operand has, the slowest first. Its *own* rows or columns are those that they tell apart.
typedef struct {
  int count;
  Digit of[MAX_DIMS];
  int64_t own_count;
} Digits;

typedef struct {
  Digits rows, columns;
  int span;
  bool is_tiled;
} ElementMap;

// Some of a row's columns, in order: those listed, or else those from `first` on. They make up whole groups.
typedef struct {
  int64_t count, first;
  const int64_t *listed;
} Columns;

static inline Columns whole_row(const Sizes *sizes) { return (Columns){.count = sizes_columns(sizes)}; }
// The first column of the n-th value that a node of this span has among them.
static inline int64_t column_at(const Columns *columns, int span, int64_t n) {
  return columns->listed ? columns->listed[n * span] : columns->first + n * span;
}

// The rows of a picked operand are its own, counted densely. picks.h says which of them a row of the shape has.
ElementMap element_map(const View *view, const Sizes *sizes);
// The own row or column that the shape's n-th falls on.
int64_t digits_own(const Digits *digits, int64_t n);
// The first of the shape's that falls on this one.
int64_t digits_first(const Digits *digits, int64_t own);
// In a contiguous tensor.
int64_t digits_offset(const Digits *digits, int64_t n);
// The same for a row and a column, in a tensor that is contiguous or tiled.
int64_t element_offset(const ElementMap *map, int64_t row, int64_t column);
// The coordinate along each entry of the view.
void element_index(const ElementMap *map, int64_t row, int64_t column, int64_t index[MAX_DIMS]);
// Packs a contiguous tensor's elements at `to`, one for each value that its node has in these columns of a row.
void gather_row(const ElementMap *map, int element_bytes, const void *tensor, int64_t row, const Columns *columns,
                void *to);
// Where an element lies along one of the shape's dimensions.
int64_t coordinate_along(const Sizes *sizes, int64_t row, int64_t column, int dim);
