// What a spec may ask for, and what every supported GPU allows.
#pragma once

enum {
  MAX_SPEC_BYTES = 1 << 20,
  MAX_DIMS = 8,
  MAX_OPERANDS = 32,
  MAX_POINTS = 256,
  MAX_COLUMNS = 1 << 24,
  MAX_RUNS = 1 << 20,  // that `over` may cut a dimension into
  MAX_OPERATIONS = 2048,
  MAX_NESTING = 64,
  MAX_NAME_LENGTH = 64,
  // A backward pass may read each operand and has a gradient for each.
  MAX_ROUTINE_OPERANDS = 2 * MAX_OPERANDS,
};

enum {
  WARP_THREADS = 32,
  MAX_BLOCK_THREADS = 1024,
  MAX_THREAD_REGISTERS = 255,
  MULTIPROCESSOR_REGISTERS = 65536,
  MAX_CLUSTER_BLOCKS = 8,
  MAX_GRID_BLOCKS = 0x7fffffff,
  PORTABLE_SHARED_BYTES = 99 << 10,  // that a block may have on every one
  PORTABLE_RESIDENT_THREADS = 1536,  // and that a multiprocessor holds
  OLDEST_ARCH = 80,
  FIRST_CLUSTER_ARCH = 90,  // bulk copies and dependent launch came with it
  DEFAULT_ARCH = 90,
  LAST_ARCH = 999,  // that an option or a dump may name
};

// Of one point, so that no count of elements or bytes comes near overflowing.
#define MAX_ELEMENTS (1LL << 46)
// Of a spatial row.
#define MAX_ROW_ELEMENTS (1LL << 40)

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))
#define PRINTF_LIKE(format_at) __attribute__((format(printf, format_at, (format_at) + 1)))
