// Fills stages of the tile by bulk copies (TMA): one for each operand of each row, which that row's first thread
// starts. Each stage has an mbarrier, whose phase ends when all of its rows have been asked for and their bytes are in.

template <class K>
struct Bulk {
  using Op = typename K::Op;

  __device__ __forceinline__ static int mbarrier(int stage) { return Tile<K>::MBARRIERS + stage * MBARRIER_BYTES; }

  __device__ __forceinline__ static void init() {
    if (thread_index() < MOST<K::STAGES, 1>) mbarrier_init(mbarrier(thread_index()), K::ROWS);
    block_sync();
  }

  // Starts on the block's rows from `first`, if the segment has any left. No thread may still be reading the stage.
  __device__ __forceinline__ static void request(Site<K> site, typename K::Index first, int stage) {
    if (K::thread_in_row() != 0 || first >= site.rows()) return;
    site.enter_row(first + K::row_in_block());
    int total = 0;
    Tile<K>::template each_slice<STREAMED>(site, [&](auto /*i*/, const char * /*from*/, int bytes) { total += bytes; });
    mbarrier_arrive_expect_tx(mbarrier(stage), total);
    Tile<K>::template each_slice<STREAMED>(site, [&](auto i, const char *from, int bytes) {
      tma_load(Tile<K>::template offset<decltype(i)::value>(stage), from, bytes, mbarrier(stage));
    });
  }

  // `phase` is how often the stage has been filled before; only its parity counts.
  __device__ __forceinline__ static void await(int stage, int phase) { mbarrier_wait(mbarrier(stage), phase & 1); }

  __device__ __forceinline__ static void fetch(const Site<K> &site, Fragment<K> &fragment, int stage) {
    static_for<Op::OPERANDS>([&](auto i) {
      constexpr int I = decltype(i)::value;
      if constexpr (Op::operands[I].role == STREAMED) {
        fragment.held[I] = {};
        if (site.template has<I>()) fragment.held[I] = Tile<K>::template read<I>(fragment.own_column(), stage);
      }
    });
  }
};
