// The sizes of test calls, made from those of the point that was tuned.
#pragma once

#include "ir/view.h"

// A multiple of every vector's width.
enum { WHOLE_VECTORS = 16 };
enum { NO_DIM = -1 };

// A spatial row's kernels know only the size of the dimension that is cut. So where the fixed sizes alone make a row
// long, this calls the others free, and tests can shrink them.
Sizes loosened(const Sizes *tuned);
// At least this many rows, in as many dimensions as that leaves room for: 11 rows of [B,T,H,D] are 2 x 2 x 3. A spatial
// row is made short, and what lies along the last dimension is whole vectors, so that the packed kernel runs.
Sizes with_rows(const Sizes *tuned, int64_t rows);
// The *pixels* of a call are the product of its free sizes. They too are shared out: 63 of [H,W] are 3 x 21.
Sizes with_pixels(const Sizes *sizes, int64_t pixels);
int64_t sizes_pixels(const Sizes *sizes);
static inline int64_t sizes_elements(const Sizes *sizes) { return sizes_rows(sizes) * sizes_columns(sizes); }
// The last dimension that is no part of the row, or NO_DIM.
int last_outside_dim(const Sizes *sizes);
