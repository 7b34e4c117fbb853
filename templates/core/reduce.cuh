// Reductions along a row, as an all-reduce in four levels: a thread folds its own columns, a warp joins its lanes by
// shuffles, a block joins its warps through shared memory, and a cluster joins its blocks through distributed shared
// memory. The order is fixed by the variant's threads, vector and cluster alone, so there are no atomics.

// The block and cluster levels, for variant K. Its shared memory comes first in the block's: as floats,
//   [half][reduction][warp of the block], then [half][reduction][row of the block][block of the cluster],
// and then a cluster's two inboxes. That is double buffering. A block that takes row after row alternates between the
// halves, and so needs just one barrier a sweep: no thread can be two rows ahead of another.
template <class K>
struct RowReducer {
  using Op = typename K::Op;
  static constexpr int WARPS = K::THREADS / 32, BLOCK_WARPS = K::BLOCK / 32;
  static constexpr int WARP_PARTIALS = WARPS > 1 ? 2 * Op::REDUCTIONS *BLOCK_WARPS : 0;
  static constexpr int BLOCK_PARTIALS = K::BLOCKS_MEET ? 2 * Op::REDUCTIONS * K::ROWS * K::CLUSTER : 0;
  static constexpr int INBOXES = ROUNDED_UP<(WARP_PARTIALS + BLOCK_PARTIALS) * BYTES_OF<FP32>, PIECE_BYTES>;
  static constexpr int SHARED_BYTES = INBOXES + (K::BLOCKS_MEET ? Inboxes<INBOXES>::BYTES : 0);
  int half = 0;
  u32 meetings = 0;  // of the cluster, so far

  __device__ __forceinline__ void next_row() { half ^= 1; }

  __device__ __forceinline__ float *warp_partials(int reduction) const {
    return reinterpret_cast<float *>(shared_memory()) + (half * Op::REDUCTIONS + reduction) * BLOCK_WARPS +
           K::row_in_block() * WARPS;
  }

  template <int I>
  __device__ __forceinline__ static float about_maximum(const float *totals, float sum, float pivot) {
    return Exponentials::rescaled(sum, pivot, Exponentials::pivot_at(totals[ReducerOf<Op, I>::MAXIMUM]));
  }

  // Each thread reads a few partials for itself. Of more, each lane reads one and the warp joins them.
  // `partials_of(reduction)` says where they lie.
  template <int I, int COUNT, class PartialsOf>
  __device__ __forceinline__ static float reduce_partials(const float *totals, const PartialsOf &partials_of) {
    using Reducer = ReducerOf<Op, I>;
    const float *partials = partials_of(I);
    const auto partial = [&](int i) {
      if constexpr (Reducer::HAS_PIVOT) {
        return about_maximum<I>(totals, partials[i], Exponentials::pivot_at(partials_of(Reducer::MAXIMUM)[i]));
      } else {
        return partials[i];
      }
    };
    constexpr int MOST_IN_SERIES = Reducer::HAS_PIVOT ? 2 : 8;
    if constexpr (COUNT > MOST_IN_SERIES) {
      constexpr int LANES = 2 << LOG2_OF<COUNT - 1>;
      const int own = thread_index() % LANES;
      return warp_reduce<Reducer, LANES>(own < COUNT ? partial(own) : Reducer::identity());
    } else {
      float total = partial(0);
#pragma unroll
      for (int i = 1; i < COUNT; i++) total = Reducer::join(total, partial(i));
      return total;
    }
  }

  // A block may write to another's shared memory only once that one is running.
  __device__ __forceinline__ static void join_cluster() {
    if constexpr (K::MEETS_BY_INBOX) {
      Inboxes<INBOXES>::open(thread_index());
    } else if constexpr (K::BLOCKS_MEET) {
      cluster_sync_relaxed();
    }
  }

  // Each block sends its totals to all, so none reads another's memory and any may end first.
  template <int S>
  __device__ __forceinline__ void cluster_reduce(float *totals) {
    const auto first_partial = [&](int reduction) {
      return WARP_PARTIALS + ((half * Op::REDUCTIONS + reduction) * K::ROWS + K::row_in_block()) * K::CLUSTER;
    };
    if constexpr (K::MEETS_BY_INBOX) Inboxes<INBOXES>::before_sending(meetings);
    int words = 0;
    each_reduction<Op, S>([&](auto i) {
      const int offset = BYTES_OF<FP32> * (first_partial(i.value) + K::cluster_rank()), peer = K::thread_in_row();
      words++;
      if (peer >= K::CLUSTER) return;
      if constexpr (K::MEETS_BY_INBOX) {
        send_to_peer(peer, offset, totals[i.value], Inboxes<INBOXES>::at(meetings));
      } else {
        store_to_peer(peer, offset, totals[i.value]);
      }
    });
    if constexpr (K::MEETS_BY_INBOX) {
      Inboxes<INBOXES>::await(thread_index(), meetings, words * K::ROWS * K::CLUSTER, /*reads=*/true);
      meetings++;
    } else {
      cluster_sync();
    }
    each_reduction<Op, S>([&](auto i) {
      constexpr int I = decltype(i)::value;
      totals[I] = reduce_partials<I, K::CLUSTER>(
          totals, [&](int reduction) { return reinterpret_cast<float *>(shared_memory()) + first_partial(reduction); });
    });
  }

  // After sweep S: turns each thread's partials in `totals` into the row's totals. The whole block must call it.
  template <int S>
  __device__ __forceinline__ void finish(float *totals) {
    bool any = false;
    each_reduction<Op, S>([&](auto i) {
      constexpr int I = decltype(i)::value;
      if constexpr (ReducerOf<Op, I>::HAS_PIVOT)
        totals[I] = about_maximum<I>(totals, totals[I], totals[PIVOT_OF<Op, I>]);
      totals[I] = warp_reduce<ReducerOf<Op, I>, K::LANES>(totals[I]);
      if (WARPS > 1 && thread_index() % 32 == 0) warp_partials(I)[K::thread_in_row() / 32] = totals[I];
      any = true;
    });
    if (!any) return;
    if constexpr (WARPS > 1) {
      block_sync();
      each_reduction<Op, S>([&](auto i) {
        constexpr int I = decltype(i)::value;
        totals[I] = reduce_partials<I, WARPS>(totals, [&](int reduction) { return warp_partials(reduction); });
      });
    }
    if constexpr (K::BLOCKS_MEET) cluster_reduce<S>(totals);
  }
};
