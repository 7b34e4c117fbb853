// Outputs that are sums, such as a weight's gradient. Blocks leave partial sums in the workspace, as a tensor of
// [outer][line][position], and a second kernel adds them up in an order that the sizes alone decide.
//
// A block folds what it cheaply can. An output in FOLDS_LINES has a partial sum for each chunk in place of each line,
// and one in FOLDS_LANES has one for each strip in place of each position. src/schedule/slab.c chooses.

template <class K, int I>
struct PartialSums {
  using Op = typename K::Op;
  static constexpr bool FOLDS_LINES = K::FOLDS_LINES >> I & 1, FOLDS_LANES = K::FOLDS_LANES >> I & 1;
  static constexpr int LINES = FOLDS_LINES ? fnt_slab_chunks : fnt_slab_lines;
  static constexpr int POSITIONS = FOLDS_LANES ? fnt_slab_strips : fnt_slab_length;

  __device__ __forceinline__ static float *at(const SlabArguments<Op> &arguments, u64 outer, u64 line, u64 position) {
    return arguments.template part<float>(arguments.of_operand(I, fnt_word_partials)) +
           (outer * arguments.word[LINES] + line) * arguments.word[POSITIONS] + position;
  }
};

template <int I, class Io, class A, class B>
__device__ __forceinline__ void add_over_rows(const Io &io, const A &a, const B &b) {
  using K = typename Io::K;
  using Partials = PartialSums<K, I>;
  if constexpr (!Io::ACCUMULATES) return;
  const Vec<Io::V> first = each<same, Io::V>(a), second = each<same, Io::V>(b);
  const int count = io.batch.count(io.step);
  if constexpr (Partials::FOLDS_LINES) {
    io.sums.over_lines[I] = each<fma, Io::V>(first, second, io.sums.over_lines[I]);
  } else if constexpr (Partials::FOLDS_LANES) {
    float &total = io.sums.over_lanes[I][K::ALONG ? 0 : io.step];
    total = add_products<Io::V>(total, first.at, second.at, count);
  } else {
    const Slab<K> &slab = io.batch.slab;
    float *partials = Partials::at(slab.arguments(), slab.outer, io.batch.line(io.step), io.batch.position(io.step));
#pragma unroll
    for (int i = 0; i < Io::V; i++) {
      if (i < count) partials[i] = mul(first.at[i], second.at[i]);
    }
  }
}

template <int I, class Io>
__device__ __forceinline__ void add_over_rows(const Io &io, const Vec<Io::V> &terms) {
  add_over_rows<I>(io, terms, 1.0F);
}

// After sweep S of a batch. Every lane of the warp must call it.
template <int S, class K>
__device__ __forceinline__ void write_sums_over_lanes(const Batch<K> &batch, OwnSums<K> &sums) {
  static_for<K::Op::OPERANDS>([&](auto i) {
    constexpr int I = decltype(i)::value;
    if constexpr (PartialSums<K, I>::FOLDS_LANES && K::Op::summed[S] >> I & 1) {
#pragma unroll
      for (int step = 0; step < (K::ALONG ? 1 : K::STEPS); step++) {
        const float total = warp_reduce<Sum, K::LANES>(sums.over_lanes[I][step]);
        sums.over_lanes[I][step] = 0;
        if (K::lane() == 0 && batch.exists(step))
          *PartialSums<K, I>::at(batch.slab.arguments(), batch.slab.outer, batch.line(step), batch.strip) = total;
      }
    }
  });
}

// After sweep S of a chunk: adds up the walkers' sums, with a team of lanes for each position of the strip. The whole
// block must call it.
template <int S, class K>
__device__ __forceinline__ void write_sums_over_lines(const Slab<K> &slab, typename K::Index chunk,
                                                      const OwnSums<K> &sums) {
  constexpr u64 DUE = K::FOLDS_LINES & K::Op::summed[S];
  constexpr int TEAM = 1 << LOG2_OF<LEAST<32, K::THREADS / K::STRIP>>, TEAMS = K::THREADS / TEAM;
  const auto each_due = [&](const auto &body) {
    static_for<K::Op::OPERANDS>([&](auto i) {
      constexpr int I = decltype(i)::value, BEFORE = BITS_SET_IN<K::FOLDS_LINES % (1ULL << I)>;
      if constexpr (DUE >> I & 1) body(i, Meeting<K>::floats(Meeting<K>::WALKERS_SUMS + BEFORE * K::THREADS * K::V));
    });
  };
  each_due([&](auto i, float *shares) {
#pragma unroll
    for (int column = 0; column < K::V; column++)
      shares[K::thread() * K::V + column] = sums.over_lines[i.value].at[column];
  });
  if constexpr (DUE != 0) block_sync();
#pragma unroll 1
  for (u32 first = 0; DUE != 0 && first < K::STRIP; first += TEAMS) {
    const u32 own = first + K::thread() / TEAM, member = K::thread() % TEAM;
    const typename K::Index position = slab.strip * K::STRIP + own;
    const bool exists = own < K::STRIP && position < slab.count(fnt_slab_length) && chunk < slab.count(fnt_slab_chunks);
    each_due([&](auto i, const float *shares) {
      const float total = join_in_team<Sum, TEAM, (K::WALKERS + TEAM - 1) / TEAM>([&](int turn) {
        const u32 walker = turn * TEAM + member;
        return exists && walker < K::WALKERS ? shares[walker * K::STRIP + own] : 0;
      });
      if (exists && member == 0)
        *PartialSums<K, decltype(i)::value>::at(slab.arguments(), slab.outer, chunk, position) = total;
    });
  }
}

// The second kernel's work for operand I. A block's threads form `splits` teams, which all take the same run of its
// elements, one to a thread. Team s adds up terms s, s + splits, and so on, and the teams meet in shared memory.
template <class K, int I>
struct SlabSum {
  using Op = typename K::Op;
  using Partials = PartialSums<K, I>;
  static constexpr int DIMS = Op::operands[I].dims, BATCH = fnt_slab_sum_batch;
  static constexpr bool HAS_LINE = (DIMS & Op::LINE_DIMS) != 0;

  // One of the three coordinates of the partial sums is flat over the dimensions of PART, of which the cut one counts
  // as CUT_EXTENT steps of CUT_STEP. The element has some of them, and its terms run over the others.
  template <int PART, u64 CUT_EXTENT, u64 CUT_STEP>
  struct Coordinate {
    __device__ __forceinline__ static u64 extent(const Place<K> &place, int dim) {
      return dim == Op::CUT_DIM ? CUT_EXTENT : place.extent(dim);
    }
    __device__ __forceinline__ static u64 terms(const Place<K> &place) {
      u64 product = 1;
#pragma unroll
      for (int dim = 0; dim < Op::RANK; dim++) product *= (PART & ~DIMS) >> dim & 1 ? extent(place, dim) : 1;
      return product;
    }
    // Takes its digits off the end of `term`.
    __device__ __forceinline__ static u64 of(const Place<K> &place, u64 &term) {
      u64 flat = 0, stride = 1;
#pragma unroll
      for (int dim = Op::RANK - 1; dim >= 0; dim--) {
        if (!(PART >> dim & 1)) continue;
        const u64 own = dim == Op::CUT_DIM ? place.at[dim] / CUT_STEP % CUT_EXTENT : place.at[dim];
        flat += stride * (DIMS >> dim & 1 ? own : take_digit(term, extent(place, dim)));
        stride *= extent(place, dim);
      }
      return flat;
    }
  };
  using Outer = Coordinate<Op::OUTER_DIMS, Op::RUNS, Op::RUN_SIZE>;
  using Line = Coordinate<Op::STACK_DIMS, Op::RUN_SIZE, 1>;
  using Position = Coordinate<Op::LINE_DIMS, Op::RUN_SIZE *(Op::LINE_IN_ROW ? 1 : Op::RUNS), 1>;

  __device__ __forceinline__ static u64 take_digit(u64 &number, u64 base) {
    const u64 rest = number / base, digit = number - rest * base;
    number = rest;
    return digit;
  }

  __device__ __forceinline__ static float term_at(const Place<K> &place, u64 term) {
    const SlabArguments<Op> &arguments = *place.arguments;
    const u64 position = HAS_LINE ? Position::of(place, term) : take_digit(term, arguments.word[Partials::POSITIONS]);
    const u64 line = Partials::FOLDS_LINES ? take_digit(term, arguments.word[fnt_slab_chunks]) : Line::of(place, term);
    return *Partials::at(arguments, Outer::of(place, term), line, position);
  }

  __device__ __forceinline__ static float add_terms(const Place<K> &place, u32 split, u32 splits) {
    const i64 *word = place.arguments->word;
    const u64 terms = (HAS_LINE ? 1 : word[Partials::POSITIONS]) * Outer::terms(place) *
                      (Partials::FOLDS_LINES ? word[fnt_slab_chunks] : Line::terms(place));
    double total = 0;
#pragma unroll 1
    for (u64 first = split; first < terms; first += BATCH * splits) {
      float batch[BATCH] = {};
#pragma unroll
      for (int i = 0; i < BATCH; i++) {
        if (first + i * splits < terms) batch[i] = term_at(place, first + i * splits);
      }
      total += widen(join_pairwise<Sum, BATCH>([&](int i) { return batch[i]; }));
    }
    return narrow(total);
  }

  __device__ __forceinline__ static void run(const SlabArguments<Op> &arguments, u32 block, u32 blocks) {
    const Place<K> origin = {&arguments, {}};
    if (!origin.template has<I>()) return;
    const u32 split_bits = arguments.of_operand(I, fnt_word_split_bits), splits = 1 << split_bits;
    const u32 width = fnt_sum_threads >> split_bits, own = thread_index() % width, split = thread_index() / width;
    u64 elements = 1;
#pragma unroll
    for (int dim = 0; dim < Op::RANK; dim++) elements *= DIMS >> dim & 1 ? origin.extent(dim) : 1;
    float *shares = reinterpret_cast<float *>(shared_memory());
    for (u64 first = static_cast<u64>(block) * width; first < elements; first += static_cast<u64>(blocks) * width) {
      const bool exists = first + own < elements;
      const Place<K> place = origin.template moved<DIMS, Op::RUNS * Op::RUN_SIZE, 1>(exists ? first + own : 0);
      shares[thread_index()] = exists ? add_terms(place, split, splits) : 0;
      for (u32 half = splits / 2; half > 0; half /= 2) {
        block_sync();
        if (split < half) shares[thread_index()] = add(shares[thread_index()], shares[thread_index() + half * width]);
      }
      if (exists && split == 0 && place.template has<I>()) {
        constexpr Dtype DTYPE = Op::operands[I].dtype;
        store_global<BYTES_OF<DTYPE>>(place.template address<I>(), pack<DTYPE>(shares[own]).word);
      }
      block_sync();
    }
  }
};

template <class Settings>
struct Unpacked : Settings {
  static constexpr bool PACKED = false;
};

// Block b works on the sum numbered b % SUMS.
template <class Op, class Settings>
__device__ __forceinline__ void add_up_slab_sums(const SlabArguments<Op> &arguments) {
  using K = SlabVariant<Op, Unpacked<Settings>>;
  // It is always launched as a dependent, which hides its start.
  if constexpr (SINCE_SM90) griddep_wait_then_launch_dependents();
  u32 number = 0;
  static_for<Op::OPERANDS>([&](auto i) {
    constexpr int I = decltype(i)::value;
    if constexpr (Op::operands[I].role == SUM) {
      if (block_index() % Op::SUMS == number++)
        SlabSum<K, I>::run(arguments, block_index() / Op::SUMS, block_count() / Op::SUMS);
    }
  });
}
