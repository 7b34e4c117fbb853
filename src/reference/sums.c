#include "reference/sums.h"

#include "base/integers.h"

SumColumns sum_columns(const View *view, const Sizes *sizes, int64_t most) {
  SumColumns sum = {.map = element_map(view, sizes)};
  // An odd spacing meets every place in a vector.
  sum.spacing = divide_up(sum.map.columns.own_count, most) | 1;
  sum.count = divide_up(sum.map.columns.own_count, sum.spacing);
  return sum;
}

static int64_t first_own_column(const SumColumns *sum) { return (sum->map.columns.own_count - 1) % sum->spacing; }

int64_t sum_column_at(const SumColumns *sum, int64_t n) {
  return digits_first(&sum->map.columns, first_own_column(sum) + n * sum->spacing);
}

void add_to_totals(const SumColumns *sum, const Columns *columns, const Bound *bounds, BoundSum *totals) {
  const int64_t first = first_own_column(sum), count = span_count(sum->map.span, columns->count);
  for (int64_t i = 0; i < count; i++) {
    const int64_t own = digits_own(&sum->map.columns, column_at(columns, sum->map.span, i));
    if (sum->spacing == 1) {
      bound_sum_add(&totals[own], bounds[i]);
    } else if (own % sum->spacing == first) {
      bound_sum_add(&totals[own / sum->spacing], bounds[i]);
    }
  }
}
