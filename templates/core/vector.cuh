// V neighbouring columns in one thread, and loops that the compiler resolves.

template <int V>
struct Vec {
  float at[V];
};

template <int V>
__device__ __forceinline__ float element(const Vec<V> &vector, int i) {
  return vector.at[i];
}
__device__ __forceinline__ float element(float shared, int /*i*/) { return shared; }

// Applies a scalar function to each column. An argument may be one value that the columns share.
template <auto F, int V, class... Arguments>
__device__ __forceinline__ Vec<V> each(const Arguments &...arguments) {
  Vec<V> result;
#pragma unroll
  for (int i = 0; i < V; i++) result.at[i] = F(element(arguments, i)...);
  return result;
}

// As std::integral_constant. NVRTC has no standard library.
template <int N>
struct Constant {
  static constexpr int value = N;
};

// Calls `body(Constant<i>{})` for each i from FIRST to below END. Halving keeps the templates' depth small.
template <int END, int FIRST = 0, class Body>
__device__ __forceinline__ void static_for(const Body &body) {
  if constexpr (END - FIRST == 1) {
    body(Constant<FIRST>{});
  } else if constexpr (END > FIRST) {
    static_for<(FIRST + END) / 2, FIRST>(body);
    static_for<END, (FIRST + END) / 2>(body);
  }
}

template <int A, int B>
constexpr int LEAST = A < B ? A : B;
template <int A, int B>
constexpr int MOST = A > B ? A : B;
// The largest that divides N.
template <int N>
constexpr int POWER_OF_TWO_IN = N & -N;
template <u64 N>
constexpr int BITS_SET_IN = N % 2 + BITS_SET_IN<N / 2>;
template <>
constexpr int BITS_SET_IN<0> = 0;
// Rounded down.
template <int N, bool IS_ONE = (N <= 1)>
constexpr int LOG2_OF = 0;
template <int N>
constexpr int LOG2_OF<N, false> = 1 + LOG2_OF<N / 2>;
template <int N, int STEP>
constexpr int ROUNDED_UP = (N + STEP - 1) / STEP *STEP;

// As std::conditional.
template <bool FIRST, class A, class B>
struct Conditional {
  using Type = A;
};
template <class A, class B>
struct Conditional<false, A, B> {
  using Type = B;
};
