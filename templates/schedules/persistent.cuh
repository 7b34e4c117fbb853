// The persistent schedule: a fixed grid, in which each block takes row after row of one segment. Broadcast operands
// and sums over rows stay in registers, and the next rows are prefetched to shared memory while this one is computed.

// Bytes a column of the streamed operands before the I-th.
template <class Op, int I>
constexpr int STREAMED_BYTES_BEFORE = STREAMED_BYTES_BEFORE<Op, I - 1> +
                                      (Op::operands[I - 1].role == STREAMED ? BYTES_OF<Op::operands[I - 1].dtype> : 0);
template <class Op>
constexpr int STREAMED_BYTES_BEFORE<Op, 0> = 0;

// A ring is STAGES stages of shared memory, used in turn, so two stages are double buffering. `request` starts to
// prefetch rows into a stage, and `receive` waits for them and moves them to registers, after which the stage is free.
//
// In this one each thread copies its own vectors to its own place, and only it reads them, so it needs no barrier.
template <class K>
struct CpAsyncRing {
  using Op = typename K::Op;
  static constexpr int START = RowReducer<K>::SHARED_BYTES, BLOCK_COLUMNS = K::BLOCK * K::STEPS * K::V;
  static constexpr int STAGE_BYTES = BLOCK_COLUMNS * STREAMED_BYTES_BEFORE<Op, Op::OPERANDS>;

  __device__ __forceinline__ static void init() {}

  // Calls `body(Constant<operand>{}, step, piece, offset in shared memory)`.
  template <class Body>
  __device__ __forceinline__ static void each_piece(int stage, const Body &body) {
    static_for<Op::OPERANDS>([&](auto i) {
      constexpr int I = decltype(i)::value;
      if constexpr (Op::operands[I].role == STREAMED) {
        using A = Access<K, I, K::V>;
        static_assert(A::PIECE >= 4);
        const int own =
            START + stage * STAGE_BYTES + BLOCK_COLUMNS * STREAMED_BYTES_BEFORE<Op, I> + thread_index() * A::PIECE;
#pragma unroll
        for (int n = 0; n < K::STEPS * A::PIECES; n++)
          body(i, n / A::PIECES, n % A::PIECES, own + n * K::BLOCK * A::PIECE);
      }
    });
  }

  // Starts on the block's rows from `first`, if the segment has any left.
  __device__ __forceinline__ static void request(Site<K> site, const HeldRow<K> &row, typename K::Index first,
                                                 int stage) {
    if (first < site.rows()) {
      site.enter_row(first + K::row_in_block());
      each_piece(stage, [&](auto i, int step, int piece, int offset) {
        constexpr int I = decltype(i)::value;
        if (!site.template has<I>()) return;
        cp_async<Access<K, I, K::V>::PIECE>(offset,
                                            site.template address<I>(row.fragments[step].column) + PIECE_BYTES * piece);
      });
    }
    cp_async_commit();
  }

  __device__ __forceinline__ static void receive(const Site<K> &site, HeldRow<K> &row, int stage, int /*phase*/) {
    cp_async_wait<K::STAGES - 1>();
    each_piece(stage, [&](auto i, int step, int piece, int offset) {
      constexpr int I = decltype(i)::value;
      Bits<K::V> &held = row.fragments[step].held[I];
      if (piece == 0) held = {};
      if (site.template has<I>()) load_shared<Access<K, I, K::V>::PIECE>(offset, &held.word[PIECE_WORDS * piece]);
    });
  }
};

// The ring of bulk copies (TMA), whose stages are those of the tile.
template <class K>
struct BulkRing : Bulk<K> {
  __device__ __forceinline__ static void request(const Site<K> &site, const HeldRow<K> & /*row*/,
                                                 typename K::Index first, int stage) {
    Bulk<K>::request(site, first, stage);
  }

  __device__ __forceinline__ static void receive(const Site<K> &site, HeldRow<K> &row, int stage, int phase) {
    Bulk<K>::await(stage, phase);
#pragma unroll
    for (int step = 0; step < K::STEPS; step++) Bulk<K>::fetch(site, row.fragments[step], stage);
    // Before the next copy into this stage can start, every thread's loads from it must be done.
    fence_proxy_async();
    block_sync();
  }
};

template <class K>
struct Persistent {
  using Op = typename K::Op;
  using Index = typename K::Index;
  using Ring = typename Conditional<K::COPY == COPY_BULK, BulkRing<K>, CpAsyncRing<K>>::Type;
  static_assert(K::COPY == COPY_PLAIN || (K::COPY == COPY_BULK) == (K::STAGES > 0));
  static constexpr bool RING = K::STAGES > 0 && K::PACKED;
  static constexpr int V = K::V, EXCHANGE_END = Tile<K>::START + (Op::SUMS ? BYTES_OF<FP32> * V * K::BLOCK : 0);
  // With room for the cp.async ring, since the same launch must serve a GPU that has no bulk copies.
  static constexpr int RING_END = Tile<K>::START + (RING ? K::STAGES * CpAsyncRing<K>::STAGE_BYTES : 0);
  static constexpr int SHARED_BYTES = MOST<MOST<Tile<K>::END, RING_END>, EXCHANGE_END>;

  // Adds up the sums of the block's rows, in order, through shared memory, and leaves them for the sum kernel.
  __device__ __forceinline__ static void write_sums(const HeldRow<K> &row, float *partials) {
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

  __device__ __forceinline__ static void run(const Arguments<Op> &arguments, Index block) {
    Site<K> site(arguments);
    const Index start = site.enter_block(block) * K::ROWS, stride = arguments.word[fnt_word_segment_blocks] * K::ROWS;
    HeldRow<K> row;
    if constexpr (RING) {
      Ring::init();
#pragma unroll
      for (int stage = 0; stage < K::STAGES; stage++) Ring::request(site, row, start + stage * stride, stage);
    }
    row.template fetch<REUSED>(site);
    int stage = 0, phase = 0, half = 0;
#pragma unroll 1
    for (Index first = start; first < site.rows(); first += stride, half ^= 1) {
      site.enter_row(first + K::row_in_block());
      if constexpr (RING) {
        row.fetch_direct(site);
        Ring::receive(site, row, stage, phase);
        Ring::request(site, row, first + K::STAGES * stride, stage);
        stage = stage + 1 == K::STAGES ? 0 : stage + 1;
        phase += stage == 0;
      } else {
        row.request(site);
        row.fetch_direct(site);
        row.receive(site);
      }
      row.compute(site, half);
    }
    if constexpr (Op::SUMS > 0) write_sums(row, arguments.workspace() + static_cast<i64>(block) * Op::SUMS * Op::D);
  }
};
