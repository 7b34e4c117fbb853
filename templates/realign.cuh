// Rows at any address, at full width. Memory is reached in aligned pieces of 16 bytes, and by single elements at a
// row's two ends; vectors are shifted as they leave the tile. A thread has the same columns wherever the row lies,
// so the result does not depend on its address.

// BYTES bytes from any offset in shared memory. It reads on to the end of the next aligned piece.
template <int BYTES>
__device__ __forceinline__ void load_shifted(int offset, u32 *words) {
  constexpr int PIECE = LEAST<BYTES, 16>, WORDS = BYTES / 4, LOADED = WORDS + PIECE / 4;
  static_assert(PIECE >= 4);
  u32 loaded[LOADED];
#pragma unroll
  for (int i = 0; i < LOADED; i += PIECE / 4) load_shared<PIECE>((offset & -PIECE) + 4 * i, &loaded[i]);
#pragma unroll
  for (int shift = PIECE / 8; shift > 0; shift /= 2) {
#pragma unroll
    for (int i = 0; i < WORDS + shift; i++) loaded[i] = offset & 4 * shift ? loaded[i + shift] : loaded[i];
  }
#pragma unroll
  for (int i = 0; i < WORDS; i++) words[i] = word_across(loaded[i], loaded[i + 1], 8 * (offset & 3));
}

// One operand's slice, cut where its addresses are multiples of 16. The row's threads share out the parts.
template <class K, int I>
struct Cut {
  static constexpr int ELEMENT = Access<K, I, 1>::ELEMENT, MOST_PIECES = SLICE_COLUMNS<K> * ELEMENT / 16;
  int bytes, head, tail;  // the pieces lie from `head` to `tail`

  __device__ __forceinline__ Cut(const char *start, int size) : bytes(size) {
    const int to_boundary = -reinterpret_cast<u64>(start) % 16;
    head = to_boundary < bytes ? to_boundary : bytes;
    tail = head + ((bytes - head) & -16);
  }

  template <class Body>
  __device__ __forceinline__ void each_piece(const Body &body) const {
#pragma unroll
    for (int first = 0; first < MOST_PIECES; first += K::THREADS) {
      const int at = head + 16 * (first + K::lane());
      if (at < tail) body(at);
    }
  }

  template <class Body>
  __device__ __forceinline__ void each_loose_element(const Body &body) const {
#pragma unroll
    for (int first = 0; first < 32 / ELEMENT; first += K::THREADS) {
      const int loose = (first + K::lane()) * ELEMENT, at = loose < head ? loose : tail + loose - head;
      if (at < bytes) body(at);
    }
  }
};

template <class K>
struct Realign {
  using Op = typename K::Op;

  // An input lies in the tile as far from a boundary as it does in memory.
  template <int I>
  __device__ __forceinline__ static int input_offset(const char *start) {
    return Tile<K>::template offset<I>() + reinterpret_cast<u64>(start) % 16;
  }

  __device__ __forceinline__ static void request(const Site<K> &site) {
    Tile<K>::template each_slice<STREAMED>(site, [&](auto i, const char *start, int bytes) {
      constexpr int I = decltype(i)::value;
      Cut<K, I>(start, bytes).each_piece([&](int at) { copy_start<16>(input_offset<I>(start) + at, start + at); });
    });
    copy_commit();
  }

  __device__ __forceinline__ static void receive(const Site<K> &site, Fragment<K> *fragments) {
    Tile<K>::template each_slice<STREAMED>(site, [&](auto i, const char *start, int bytes) {
      constexpr int I = decltype(i)::value, ELEMENT = Cut<K, I>::ELEMENT;
      Cut<K, I>(start, bytes).each_loose_element([&](int at) {
        u32 one;
        load_now<ELEMENT>(start + at, &one);
        store_shared<ELEMENT>(input_offset<I>(start) + at, &one);
      });
    });
    copy_wait<0>();
    block_sync();
    repeat<Op::OPERANDS>([&](auto i) {
      constexpr int I = decltype(i)::value, ELEMENT = Cut<K, I>::ELEMENT;
      if constexpr (Op::operands[I].role == STREAMED) {
        const int offset = input_offset<I>(site.template address<I>(K::first_vector() * K::V));
#pragma unroll
        for (int step = 0; step < K::STEPS; step++) {
          Bits<K::V> &held = fragments[step].held[I] = {};
          if (site.template has<I>())
            load_shifted<K::V * ELEMENT>(offset + fragments[step].own_column() * ELEMENT, held.word);
        }
      }
    });
  }

  // The outputs, from the tile to memory.
  __device__ __forceinline__ static void send(const Site<K> &site) {
    block_sync();
    if (!site.exists) return;
    Tile<K>::template each_slice<OUTPUT>(site, [&](auto i, char *start, int bytes) {
      constexpr int I = decltype(i)::value, ELEMENT = Cut<K, I>::ELEMENT;
      const Cut<K, I> cut(start, bytes);
      u32 words[4];
      cut.each_piece([&](int at) {
        load_shifted<16>(Tile<K>::template offset<I>() + at, words);
        store_now<16>(start + at, words);
      });
      cut.each_loose_element([&](int at) {
        load_shared<ELEMENT>(Tile<K>::template offset<I>() + at, words);
        store_now<ELEMENT>(start + at, words);
      });
    });
  }
};
