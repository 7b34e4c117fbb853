// The tile: a block's slice of its rows in shared memory, column after column. Bulk copies fill it, and rows that are
// not aligned pass through it both ways.

// clang-format off
template <class K, int I>
constexpr bool ENTERS_BY_TILE = K::COPY != COPY_PLAIN && K::Op::operands[I].role == STREAMED;
template <class K, int I>
constexpr bool LEAVES_BY_TILE =
    K::COPY == COPY_REALIGN && K::Op::operands[I].role == OUTPUT && K::Op::operands[I].span == 1 &&
    K::Op::operands[I].dtype != FP4_E2M1;
template <class K, int I>
constexpr bool IN_TILE = ENTERS_BY_TILE<K, I> || LEAVES_BY_TILE<K, I>;

// Of one block: the whole row, unless a cluster shares it.
template <class K>
constexpr int SLICE_COLUMNS = K::V * LEAST<K::VECTORS, K::STEPS * K::THREADS>;
// clang-format on

// Of this block's slice. A cluster's last may have fewer, and so may an odd width.
template <class K>
__device__ __forceinline__ int own_slice_columns() {
  const int left = K::Op::D - K::first_vector() * K::V;
  return left < SLICE_COLUMNS<K> ? left : SLICE_COLUMNS<K>;
}

// From row to row. One that is realigned may start up to 15 bytes late.
template <class K, int I>
constexpr int TILE_PITCH = ROUNDED_UP<SLICE_COLUMNS<K> * BYTES_OF<K::Op::operands[I].dtype>, PIECE_BYTES> +
                           (K::COPY == COPY_REALIGN ? PIECE_BYTES : 0);

template <class K, int I>
constexpr int TILE_BYTES_BEFORE = TILE_BYTES_BEFORE<K, I - 1> +
                                  (IN_TILE<K, I - 1> ? K::ROWS * TILE_PITCH<K, I - 1> : 0);
template <class K>
constexpr int TILE_BYTES_BEFORE<K, 0> = 0;

// The layout of shared memory, in bytes, which src/schedule/tile.c works out too for the launch:
//
//   0                       MBARRIERS             START                                       END
//   | the reducer's shares  | one for each stage  | stage 0: each operand's rows | stage 1 ... |
//
// A stage has BYTES. Only bulk copies have mbarriers, and plain copies have no stages here.
template <class K>
struct Tile {
  using Op = typename K::Op;
  static constexpr int MBARRIERS = RowReducer<K>::SHARED_BYTES;
  // Bulk copies are fastest to whole cache lines.
  static constexpr int START =
      K::COPY == COPY_BULK ? ROUNDED_UP<MBARRIERS + MOST<K::STAGES, 1> * MBARRIER_BYTES, CACHE_LINE_BYTES> : MBARRIERS;
  static constexpr int BYTES = TILE_BYTES_BEFORE<K, Op::OPERANDS>, END = START + MOST<K::STAGES, 1> * BYTES;

  // Of this thread's row.
  template <int I>
  __device__ __forceinline__ static int offset(int stage = 0) {
    return START + stage * BYTES + TILE_BYTES_BEFORE<K, I> + K::row_in_block() * TILE_PITCH<K, I>;
  }

  // Calls `body(Constant<operand>{}, address, bytes)` for this block's slice of each operand that the call has.
  template <Role ROLE, class Body>
  __device__ __forceinline__ static void each_slice(const Site<K> &site, const Body &body) {
    const int first = K::first_vector() * K::V, columns = own_slice_columns<K>();
    static_for<Op::OPERANDS>([&](auto i) {
      constexpr int I = decltype(i)::value;
      if constexpr (Op::operands[I].role == ROLE && IN_TILE<K, I>) {
        if (site.template has<I>()) body(i, site.template address<I>(first), columns * Access<K, I, 1>::ELEMENT);
      }
    });
  }

  template <int I>
  __device__ __forceinline__ static Bits<K::V> read(int column, int stage) {
    using A = Access<K, I, K::V>;
    Bits<K::V> bits = {};
#pragma unroll
    for (int i = 0; i < A::PIECES; i++)
      load_shared<A::PIECE>(offset<I>(stage) + column * A::ELEMENT + PIECE_BYTES * i, &bits.word[PIECE_WORDS * i]);
    return bits;
  }

  template <int I>
  __device__ __forceinline__ static void write(int column, const Bits<K::V> &bits) {
    using A = Access<K, I, K::V>;
#pragma unroll
    for (int i = 0; i < A::PIECES; i++)
      store_shared<A::PIECE>(offset<I>() + column * A::ELEMENT + PIECE_BYTES * i, &bits.word[PIECE_WORDS * i]);
  }
};
