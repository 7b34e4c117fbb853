// Where an operand's elements lie over the spec's shape. Specs write a view as a *layout*, such as `[B,1,D/128]`.
// Only src/tensor/element_map.c, the kernels' templates and the launcher work out a position from it.
#pragma once

#include <stdint.h>

#include "base/arena.h"
#include "ir/graph.h"

// One size for each dimension of the shape. In an ordinary row the last runs along it, and the others are the leading
// dimensions. After the shape's come those of the *picked* dimensions, which only operands have, and indexes run along.
typedef struct {
  int rank, picked;
  int64_t of[MAX_DIMS];
  Over over;
} Sizes;

// How many coordinates one row has along a dimension.
int64_t sizes_in_row(const Sizes *sizes, int dim);
// The length of a row, and how many there are.
int64_t sizes_columns(const Sizes *sizes);
int64_t sizes_rows(const Sizes *sizes);
// Whether they agree in every fixed dimension.
bool sizes_share_kernels(const Sizes *a, const Sizes *b);
static inline unsigned all_leading_dims(int rank) { return (1U << (rank - 1)) - 1; }

enum { DIM_ONE = -1, NO_MODULUS = 0, UNKNOWN_SIZE = -1 };

// One of the operand's own dimensions. At coordinate c along the shape's `dim`, its own is c / divisor % modulus.
typedef struct {
  int dim;      // or DIM_ONE, for a `1`
  int divisor;  // n for D/n, else 1
  int modulus;  // n for D%n, else NO_MODULUS
  int runs;     // its size, if it has one element for each run of the dimension that `over` cuts; else 0
  // For a picked dimension, c is the row's value of this input, which has these leading dimensions. Else null.
  const char *index;
  unsigned index_dims;
} ViewEntry;

// A view maps each element of the shape to one of the operand's, by an entry for each of the operand's dimensions. The
// operand is broadcast over the dimensions that no entry names. Strides are no part of it, since each call brings its
// own. Entries are in the order of the shape, and only that of `column_dim` has a divisor or a modulus. Picked
// entries are exempt from both rules.
typedef struct {
  int column_dim;
  Over over;
  int rank;
  ViewEntry entries[MAX_DIMS];
  bool is_tiled;  // its rows and groups lie in tiles, as tiles.h says, and it has no strides
} View;

// `[]`, over the rows of this graph. Entries are appended to it.
View view_new(const Graph *graph);
// Adds an entry that takes the whole of `dim`, and returns it.
ViewEntry *view_append(View *view, int dim);
// One entry, as in `[D]` or `[1]`.
View view_along(const Graph *graph, int dim);
// That of an output: an entry for each dimension, of which the row's fit the span.
View view_at_span(const Graph *graph, int span);

// Along a row: how many neighbouring columns share an element, or SPAN_ROW if all do.
int view_span(const View *view);
// Along a row: after how many columns its elements repeat, or NO_MODULUS.
int view_period(const View *view);
static inline bool view_is_per_column(const View *view) { return view_span(view) == SPAN_COLUMN; }
// What a row's width must be a multiple of.
int view_width_unit(const View *view);

// A bit for each dimension that it names.
unsigned view_dims(const View *view);
// The same, but for the last.
unsigned view_leading_dims(const View *view);
// How many of its entries an index picks.
int view_picks(const View *view);
// The leading dimensions that its element changes along: its own, and those of its indexes.
unsigned view_reached_dims(const View *view);
// Whether it has every dimension that rows differ in, so that no two share an element.
bool view_is_per_row(const View *view);
// Whether it is broadcast over rows, or repeats within one, so that its gradient is a sum of theirs.
bool view_repeats(const View *view);

void view_shape(const View *view, const Sizes *sizes, int64_t shape[MAX_DIMS]);
// With the padding, if it is tiled.
int64_t view_elements(const View *view, const Sizes *sizes);
// How many values it has along a row.
static inline int64_t view_groups(const View *view, const Sizes *sizes) {
  return span_count(view_span(view), sizes_columns(sizes));
}
// The inverse of view_shape. It fills in those of `sizes` that are UNKNOWN_SIZE, and says whether the others agree.
// Entries of `shape` may be UNKNOWN_SIZE too.
bool view_learn_sizes(const View *view, const int64_t shape[MAX_DIMS], Sizes *sizes);
// Whether they describe the same memory: `1`s do not count.
bool views_match(const View *a, const View *b);
// Its layout, given the names of the dimensions.
const char *view_text(Arena *arena, const View *view, const char *const *dims);
