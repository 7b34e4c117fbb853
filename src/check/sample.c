#include "check/sample.h"

#include "base/integers.h"
#include "reference/long_row.h"

// What the reference works through in a few hundredths of a second.
enum { COMPARED_ELEMENTS = 1 << 16, FEWEST_COMPARED_ROWS = 3, MOST_COMPARED_ROWS = 4096 };
// A long row has a compared column in each stretch of this many, which is less than any block takes of it.
enum { STRETCH_COLUMNS = 256, FEWEST_COMPARED_COLUMNS = 1 << 12, MOST_COMPARED_COLUMNS = 1 << 16 };
// Each variant adds up a spatial row in an order of its own, so each has to meet the reference.
enum { LONGEST_SCREENED_ROW = 1 << 13 };

// The first, the last, and one from each stretch between.
static int64_t *stratified(Arena *arena, int64_t total, int64_t count, uint64_t seed) {
  int64_t *chosen = NEW(arena, int64_t, count);
  for (int64_t i = 1; i < count; i++) {
    const int64_t start = (int64_t)((__int128)total * i / count), end = (int64_t)((__int128)total * (i + 1) / count);
    chosen[i] = i == count - 1 ? total - 1 : start + (int64_t)(random_next(&seed) % (end - start));
  }
  return chosen;
}

static Columns choose_columns(Arena *arena, const Routine *routine, const Sizes *sizes, SampleRequest request) {
  const int64_t columns = sizes_columns(sizes), unit = routine_column_unit(routine);
  const int64_t longest = request.is_screening && is_spatial(sizes->over) ? LONGEST_SCREENED_ROW : LONGEST_WHOLE_ROW;
  if (columns <= longest || unit == 0) return whole_row(sizes);
  const int64_t wanted = larger(columns / STRETCH_COLUMNS * unit, FEWEST_COMPARED_COLUMNS);
  const int64_t units = smaller(wanted, MOST_COMPARED_COLUMNS) / unit;
  const int64_t *chosen = stratified(arena, columns / unit, units, ~request.seed);
  int64_t *listed = NEW(arena, int64_t, units * unit);
  for (int64_t i = 0; i < units * unit; i++) listed[i] = chosen[i / unit] * unit + i % unit;
  return (Columns){.count = units * unit, .listed = listed};
}

Sample sample_new(Arena *arena, const Routine *routine, const Sizes *sizes, SampleRequest request) {
  const int64_t rows = sizes_rows(sizes);
  const int64_t affordable = smaller(COMPARED_ELEMENTS / sizes_columns(sizes), MOST_COMPARED_ROWS);
  const int64_t count = smaller(rows, larger(larger(request.rows, FEWEST_COMPARED_ROWS), affordable));
  return (Sample){.rows = stratified(arena, rows, count, request.seed),
                  .row_count = count,
                  .columns = choose_columns(arena, routine, sizes, request)};
}
