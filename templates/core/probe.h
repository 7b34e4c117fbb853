// The argument of the checker's own kernels, in probe.cuh. It is C and CUDA.

enum { PROBE_THREADS = 128, MOST_BOUNDARY_VALUES = 12 };
// A shape has up to 8, and one of them may be cut in two.
enum { MOST_PROBE_DIMS = 9 };
// Enough that finding where a walk starts is lost in it.
enum { WALK_STEPS = 64 };

// How a row is drawn. Hard rows cycle through the kinds after the first.
enum {
  ROW_PLAIN,
  ROW_TINY,
  ROW_FAR_FROM_ZERO,
  ROW_LARGE,
  ROW_ZERO,
  ROW_CONSTANT,
  ROW_ONE_PEAK,
  ROW_MIXED_SIZES,
  ROW_NEGATIVE,
  FINITE_ROW_KINDS,
  ROW_WITH_NAN = FINITE_ROW_KINDS,
  ROW_WITH_INFINITY,
  ROW_HALF_MASKED,
  ALL_ROW_KINDS
};

// One step along it moves this many bytes, and on by this many of the shape's rows or else columns.
typedef struct {
  long long size, stride, row_step, column_step;
} ProbeDim;

typedef struct {
  // A tensor. Its dimensions are in the order of memory, the fastest first.
  unsigned long long address;
  int dtype, element_bytes, rank;
  ProbeDim dims[MOST_PROBE_DIMS];
  long long columns;  // in a row of the shape

  // To visit all of it, each thread walks along the dimension `walked`, by `lanes` coordinates at a time, for up to
  // WALK_STEPS steps. That takes `stretches` along the dimension, and `count` walks in all.
  int walked;
  long long lanes, stretches, count;
  // Or, if `rows` is not null, to visit the `count` rows listed there. In each, `values` elements are `span` columns
  // apart: along those listed at `listed_columns`, or else from `first_column` on.
  unsigned long long rows, listed_columns;
  long long values, span, first_column;

  unsigned long long result;  // where `survey` adds up and `collect` writes
  unsigned filler;            // the bits of an element that nothing has written

  unsigned long long seed;
  int uniform, row_kinds, skipped_kinds;
  float centre, spread;
  // Each run of `channel_columns` columns is moved by up to `channel_spread`. The runs repeat after `channels`.
  long long channel_columns, channels;
  float channel_spread;
  // If there are any, half of the elements take one of these instead. The very first takes `first_boundary`.
  int boundary_count, first_boundary;
  float boundary_values[MOST_BOUNDARY_VALUES];
} Probe;
