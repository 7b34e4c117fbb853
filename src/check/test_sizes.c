#include "check/test_sizes.h"

#include "base/integers.h"

enum { OUTER_SIZE = 2 };  // of a dimension that does not take the rest
enum { FEWEST_PIXELS = OUTER_SIZE * WHOLE_VECTORS, SHORT_ROW = 256, LONGEST_SMALL_ROW = 4096 };

static bool is_free(const Sizes *sizes, int dim) { return sizes->over.free >> dim & 1; }

int last_outside_dim(const Sizes *sizes) {
  int dim = sizes->rank - 1;
  while (dim != NO_DIM && row_has_dim(sizes->over, sizes->rank, dim)) dim--;
  return dim;
}

int64_t sizes_pixels(const Sizes *sizes) {
  int64_t pixels = 1;
  for (int dim = 0; dim < sizes->rank; dim++) pixels *= is_free(sizes, dim) ? sizes->of[dim] : 1;
  return pixels;
}

// 1 if it has none.
static int64_t least_factor(int64_t number) {
  for (int64_t factor = 2; factor * factor <= number; factor++) {
    if (number % factor == 0) return factor;
  }
  return 1;
}

Sizes with_pixels(const Sizes *sizes, int64_t pixels) {
  Sizes result = *sizes;
  for (int dim = 0; dim < sizes->rank; dim++) {
    if (!is_free(sizes, dim)) continue;
    const bool takes_the_rest = sizes->over.free >> dim == 1;
    result.of[dim] = takes_the_rest ? pixels : least_factor(pixels);
    pixels /= result.of[dim];
  }
  return result;
}

static int64_t fixed_columns(const Sizes *sizes) { return sizes_columns(sizes) / sizes_pixels(sizes); }

Sizes loosened(const Sizes *tuned) {
  Sizes sizes = *tuned;
  if (fixed_columns(tuned) * (tuned->over.free ? FEWEST_PIXELS : 1) > LONGEST_SMALL_ROW)
    sizes.over.free = sizes.over.dims & ~(sizes.over.runs ? 1U << sizes.over.cut_dim : 0);
  return sizes;
}

static Sizes with_short_rows(const Sizes *tuned) {
  const Sizes sizes = loosened(tuned);
  return with_pixels(&sizes, round_up(divide_up(SHORT_ROW, fixed_columns(&sizes)), FEWEST_PIXELS));
}

Sizes with_rows(const Sizes *tuned, int64_t rows) {
  Sizes sizes = with_short_rows(tuned);
  const int last = last_outside_dim(&sizes);
  const bool is_narrow = sizes_columns(&sizes) <= LONGEST_SMALL_ROW;
  // The runs of a cut dimension are rows already, but a second sample is worth having.
  if (sizes.over.runs > 0) rows = larger(divide_up(rows, sizes.over.runs), is_narrow ? smaller(rows, OUTER_SIZE) : 1);
  for (int dim = 0; dim <= last; dim++) {
    if (row_has_dim(sizes.over, sizes.rank, dim)) continue;
    sizes.of[dim] = dim == last ? rows : rows > OUTER_SIZE ? OUTER_SIZE : 1;
    rows = divide_up(rows, sizes.of[dim]);
  }
  if (last == sizes.rank - 1 && is_narrow) sizes.of[last] = round_up(sizes.of[last], WHOLE_VECTORS);
  return sizes;
}
