// Rows at any address, at full width. Memory is reached in aligned pieces of 16 bytes, and by single elements at a
// row's two ends; vectors are shifted as they leave the tile. A thread has the same columns wherever the row lies,
// so the result does not depend on its address.

// Calls `body(read)`, where `read(at, words)` gets the BYTES bytes at `start + at` in shared memory, for any `start`
// and an `at` that is a multiple of the piece. It reads on to the end of the next aligned piece. Each shift by whole
// words has a branch of its own, which costs less than choosing among registers for every vector.
template <int BYTES, int SHIFT = 0, class Body>
__device__ __forceinline__ void with_shifted_reads(int start, const Body &body) {
  constexpr int PIECE = LEAST<BYTES, PIECE_BYTES>, WORDS = BYTES / 4, LOADED = WORDS + PIECE / 4;
  static_assert(PIECE >= 4);
  if constexpr (SHIFT + 1 < PIECE / 4) {
    if ((start & (PIECE - 4)) != 4 * SHIFT) return with_shifted_reads<BYTES, SHIFT + 1>(start, body);
  }
  // `start` is now SHIFT words and `start & 3` bytes past the aligned piece at `start & -PIECE`.
  body([&](int at, u32 *words) {
    u32 loaded[LOADED];
#pragma unroll
    for (int i = 0; i < LOADED; i += PIECE / 4) load_shared<PIECE>((start & -PIECE) + at + 4 * i, &loaded[i]);
#pragma unroll
    for (int i = 0; i < WORDS; i++)
      words[i] = funnel_shift_right(loaded[SHIFT + i], loaded[SHIFT + i + 1], 8 * (start & 3));
  });
}

// One operand's slice, split where its addresses are multiples of 16. The row's threads share out the parts.
//
//   0                head                          tail             bytes
//   | loose elements | piece | piece | ... | piece | loose elements |
template <class K, int I>
struct AlignedSplit {
  using Op = typename K::Op;
  static constexpr int ELEMENT = Access<K, I, 1>::ELEMENT, MOST_PIECES = SLICE_COLUMNS<K> * ELEMENT / PIECE_BYTES;
  static constexpr int FEWEST_BYTES = (Op::D - (K::CLUSTER - 1) * SLICE_COLUMNS<K>)*ELEMENT;  // in the last slice
  static constexpr int MOST_LOOSE_BYTES = 2 * (PIECE_BYTES - 1);
  // The threads take pieces in rounds, which start at a cache line so that no two warps share one. The threads that
  // this leaves before the first piece wrap round to the last ones.
  static constexpr int ROUND_BYTES = K::THREADS * PIECE_BYTES;
  static constexpr int ROUNDS_BYTES = ROUNDED_UP<MOST_PIECES * PIECE_BYTES, ROUND_BYTES>;
  static constexpr int ROUND_ALIGNMENT = K::THREADS >= 32 ? CACHE_LINE_BYTES : PIECE_BYTES;
  int bytes, head, tail;
  u64 first_piece;

  __device__ __forceinline__ AlignedSplit(const char *start, int size) : bytes(size) {
    const int to_boundary = -reinterpret_cast<u64>(start) % PIECE_BYTES;
    head = to_boundary < bytes ? to_boundary : bytes;
    tail = head + ((bytes - head) & -PIECE_BYTES);
    first_piece = reinterpret_cast<u64>(start) + to_boundary;
  }

  // Calls `body(address, bytes after the head)`.
  template <class Body>
  __device__ __forceinline__ void each_piece(const Body &body) const {
    const int into_line = first_piece % ROUND_ALIGNMENT, in_round = PIECE_BYTES * K::thread_in_row();
    char *const own = reinterpret_cast<char *>(first_piece - into_line + in_round);
#pragma unroll
    for (int round = 0; round < ROUNDS_BYTES; round += ROUND_BYTES) {
      const bool may_wrap = ROUND_ALIGNMENT > PIECE_BYTES && round == 0;
      const int onward = may_wrap && in_round < into_line ? ROUNDS_BYTES : round, at = in_round - into_line + onward;
      const bool every_thread_has_one = !may_wrap && round + ROUND_BYTES <= FEWEST_BYTES - MOST_LOOSE_BYTES;
      if (every_thread_has_one || head + at < tail) body(own + onward, at);
    }
  }

  // Calls `body(bytes after the start, its number among this thread's)`.
  template <class Body>
  __device__ __forceinline__ void each_loose_element(const Body &body) const {
#pragma unroll
    for (int first = 0; first < 2 * PIECE_BYTES / ELEMENT; first += K::THREADS) {
      const int loose = (first + K::thread_in_row()) * ELEMENT, at = loose < head ? loose : tail + loose - head;
      if (at < bytes) body(at, first / K::THREADS);
    }
  }
};

// A row's way through the tile. `request` starts the copies of its inputs' pieces, and the loads of their loose
// elements. `receive` puts those in the tile too, waits, and shifts each thread's vectors into its registers. The op's
// stores go to the tile, and `send` writes them out.
template <class K>
struct Realign {
  using Op = typename K::Op;
  u32 loose[Op::OPERANDS][(2 * PIECE_BYTES + K::THREADS - 1) / K::THREADS];

  // An input lies in the tile as far from a boundary as it does in memory.
  template <int I>
  __device__ __forceinline__ static int input_offset(const char *start) {
    return Tile<K>::template offset<I>() + reinterpret_cast<u64>(start) % PIECE_BYTES;
  }

  __device__ __forceinline__ void request(const Site<K> &site) {
    Tile<K>::template each_slice<STREAMED>(site, [&](auto i, const char *start, int bytes) {
      constexpr int I = decltype(i)::value;
      const AlignedSplit<K, I> split(start, bytes);
      split.each_piece(
          [&](const char *piece, int at) { cp_async<PIECE_BYTES>(input_offset<I>(start) + split.head + at, piece); });
      split.each_loose_element(
          [&](int at, int n) { load_global<AlignedSplit<K, I>::ELEMENT>(start + at, &loose[I][n]); });
    });
    cp_async_commit();
  }

  __device__ __forceinline__ void receive(const Site<K> &site, Fragment<K> *fragments) const {
    Tile<K>::template each_slice<STREAMED>(site, [&](auto i, const char *start, int bytes) {
      constexpr int I = decltype(i)::value, ELEMENT = AlignedSplit<K, I>::ELEMENT;
      AlignedSplit<K, I>(start, bytes).each_loose_element([&](int at, int n) {
        store_shared<ELEMENT>(input_offset<I>(start) + at, &loose[I][n]);
      });
    });
    cp_async_wait<0>();
    block_sync();
    static_for<Op::OPERANDS>([&](auto i) {
      constexpr int I = decltype(i)::value, ELEMENT = AlignedSplit<K, I>::ELEMENT;
      if constexpr (Op::operands[I].role == STREAMED) {
        const int offset = input_offset<I>(site.template address<I>(K::first_vector() * K::V));
#pragma unroll
        for (int step = 0; step < K::STEPS; step++) fragments[step].held[I] = {};
        if (!site.template has<I>()) return;
        with_shifted_reads<K::V * ELEMENT>(offset, [&](const auto &read) {
#pragma unroll
          for (int step = 0; step < K::STEPS; step++)
            read(fragments[step].own_column() * ELEMENT, fragments[step].held[I].word);
        });
      }
    });
  }

  // The outputs, from the tile to memory.
  __device__ __forceinline__ static void send(const Site<K> &site) {
    block_sync();
    if (!site.exists) return;
    Tile<K>::template each_slice<OUTPUT>(site, [&](auto i, char *start, int bytes) {
      constexpr int I = decltype(i)::value, ELEMENT = AlignedSplit<K, I>::ELEMENT;
      const AlignedSplit<K, I> split(start, bytes);
      u32 words[PIECE_WORDS];
      with_shifted_reads<PIECE_BYTES>(Tile<K>::template offset<I>() + split.head, [&](const auto &read) {
        split.each_piece([&](char *piece, int at) {
          read(at, words);
          store_global<PIECE_BYTES>(piece, words);
        });
      });
      split.each_loose_element([&](int at, int /*n*/) {
        load_shared<ELEMENT>(Tile<K>::template offset<I>() + at, words);
        store_global<ELEMENT>(start + at, words);
      });
    });
  }
};
