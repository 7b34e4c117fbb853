// Which elements of the shape make up one row: a spec's `over` and `free`.
#pragma once

#include <stdbool.h>

// All zeros is the ordinary row, which is the last dimension at a fixed size. Any other is *spatial*.
//
// A spatial row has every coordinate of its `dims`, but of `cut_dim` just one of `runs` equal runs. The other
// dimensions, and the number of the run, tell rows apart. Rows, and the columns within one, are counted in the order of
// the shape. A value is the same along the whole of such a row or has one for each column: there are no other spans.
typedef struct {
  unsigned dims;      // a bit for each dimension of the row, the one that is cut included
  unsigned free;      // those of them whose size comes with each call
  int cut_dim, runs;  // both 0 if none is cut
} Over;

static inline bool is_spatial(Over over) { return over.dims != 0; }

static inline bool over_cuts(Over over, int dim) { return over.runs > 0 && dim == over.cut_dim; }

// Whether the coordinate along this dimension changes within a row.
static inline bool row_has_dim(Over over, int rank, int dim) {
  return is_spatial(over) ? over.dims >> dim & 1 : dim == rank - 1;
}

// Whether it changes from row to row.
static inline bool rows_differ_in(Over over, int rank, int dim) {
  return !row_has_dim(over, rank, dim) || over_cuts(over, dim);
}

// Whether a call must have the size of a tuned point there.
static inline bool is_fixed_dim(Over over, int rank, int dim) {
  return row_has_dim(over, rank, dim) && !(over.free >> dim & 1);
}
