// The chained schedule, which takes a row of any length and lets the whole GPU share it. A block does one sweep of one
// chunk, and reads the chunk afresh for it. All sweeps are in one launch, so that a slab's next sweep can follow while
// L2 still has the slab.
//
// A chunk's states go up a tree in the workspace. Whichever block finishes a node's last child merges all the
// children, in their own order, so the bits do not depend on timing. The root's block publishes the rows' values, and
// the blocks of the next sweep wait for them.
//
// That cannot hang, however few blocks the GPU runs at once. A block's work is decided by a ticket that it takes once
// it is running, and it waits only for work with earlier tickets.

template <class K>
struct Chained {
  using Op = typename K::Op;
  using Index = typename K::Index;
  using Meet = Meeting<K>;
  using Row = typename Op::Row;
  static_assert(Meet::FAN_IN >= 2 && sizeof(Row) <= Op::ROW_WORDS * sizeof(float));

  // It lies in the schedule's words of shared memory.
  struct Work {
    u64 slab, chunk;
    int sweep, is_last_child;
  };
  static_assert(sizeof(Work) <= Meet::SCHEDULE_WORDS * sizeof(float));
  __device__ __forceinline__ static Work &work() { return *reinterpret_cast<Work *>(shared_memory()); }

  // The first counter gives out tickets. Then each slab has one of the meetings that it has published, and one for
  // each node of its tree, of the children that have arrived there in all meetings.
  __device__ __forceinline__ static u64 *counters(const Slab<K> &slab) {
    return slab.arguments().template part<u64>(0) + 1 +
           static_cast<u64>(slab.number) * (slab.count(fnt_slab_nodes) - slab.count(fnt_slab_chunks) + 1);
  }
  // The shared values, and then the whole of each row's.
  __device__ __forceinline__ static float *published(const Slab<K> &slab) {
    return slab.arguments().template part<float>(slab.arguments().word[fnt_slab_published]) +
           static_cast<u64>(slab.number) * ((Op::SHARED_VALUES + Op::ROW_WORDS) * K::ROWS);
  }
  __device__ __forceinline__ static Row &published_row(const Slab<K> &slab) {
    return *reinterpret_cast<Row *>(published(slab) + Op::SHARED_VALUES * K::ROWS + Meet::row() * Op::ROW_WORDS);
  }
  __device__ __forceinline__ static float &node_word(const Slab<K> &slab, int word, Index node, u32 row) {
    const u64 place = (static_cast<u64>(slab.number) * Op::STATE_WORDS + word) * slab.count(fnt_slab_nodes) + node;
    return slab.arguments().template part<float>(slab.arguments().word[fnt_slab_tree])[place * K::ROWS + row];
  }

  // With no lag, slabs go one by one. Their sweeps go to and fro, to find in L2 what the last one left there. The
  // `deferred` chunks that end a slab change places with the next one's first sweep, and so fill the wait after it.
  __device__ __forceinline__ static void slab_by_slab(const SlabArguments<Op> &arguments, Index ticket, Work &own) {
    const Index chunks = arguments.word[fnt_slab_chunks];
    const Index deferred = arguments.word[fnt_slab_deferred];
    const auto turn_of = [&](Index place) {
      return quotient<K>(place, chunks, arguments.word[fnt_slab_chunks_divider]);
    };
    const auto starts_later_slab = [&](Index turn) {
      return turn % Op::SWEEPS == 0 && turn > 0 &&
             turn / Op::SWEEPS < static_cast<Index>(arguments.word[fnt_slab_slabs]);
    };
    const Index place = starts_later_slab(turn_of(ticket + deferred)) ? ticket + deferred
                        : starts_later_slab(turn_of(ticket))          ? ticket - chunks
                                                                      : ticket;
    const Index turn = turn_of(place), chunk = place - turn * chunks;
    own.slab = turn / Op::SWEEPS;
    own.sweep = turn % Op::SWEEPS;
    own.chunk = own.sweep % 2 ? chunks - 1 - chunk : chunk;
  }

  // Otherwise the chunks of all slabs are one sequence, and each sweep goes along it `lag` chunks behind the one
  // before. In each round, every sweep that has begun and not ended takes a ticket.
  __device__ __forceinline__ static void side_by_side(const SlabArguments<Op> &arguments, Index ticket, Work &own) {
    const Index chunks = arguments.word[fnt_slab_chunks], lag = arguments.word[fnt_slab_lag];
    const Index all = chunks * static_cast<Index>(arguments.word[fnt_slab_slabs]);
    Index round = 0;
    u32 ended = 0, begun = 1;
    for (;;) {
      const Index next_end = all + ended * lag, next_start = begun < Op::SWEEPS ? begun * lag : next_end;
      const Index change = next_start < next_end ? next_start : next_end, tickets = (change - round) * (begun - ended);
      if (ticket < tickets) break;
      ticket -= tickets;
      round = change;
      begun += begun < Op::SWEEPS && change == next_start;
      ended += change == next_end;
    }
    own.sweep = ended + ticket % (begun - ended);
    const Index place = round + ticket / (begun - ended) - own.sweep * lag;
    const Index slab = quotient<K>(place, chunks, arguments.word[fnt_slab_chunks_divider]);
    own.slab = slab;
    own.chunk = place - slab * chunks;
  }

  // Takes a chunk's states up the tree. True in the one block that reaches the root, whose `totals` are the rows'.
  template <int S>
  __device__ __forceinline__ static bool climb(const Slab<K> &slab, Index node, States<Op> *slots, States<Op> &totals) {
    const Index chunks = slab.count(fnt_slab_chunks);
#pragma unroll 1
    for (Index first = 0, nodes = chunks;; first += nodes, nodes = (nodes + Meet::FAN_IN - 1) / Meet::FAN_IN) {
      Meet::template merge_block<S>(slots, totals);
      if (nodes == 1) return true;
      if (Meet::is_owner())
        totals.template each_word<S>(
            [&](int word, float value) { node_word(slab, word, first + node, Meet::row()) = value; });
      node /= Meet::FAN_IN;
      const Index eldest = node * Meet::FAN_IN,
                  children = nodes - eldest < Meet::FAN_IN ? nodes - eldest : Meet::FAN_IN;
      block_sync();
      if (K::thread() == 0)
        work().is_last_child =
            count_arrival(counters(slab) + 1 + (first + nodes - chunks) + node) + 1 == children * (S + 1);
      block_sync();
      if (!work().is_last_child) return false;
#pragma unroll
      for (int slot = 0; slot < K::SLOTS; slot++) {
        slots[slot] = States<Op>::start();
        if (Meet::part_of_slot(slot) >= children) continue;
        slots[slot].template each_word<S>([&](int word, float &value) {
          value = node_word(slab, word, first + eldest + Meet::part_of_slot(slot), K::row_of_slot(slot));
        });
      }
    }
  }

  template <int S>
  __device__ __forceinline__ static void publish(const Slab<K> &slab, const States<Op> &totals) {
    if (Meet::is_owner()) {
      const RowIo<K> io = Meet::row_io(slab, true);
      Row row = {};
      if constexpr (S == 0) {
        Op::template settle<0>(io, row, nullptr);
      } else {
        row = published_row(slab);
      }
      Meet::template settle<S>(io, row, totals);
      if constexpr (S + 1 < Op::SWEEPS) Meet::share(row, published(slab));
      if constexpr (S + 1 < Op::MEETINGS) published_row(slab) = row;
    }
    if constexpr (S + 1 < Op::SWEEPS) {
      block_sync();
      if (K::thread() == 0) announce_count(counters(slab), S + 1);
    }
  }

  // Unless the op resumes from its outputs, a sweep replays those before it and only the last one stores. So an output
  // may overwrite an input.
  template <int S>
  __device__ __forceinline__ static void run_chunk(const Slab<K> &slab, Index chunk) {
    constexpr bool LAST = S == Op::SWEEPS - 1, EVICTS = LAST && S > 0, STORES = LAST || Op::RESUMES;
    constexpr int FIRST = Op::RESUMES ? S : 0;
    constexpr bool IS_LAST_READ = Op::SWEEPS > 1 && STORES;
    // The others are in L2 if they can be.
    constexpr u64 NEW_LOADS = Op::fresh_loads[S] & ~(S > 0 ? Op::fresh_loads[MOST<S - 1, 0>] : 0);
    const Index turns = slab.count(fnt_slab_turns);
    Batch<K> batch(slab);
    batch.enter(chunk * turns);
    // The loads overlap the wait, unless they are of what the sweep before stores.
    constexpr bool LOADS_FIRST = S == 0 || !Op::RESUMES;
    if constexpr (LOADS_FIRST) batch.template fetch<Op::fresh_loads[S], IS_LAST_READ>();

    RowValues<K> values = {};
    if constexpr (S > 0) {
      if (K::thread() == 0) await_count(counters(slab), S);
      block_sync();
      if constexpr (!LOADS_FIRST) batch.template fetch<Op::fresh_loads[S], IS_LAST_READ>();
      values.read(published(slab));
    } else if constexpr (Op::STARTS_FROM_ROW) {
      Row row = {};
      Meet::begin(slab, row, values);
    }
    States<Op> slots[K::SLOTS], totals = States<Op>::start();
#pragma unroll
    for (int slot = 0; slot < K::SLOTS; slot++) slots[slot] = totals;
    OwnSums<K> sums = {};

#pragma unroll 1
    for (Index turn = 1;; turn++) {
      if (turn < turns) prefetch_batch<K, NEW_LOADS>(slab, chunk * turns + turn);
      if constexpr (Op::RESUMES) batch.template resume<S>(sums);
      batch.template sweep<FIRST, S, STORES, EVICTS>(values, slots, sums);
      write_sums_over_lanes<S>(batch, sums);
      if (turn == turns) break;
      batch.enter(chunk * turns + turn);
      batch.template fetch<Op::fresh_loads[S], IS_LAST_READ>();
    }
    write_sums_over_lines<S>(slab, chunk, sums);
    if constexpr (S < Op::MEETINGS) {
      if (climb<S>(slab, chunk, slots, totals)) publish<S>(slab, totals);
    }
  }

  __device__ __forceinline__ static void run(const SlabArguments<Op> &arguments) {
    // It is launched as a dependent of the kernel that clears the counters.
    if constexpr (SINCE_SM90) griddep_wait_then_launch_dependents();
    const u64 tickets = arguments.word[fnt_slab_slabs] * arguments.word[fnt_slab_chunks] * Op::SWEEPS;
    for_each_block<K>(tickets, 1, [&](Index /*block*/) {
      if (K::thread() == 0) {
        const Index ticket = take_ticket(arguments.template part<u64>(0));
        arguments.word[fnt_slab_lag] ? side_by_side(arguments, ticket, work())
                                     : slab_by_slab(arguments, ticket, work());
      }
      block_sync();
      const Slab<K> slab(arguments, work().slab);
      const Index chunk = work().chunk;
      const int sweep = work().sweep;
      static_for<Op::SWEEPS>([&](auto s) {
        if (sweep == s.value) run_chunk<decltype(s)::value>(slab, chunk);
      });
    });
  }
};

// The workspace comes in any state, so a kernel ahead of the chained one clears its counters.
template <class Op>
__device__ __forceinline__ void clear_counters(const SlabArguments<Op> &arguments) {
  if constexpr (SINCE_SM90) griddep_wait_then_launch_dependents();
  const u64 count = arguments.word[fnt_slab_counters], threads = static_cast<u64>(block_count()) * fnt_clear_threads;
  for (u64 i = static_cast<u64>(block_index()) * fnt_clear_threads + thread_index(); i < count; i += threads)
    arguments.template part<u64>(0)[i] = 0;
}
