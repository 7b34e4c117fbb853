// The layout in which Blackwell's matrix products read scales: tiles of 128 rows by 4 groups, a byte for each. A tile
// is 32 lines of 16 bytes, and a line has the groups of four rows that are 32 apart. An output's padding is zeros.
template <class K, int I>
struct ScaleTiles {
  using Op = typename K::Op;
  using Index = typename K::Index;
  static constexpr int TILE_ROWS = 128, TILE_GROUPS = 4, TILE_LINES = 32, TILE_BYTES = TILE_ROWS * TILE_GROUPS;
  static constexpr int GROUPS = Op::D / Op::operands[I].span, ACROSS = (GROUPS + TILE_GROUPS - 1) / TILE_GROUPS;

  __device__ __forceinline__ static i64 row_offset(Index row) {
    return static_cast<i64>(row / TILE_ROWS) * ACROSS * TILE_BYTES +
           (row % TILE_LINES * PIECE_BYTES + row % TILE_ROWS / TILE_LINES * TILE_GROUPS);
  }

  __device__ __forceinline__ static u32 group_offset(u32 group) {
    return group / TILE_GROUPS * TILE_BYTES + group % TILE_GROUPS;
  }

  template <int BYTES>
  __device__ __forceinline__ static void clear(char *at) {
    constexpr int STORED = K::PACKED ? BYTES : 1;  // only the packed kernel's tiles are aligned
    const u32 zeros[PIECE_WORDS] = {};
#pragma unroll
    for (int i = 0; i < BYTES; i += STORED) store_global<STORED>(at + i, zeros);
  }

  // Whoever stores a row's last group, `at` this address, fills up the tile's groups.
  __device__ __forceinline__ static void pad_groups(char *at, int column) {
    if (column / Op::operands[I].span != GROUPS - 1) return;
#pragma unroll
    for (int i = 1; i <= ACROSS * TILE_GROUPS - GROUPS; i++) clear<1>(at + i);
  }

  // The rows past the last, in the tiles from `start`. The grid's `threads` share out the lines.
  __device__ __forceinline__ static void pad_rows(char *start, Index rows, u64 thread, u64 threads) {
    const u32 used = rows % TILE_ROWS;
    if (used == 0) return;
    start += row_offset(rows - used);
#pragma unroll 1
    for (u64 line = thread; line < ACROSS * TILE_LINES; line += threads) {
      char *at = start + line * PIECE_BYTES;
      const u32 first_row = line % TILE_LINES;
      if (first_row >= used) {
        clear<PIECE_BYTES>(at);
        continue;
      }
#pragma unroll
      for (int i = 1; i < TILE_ROWS / TILE_LINES; i++) {
        if (first_row + i * TILE_LINES >= used) clear<TILE_GROUPS>(at + i * TILE_GROUPS);
      }
    }
  }
};
