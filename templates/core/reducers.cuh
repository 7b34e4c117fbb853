// A reducer is the device's half of a `Reducer` in src/ir/operation.c:
//   identity()         is the state before any value, and pads the columns and lanes that have none;
//   term(value)        is the state of one value;
//   join(a, b)         is the state of both;
//   carry(wide, state, is_last)  is the state that a thread goes on with after each batch of a row that it streams.

struct WithoutPivot {
  static constexpr bool HAS_PIVOT = false;
};

struct Sum : WithoutPivot {
  __device__ __forceinline__ static float identity() { return 0; }
  __device__ __forceinline__ static float term(float value) { return value; }
  __device__ __forceinline__ static float join(float a, float b) { return add(a, b); }
  // A thread's share of a wide row is too long a chain of additions for fp32, so the batches are added in fp64.
  __device__ __forceinline__ static float carry(double &wide, float state, bool is_last) {
    wide += widen(state);
    return is_last ? narrow(wide) : identity();
  }
};

// The base of a reducer whose join picks one of its arguments, and so never rounds.
struct Selecting : WithoutPivot {
  __device__ __forceinline__ static float carry(double & /*wide*/, float state, bool /*is_last*/) { return state; }
};

struct Amax : Selecting {
  __device__ __forceinline__ static float identity() { return 0; }
  __device__ __forceinline__ static float term(float value) { return abs(value); }
  __device__ __forceinline__ static float join(float a, float b) { return maximum(a, b); }
};

struct Min : Selecting {
  __device__ __forceinline__ static float identity() { return float_of(INFINITY_BITS); }
  __device__ __forceinline__ static float term(float value) { return value; }
  __device__ __forceinline__ static float join(float a, float b) { return minimum(a, b); }
};

struct Max : Selecting {
  __device__ __forceinline__ static float identity() { return float_of(SIGN_BIT | INFINITY_BITS); }
  __device__ __forceinline__ static float term(float value) { return value; }
  __device__ __forceinline__ static float join(float a, float b) { return maximum(a, b); }
};

template <class Reducer, int V>
__device__ __forceinline__ float vector_reduce(const Vec<V> &values) {
  float total = Reducer::term(values.at[0]);
#pragma unroll
  for (int i = 1; i < V; i++) total = Reducer::join(total, Reducer::term(values.at[i]));
  return total;
}

// The online softmax: a sum of exp(value - pivot), which is rescaled whenever the pivot moves up.
struct Exponentials {
  // A rescaling rounds. If each one at least shrinks the sum by e^2, a term that has met many counts for little.
  static constexpr float PIVOT_SLACK = 2;
  // The pivot before any value. From -inf, a value of -inf would differ by NaN.
  static constexpr float LOWEST = -0x1.fffffep127F;

  __device__ __forceinline__ static float pivot_at(float largest) { return maximum(largest, LOWEST); }
  __device__ __forceinline__ static float rescaled(float sum, float from, float to) {
    return mul(sum, exp_below(from, to));
  }

  // Columns that do not exist are -inf.
  template <int V>
  __device__ __forceinline__ static void take(float &sum, float &pivot, const Vec<V> &values) {
    const float largest = vector_reduce<Max>(values), old = pivot;
    pivot = sub(largest, old) > PIVOT_SLACK ? largest : old;
    sum = fma(sum, exp_below(old, pivot), vector_reduce<Sum>(each<exp_below, V>(values, pivot)));
  }
};

// An ordinary row's. Each thread has a pivot of its own. Whatever threads join is about their maximum, which the
// row's reduction MAXIMUM_ joins just before, so only the sum's one word passes between them.
template <int MAXIMUM_>
struct SumAboutMaximum : Sum {
  static constexpr bool HAS_PIVOT = true;
  static constexpr int MAXIMUM = MAXIMUM_;
};

// Its total, which for a row of only -inf is NaN.
__device__ __forceinline__ float exponentials_about(float sum, float largest) {
  return Exponentials::rescaled(sum, Exponentials::pivot_at(largest), largest);
}

// The op's I-th reduction of a whole row: a reducer, with the SWEEP that feeds it.
template <class Op, int I>
using ReducerOf = typename Op::template Reduction<I>;

// A thread's `totals` have a word for each reduction, and then a pivot for each. Those that are unused cost no
// register.
template <class Op>
constexpr int TOTALS_OF = MOST<2 * Op::REDUCTIONS, 1>;
template <class Op, int I>
constexpr int PIVOT_OF = Op::REDUCTIONS + I;

template <class Op>
__device__ __forceinline__ void start_reductions(float *totals) {
  static_for<Op::REDUCTIONS>([&](auto i) {
    constexpr int I = decltype(i)::value;
    totals[I] = ReducerOf<Op, I>::identity();
    totals[PIVOT_OF<Op, I>] = Exponentials::LOWEST;
  });
}

// Calls `body(Constant<i>{})` for each reduction that sweep S feeds.
template <class Op, int S, class Body>
__device__ __forceinline__ void each_reduction(const Body &body) {
  static_for<Op::REDUCTIONS>([&](auto i) {
    if constexpr (ReducerOf<Op, decltype(i)::value>::SWEEP == S) body(i);
  });
}

// A butterfly over each aligned run of LANES lanes, all of which get the same bits.
template <class Reducer, int LANES>
__device__ __forceinline__ float warp_reduce(float value) {
#pragma unroll
  for (int distance = 1; distance < LANES; distance *= 2) value = Reducer::join(value, shuffle_xor(value, distance));
  return value;
}
