// A reducer is the device's half of a `Reducer` in src/ir/operation.c:
//   identity()         is the state before any value, and pads the columns and lanes that have none;
//   term(value)        is the state of one value;
//   join(a, b)         is the state of both;
//   carry(wide, state, is_last)  is the state that a thread goes on with after each batch of a row that it streams.

struct Sum {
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
struct Selecting {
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

// The op's I-th reduction of a whole row: a reducer, with the SWEEP that feeds it.
template <class Op, int I>
using ReducerOf = typename Op::template Reduction<I>;

template <class Op>
__device__ __forceinline__ void start_reductions(float *totals) {
  static_for<Op::REDUCTIONS>([&](auto i) { totals[i.value] = ReducerOf<Op, decltype(i)::value>::identity(); });
}

// Calls `body(Constant<i>{})` for each reduction that sweep S feeds.
template <class Op, int S, class Body>
__device__ __forceinline__ void each_reduction(const Body &body) {
  static_for<Op::REDUCTIONS>([&](auto i) {
    if constexpr (ReducerOf<Op, decltype(i)::value>::SWEEP == S) body(i);
  });
}

template <class Reducer, int V>
__device__ __forceinline__ float vector_reduce(const Vec<V> &values) {
  float total = Reducer::term(values.at[0]);
#pragma unroll
  for (int i = 1; i < V; i++) total = Reducer::join(total, Reducer::term(values.at[i]));
  return total;
}

// A butterfly over each aligned run of LANES lanes, all of which get the same bits.
template <class Reducer, int LANES>
__device__ __forceinline__ float warp_reduce(float value) {
#pragma unroll
  for (int distance = 1; distance < LANES; distance *= 2) value = Reducer::join(value, shuffle_xor(value, distance));
  return value;
}
