// What part of a spatial row has come to, and how parts are merged. Each reduction of the op is one of these folds:
//   WORDS                     of a State that it uses;
//   start()                   is the state of no values;
//   take<N>(state, values, count, is_new_batch)   adds the first `count` of N values;
//   merge<TEAM, COUNT>(part)  is the state of `part(0)` to `part(COUNT - 1)` in each of TEAM neighbouring lanes.

struct State {
  float word[4];
};

// A tree, so that no chain of additions is long.
template <class Reducer, int COUNT, int FIRST = 0, class Term>
__device__ __forceinline__ float join_pairwise(const Term &term) {
  if constexpr (COUNT == 1) {
    return term(FIRST);
  } else {
    return Reducer::join(join_pairwise<Reducer, COUNT / 2, FIRST>(term),
                         join_pairwise<Reducer, COUNT - COUNT / 2, FIRST + COUNT / 2>(term));
  }
}

template <class Reducer, int TEAM, int COUNT, class Term>
__device__ __forceinline__ float join_in_team(const Term &term) {
  return warp_reduce<Reducer, TEAM>(join_pairwise<Reducer, COUNT>(term));
}

template <class Reducer, int N>
__device__ __forceinline__ float join_first(const float *values, int count) {
  float total = Reducer::term(values[0]);
#pragma unroll
  for (int i = 1; i < N; i++) total = i < count ? Reducer::join(total, Reducer::term(values[i])) : total;
  return total;
}

// Adds the products of the first `count` of N pairs. Several are added up first, which keeps the chain short.
template <int N>
__device__ __forceinline__ float add_products(float total, const float *a, const float *b, int count) {
  if constexpr (N == 1) return fma(a[0], b[0], total);
  float partial = mul(a[0], b[0]);
#pragma unroll
  for (int i = 1; i < N; i++) partial = i < count ? fma(a[i], b[i], partial) : partial;
  return add(total, partial);
}

// Any reducer of reducers.cuh.
template <class Reducer>
struct Folding {
  static constexpr int WORDS = 1;

  __device__ __forceinline__ static State start() { return {{Reducer::identity()}}; }

  template <int N>
  __device__ __forceinline__ static void take(State &state, const float *values, int count, bool /*is_new_batch*/) {
    state.word[0] = Reducer::join(state.word[0], join_first<Reducer, N>(values, count));
  }

  template <int TEAM, int COUNT, class Part>
  __device__ __forceinline__ static State merge(const Part &part) {
    return {{join_in_team<Reducer, TEAM, COUNT>([&](int i) { return part(i).word[0]; })}};
  }
};

__device__ __forceinline__ float total_of(const State &state) { return state.word[0]; }

// The sum of squares about a mean that is not known yet, so that a variance needs no sweep of its own. The state has
// the values' offsets from a pivot, and their squares. The pivot is kept near the state's own mean, so that nothing
// cancels; and the offsets keep what rounding the pivot loses, so that it can move without error.
struct Moments {
  static constexpr int WORDS = 4;
  enum { COUNT_WORD, PIVOT, OFFSETS, SQUARES };

  __device__ __forceinline__ static State start() { return {}; }

  __device__ __forceinline__ static State about(const State &state, float pivot) {
    const float *old = state.word;
    const float shift = sub(old[PIVOT], pivot), offsets = fma(old[COUNT_WORD], shift, old[OFFSETS]);
    return {{old[COUNT_WORD], pivot, offsets, fma(shift, add(old[OFFSETS], offsets), old[SQUARES])}};
  }

  template <int N>
  __device__ __forceinline__ static void take(State &state, const float *values, int count, bool is_new_batch) {
    float *own = state.word;
    if (is_new_batch && own[COUNT_WORD] == 0) {
      own[PIVOT] = N == 1 ? values[0] : mul(join_first<Sum, N>(values, count), rcp_approx(static_cast<float>(count)));
    } else if (is_new_batch) {
      state = about(state, fma(own[OFFSETS], rcp_approx(own[COUNT_WORD]), own[PIVOT]));
    }
    float offsets[N];
#pragma unroll
    for (int i = 0; i < N; i++) offsets[i] = sub(values[i], own[PIVOT]);
    own[COUNT_WORD] += static_cast<float>(count);  // a thread's count is small, and so exact
    own[OFFSETS] = add(own[OFFSETS], join_first<Sum, N>(offsets, count));
    own[SQUARES] = add_products<N>(own[SQUARES], offsets, offsets, count);
  }

  template <int TEAM, int COUNT, class Part>
  __device__ __forceinline__ static State merge(const Part &part) {
    const float count = join_in_team<Sum, TEAM, COUNT>([&](int i) { return part(i).word[COUNT_WORD]; });
    const float sum = join_in_team<Sum, TEAM, COUNT>([&](int i) {
      const State state = part(i);
      return fma(state.word[COUNT_WORD], state.word[PIVOT], state.word[OFFSETS]);
    });
    const float pivot = mul(sum, rcp_approx(maximum(count, 1)));
    return {{count, pivot, join_in_team<Sum, TEAM, COUNT>([&](int i) { return about(part(i), pivot).word[OFFSETS]; }),
             join_in_team<Sum, TEAM, COUNT>([&](int i) { return about(part(i), pivot).word[SQUARES]; })}};
  }
};

// Rounding can leave a constant row's just under zero.
__device__ __forceinline__ float squares_about(const State &state, float mean) {
  return maximum(Moments::about(state, mean).word[Moments::SQUARES], 0);
}

// The online softmax of reducers.cuh, with its pivot in the state.
struct PivotedExponentials {
  static constexpr int WORDS = 2;
  enum { TOTAL, PIVOT };

  __device__ __forceinline__ static State start() { return {{0, Exponentials::LOWEST}}; }

  __device__ __forceinline__ static float about(const State &state, float pivot) {
    return Exponentials::rescaled(state.word[TOTAL], state.word[PIVOT], pivot);
  }

  template <int N>
  __device__ __forceinline__ static void take(State &state, const float *values, int count, bool /*is_new_batch*/) {
    Vec<N> padded;
#pragma unroll
    for (int i = 0; i < N; i++) padded.at[i] = i < count ? values[i] : Max::identity();
    Exponentials::take(state.word[TOTAL], state.word[PIVOT], padded);
  }

  template <int TEAM, int COUNT, class Part>
  __device__ __forceinline__ static State merge(const Part &part) {
    const float pivot = join_in_team<Max, TEAM, COUNT>([&](int i) { return part(i).word[PIVOT]; });
    return {{join_in_team<Sum, TEAM, COUNT>([&](int i) { return about(part(i), pivot); }), pivot}};
  }
};

__device__ __forceinline__ float exponentials_about(const State &state, float largest) {
  return PivotedExponentials::about(state, largest);
}

// One state for each of the op's reductions. Those of one sweep lie side by side in memory, from their FIRST_WORD on.
template <class Op>
struct States {
  State of[MOST<Op::REDUCTIONS, 1>];

  __device__ __forceinline__ static States start() {
    States states = {};
    static_for<Op::REDUCTIONS>([&](auto i) { states.of[i.value] = ReducerOf<Op, decltype(i)::value>::start(); });
    return states;
  }

  // Calls `visit(word's number, word)` for those of sweep S.
  template <int S, class Visit>
  __device__ __forceinline__ void each_word(const Visit &visit) {
    each_reduction<Op, S>([&](auto i) {
      using Fold = ReducerOf<Op, decltype(i)::value>;
#pragma unroll
      for (int word = 0; word < Fold::WORDS; word++) visit(Fold::FIRST_WORD + word, of[i.value].word[word]);
    });
  }

  // `word_of(part, word's number)` gives the parts, and only those that `exists(part)` count.
  template <int S, int TEAM, int COUNT, class Exists, class WordOf>
  __device__ __forceinline__ void merge(const Exists &exists, const WordOf &word_of) {
    each_reduction<Op, S>([&](auto i) {
      using Fold = ReducerOf<Op, decltype(i)::value>;
      of[i.value] = Fold::template merge<TEAM, COUNT>([&](int part) {
        State state = Fold::start();
#pragma unroll
        for (int word = 0; word < Fold::WORDS; word++) {
          if (exists(part)) state.word[word] = word_of(part, Fold::FIRST_WORD + word);
        }
        return state;
      });
    });
  }
};
