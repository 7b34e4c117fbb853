#include "tensor/element_map.h"

#include "base/integers.h"
#include "ir/tiles.h"

#include <string.h>

static int64_t digit_of(const Digit *digit, int64_t n) { return n / digit->step % digit->size; }

// How much of a dimension tells rows apart.
static int64_t rows_along(const Sizes *sizes, int dim) {
  if (over_cuts(sizes->over, dim)) return sizes->over.runs;
  return row_has_dim(sizes->over, sizes->rank, dim) ? 1 : sizes->of[dim];
}

static Digit digit_along(const Sizes *sizes, int dim, int64_t (*along)(const Sizes *, int)) {
  Digit digit = {.step = 1, .size = along(sizes, dim), .entry_step = 1};
  for (int inner = dim + 1; inner < sizes->rank; inner++) digit.step *= along(sizes, inner);
  return digit;
}

static void add_digit(Digits *digits, Digit digit, int entry, int64_t entry_stride) {
  digit.entry = entry;
  digit.stride = digit.entry_step * entry_stride;
  digits->own_count *= digit.size;
  if (digit.size != 1) digits->of[digits->count++] = digit;
}

static Digit own_digit(const View *view, const int64_t *shape, int entry) {
  Digit digit = {.step = 1, .size = shape[entry], .entry_step = 1};
  for (int inner = entry + 1; inner < view->rank; inner++) {
    if (view->entries[inner].dim != view->column_dim) digit.step *= larger(shape[inner], 1);
  }
  return digit;
}

ElementMap element_map(const View *view, const Sizes *sizes) {
  ElementMap map = {.rows.own_count = 1, .columns.own_count = 1, .span = view_span(view), .is_tiled = view->is_tiled};
  int64_t shape[MAX_DIMS];
  view_shape(view, sizes, shape);
  for (int i = 0; i < view->rank; i++) {
    const ViewEntry *entry = &view->entries[i];
    if (entry->dim == DIM_ONE) continue;
    int64_t stride = 1;
    for (int inner = i + 1; inner < view->rank; inner++) stride *= shape[inner];
    if (view_picks(view) > 0 && entry->dim != view->column_dim) {
      add_digit(&map.rows, own_digit(view, shape, i), i, stride);
      continue;
    }
    Digit row = digit_along(sizes, entry->dim, rows_along), column = digit_along(sizes, entry->dim, sizes_in_row);
    // What the rows leave of the entry: less than the row has, for D/n, D%n and the runs alone.
    if (row_has_dim(sizes->over, sizes->rank, entry->dim)) column.size = shape[i] / row.size;
    column.step *= entry->divisor;
    row.entry_step = column.size;
    add_digit(&map.rows, row, i, stride);
    add_digit(&map.columns, column, i, stride);
  }
  return map;
}

int64_t digits_own(const Digits *digits, int64_t n) {
  int64_t own = 0;
  for (int i = 0; i < digits->count; i++) own = own * digits->of[i].size + digit_of(&digits->of[i], n);
  return own;
}

int64_t digits_first(const Digits *digits, int64_t own) {
  int64_t n = 0;
  for (int i = digits->count - 1; i >= 0; own /= digits->of[i--].size)
    n += own % digits->of[i].size * digits->of[i].step;
  return n;
}

int64_t digits_offset(const Digits *digits, int64_t n) {
  int64_t offset = 0;
  for (int i = 0; i < digits->count; i++) offset += digit_of(&digits->of[i], n) * digits->of[i].stride;
  return offset;
}

int64_t element_offset(const ElementMap *map, int64_t row, int64_t column) {
  if (map->is_tiled) return tiled_offset(map->columns.own_count, row, column / map->span);
  return digits_offset(&map->rows, row) + digits_offset(&map->columns, column);
}

static void add_to_index(const Digits *digits, int64_t n, int64_t *index) {
  for (int i = 0; i < digits->count; i++)
    index[digits->of[i].entry] += digit_of(&digits->of[i], n) * digits->of[i].entry_step;
}

void element_index(const ElementMap *map, int64_t row, int64_t column, int64_t index[MAX_DIMS]) {
  memset(index, 0, MAX_DIMS * sizeof *index);
  add_to_index(&map->rows, row, index);
  add_to_index(&map->columns, column, index);
}

void gather_row(const ElementMap *map, int element_bytes, const void *tensor, int64_t row, const Columns *columns,
                void *to) {
  for (int64_t i = 0; i < span_count(map->span, columns->count); i++) {
    const int64_t offset = element_offset(map, row, column_at(columns, map->span, i));
    memcpy((char *)to + i * element_bytes, (const char *)tensor + offset * element_bytes, element_bytes);
  }
}

int64_t coordinate_along(const Sizes *sizes, int64_t row, int64_t column, int dim) {
  const Digit of_row = digit_along(sizes, dim, rows_along), of_column = digit_along(sizes, dim, sizes_in_row);
  return digit_of(&of_row, row) * of_column.size + digit_of(&of_column, column);
}
