// Operands that an index picks, and int64.

// An int64 is loaded by itself. As a value it becomes fp32 at once, so that it takes one word as the others do.
template <class K, int I, int COLUMNS>
struct Access<K, I, COLUMNS, BITS_OF<INT64>> {
  using Wordwise = Access<K, I, COLUMNS, BITS_OF<INT32>>;
  static constexpr int RUN = Wordwise::RUN, ELEMENT = BYTES_OF<INT64>;

  template <bool NOW>
  __device__ __forceinline__ static i64 load_whole(const Site<K> &site, int column) {
    u32 words[2];
    Wordwise::template load_piece<ELEMENT, NOW>(site.template address<I>(column), words);
    return static_cast<i64>(static_cast<u64>(words[1]) << 32 | words[0]);
  }

  template <bool NOW>
  __device__ __forceinline__ static Bits<COLUMNS> load(const Site<K> &site, int column) {
    Bits<COLUMNS> bits = {};
    if (!site.template has<I>()) return bits;
#pragma unroll
    for (int i = 0; i < COLUMNS / RUN; i++) {
      if (K::reaches(column, i * RUN))
        bits.word[i] = bits_of(static_cast<float>(load_whole<NOW>(site, column + i * RUN)));
    }
    return bits;
  }
};

template <class K, int I>
__device__ __forceinline__ i64 load_index(const Site<K> &site) {
  if constexpr (K::Op::operands[I].dtype == INT64) {
    return Access<K, I, 1>::template load_whole<false>(site, 0);
  } else {
    return static_cast<int>(Access<K, I, 1>::template load<false>(site, 0).word[0]);
  }
}

// After `enter_row`, and before any use of a picked operand. A schedule first asks for the row's streamed inputs, so
// that it waits for them and for the indexes at once.
template <class K>
__device__ __forceinline__ void follow_indexes(Site<K> &site) {
  using Op = typename K::Op;
  if constexpr (Op::PICKS > 0) {
    i64 indexes[Op::OPERANDS] = {};
    static_for<Op::PICKS>([&](auto p) {
      constexpr Pick pick = Op::picks[decltype(p)::value];
      if constexpr (pick.loads_index) indexes[pick.index] = load_index<K, pick.index>(site);
      site.moved[pick.operand] = 0;
      site.missed[pick.operand] = false;
    });
    static_for<Op::PICKS>([&](auto p) {
      constexpr Pick pick = Op::picks[decltype(p)::value];
      const i64 index = indexes[pick.index];
      u64 place = static_cast<u64>(index) / pick.divisor;
      if constexpr (pick.modulus != 0) place %= pick.modulus;
      const u64 size = site.arguments.of_pick(p.value, fnt_word_pick_size);
      const bool misses = index < 0 || place >= size;
      site.missed[pick.operand] |= misses;
      site.moved[pick.operand] += misses ? 0 : place * site.arguments.of_pick(p.value, fnt_word_pick_stride);
    });
  }
}

// A row waits for memory twice, for its indexes and then for what they pick. So where a block takes its rows only once,
// its first warp brings both into L2 for the blocks that start when it ends: the indexes two waves ahead, and by those
// of the next wave, the starts of the picked inputs.
template <class K>
__device__ __forceinline__ void prefetch_picks(const Arguments<typename K::Op> &arguments,
                                               typename K::Index first_row) {
  using Op = typename K::Op;
  if constexpr (Op::PICKS > 0 && K::PACKED && K::CLUSTER == 1) {
    constexpr int WAVE_THREADS = 1 << 18, WAVE_ROWS = WAVE_THREADS / K::THREADS;  // about what an H100 runs at once
    constexpr int MOST_LINES = 4, ROWS_A_LANE = (K::ROWS + 31) / 32;
    const u32 lane_row = thread_index() * ROWS_A_LANE, next = first_row + lane_row + WAVE_ROWS;
    Site<K> site(arguments);
    if (lane_row >= K::ROWS || next >= site.rows()) return;
    if (next + WAVE_ROWS < site.rows()) {
      site.enter_row(next + WAVE_ROWS);
      static_for<Op::PICKS>([&](auto p) {
        constexpr Pick pick = Op::picks[decltype(p)::value];
        if constexpr (pick.loads_index) prefetch_to_l2(site.template address<pick.index>(0));
      });
    }
    site.enter_row(next);
    follow_indexes(site);
    static_for<Op::OPERANDS>([&](auto i) {
      constexpr int I = decltype(i)::value;
      constexpr Operand operand = Op::operands[I];
      if constexpr (operand.placing == BY_INDEX && operand.role == DIRECT) {
        constexpr int LINE_COLUMNS = 8 * CACHE_LINE_BYTES / BITS_OF<operand.dtype>;
        constexpr int COLUMNS = operand.period ? operand.period : Op::D;
#pragma unroll
        for (int column = 0; column < LEAST<COLUMNS, MOST_LINES * LINE_COLUMNS>; column += LINE_COLUMNS) {
          if (site.template has<I>()) prefetch_to_l2(site.template address<I>(column));
        }
      }
    });
  }
}
