// The onchip schedule: a block, or a cluster with one chunk to each block, loads a slab once and keeps it in registers
// through every sweep. A slab that does not fit, and a cluster on a GPU that has none, go to the chained schedule.

template <class K>
struct OnChip {
  using Op = typename K::Op;
  using Index = typename K::Index;
  using Meet = Meeting<K>;

  __device__ __forceinline__ static void run_slab(const SlabArguments<Op> &arguments, Index number, u32 &meetings) {
    const Slab<K> slab(arguments, number);
    const u32 chunk = block_index() % K::CLUSTER;
    Batch<K> batch(slab);
    batch.enter(chunk);
    batch.template fetch<Op::ALL_LOADS, /*EVICTS=*/false>();
    // Registers hold too few slabs to keep memory busy while those are computed, so a later one is fetched to L2.
    const Index ahead = slab.count(fnt_slab_ahead);
    if (ahead > 0 && number + ahead < slab.count(fnt_slab_slabs))
      prefetch_batch<K, Op::ALL_LOADS>(Slab<K>(arguments, number + ahead), chunk);

    typename Op::Row row = {};
    RowValues<K> values = {};
    Meet::begin(slab, row, values);
    States<Op> slots[K::SLOTS], totals = States<Op>::start();
#pragma unroll
    for (int slot = 0; slot < K::SLOTS; slot++) slots[slot] = totals;
    OwnSums<K> sums = {};

    static_for<Op::SWEEPS>([&](auto s) {
      constexpr int S = decltype(s)::value;
      batch.template sweep<S, S, /*STORES=*/true, /*EVICTS=*/false>(values, slots, sums);
      write_sums_over_lanes<S>(batch, sums);
      write_sums_over_lines<S>(slab, chunk, sums);
      if constexpr (S < Op::MEETINGS) {
        Meet::template merge_block<S>(slots, totals);
        if constexpr (K::CLUSTER > 1) Meet::template merge_cluster<S>(totals, meetings++);
        if (Meet::is_owner()) Meet::template settle<S>(Meet::row_io(slab, chunk == 0), row, totals);
      }
      if constexpr (S + 1 < Op::SWEEPS) {
        if (Meet::is_owner()) Meet::share(row, Meet::shared_values());
        block_sync();
        values.read(Meet::shared_values());
      }
    });
  }

  __device__ __forceinline__ static void run(const SlabArguments<Op> &arguments) {
    // Without the attribute the wait ends at once, and this only lets the sum kernel start early.
    if constexpr (K::DEPENDENT || (Op::SUMS > 0 && SINCE_SM90)) griddep_wait_then_launch_dependents();
    if constexpr (K::CLUSTER == 1 || SINCE_SM90) {
      if constexpr (K::CLUSTER > 1 && Op::MEETINGS > 0) Meet::Inbox::open(K::thread());
      u32 meetings = 0;
      for_each_block<K>(arguments.word[fnt_slab_slabs], K::CLUSTER,
                        [&](Index slab) { run_slab(arguments, slab, meetings); });
    }
  }
};
