// The onchip schedule: a block, or a cluster with one chunk to each block, loads a slab once and keeps it in registers
// through every sweep. A slab that does not fit, and a cluster on a GPU that has none, go to the chained schedule.

template <class K>
struct OnChip {
  using Op = typename K::Op;
  using Index = typename K::Index;
  using Meet = Meeting<K>;

  __device__ __forceinline__ static void run_slab(const SlabArguments<Op> &arguments, Index number) {
    const Slab<K> slab(arguments, number);
    const u32 chunk = block_index() % K::CLUSTER;
    Batch<K> batch(slab);
    batch.enter(chunk);
    batch.template fetch<Op::ALL_LOADS, /*EVICTS=*/false>();
    // A block may write to another's shared memory only once that one is running, and is done with the last slab.
    if constexpr (K::CLUSTER > 1) K::PACKED ? cluster_sync_relaxed() : cluster_sync();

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
      if constexpr (S < Op::MEETINGS) {
        Meet::template merge_block<S>(slots, totals);
        if constexpr (K::CLUSTER > 1) Meet::template merge_cluster<S>(totals);
        if (Meet::is_owner()) Meet::template settle<S>(Meet::row_io(slab, chunk == 0), row, totals);
      }
      if constexpr (S + 1 < Op::SWEEPS) {
        if (Meet::is_owner()) Meet::share(row, Meet::shared_values());
        block_sync();
        values.read(Meet::shared_values());
      }
    });
    write_sums_over_lanes(batch, sums);
    write_sums_over_lines(slab, chunk, sums);
  }

  __device__ __forceinline__ static void run(const SlabArguments<Op> &arguments) {
    if constexpr (K::DEPENDENT) griddep_wait_then_launch_dependents();
    if constexpr (K::CLUSTER == 1 || SINCE_SM90)
      for_each_block<K>(arguments.word[fnt_slab_slabs], K::CLUSTER, [&](Index slab) { run_slab(arguments, slab); });
  }
};
