// Operations that reach other columns of a group. Where lanes line up with the group they trade values; elsewhere
// `evaluate(cursor)` computes the argument again at the other columns.

template <int N>
constexpr int POWER_OF_TWO_IN = N & -N;

template <class Kind, int WIDTH, class Io, class Evaluate>
__device__ __forceinline__ float reduce_group(const Io &io, const Vec<Io::V> &own, const Evaluate &evaluate) {
  static_assert(WIDTH % Io::V == 0);
  constexpr int V = Io::V, LANES = LEAST<POWER_OF_TWO_IN<WIDTH / V>, Io::LANES>;
  if constexpr (LANES * V == WIDTH) {
    return join_lanes<Kind, LANES>(join_columns<Kind>(own));
  } else {
    // Summing in runs keeps the chains of additions short.
    constexpr int STEP = LANES * V, RUN = 32 * STEP;
    const int first = io.column / WIDTH * WIDTH + io.column % STEP;
    float total = 0;
#pragma unroll 1
    for (int start = 0; start < WIDTH; start += RUN) {
      float run = 0;
#pragma unroll 1
      for (int offset = start; offset < start + RUN && offset < WIDTH; offset += STEP) {
        run = Kind::join(run, join_columns<Kind>(evaluate(Cursor<typename Io::K, LANES>{io.site, first + offset})));
      }
      total = Kind::join(total, run);
    }
    return join_lanes<Kind, LANES>(total);
  }
}

// Within each group: the second half negated, then the first.
template <int WIDTH, class Io, class Evaluate>
__device__ __forceinline__ Vec<Io::V> rotate_half(const Io &io, const Vec<Io::V> &own, const Evaluate &evaluate) {
  constexpr int V = Io::V, HALF = WIDTH / 2;
  static_assert(V % WIDTH == 0 || HALF % V == 0);
  Vec<V> partner;
  if constexpr (V % WIDTH == 0) {
#pragma unroll
    for (int i = 0; i < V; i++) partner.at[i] = i % WIDTH < HALF ? negate(own.at[i ^ HALF]) : own.at[i ^ HALF];
    return partner;
  } else {
    constexpr int DISTANCE = HALF / V;
    const bool in_first_half = static_cast<u32>(io.column) % WIDTH < HALF;
    if constexpr (DISTANCE == POWER_OF_TWO_IN<DISTANCE> && DISTANCE < Io::LANES) {
#pragma unroll
      for (int i = 0; i < V; i++) partner.at[i] = shuffle_xor(own.at[i], DISTANCE);
    } else {
      using Partner = Cursor<typename Io::K, LEAST<POWER_OF_TWO_IN<DISTANCE>, Io::LANES>>;
      partner = evaluate(Partner{io.site, io.column + (in_first_half ? HALF : -HALF)});
    }
    return each<mul, V>(partner, in_first_half ? -1.0F : 1.0F);
  }
}
