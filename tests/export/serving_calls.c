// Which calls a header takes when its op has a picked table, four bits and tiles. It launches nothing.
#include <stddef.h>
#include <stdio.h>

#include "serves.h"

static int failures;

static void expect(bool holds, const char *what) {
  if (!holds) printf("%s\n", what);
  failures += !holds;
}

int main(void) {
  enum { ROWS = 3, COLUMNS = 32 };
  static int64_t anywhere[2];
  serves_args good;
  memset(&good, 0, sizeof good);
  good.M = ROWS;
  good.D = COLUMNS;
  good.P = (int64_t)1 << 33;
  good.table = good.at = good.y = good.y_scale = anywhere;
  expect(offsetof(serves_args, P) == offsetof(serves_args, D) + sizeof good.D, "P follows the shape's sizes");
  expect(serves_supports(&good), "a table of any size is taken");

  serves_args a = good;
  a.table = NULL;
  expect(!serves_supports(&a), "a table needs an address");
  a.P = 0;
  expect(serves_supports(&a), "an empty one does not");
  a = good;
  a.P = -1;
  expect(!serves_supports(&a), "a negative size is refused");
  a.P = INT64_MAX;
  expect(!serves_supports(&a), "so is one whose bytes overflow");

  const int64_t even[] = {COLUMNS + 2, 1}, odd[] = {COLUMNS + 1, 1}, apart[] = {(int64_t)2 * COLUMNS, 2};
  a = good;
  a.y_strides = even;
  expect(serves_supports(&a), "four bits take an even row stride");
  a.y_strides = odd;
  expect(!serves_supports(&a), "they refuse an odd one");
  a.y_strides = apart;
  expect(!serves_supports(&a), "they refuse columns that are apart");
  return failures;
}
