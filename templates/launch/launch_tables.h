// What the launcher plans from, the plan that it makes, and what its two halves share. Needs <stdint.h>, <string.h> and
// arguments.h.

enum { fnt_most_dims = 8 };
enum { fnt_role_input, fnt_role_scalar, fnt_role_output, fnt_role_sum };

// The widest access, to which the workspace is aligned.
enum { fnt_piece_bytes = 16 };
// CUDA's limit on a grid's first dimension.
enum { fnt_most_blocks = 0x7fffffff };

// How an operand's elements lie: each at an address of its own, two in a byte, or in tiles, with no strides.
enum { fnt_in_elements, fnt_in_nibbles, fnt_in_tiles };

// An operand's view, flattened for the launcher. Exports hold these bytes.
typedef struct {
  int role;
  int bytes;     // of an element
  int optional;  // may be null
  int equal_to;  // an earlier output with the same value, or -1
  int span;      // columns that share a value; 0 for the whole row
  int period;    // after how many columns its values repeat; 0 for never
  int packing;
  int rank;
  int dim[fnt_most_dims];  // of each entry of its layout: -1 for a 1, and from the rank up if an index picks it
} fnt_operand;

// A point's spatial row, and how its variant divides that. All zeros for an ordinary row. The words are those of
// src/lower/slab_shape.h and templates/slabs.
typedef struct {
  unsigned row_dims, line_dims, stack_dims, outer_dims, joined;  // a bit for each dimension
  int line_in_row;
  int cut_dim, runs;  // -1 and 1 if none is cut
  int strip;          // in elements
  int batch;          // strips that a block loads at once
  int turns;          // the most batches in a chunk; 0 to hold the slab on the chip where it fits
  int rows;           // of a slab
  int fan_in;         // of the tree that merges a slab's chunks
  int sweeps;
  int state_words, published_words;   // for each row
  int streamed_bytes;                 // of one element
  int unused;                         // so that the struct has no padding
  uint64_t folds_lines, folds_lanes;  // a bit for each operand
  int64_t fixed[fnt_most_dims];       // the sizes that a call must have; 0 for any
} fnt_slabs;

// The bits of a point's `dependent`. With the first, each of its kernels may start before the one ahead ends, and waits
// for that itself. With the second the sum kernel does, and it is left out where each block has the whole of its sums.
enum { fnt_overlaps_kernel_ahead = 1, fnt_overlaps_sums = 2 };

// A tuned size, and what the launcher needs to know of its variant. Each has two builds that give the same bits: one
// for packed operands, and one for any strides and alignment.
typedef struct {
  int64_t columns, rows;
  int64_t cluster;  // blocks that share a row
  int block_threads, block_rows;
  int vector;  // packed rows are aligned to this many elements, or to a piece if that is less
  int shared_bytes;
  int grid;        // blocks to share the rows among; 0 for as many as it takes
  unsigned outer;  // a bit for each leading dimension that stays the same within a block
  int realigns;    // the packed kernel takes rows at any address
  int dependent;   // how it uses programmatic dependent launch
  fnt_slabs slabs;
} fnt_point;

// Forward or backward of one op: all that is the same from call to call.
typedef struct {
  int rank, operand_count, point_count;
  const fnt_operand *operands;
  const fnt_point *points;
} fnt_routine;

// What a call gives for one operand.
typedef struct {
  const void *address;
  const int64_t *strides;  // in elements, one for each entry of the layout; null is contiguous
  float scalar;
} fnt_value;

// The kernels that a point may have. The second adds up the partial sums that the others leave in the workspace. The
// last two are the chained schedule's.
enum { fnt_row_kernel, fnt_sum_kernel, fnt_clear_kernel, fnt_chain_kernel, fnt_kernel_count };

// Its symbol in a cubin.
static inline const char *fnt_kernel_name(int kernel) {
  const char *const names[fnt_kernel_count] = {"row_kernel", "sum_kernel", "clear_kernel", "chain_kernel"};
  return names[kernel];
}

enum { fnt_any_gpu, fnt_with_clusters, fnt_without_clusters };

typedef struct {
  int kernel;
  unsigned blocks;  // never 0
  int threads, shared_bytes;
  int cluster;    // blocks in each, which is compiled into the kernel
  int dependent;  // programmatic dependent launch, if the kernel was built for sm_90 or later
  int gpus;       // that it is for
} fnt_launch;

// One call, ready to run. Whoever runs it finds the kernels of `point` and `strided`, and queues `launches` in order on
// one stream, each with `words` as its argument. It need know nothing of what they do.
typedef struct {
  int point, strided;
  unsigned blocks;  // of the row kernel
  int64_t workspace_bytes;
  int launch_count;
  fnt_launch launches[fnt_kernel_count];
  int64_t words[fnt_most_words];
} fnt_plan;

static inline int64_t fnt_divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t fnt_smaller(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t fnt_larger(int64_t a, int64_t b) { return a > b ? a : b; }

static inline double fnt_ratio_between(double a, double b) { return a > b ? a / b : b / a; }

static inline int fnt_is_countable(double elements) {
  const double most_elements = 1e16;
  return elements <= most_elements;
}

// Division by multiplication, after Granlund and Montgomery: `magic` in the low half and `shift` in the high one.
// Then n / size is (high half of n * magic, plus n) >> shift, for n and size below 2^31.
static inline int64_t fnt_divider(int64_t size) {
  if (size < 1 || size > INT32_MAX) return 0;
  int64_t shift = 0, power = 1;
  for (; power < size; power *= 2) shift++;
  const int64_t magic = ((power - size) << 32) / size + 1;
  return magic | shift << 32;
}

// Fills in the words of the first `dims` dimensions. The divider of one that follows a dimension which `joined` has a
// bit for is that of their sizes together.
static inline void fnt_place_sizes(const int64_t *sizes, int dims, unsigned joined, int64_t *words) {
  int64_t divisor = 1;
  for (int dim = 0; dim < dims; dim++) {
    divisor *= sizes[dim];
    words[dim * fnt_dim_words + fnt_word_size] = sizes[dim];
    words[dim * fnt_dim_words + fnt_word_divider] = fnt_divider(divisor);
    if (!(joined >> dim & 1)) divisor = 1;
  }
}

static inline int fnt_sum_count(const fnt_routine *routine) {
  int count = 0;
  for (int i = 0; i < routine->operand_count; i++) count += routine->operands[i].role == fnt_role_sum;
  return count;
}

// Room to round the caller's address, which need only be aligned to a float, up to a piece.
static inline void fnt_allow_for_alignment(fnt_plan *plan) {
  if (plan->workspace_bytes > 0) plan->workspace_bytes += fnt_piece_bytes - (int64_t)sizeof(float);
}

// Fills in the address, or the value, of an operand with so many `elements`. Returns 0 if the call cannot be served.
// `equal` has the words of the earlier output with the same value, if there is one.
static inline int fnt_place_address(const fnt_plan *plan, const fnt_operand *operand, const fnt_value *value,
                                    int64_t elements, const int64_t *equal, int64_t *words) {
  if (operand->role == fnt_role_scalar) {
    memcpy(&words[fnt_word_address], &value->scalar, sizeof(float));
    return 1;
  }
  words[fnt_word_address] = elements > 0 ? (int64_t)(uintptr_t)value->address : 0;
  if (elements < 0 || words[fnt_word_address] % operand->bytes) return 0;
  if (!words[fnt_word_address] && !operand->optional && plan->blocks > 0) return 0;
  // Equal outputs at one address are written once.
  if (equal && equal[fnt_word_address] == words[fnt_word_address]) words[fnt_word_address] = 0;
  return 1;
}

// With the point's own block, and no clusters.
static inline fnt_launch *fnt_add_launch(fnt_plan *plan, const fnt_point *point, int kernel, int64_t blocks) {
  fnt_launch *launch = &plan->launches[plan->launch_count++];
  launch->kernel = kernel;
  launch->blocks = (unsigned)blocks;
  launch->threads = point->block_threads;
  launch->shared_bytes = point->shared_bytes;
  launch->cluster = 1;
  launch->dependent = (point->dependent & fnt_overlaps_kernel_ahead) != 0;
  launch->gpus = fnt_any_gpu;
  return launch;
}

static inline fnt_launch *fnt_add_sum_launch(fnt_plan *plan, const fnt_point *point, int64_t blocks) {
  fnt_launch *launch = fnt_add_launch(plan, point, fnt_sum_kernel, blocks);
  launch->threads = fnt_sum_threads;
  launch->shared_bytes = fnt_sum_shared_bytes;
  launch->dependent = point->dependent != 0;
  return launch;
}

// Whether whoever runs the plan makes this launch, given what its kernel was built for.
static inline int fnt_launch_applies(const fnt_launch *launch, int has_clusters) {
  return launch->gpus != (has_clusters ? fnt_without_clusters : fnt_with_clusters);
}
