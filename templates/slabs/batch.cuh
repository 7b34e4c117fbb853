// A thread's batch of vectors in registers, and the `io` through which a generated op's sweeps see one of them.

// What a thread adds up for an output that is a sum. partial_sums.cuh takes it from here.
template <class K>
struct OwnSums {
  Vec<K::V> over_lines[K::Op::OPERANDS];                       // through the whole chunk
  float over_lanes[K::Op::OPERANDS][K::ALONG ? 1 : K::STEPS];  // for each line of the batch
};

// The shared values of the rows that a thread's columns are in.
template <class K>
struct RowValues {
  Vec<K::V> of[MOST<K::Op::SHARED_VALUES, 1>];

  // They lie as [value][row of the slab].
  __device__ __forceinline__ void read(const float *from) {
#pragma unroll
    for (int n = 0; n < K::Op::SHARED_VALUES * K::V; n++)
      of[n / K::V].at[n % K::V] = from[n / K::V * K::ROWS + K::row_of_slot(n % K::V / K::RUN)];
  }
};

template <class K>
struct Batch;

// A sweep that is replayed only to bring back its values neither ACCUMULATES nor STORES.
template <class K_, bool ACCUMULATES_, bool STORES_, bool EVICTS_>
struct BatchIo {
  using K = K_;
  static constexpr int V = K::V;
  static constexpr bool ACCUMULATES = ACCUMULATES_, STORES = STORES_, EVICTS = EVICTS_;

  const Batch<K> &batch;
  int step;
  States<typename K::Op> *slots;
  OwnSums<K> &sums;
};

template <class K>
struct Batch {
  using Op = typename K::Op;
  using Index = typename K::Index;
  static constexpr int V = K::V, STEPS = K::STEPS;

  const Slab<K> &slab;
  Index first_line, strip, first_position;
  char *first_address[Op::OPERANDS];
  // How far the batch may reach from its first vector: in columns along the line, and in lines.
  int columns_left, lines_left;
  Bits<V> held[STEPS][Op::OPERANDS];
  typename Op::template Keep<V> keep[STEPS];

  __device__ __forceinline__ explicit Batch(const Slab<K> &own) : slab(own) {}

  __device__ __forceinline__ static int left_of(Index size, Index first) {
    constexpr Index PLENTY = 1 << 30;
    return first >= size ? 0 : K::PACKED || size - first < PLENTY ? size - first : PLENTY;
  }

  // To this thread's part of the slab's `number`-th batch.
  __device__ __forceinline__ void enter(Index number) {
    if constexpr (K::ALONG) {
      const Index unit = number * K::WALKERS + K::walker(), strips = slab.count(fnt_slab_strips);
      first_line = quotient<K>(unit, strips, slab.arguments().word[fnt_slab_strips_divider]);
      strip = unit - first_line * strips;
    } else {
      first_line = number * (K::WALKERS * STEPS) + K::walker();
      strip = slab.strip;
    }
    first_position = strip * K::STRIP + K::lane() * V;
    const Place<K> first = place(0);
    static_for<Op::OPERANDS>([&](auto i) { first_address[i.value] = first.template address<decltype(i)::value>(); });
    lines_left = K::walks() ? left_of(slab.count(fnt_slab_lines), first_line) : 0;
    columns_left = left_of(slab.count(fnt_slab_length), first_position);
  }

  __device__ __forceinline__ static int columns_before(int step) { return K::ALONG ? step * K::LANES * V : 0; }
  __device__ __forceinline__ static int lines_before(int step) { return K::ALONG ? 0 : step * K::WALKERS; }
  __device__ __forceinline__ Index position(int step) const { return first_position + columns_before(step); }
  __device__ __forceinline__ Index line(int step) const { return first_line + lines_before(step); }

  __device__ __forceinline__ bool exists(int step) const {
    return columns_left > columns_before(step) && lines_left > lines_before(step);
  }
  // Of a vector that exists: how many columns it has, from its `first` on and up to N.
  template <int N = V>
  __device__ __forceinline__ int count(int step, int first = 0) const {
    const int left = columns_left - columns_before(step) - first;
    return K::PACKED || left > N ? N : left;
  }

  __device__ __forceinline__ Place<K> place(int step) const {
    return slab.origin.in_line(line(step)).along_line(position(step));
  }

  // In the packed kernel. From step to step it moves evenly, unless the lines are counted over several dimensions.
  template <int I>
  __device__ __forceinline__ char *address(int step) const {
    constexpr int STACK = Op::STACK_DIMS & ~Op::JOINED;
    if constexpr (!CHANGES_BY_STEP<I>) {
      return first_address[I];
    } else if constexpr (K::ALONG) {
      return first_address[I] + columns_before(step) * LineAccess<K, I>::ELEMENT;
    } else if constexpr (STACK == POWER_OF_TWO_IN<STACK>) {
      return first_address[I] + lines_before(step) * slab.arguments().of_operand(I, fnt_word_strides + LOG2_OF<STACK>);
    } else {
      return place(step).template address<I>();
    }
  }

  template <int I, bool EVICTS>
  __device__ __forceinline__ Bits<V> read(int step) const {
    if (!exists(step) || !slab.origin.template has<I>()) return {};
    if constexpr (K::PACKED) {
      return LineAccess<K, I>::template load<EVICTS>(address<I>(step));
    } else {
      return LineAccess<K, I>::gather(slab.origin, line(step), position(step), count(step));
    }
  }

  template <int I, bool EVICTS>
  __device__ __forceinline__ void write(int step, const Bits<V> &bits) const {
    if (!slab.origin.template has<I>()) return;
    if constexpr (K::PACKED) {
      LineAccess<K, I>::template store<EVICTS>(address<I>(step), bits);
    } else {
      LineAccess<K, I>::scatter(slab.origin, line(step), position(step), count(step), bits);
    }
  }

  // An input that is the same at every step is loaded at the first.
  template <int I>
  static constexpr bool CHANGES_BY_STEP = (Op::operands[I].dims & (K::ALONG ? Op::LINE_DIMS : Op::STACK_DIMS)) != 0;

  // Loads each operand that LOADS has a bit for, before any is used, so that the latencies overlap.
  template <u64 LOADS, bool EVICTS>
  __device__ __forceinline__ void fetch() {
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
      static_for<Op::OPERANDS>([&](auto i) {
        constexpr int I = decltype(i)::value;
        constexpr bool IS_READ = LOADS >> I & 1, IS_LAST_USE = EVICTS && Op::operands[I].role != REUSED;
        if constexpr (IS_READ) {
          if (step == 0 || CHANGES_BY_STEP<I>) held[step][I] = read<I, IS_LAST_USE>(step);
        }
      });
    }
  }

  // Brings back what the sweeps before S kept, from the outputs that they stored.
  template <int S>
  __device__ __forceinline__ void resume(OwnSums<K> &sums) {
#pragma unroll
    for (int step = 0; step < STEPS; step++)
      Op::template resume<S>(BatchIo<K, false, false, false>{*this, step, nullptr, sums}, keep[step]);
  }

  // Runs sweep S on each vector, after replaying those from FIRST on. `slots` has the states of each slot.
  template <int FIRST, int S, bool STORES, bool EVICTS>
  __device__ __forceinline__ void sweep(const RowValues<K> &row, States<Op> *slots, OwnSums<K> &sums) {
#pragma unroll
    for (int step = 0; step < STEPS; step++) {
      if (!exists(step)) continue;
      static_for<S + 1, FIRST>([&](auto s) {
        using Io = BatchIo<K, /*ACCUMULATES_=*/decltype(s)::value == S, STORES, EVICTS>;
        Op::template sweep<decltype(s)::value>(Io{*this, step, slots, sums}, keep[step], row.of);
      });
    }
  }
};

// Starts a batch's streamed inputs on their way to L2, where they need no registers while they wait.
template <class K, u64 LOADS>
__device__ __forceinline__ void prefetch_batch(const Slab<K> &slab, typename K::Index number) {
  Batch<K> batch(slab);
  batch.enter(number);
#pragma unroll
  for (int step = 0; K::PACKED && step < K::STEPS; step++) {
    static_for<K::Op::OPERANDS>([&](auto i) {
      constexpr int I = decltype(i)::value;
      if constexpr (LOADS >> I & 1 && K::Op::operands[I].role == STREAMED) {
        if (batch.exists(step) && slab.origin.template has<I>()) prefetch_to_l2(batch.template address<I>(step));
      }
    });
  }
}

template <int I, class Io>
__device__ __forceinline__ Bits<Io::V> load_bits(const Io &io) {
  return io.batch.held[Batch<typename Io::K>::template CHANGES_BY_STEP<I> ? io.step : 0][I];
}

template <int I, class Io>
__device__ __forceinline__ Vec<Io::V> load(const Io &io) {
  using K = typename Io::K;
  Vec<Io::V> values = unpack<K::Op::operands[I].dtype>(load_bits<I>(io));
  return LineAccess<K, I>::VARIES ? values : each<same, Io::V>(values.at[0]);
}

template <int I, class K, bool ACCUMULATES, bool STORES, bool EVICTS>
__device__ __forceinline__ void store(const BatchIo<K, ACCUMULATES, STORES, EVICTS> &io, const Bits<K::V> &bits) {
  if constexpr (STORES) io.batch.template write<I, EVICTS>(io.step, bits);
}

// A dimension whose coordinate is asked for is never joined to another.
template <int DIM, class Io>
__device__ __forceinline__ Vec<Io::V> indexes_of(const Io &io) {
  const auto first = io.batch.place(io.step).at[DIM];
  Vec<Io::V> indexes;
#pragma unroll
  for (int i = 0; i < Io::V; i++) indexes.at[i] = static_cast<float>(first + (Io::K::Op::LINE_DIMS >> DIM & 1 ? i : 0));
  return indexes;
}

// A line's elements are neighbours in the shape, and the packed kernel's lines are whole vectors.
template <int SEED, int DROPOUT, class Io>
__device__ __forceinline__ Vec<Io::V> random_numbers(const Io &io) {
  using K = typename Io::K;
  const Place<K> place = io.batch.place(io.step);
  u64 position = 0;
#pragma unroll
  for (int dim = 0; dim < K::Op::RANK; dim++)
    position = position * place.arguments->of_dim(dim, fnt_word_size) + place.at[dim];
  return random_vector<Io::V, (K::PACKED ? Io::V : 1)>(load_int64(place.template address<SEED>()), DROPOUT, position);
}

// A row's value in its first column and the identity in the others, so that reducing the columns counts it once.
template <class Reducer, class Io, class Value>
__device__ __forceinline__ Vec<Io::V> once(const Io &io, const Value &value) {
  using K = typename Io::K;
  Vec<Io::V> terms;
#pragma unroll
  for (int i = 0; i < Io::V; i++) {
    const auto position = io.batch.position(io.step) + i;
    const bool is_first = io.batch.line(io.step) == 0 && (K::ALONG ? position : position % K::Op::ROW_SPAN) == 0;
    terms.at[i] = is_first ? element(value, i) : Reducer::identity();
  }
  return terms;
}

// Into the row's reduction I. A slot past the end of the line belongs to no row, so what it takes does not matter.
template <int I, class Io>
__device__ __forceinline__ void accumulate(const Io &io, const Vec<Io::V> &terms) {
  using K = typename Io::K;
#pragma unroll
  for (int slot = 0; Io::ACCUMULATES && slot < K::SLOTS; slot++) {
    const int count = K::ALONG ? io.batch.count(io.step) : K::RUN;
    ReducerOf<typename K::Op, I>::template take<K::RUN>(io.slots[slot].of[I], &terms.at[slot * K::RUN], count,
                                                        io.step == 0);
  }
}

// The products a * b, unrounded, into a sum.
template <int I, class Io, class A, class B>
__device__ __forceinline__ void accumulate(const Io &io, const A &a, const B &b) {
  using K = typename Io::K;
  const Vec<Io::V> first = each<same, Io::V>(a), second = each<same, Io::V>(b);
#pragma unroll
  for (int slot = 0; Io::ACCUMULATES && slot < K::SLOTS; slot++) {
    float &total = io.slots[slot].of[I].word[0];
    const int count = K::ALONG ? io.batch.count(io.step) : K::RUN;
    total = add_products<K::RUN>(total, &first.at[slot * K::RUN], &second.at[slot * K::RUN], count);
  }
}
