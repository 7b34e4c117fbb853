// Loads and stores of operand I's part of one vector. An operand that does not vary along the line has one element.

__device__ __forceinline__ i64 load_int64(const char *at) {
  u32 words[2];
  load_global<BYTES_OF<INT64>>(at, words);
  return static_cast<i64>(static_cast<u64>(words[1]) << 32 | words[0]);
}

template <class K, int I>
struct LineAccess {
  using Index = typename K::Index;
  static constexpr bool VARIES = K::Op::operands[I].span == 1 && (K::Op::operands[I].dims & K::Op::LINE_DIMS) != 0;
  static constexpr int N = VARIES ? K::V : 1, ELEMENT = BYTES_OF<K::Op::operands[I].dtype>;
  static constexpr int PIECE = LEAST<N * ELEMENT, PIECE_BYTES>, PIECES = N * ELEMENT / PIECE;

  // An int64 becomes fp32 at once, so that it takes one word as the others do.
  static constexpr bool IS_INT64 = K::Op::operands[I].dtype == INT64;

  // These two are for adjacent, aligned elements. EVICTS marks the last use of the bytes, so that L2 keeps what is
  // still to be read.
  template <bool EVICTS>
  __device__ __forceinline__ static Bits<K::V> load(const char *at) {
    Bits<K::V> bits = {};
#pragma unroll
    for (int i = 0; i < (IS_INT64 ? N : PIECES); i++) {
      if constexpr (IS_INT64) {
        bits.word[i] = bits_of(static_cast<float>(load_int64(at + i * ELEMENT)));
      } else if constexpr (EVICTS) {
        load_global_evicting<PIECE>(at + PIECE_BYTES * i, &bits.word[PIECE_WORDS * i]);
      } else {
        load_global<PIECE>(at + PIECE_BYTES * i, &bits.word[PIECE_WORDS * i]);
      }
    }
    return bits;
  }

  template <bool EVICTS>
  __device__ __forceinline__ static void store(char *at, const Bits<N> &bits) {
#pragma unroll
    for (int i = 0; i < PIECES; i++) {
      if constexpr (EVICTS) {
        store_global_evicting<PIECE>(at + PIECE_BYTES * i, &bits.word[PIECE_WORDS * i]);
      } else {
        store_global<PIECE>(at + PIECE_BYTES * i, &bits.word[PIECE_WORDS * i]);
      }
    }
  }

  // These two are for any strides, and take the first `count` elements. Inlined at each step, they would take most of
  // the time that a variant needs to compile.
  __device__ __noinline__ static Bits<K::V> gather(Place<K> origin, Index line, Index position, int count) {
    Place<K> place = origin.in_line(line).along_line(position);
    Bits<K::V> bits = {};
#pragma unroll
    for (int i = 0; i < N; i++, place.step_along()) {
      if constexpr (IS_INT64) {
        if (i < count) bits.word[i] = bits_of(static_cast<float>(load_int64(place.template address<I>())));
      } else {
        u32 one = 0;
        if (i < count) load_global<ELEMENT>(place.template address<I>(), &one);
        bits.word[i * ELEMENT / 4] |= one << (i * ELEMENT % 4 * 8);
      }
    }
    return bits;
  }

  __device__ __noinline__ static void scatter(Place<K> origin, Index line, Index position, int count, Bits<N> bits) {
    Place<K> place = origin.in_line(line).along_line(position);
#pragma unroll
    for (int i = 0; i < N; i++, place.step_along()) {
      const u32 one = bits.word[i * ELEMENT / 4] >> (i * ELEMENT % 4 * 8);
      if (i < count) store_global<ELEMENT>(place.template address<I>(), &one);
    }
  }
};
