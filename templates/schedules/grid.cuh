// The body of every row kernel: it does what a launch needs whatever the schedule, and then runs the schedule.
// A schedule is a struct template over a Variant, with `SHARED_BYTES` and `run(arguments, block)`.

// Operand I's place among the outputs that are added up over rows.
template <class Op, int I>
constexpr int SUMS_BEFORE = SUMS_BEFORE<Op, I - 1> + (Op::operands[I - 1].role == SUM);
template <class Op>
constexpr int SUMS_BEFORE<Op, 0> = 0;

// Has `K` and `Schedule`, with which one block does the work of a whole cluster. One schedule defines it.
template <class Op, class Settings>
struct WithoutClusters;

// No block has the rows that fill up a tiled output, so all take a share of them. Every schedule calls this once, best
// while it waits for memory.
template <class K>
__device__ __forceinline__ void pad_tiled_outputs(const Arguments<typename K::Op> &arguments, u64 block) {
  using Op = typename K::Op;
  static_for<Op::OPERANDS>([&](auto i) {
    constexpr int I = decltype(i)::value;
    if constexpr (Op::operands[I].placing == IN_TILES && Op::operands[I].role == OUTPUT) {
      typename K::Index rows = 1;
#pragma unroll
      for (int dim = 0; dim < Op::LEADING; dim++) rows *= arguments.of_dim(dim, fnt_word_size);
      char *start = reinterpret_cast<char *>(arguments.of_operand(I, fnt_word_address));
      const u64 thread = (block * K::CLUSTER + K::cluster_rank()) * K::BLOCK + thread_index();
      ScaleTiles<K, I>::pad_rows(start, rows, thread, arguments.word[fnt_word_blocks] * K::CLUSTER * K::BLOCK);
    }
  });
}

// To a schedule, a cluster is one block.
template <class Schedule, class K, int SHARED_BYTES>
__device__ __forceinline__ void run_blocks(const Arguments<typename K::Op> &arguments, u32 first, u32 count) {
  static_assert(Schedule::SHARED_BYTES <= SHARED_BYTES, "the schedule's C file asks for too little shared memory");
  RowReducer<K>::join_cluster();
  if constexpr (K::DEPENDENT) griddep_wait_then_launch_dependents();
  if constexpr (K::PACKED) {
    Schedule::run(arguments, first);
  } else {
    // There may be more blocks than a grid can have.
    for (i64 block = first; block < arguments.word[fnt_word_blocks]; block += count) {
      Schedule::run(arguments, block);
      if constexpr (K::BLOCKS_MEET) {
        cluster_sync();
      } else {
        block_sync();
      }
    }
  }
}

template <template <class> class Schedule, class Op, class Settings>
__device__ __forceinline__ void run_grid(const Arguments<Op> &arguments) {
  using K = Variant<Op, Settings>;
  const u32 first = block_index() / K::CLUSTER, count = block_count() / K::CLUSTER;
  if constexpr (!K::BLOCKS_MEET || SINCE_SM90) {
    run_blocks<Schedule<K>, K, Settings::SHARED_BYTES>(arguments, first, count);
  } else {
    // An older GPU gets the same launch, and all but the first block of each cluster leave.
    using Alone = WithoutClusters<Op, Settings>;
    if (K::cluster_rank() == 0)
      run_blocks<typename Alone::Schedule, typename Alone::K, Settings::SHARED_BYTES>(arguments, first, count);
  }
}
