// The stash: where a streaming thread keeps the op's costly values from round to round, for its first KEEP steps. It
// lies in shared memory after the tile. Only the thread that wrote a value reads it, so it needs no barrier.

template <class K>
struct Stash {
  static constexpr int STEPS = LEAST<K::KEEP, K::STEPS>, VECTORS = STEPS * K::THREADS;
  static constexpr int END = Tile<K>::END + VECTORS * K::V * K::Op::COSTLY_BYTES;

  // Each value has all its first pieces, then all its second ones, so that neighbouring lanes use neighbouring banks.
  template <int BYTES_BEFORE, Dtype T, bool WRITES>
  __device__ __forceinline__ static void move(int own_column, u32 *words) {
    constexpr int BYTES = K::V * BYTES_OF<T>, PIECE = LEAST<BYTES, PIECE_BYTES>;
    const int first = Tile<K>::END + VECTORS * K::V * BYTES_BEFORE + static_cast<u32>(own_column) / K::V * PIECE;
#pragma unroll
    for (int i = 0; i < BYTES / PIECE; i++) {
      if constexpr (WRITES) {
        store_shared<PIECE>(first + i * VECTORS * PIECE, &words[i * PIECE_WORDS]);
      } else {
        load_shared<PIECE>(first + i * VECTORS * PIECE, &words[i * PIECE_WORDS]);
      }
    }
  }
};

// A costly value, as the op has just made it. A replay takes the one from the stash, which leaves the steps that made
// this one unused, for the compiler to drop.
template <int BYTES_BEFORE, Dtype T, class Io>
__device__ __forceinline__ Bits<Io::V> stashed(const Io &io, Bits<Io::V> bits) {
  if constexpr (Io::STASHES) {
    if constexpr (!Io::ACCUMULATES) bits = {};
    if (io.fragment.in_row)
      Stash<typename Io::K>::template move<BYTES_BEFORE, T, Io::ACCUMULATES>(io.fragment.own_column(), bits.word);
  }
  return bits;
}

template <int BYTES_BEFORE, Dtype T, class Io>
__device__ __forceinline__ Vec<Io::V> stashed(const Io &io, const Vec<Io::V> &values) {
  if constexpr (Io::STASHES) {
    return unpack<T>(stashed<BYTES_BEFORE, T>(io, pack<T>(values)));
  } else {
    return values;
  }
}
