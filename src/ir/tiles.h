// The layout in which Blackwell's matrix products read scales: tiles of 128 rows by 4 groups, a byte for each. A tile
// is 32 lines, and a line has the groups of four rows that are 32 apart. Whatever fills up the last tiles is padding.
#pragma once

#include "base/integers.h"

#define TILES_WORD "128x4"

enum { TILE_ROWS = 128, TILE_GROUPS = 4, TILE_LINES = 32 };
enum { TILE_BYTES = TILE_ROWS * TILE_GROUPS, TILE_LINE_BYTES = TILE_BYTES / TILE_LINES };

static inline int64_t tiled_bytes(int64_t rows, int64_t groups) {
  return round_up(rows, TILE_ROWS) * round_up(groups, TILE_GROUPS);
}

// Where a row has so many `groups`.
static inline int64_t tiled_offset(int64_t groups, int64_t row, int64_t group) {
  const int64_t tile = row / TILE_ROWS * divide_up(groups, TILE_GROUPS) + group / TILE_GROUPS;
  return tile * TILE_BYTES + row % TILE_LINES * TILE_LINE_BYTES + row % TILE_ROWS / TILE_LINES * TILE_GROUPS +
         group % TILE_GROUPS;
}
