// A row in registers: loaded once, and kept there through all of its reductions.

// A thread's share of one row: a fragment for each of its steps. A schedule calls `request`, `fetch_direct`, `receive`
// and `compute` for each row, and `fetch<REUSED>` whenever the operands that rows share change.
template <class K>
struct HeldRow {
  using Op = typename K::Op;
  Fragment<K> fragments[K::STEPS];
  Realign<K> realign;

  __device__ __forceinline__ HeldRow() {
#pragma unroll
    for (int step = 0; step < K::STEPS; step++) fragments[step].place(step);
  }

  template <Role ROLE>
  __device__ __forceinline__ void fetch(const Site<K> &site) {
#pragma unroll
    for (int step = 0; step < K::STEPS; step++) fragments[step].template fetch<ROLE>(site);
  }

  // Whatever comes between this and `receive` overlaps the wait for memory.
  __device__ __forceinline__ void request(const Site<K> &site) {
    if constexpr (K::COPY == COPY_REALIGN) {
      realign.request(site);
    } else {
      fetch<STREAMED>(site);
    }
  }

  __device__ __forceinline__ void fetch_direct(Site<K> &site) {
    follow_indexes(site);
    fetch<DIRECT>(site);
  }

  __device__ __forceinline__ void receive(const Site<K> &site) {
    if constexpr (K::COPY == COPY_REALIGN) realign.receive(site, fragments);
  }

  // Where a row just spills into a last step, the branch costs less than what most warps would waste on it.
  __device__ __forceinline__ static bool warp_sits_out(int step) {
    constexpr int LAST = K::STEPS - 1, LEFT = K::VECTORS - LAST * K::THREADS;
    constexpr int IN_BUSY_WARPS = ROUNDED_UP<LEFT, 32>;
    constexpr bool MOST_IDLE = K::CLUSTER == 1 && LAST > 0 && 2 * IN_BUSY_WARPS <= K::THREADS;
    return MOST_IDLE && step == LAST && K::thread_in_row() >= IN_BUSY_WARPS;
  }

  // All the op's sweeps. `half` is the half of the reducer's shared memory to use: successive rows must alternate.
  __device__ __forceinline__ void compute(const Site<K> &site, int half) {
    using Live = Io<K, /*ACCUMULATES_=*/true, /*STORES_=*/true>;
    typename Op::Row row;
    float totals[TOTALS_OF<Op>];
    start_reductions<Op>(totals);
    static_for<Op::SWEEPS>([&](auto s) {
      constexpr int S = decltype(s)::value;
      Op::template settle<S>(Live(site, fragments[0], totals), row, totals);
#pragma unroll
      for (int step = 0; step < K::STEPS; step++) {
        if (!warp_sits_out(step)) Op::template sweep<S>(Live(site, fragments[step], totals), fragments[step].keep, row);
      }
      RowReducer<K>::template finish<S>(totals, half);
    });
    Op::template settle<Op::SWEEPS>(Live(site, fragments[0], totals), row, totals);
    if constexpr (Op::DEFERS_STORES) {
      block_sync();
#pragma unroll
      for (int step = 0; step < K::STEPS; step++) fragments[step].write_deferred(site, step == 0);
    }
    if constexpr (K::COPY == COPY_REALIGN) Realign<K>::send(site);
  }
};
