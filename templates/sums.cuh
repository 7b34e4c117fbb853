// The second kernel of a backward pass. The first leaves a row of partial sums for each block and each output that
// is added up over rows; this adds them in an order that the sizes alone decide, with no atomics.

template <class Op, int I>
constexpr int SUMS_BEFORE = SUMS_BEFORE<Op, I - 1> + (Op::operands[I - 1].role == SUM);
template <class Op>
constexpr int SUMS_BEFORE<Op, 0> = 0;

// For operand I. Its threads form `lanes` teams, each of which takes every lanes-th term of a run of elements.
template <class Op, int OUTER, int I>
struct SumOutput {
  using K = Variant<Op, fnt_sum_threads, 1, 1, HOLD_OVERWRITTEN, 0, OUTER, false>;
  static constexpr int DIMS = Op::operands[I].dims, FOLDED_DIMS = OUTER & ~DIMS;
  static constexpr int PERIOD = Op::operands[I].period, SPAN = Op::operands[I].span ? Op::operands[I].span : Op::D;
  static constexpr int COLUMNS = PERIOD ? PERIOD : Op::D / SPAN;
  // A group's gradient lies in its first column alone.
  static constexpr int REPEATS = PERIOD ? Op::D / PERIOD : 1;
  static constexpr int BATCH = 4;

  template <int MASK>
  __device__ __forceinline__ static u64 product(const Arguments<Op> &arguments) {
    u64 count = 1;
#pragma unroll
    for (int dim = 0; dim < Op::LEADING; dim++) count *= MASK >> dim & 1 ? arguments.of_dim(dim, fnt_word_size) : 1;
    return count;
  }

  __device__ __forceinline__ static float term(Site<K> site, int column, u64 index) {
    const u64 chunks = site.arguments.word[fnt_word_chunks], partial = index / REPEATS;
    const u64 folded = FOLDED_DIMS ? partial / chunks : 0;
    site.template locate<FOLDED_DIMS>(folded);
    u64 segment = 0;
#pragma unroll
    for (int dim = 0; dim < Op::LEADING; dim++) {
      if (OUTER >> dim & 1) segment = segment * site.arguments.of_dim(dim, fnt_word_size) + site.at[dim];
    }
    const u64 block = (segment - folded) * chunks + partial;
    return site.arguments
        .workspace()[(block * Op::SUMS + SUMS_BEFORE<Op, I>)*Op::D + index % REPEATS * PERIOD + column];
  }

  __device__ __forceinline__ static void run(const Arguments<Op> &arguments, u32 block, u32 blocks) {
    Site<K> site(arguments);
    if (!site.template has<I>()) return;
    const u32 lanes = arguments.of_operand(I, fnt_word_lanes), width = fnt_sum_threads / lanes;
    const u32 lane = thread_index() / width, place = thread_index() % width;
    const u64 elements = product<DIMS>(arguments) * COLUMNS;
    const u64 terms = product<FOLDED_DIMS>(arguments) * arguments.word[fnt_word_chunks] * REPEATS;
    float *shares = reinterpret_cast<float *>(shared_memory());
    for (u64 first = static_cast<u64>(block) * width; first < elements; first += static_cast<u64>(blocks) * width) {
      const u64 index = first + place < elements ? first + place : elements - 1;
      const int column = index % COLUMNS * SPAN;
      site.template locate<DIMS>(index / COLUMNS);
      double share = 0;
      for (u64 start = lane; start < terms; start += BATCH * lanes) {
        Vec<BATCH> batch;
#pragma unroll
        for (int i = 0; i < BATCH; i++)
          batch.at[i] = start + i * lanes < terms ? term(site, column, start + i * lanes) : 0;
        share += widen(join_columns<Sum>(batch));
      }
      shares[thread_index()] = narrow(share);
      block_sync();
      if (lane == 0 && first + place < elements) {
        float total = shares[place];
#pragma unroll 8
        for (u32 other = 1; other < lanes; other++) total = add(total, shares[other * width + place]);
        Access<K, I, 1>::store(site, column, pack<Op::operands[I].dtype>(total));
      }
      block_sync();
    }
  }
};

// The blocks take turns at the outputs.
template <class Op, int OUTER>
__device__ __forceinline__ void add_up_sums(const Arguments<Op> &arguments) {
  repeat<Op::OPERANDS>([&](auto i) {
    constexpr int I = decltype(i)::value;
    if constexpr (Op::operands[I].role == SUM) {
      if (block_index() % Op::SUMS != SUMS_BEFORE<Op, I>) return;
      SumOutput<Op, OUTER, I>::run(arguments, block_index() / Op::SUMS, block_count() / Op::SUMS);
    }
  });
}
