// Two headers in one file, one header in two files, and one name with two formulas. The ops differ only in a factor.

#include "coexist.h"

#include "negated.h"
#include "twice.h"

static void rescale_here(const Tensor *x, const Tensor *y) { CALL(rescale, x, y); }
static void negate_here(const Tensor *x, const Tensor *y) { CALL(negated, x, y); }

static void expect_factor(const char *name, void (*op)(const Tensor *, const Tensor *), double factor) {
  enum { ROWS = 5, COLUMNS = 256 };
  const Tensor x = new_tensor("x", 1, ROWS, COLUMNS), y = new_tensor(name, 1, ROWS, COLUMNS);
  randomise(&x);
  op(&x, &y);
  fetch(&x);
  fetch_output(&y);
  for (int row = 0; row < ROWS; row++) {
    for (int d = 0; d < COLUMNS; d++) expect_element(&y, row, d, factor * element(&x, row, d), 0);
  }
}

int main(void) {
  use_gpu();
  for (int round = 0; round < 2; round++) {
    expect_factor("the first header's y", rescale_here, 2);
    expect_factor("the other formula's y", rescale_with_other_formula, 4);
    expect_factor("the second header's y", negate_here, -1);
    expect_factor("the second file's y", rescale_with_same_header, 2);
  }
  return 0;
}
