// Where operands lie: from a row's number and a column to loads and stores.

// A kernel's one parameter, laid out as arguments.h says and filled in by the launcher.
template <class Op>
struct Arguments {
  static constexpr int FIRST_OPERAND = fnt_plan_words + Op::LEADING * fnt_dim_words;
  static constexpr int OPERAND_WORDS = fnt_word_strides + Op::LEADING;
  static constexpr int FIRST_PICK = FIRST_OPERAND + Op::OPERANDS * OPERAND_WORDS;
  i64 word[FIRST_PICK + Op::PICKS * fnt_pick_words];

  __device__ __forceinline__ i64 of_dim(int dim, int field) const {
    return word[fnt_plan_words + dim * fnt_dim_words + field];
  }
  __device__ __forceinline__ i64 of_operand(int i, int field) const {
    return word[FIRST_OPERAND + i * OPERAND_WORDS + field];
  }
  __device__ __forceinline__ i64 of_pick(int pick, int field) const {
    return word[FIRST_PICK + pick * fnt_pick_words + field];
  }
  __device__ __forceinline__ float *workspace() const { return reinterpret_cast<float *>(word[fnt_word_workspace]); }
};

// Where a thread is: the row that it works on, as an index `at` each leading dimension. From that and the strides it
// gives any operand's address at any column. A schedule moves it with `enter_block` once, and then `enter_row` for each
// row.
template <class K>
struct Site {
  using Op = typename K::Op;
  using Index = typename K::Index;
  const Arguments<Op> &arguments;
  Index at[MOST<Op::LEADING, 1>];
  bool exists;  // threads past the last row compute on it again and store nothing, so that all reach each barrier
  // For each operand that is picked, once `follow_indexes` has run: the bytes that they move it by, and whether any
  // misses.
  i64 moved[Op::PICKS > 0 ? Op::OPERANDS : 1] = {};
  bool missed[Op::PICKS > 0 ? Op::OPERANDS : 1] = {};

  __device__ __forceinline__ explicit Site(const Arguments<Op> &given) : arguments(given), at{}, exists(true) {}

  // In a segment.
  __device__ __forceinline__ Index rows() const { return arguments.word[fnt_word_rows]; }

  // Unravels a flat index over the dimensions that DIMS has a bit for. The packed kernel divides by multiplying: see
  // fnt_divider in launch_tables.h.
  template <int DIMS>
  __device__ __forceinline__ void locate(Index count) {
#pragma unroll
    for (int dim = Op::LEADING - 1; dim >= 0; dim--) {
      if (!(DIMS >> dim & 1)) continue;
      const Index size = arguments.of_dim(dim, fnt_word_size);
      const u64 divider = arguments.of_dim(dim, fnt_word_divider);
      const bool outermost = (DIMS & ((1 << dim) - 1)) == 0;
      const Index rest = outermost ? 0 : K::PACKED ? (mul_hi(count, divider) + count) >> (divider >> 32) : count / size;
      at[dim] = count - rest * size;
      count = rest;
    }
  }

  // To a block's segment. Returns the block's number among those of that segment.
  __device__ __forceinline__ Index enter_block(Index block) {
    if constexpr (K::OUTER == 0) return block;
    const Index segment_blocks = arguments.word[fnt_word_segment_blocks];
    locate<K::OUTER>(block / segment_blocks);
    return block % segment_blocks;
  }

  // To a row of the segment.
  __device__ __forceinline__ void enter_row(Index row) {
    exists = K::ROWS == 1 || row < rows();
    locate<K::INNER>(exists ? row : rows() - 1);
  }

  // Counted over all the leading dimensions.
  __device__ __forceinline__ Index dense_row() const {
    Index row = 0;
#pragma unroll
    for (int dim = 0; dim < Op::LEADING; dim++)
      row = row * static_cast<Index>(arguments.of_dim(dim, fnt_word_size)) + at[dim];
    return row;
  }

  // Whether the call gave operand I, and this row of it exists.
  template <int I>
  __device__ __forceinline__ bool has() const {
    constexpr Operand operand = Op::operands[I];
    if constexpr (operand.placing == BY_INDEX) return !missed[I];
    return !operand.optional || arguments.of_operand(I, fnt_word_address) != 0;
  }

  template <int I>
  __device__ __forceinline__ i64 column_stride() const {
    constexpr Operand operand = Op::operands[I];
    constexpr bool adjacent = K::PACKED && operand.span == 1 && operand.role != SUM;
    return adjacent ? BYTES_OF<operand.dtype> : arguments.of_operand(I, fnt_word_column_stride);
  }

  template <int I>
  __device__ __forceinline__ char *address(u32 column) const {
    constexpr Operand operand = Op::operands[I];
    i64 bytes = arguments.of_operand(I, fnt_word_address);
    if constexpr (operand.placing == IN_TILES) {
      using Tiles = ScaleTiles<K, I>;
      return reinterpret_cast<char *>(bytes + Tiles::row_offset(dense_row()) +
                                      Tiles::group_offset(column / operand.span));
    } else {
      return strided_address<I>(bytes, column);
    }
  }

  template <int I>
  __device__ __forceinline__ char *strided_address(i64 bytes, u32 column) const {
    constexpr Operand operand = Op::operands[I];
#pragma unroll
    for (int dim = 0; dim < Op::LEADING; dim++) {
      if (operand.dims >> dim & 1) bytes += at[dim] * arguments.of_operand(I, fnt_word_strides + dim);
    }
    if constexpr (operand.placing == BY_INDEX) bytes += moved[I];
    if constexpr (operand.period) column %= operand.period;
    if constexpr (operand.dtype == FP4_E2M1) column /= 2;
    if constexpr (operand.span) bytes += column / operand.span * column_stride<I>();
    return reinterpret_cast<char *>(bytes);
  }
};

// Loads and stores of operand I, for COLUMNS adjacent columns. It has N elements for them, each serving a RUN of
// columns, which is more than one only in an input with narrow groups. Where they are adjacent and aligned they move in
// PIECES vector accesses of PIECE bytes, and otherwise one by one.
template <class K, int I, int COLUMNS, int BITS = BITS_OF<K::Op::operands[I].dtype>>
struct Access {
  static constexpr int SPAN = MOST<K::Op::operands[I].span, 1>, RUN = LEAST<POWER_OF_TWO_IN<SPAN>, COLUMNS>;
  static constexpr int N = COLUMNS / RUN;
  static constexpr int ELEMENT = BYTES_OF<K::Op::operands[I].dtype>, PIECE = LEAST<N * ELEMENT, PIECE_BYTES>;
  static constexpr int PIECES = N * ELEMENT / PIECE;

  static constexpr bool TILED = K::Op::operands[I].placing == IN_TILES, EVENLY_SPACED = RUN == SPAN && !TILED;
  // The launcher has seen to it, so the kernel need not look.
  static constexpr bool ALIGNED = K::PACKED && SPAN == 1 && (K::COPY != COPY_REALIGN || K::Op::operands[I].dims == 0);

  __device__ __forceinline__ static bool is_packed(const Site<K> &site, const char *at, int column) {
    const bool lies_well =
        ALIGNED || (site.template column_stride<I>() == ELEMENT && reinterpret_cast<u64>(at) % PIECE == 0);
    return N == 1 || (EVENLY_SPACED && lies_well && K::reaches(column, COLUMNS - 1));
  }

  // Beside a realigned row, the compiler makes each step's address anew unless it is given as a distance from the
  // first.
  __device__ __forceinline__ static const char *source(const Site<K> &site, int column) {
    constexpr Operand operand = K::Op::operands[I];
    if constexpr (K::COPY == COPY_REALIGN && ALIGNED && operand.span == 1 && operand.period == 0) {
      const int first = K::thread_in_row() * K::V;
      return site.template address<I>(first) + (column - first) * ELEMENT;
    } else {
      return site.template address<I>(column);
    }
  }

  // A load that is made NOW stays where it is written. Any other is read-only (ld.global.nc), and may be moved.
  template <int BYTES, bool NOW>
  __device__ __forceinline__ static void load_piece(const char *at, u32 *words) {
    constexpr Operand operand = K::Op::operands[I];
    // The assembler may lift a read-only load above the wait for the kernel that writes it.
    if constexpr (NOW || operand.in_place || K::DEPENDENT) {
      load_global<BYTES>(at, words);
    } else {
      load_global_nc<BYTES>(at, words);
    }
  }

  template <bool NOW>
  __device__ __forceinline__ static Bits<COLUMNS> load(const Site<K> &site, int column) {
    Bits<COLUMNS> bits = {};
    if (!site.template has<I>()) return bits;
    const char *at = source(site, column);
    if (is_packed(site, at, column)) {
#pragma unroll
      for (int i = 0; i < PIECES; i++) load_piece<PIECE, NOW>(at + PIECE_BYTES * i, &bits.word[PIECE_WORDS * i]);
      return bits;
    }
#pragma unroll
    for (int i = 0; i < N; i++) {
      u32 one = 0;
      if (K::reaches(column, i * RUN)) {
        load_piece<ELEMENT, NOW>(
            EVENLY_SPACED ? at + i * site.template column_stride<I>() : site.template address<I>(column + i * RUN),
            &one);
      }
      bits.word[i * ELEMENT / 4] |= one << (i * ELEMENT % 4 * 8);
    }
    return bits;
  }

  __device__ __forceinline__ static void store(const Site<K> &site, int column, const Bits<N> &bits) {
    if (!site.template has<I>()) return;
    char *at = site.template address<I>(column);
    if constexpr (TILED) ScaleTiles<K, I>::pad_groups(at, column);
    if (is_packed(site, at, column)) {
#pragma unroll
      for (int i = 0; i < PIECES; i++) store_global<PIECE>(at + PIECE_BYTES * i, &bits.word[PIECE_WORDS * i]);
      return;
    }
#pragma unroll
    for (int i = 0; i < N; i++) {
      const u32 one = bits.word[i * ELEMENT / 4] >> (i * ELEMENT % 4 * 8);
      if (K::reaches(column, i)) store_global<ELEMENT>(at + i * site.template column_stride<I>(), &one);
    }
  }
};
