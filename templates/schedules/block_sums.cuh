// How a persistent block ends its sums over rows.

// Two ways to add up the sums of a block's rows, in order, through shared memory. They give the same bits. Step by step
// takes little of that memory. All at once takes two barriers in all, or neither where the block has only one row.
template <class K>
struct BlockSums {
  using Op = typename K::Op;
  static constexpr int V = K::V, SLICE = SLICE_COLUMNS<K>;
  static constexpr int FLOATS_AT_ONCE = K::ROWS > 1 ? Op::SUMS *K::ROWS *SLICE : 0;
  static constexpr int FLOATS = K::OVERLAPS_SUMS ? FLOATS_AT_ONCE : Op::SUMS ? V * K::BLOCK : 0;
  static constexpr int END = Tile<K>::START + BYTES_OF<FP32> * FLOATS;
  // Floats that a thread moves at once, into shared memory and out of it.
  static constexpr int PUT = LEAST<V, PIECE_WORDS>, TAKEN = LEAST<PUT, POWER_OF_TWO_IN<Op::D>>;

  __device__ __forceinline__ static void write_step_by_step(const HeldRow<K> &row, float *partials) {
    constexpr int COLUMNS = K::THREADS * V;
    float *exchange = reinterpret_cast<float *>(shared_memory() + Tile<K>::START);
#pragma unroll
    for (int n = 0; n < Op::SUMS * K::STEPS; n++) {
      const int sum = n / K::STEPS, step = n % K::STEPS, first = K::first_vector() * V + step * COLUMNS;
      block_sync();
#pragma unroll
      for (int i = 0; i < V; i++) exchange[thread_index() * V + i] = row.fragments[step].sums[sum].at[i];
      block_sync();
      for (int column = thread_index(); column < COLUMNS && first + column < Op::D; column += K::BLOCK) {
        float total = exchange[column];
        for (int other = 1; other < K::ROWS; other++) total = add(total, exchange[other * COLUMNS + column]);
        partials[sum * Op::D + first + column] = total;
      }
    }
  }

  // In shared memory, of a column of the block's slice.
  __device__ __forceinline__ static int offset(int sum, int row, int column) {
    return Tile<K>::START + BYTES_OF<FP32> * ((sum * K::ROWS + row) * SLICE + column);
  }

  __device__ __forceinline__ static void put(const Fragment<K> &fragment) {
    if (!fragment.in_row) return;
#pragma unroll
    for (int sum = 0; sum < Op::SUMS; sum++) {
      const Bits<V> bits = pack<FP32>(fragment.sums[sum]);
#pragma unroll
      for (int i = 0; i < V; i += PUT)
        store_shared<BYTES_OF<FP32> * PUT>(offset(sum, K::row_in_block(), fragment.own_column() + i), &bits.word[i]);
    }
  }

  __device__ __forceinline__ static Vec<TAKEN> take(int sum, int row, int column) {
    Bits<TAKEN> bits;
    load_shared<BYTES_OF<FP32> * TAKEN>(offset(sum, row, column), bits.word);
    return unpack<FP32>(bits);
  }

  // Whether the block has all the terms of its sums. fnt_blocks_end_sums in plan_rows.h must agree.
  __device__ __forceinline__ static bool are_whole(const Site<K> &site) {
    bool whole = K::CLUSTER == 1 && site.arguments.word[fnt_word_segment_blocks] == 1;
    static_for<Op::OPERANDS>([&](auto i) {
      constexpr Operand sum = Op::operands[decltype(i)::value];
      if constexpr (sum.role == SUM) whole &= sum.span == 1 && sum.period == 0 && sum.dims == K::OUTER;
    });
    return whole;
  }

  // `total_of(sum)` has the TAKEN columns from `column` of the row.
  template <bool WHOLE, class TotalOf>
  __device__ __forceinline__ static void write_columns(const Site<K> &site, int column, float *partials,
                                                       const TotalOf &total_of) {
    static_for<Op::OPERANDS>([&](auto i) {
      constexpr int I = decltype(i)::value, SUM_NUMBER = SUMS_BEFORE<Op, I>;
      if constexpr (Op::operands[I].role == SUM) {
        const Vec<TAKEN> total = total_of(SUM_NUMBER);
        if constexpr (WHOLE) {
#pragma unroll
          for (int n = 0; n < TAKEN; n++)
            Access<K, I, 1>::store(site, column + n, pack<Op::operands[I].dtype>(total.at[n]));
        } else {
          char *at = reinterpret_cast<char *>(&partials[SUM_NUMBER * Op::D + column]);
          store_global<BYTES_OF<FP32> * TAKEN>(at, pack<FP32>(total).word);
        }
      }
    });
  }

  template <bool WHOLE>
  __device__ __forceinline__ static void write_from_shared(const Site<K> &site, float *partials) {
    const int first = K::first_vector() * V, columns = own_slice_columns<K>();
#pragma unroll 1
    for (int column = thread_index() * TAKEN; column < columns; column += K::BLOCK * TAKEN) {
      write_columns<WHOLE>(site, first + column, partials, [&](int sum) {
        Vec<TAKEN> total = take(sum, 0, column);
#pragma unroll 8
        for (int other = 1; other < K::ROWS; other++) total = each<add, TAKEN>(total, take(sum, other, column));
        return total;
      });
    }
  }

  template <bool WHOLE>
  __device__ __forceinline__ static void write_from_registers(const Site<K> &site, const HeldRow<K> &row,
                                                              float *partials) {
#pragma unroll
    for (int n = 0; n < K::STEPS * V; n += TAKEN) {
      const Fragment<K> &fragment = row.fragments[n / V];
      if (!fragment.in_row || !K::reaches(fragment.column, n % V)) continue;
      write_columns<WHOLE>(site, fragment.column + n % V, partials, [&](int sum) {
        Vec<TAKEN> total;
#pragma unroll
        for (int i = 0; i < TAKEN; i++) total.at[i] = fragment.sums[sum].at[n % V + i];
        return total;
      });
    }
  }

  template <bool WHOLE>
  __device__ __forceinline__ static void write_totals(const Site<K> &site, const HeldRow<K> &row, float *partials) {
    if constexpr (K::ROWS == 1) {
      write_from_registers<WHOLE>(site, row, partials);
    } else {
      write_from_shared<WHOLE>(site, partials);
    }
  }

  __device__ __forceinline__ static void write_at_once(const Site<K> &site, const HeldRow<K> &row, float *partials) {
    if constexpr (K::ROWS > 1) {
      block_sync();  // the ring had this memory
#pragma unroll
      for (int step = 0; step < K::STEPS; step++) put(row.fragments[step]);
      block_sync();  // all the sums are there
    }
    if (are_whole(site)) {
      write_totals</*WHOLE=*/true>(site, row, partials);
    } else {
      write_totals</*WHOLE=*/false>(site, row, partials);
    }
  }
};
