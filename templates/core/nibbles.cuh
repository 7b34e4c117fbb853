// Loads and stores of a 4-bit operand, whose columns are always adjacent. Only whole bytes are stored, each by one
// thread: where a thread has one column, `Fragment::write` brings it its neighbour's first.
template <class K, int I, int COLUMNS>
struct Access<K, I, COLUMNS, NIBBLE_BITS> {
  using Bytewise = Access<K, I, 1, /*BITS=*/8>;
  static constexpr int RUN = 1, ELEMENT = 1, BYTES = MOST<COLUMNS / 2, 1>;

  __device__ __forceinline__ static bool is_packed(const char *at, int column) {
    return (Bytewise::ALIGNED || reinterpret_cast<u64>(at) % BYTES == 0) && K::reaches(column, COLUMNS - 1);
  }

  template <bool NOW>
  __device__ __forceinline__ static Bits<COLUMNS> load(const Site<K> &site, int column) {
    Bits<COLUMNS> bits = {};
    if (!site.template has<I>()) return bits;
    const char *at = site.template address<I>(column);
    if (is_packed(at, column)) {
      Bytewise::template load_piece<BYTES, NOW>(at, bits.word);
      if constexpr (COLUMNS == 1) bits.word[0] >>= column % 2 * NIBBLE_BITS;
      return bits;
    }
#pragma unroll
    for (int i = 0; i < BYTES; i++) {
      u32 pair = 0;
      if (K::reaches(column, 2 * i)) Bytewise::template load_piece<1, NOW>(at + i, &pair);
      bits.word[i / 4] |= pair << (i % 4 * 8);
    }
    return bits;
  }

  __device__ __forceinline__ static void store(const Site<K> &site, int column, const Bits<COLUMNS> &bits) {
    if (!site.template has<I>()) return;
    char *at = site.template address<I>(column);
    if (is_packed(at, column)) return store_global<BYTES>(at, bits.word);
#pragma unroll
    for (int i = 0; i < BYTES; i++) {
      const u32 pair = bits.word[i / 4] >> (i % 4 * 8);
      if (K::reaches(column, 2 * i)) store_global<1>(at + i, &pair);
    }
  }
};
