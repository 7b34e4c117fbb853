// Brings later rows' streamed inputs into L2. Memory is then busy while a block computes, however few rows the
// registers and shared memory can hold, and the loads that follow wait only for the cache.

// The most bytes of an element, among the streamed operands before the I-th.
template <class Op, int I>
constexpr int WIDEST_STREAMED_BEFORE =
    MOST<WIDEST_STREAMED_BEFORE<Op, I - 1>, STREAMED_BYTES_BEFORE<Op, I> - STREAMED_BYTES_BEFORE<Op, I - 1>>;
template <class Op>
constexpr int WIDEST_STREAMED_BEFORE<Op, 0> = 1;

template <class K>
struct Prefetch {
  using Op = typename K::Op;
  using Index = typename K::Index;
  static constexpr int MIB = 1 << 20, COLUMN_BYTES = MOST<STREAMED_BYTES_BEFORE<Op, Op::OPERANDS>, 1>;
  static constexpr int ROWS_AHEAD = MOST<K::PREFETCH * MIB / COLUMN_BYTES / Op::D, K::ROWS>;

  // The block's rows from `first`, as far as the segment has them. A thread takes a cache line, so most warps skip it.
  __device__ __forceinline__ static void rows_from(Site<K> site, Index first) {
    if constexpr (K::PREFETCH > 0) {
      constexpr int MOST_BYTES = SLICE_COLUMNS<K> * WIDEST_STREAMED_BEFORE<Op, Op::OPERANDS>;
      constexpr u32 LINES = ROUNDED_UP<MOST_BYTES, CACHE_LINE_BYTES> / CACHE_LINE_BYTES;
      const int column = K::first_vector() * K::V;
      const u32 columns = own_slice_columns<K>();
#pragma unroll 1
      for (u32 line = thread_index(); line < K::ROWS * LINES; line += K::BLOCK) {
        const Index row = first + line / LINES;
        const u32 offset = line % LINES * CACHE_LINE_BYTES;
        if (row >= site.rows()) return;
        site.enter_row(row);
        static_for<Op::OPERANDS>([&](auto i) {
          constexpr int I = decltype(i)::value;
          if constexpr (Op::operands[I].role == STREAMED) {
            if (site.template has<I>() && offset < columns * BYTES_OF<Op::operands[I].dtype>)
              prefetch_to_l2(site.template address<I>(column) + offset);
          }
        });
      }
    }
  }

  // That a fixed grid takes to get so far.
  __device__ __forceinline__ static u32 turns_ahead(const Arguments<Op> &arguments) {
    const u32 rows_a_turn = static_cast<u32>(arguments.word[fnt_word_blocks]) * K::ROWS;
    return K::PREFETCH > 0 ? (ROWS_AHEAD + rows_a_turn - 1) / rows_a_turn : 0;
  }
};
