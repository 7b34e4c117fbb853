// How the kernels for spatial rows divide a tensor. src/lower/slab_shape.h has the words.
//
// Threads always lie along a line, so that their accesses coalesce whether or not the line is reduced. LANES of them
// make a *walker*, and a block has several. A thread loads a batch of STEPS vectors at once:
//
//   a line lies within a row (channels first)          it crosses rows (channels last; a norm across channels)
//
//   line 0  │walker 0   │walker 1   │walker 2 │        line 0  │walker 0, step 0│   other slabs
//           │step 0 │ 1 │step 0 │ 1 │step 0 │1│        line 1  │walker 1, step 0│
//   line 1  │walker 3   │ ...                          line 2  │walker 0, step 1│
//           └─ a strip ─┘                                      └─── a strip ────┘

// An op with the settings that src/schedule/source.c prints, and what follows from them.
template <class Op_, class Settings>
struct SlabVariant {
  using Op = Op_;
  using Index = typename Conditional<Settings::PACKED, u32, u64>::Type;
  static constexpr int THREADS = Settings::THREADS, LANES = Settings::LANES, V = Settings::VECTOR;
  static constexpr int STEPS = Settings::STEPS, CLUSTER = Settings::CLUSTER;
  static constexpr bool PACKED = Settings::PACKED, DEPENDENT = Settings::DEPENDENT && SINCE_SM90;
  static constexpr u64 FOLDS_LINES = Settings::FOLDS_LINES, FOLDS_LANES = Settings::FOLDS_LANES;

  static constexpr bool ALONG = Op::LINE_IN_ROW;
  static constexpr int WALKERS = THREADS / LANES;  // any threads that are left over only help to merge
  static constexpr int STRIP = LANES * V * (ALONG ? STEPS : 1);
  static constexpr int ROWS = ALONG ? 1 : STRIP / Op::ROW_SPAN;  // of a slab
  // A vector is SLOTS runs of columns that are sure to share a row. A thread reduces each slot by itself.
  static constexpr int RUN = ALONG ? V : LEAST<POWER_OF_TWO_IN<Op::ROW_SPAN>, V>, SLOTS = V / RUN;
  static_assert(THREADS % 32 == 0 && WALKERS >= 1 && ROWS <= THREADS);
  static_assert(ALONG ? 32 % LANES == 0 : STRIP % Op::ROW_SPAN == 0);

  __device__ __forceinline__ static u32 thread() {
    const u32 index = thread_index();
    assume(index < THREADS);
    return index;
  }
  __device__ __forceinline__ static u32 lane() { return thread() % LANES; }
  __device__ __forceinline__ static u32 walker() { return thread() / LANES; }
  __device__ __forceinline__ static bool walks() { return THREADS % LANES == 0 || walker() < WALKERS; }
  __device__ __forceinline__ static u32 row_of_slot(int slot) {
    return ALONG ? 0 : (lane() * V + slot * RUN) / Op::ROW_SPAN;
  }
};

// A kernel's one parameter, laid out as arguments.h says and filled in by the launcher.
template <class Op>
struct SlabArguments {
  static constexpr int FIRST_OPERAND = fnt_slab_words + Op::RANK * fnt_dim_words;
  static constexpr int OPERAND_WORDS = fnt_word_strides + Op::RANK;
  i64 word[FIRST_OPERAND + Op::OPERANDS * OPERAND_WORDS];

  __device__ __forceinline__ i64 of_dim(int dim, int field) const {
    return word[fnt_slab_words + dim * fnt_dim_words + field];
  }
  __device__ __forceinline__ i64 of_operand(int i, int field) const {
    return word[FIRST_OPERAND + i * OPERAND_WORDS + field];
  }
  // A part of the workspace, by the word that has its offset.
  template <class T>
  __device__ __forceinline__ T *part(i64 offset) const {
    return reinterpret_cast<T *>(word[fnt_slab_workspace] + offset);
  }
};

// The packed kernel divides by multiplying: see fnt_divider in launch_tables.h.
template <class K>
__device__ __forceinline__ typename K::Index quotient(typename K::Index count, i64 size, u64 divider) {
  if constexpr (K::PACKED) {
    return (mul_hi(count, divider) + count) >> (divider >> 32);
  } else {
    return count / static_cast<u64>(size);
  }
}

// One element of the shape, as a coordinate `at` each dimension. In the packed kernel, dimensions that are joined
// count as their last one, and the launcher has made the dividers and strides fit that.
template <class K>
struct Place {
  using Op = typename K::Op;
  using Index = typename K::Index;
  static constexpr int UNJOINED = K::PACKED ? ~Op::JOINED : ~0;

  const SlabArguments<Op> *arguments;
  Index at[Op::RANK];

  __device__ __forceinline__ Index extent(int dim) const {
    Index product = arguments->of_dim(dim, fnt_word_size);
#pragma unroll
    for (int outer = dim - 1; outer >= 0; outer--) {
      const int between = (1 << dim) - (1 << outer);
      if ((between & UNJOINED) == 0) product *= arguments->of_dim(outer, fnt_word_size);
    }
    return product;
  }

  // Moves by a flat index over the dimensions of DIMS. The cut one counts as CUT_EXTENT steps of CUT_STEP.
  template <int DIMS, u64 CUT_EXTENT, u64 CUT_STEP>
  __device__ __forceinline__ Place moved(Index count) const {
    constexpr int COUNTED = DIMS & UNJOINED;
    Place place = *this;
#pragma unroll
    for (int dim = Op::RANK - 1; dim >= 0; dim--) {
      if (!(COUNTED >> dim & 1)) continue;
      const bool is_outermost = (COUNTED & ((1 << dim) - 1)) == 0, is_cut = dim == Op::CUT_DIM;
      const Index size = is_cut ? CUT_EXTENT : extent(dim);
      const Index rest = is_outermost ? 0
                         : is_cut     ? count / size
                                      : quotient<K>(count, size, arguments->of_dim(dim, fnt_word_divider));
      place.at[dim] += (count - rest * size) * static_cast<Index>(is_cut ? CUT_STEP : 1);
      count = rest;
    }
    return place;
  }
  __device__ __forceinline__ Place in_outer(Index outer) const {
    return moved<Op::OUTER_DIMS, Op::RUNS, Op::RUN_SIZE>(outer);
  }
  __device__ __forceinline__ Place in_line(Index line) const { return moved<Op::STACK_DIMS, Op::RUN_SIZE, 1>(line); }
  __device__ __forceinline__ Place along_line(Index position) const {
    return moved<Op::LINE_DIMS, Op::RUN_SIZE, 1>(position);
  }

  // To the next element of the line.
  __device__ __forceinline__ void step_along() {
    bool carries = true;
#pragma unroll
    for (int dim = Op::RANK - 1; dim >= 0; dim--) {
      if (!((Op::LINE_DIMS & UNJOINED) >> dim & 1)) continue;
      const bool is_outermost = (Op::LINE_DIMS & UNJOINED & ((1 << dim) - 1)) == 0;
      at[dim] += carries;
      carries = !is_outermost && at[dim] == extent(dim);
      if (carries) at[dim] = 0;
    }
  }

  // Whether the call gave operand I.
  template <int I>
  __device__ __forceinline__ bool has() const {
    constexpr Operand operand = Op::operands[I];
    return !operand.optional || arguments->of_operand(I, fnt_word_address) != 0;
  }

  template <int I>
  __device__ __forceinline__ char *address() const {
    constexpr Operand operand = Op::operands[I];
    i64 bytes = arguments->of_operand(I, fnt_word_address);
#pragma unroll
    for (int dim = 0; dim < Op::RANK; dim++) {
      if (!((operand.dims & UNJOINED) >> dim & 1)) continue;
      const bool is_adjacent = K::PACKED && operand.span == 1 && dim == Op::RANK - 1;
      const Index own = operand.span == 0 && dim == Op::CUT_DIM ? at[dim] / static_cast<Index>(Op::RUN_SIZE) : at[dim];
      bytes += own * (is_adjacent ? BYTES_OF<operand.dtype> : arguments->of_operand(I, fnt_word_strides + dim));
    }
    return reinterpret_cast<char *>(bytes);
  }
};

// The rows that a block works on.
template <class K>
struct Slab {
  using Op = typename K::Op;
  using Index = typename K::Index;

  Index number, outer;
  Index strip;      // where lines cross rows: the one that it has of each
  Place<K> origin;  // of its first line

  __device__ __forceinline__ Slab(const SlabArguments<Op> &arguments, Index slab) : number(slab) {
    const i64 strips = arguments.word[fnt_slab_strips];
    outer = K::ALONG ? slab : quotient<K>(slab, strips, arguments.word[fnt_slab_strips_divider]);
    strip = K::ALONG ? 0 : slab - outer * static_cast<Index>(strips);
    origin = Place<K>{&arguments, {}}.in_outer(outer);
  }

  __device__ __forceinline__ const SlabArguments<Op> &arguments() const { return *origin.arguments; }
  __device__ __forceinline__ Index count(int word) const { return arguments().word[word]; }
};

// Calls `body(number)` for this block's share of `count`. Only the strided kernel has more than a grid can hold.
template <class K, class Body>
__device__ __forceinline__ void for_each_block(u64 count, u32 cluster, const Body &body) {
  if constexpr (K::PACKED) {
    body(block_index() / cluster);
  } else {
    for (u64 number = block_index() / cluster; number < count; number += block_count() / cluster) {
      body(number);
      block_sync();
    }
  }
}
