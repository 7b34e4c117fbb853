// Where a block's threads meet after a sweep. Each row of the slab has a *team* of neighbouring lanes, which merges
// the states of all the threads, in an order that the variant fixes. The team's first thread *owns* the row: it alone
// computes the row's values, and shares those that the next sweep needs.

// The `io` through which the owner loads and stores a row's own values.
template <class K_>
struct RowIo {
  using K = K_;
  Place<K> place;
  bool stores;
};

template <int I, class K>
__device__ __forceinline__ float load_one(const RowIo<K> &io) {
  constexpr Operand operand = K::Op::operands[I];
  if constexpr (operand.role == SCALAR) {
    return float_of(io.place.arguments->of_operand(I, fnt_word_address));
  } else {
    if (!io.place.template has<I>()) return 0;
    return decode_element<operand.dtype>(LineAccess<K, I>::template load<false>(io.place.template address<I>()).word[0],
                                         0);
  }
}

template <int I, class K>
__device__ __forceinline__ void store(const RowIo<K> &io, const Bits<1> &bits) {
  if (io.stores && io.place.template has<I>())
    LineAccess<K, I>::template store<false>(io.place.template address<I>(), bits);
}

template <int I, class K>
__device__ __forceinline__ float is_given(const RowIo<K> &io) {
  return io.place.template has<I>() ? 1 : 0;
}

template <int DIM, class K>
__device__ __forceinline__ float size_of(const RowIo<K> &io) {
  return static_cast<float>(io.place.arguments->of_dim(DIM, fnt_word_size));
}

template <int DIM, class K>
__device__ __forceinline__ float index_of(const RowIo<K> &io) {
  return static_cast<float>(io.place.at[DIM]);
}

// Shared memory holds, as floats: a few words for the schedule; the rows' shared values; the *exchange*, which is
// [word][entry] for the entries of all threads; each thread's vector of each sum over lines; and a cluster's inbox,
// which is [half][word][block][row].
template <class K>
struct Meeting {
  using Op = typename K::Op;
  using Index = typename K::Index;

  // Where a line lies within one row, each warp first merges its own lanes and makes one entry. Otherwise each slot
  // is an entry, and a row has a run of SPAN of them in each walker.
  static constexpr int SPAN = K::ALONG ? 1 : Op::ROW_SPAN / K::RUN;
  static constexpr int ENTRIES = K::ALONG ? K::THREADS / 32 : K::THREADS * K::SLOTS;
  static constexpr int PARTS = K::ALONG ? ENTRIES : K::WALKERS * SPAN;  // of one row
  static constexpr int TEAM = 1 << LOG2_OF<LEAST<LEAST<32, K::THREADS / K::ROWS>, 2 * PARTS - 1>>;
  // How many states of each row the block's slots hold.
  static constexpr int FAN_IN = K::ALONG ? K::THREADS : PARTS;

  static constexpr int SCHEDULE_WORDS = 8;
  static constexpr int EXCHANGE = ROUNDED_UP<SCHEDULE_WORDS + Op::SHARED_VALUES * K::ROWS, PIECE_WORDS>;
  static constexpr int WALKERS_SUMS = EXCHANGE + ROUNDED_UP<Op::STATE_WORDS * ENTRIES, PIECE_WORDS>;
  static constexpr int INBOX = WALKERS_SUMS + BITS_SET_IN<K::FOLDS_LINES> * K::THREADS * K::V;
  static constexpr int INBOX_HALF = K::CLUSTER > 1 ? Op::STATE_WORDS *K::CLUSTER *K::ROWS : 0;
  static constexpr int SHARED_BYTES = (INBOX + 2 * INBOX_HALF) * BYTES_OF<FP32>;

  __device__ __forceinline__ static float *floats(int first) {
    return reinterpret_cast<float *>(shared_memory()) + first;
  }
  __device__ __forceinline__ static float *shared_values() { return floats(SCHEDULE_WORDS); }

  // Lanes past the last team do the last row's work again, so that their warp stays together.
  __device__ __forceinline__ static bool is_in_teams_warp() { return K::thread() < ROUNDED_UP<K::ROWS * TEAM, 32>; }
  __device__ __forceinline__ static u32 row() {
    return K::thread() < K::ROWS * TEAM ? K::thread() / TEAM : K::ROWS - 1;
  }
  __device__ __forceinline__ static bool is_owner() { return K::thread() < K::ROWS * TEAM && K::thread() % TEAM == 0; }

  // Which of its row's FAN_IN states a slot stands for.
  __device__ __forceinline__ static u32 part_of_slot(int slot) {
    return K::ALONG ? K::thread() : K::walker() * SPAN + (K::lane() * K::SLOTS + slot) % SPAN;
  }

  // Where a part of a row lies in the exchange: next to the row's other parts if the row has several in each walker,
  // and otherwise next to the neighbouring rows. Either way, neighbouring lanes take neighbouring words.
  __device__ __forceinline__ static u32 entry_of(u32 own_row, u32 part) {
    return SPAN > 1 ? own_row * PARTS + part : part * K::ROWS + own_row;
  }

  // A row past the end of the line reads as the slab's first does, and stores nothing.
  __device__ __forceinline__ static RowIo<K> row_io(const Slab<K> &slab, bool may_store) {
    if constexpr (K::ALONG) return {slab.origin, may_store};
    const Index first = slab.strip * K::STRIP, own = first + row() * Op::ROW_SPAN;
    const bool exists = own < slab.count(fnt_slab_length);
    return {slab.origin.along_line(exists ? own : first), may_store && exists};
  }

  // Gives each team its row's states for sweep S. The whole block must call it.
  template <int S>
  __device__ __forceinline__ static void merge_block(States<Op> *slots, States<Op> &totals) {
    float *exchange = floats(EXCHANGE);
    if constexpr (K::ALONG) {
      each_reduction<Op, S>([&](auto i) {
        State &own = slots[0].of[i.value];
        own = ReducerOf<Op, decltype(i)::value>::template merge<32, 1>([&](int) { return own; });
      });
      if (K::thread() % 32 == 0)
        slots[0].template each_word<S>(
            [&](int word, float value) { exchange[word * ENTRIES + K::thread() / 32] = value; });
    } else {
#pragma unroll
      for (int slot = 0; slot < K::SLOTS; slot++) {
        const u32 entry = SPAN > 1 ? entry_of(K::row_of_slot(slot), part_of_slot(slot)) : K::thread() * K::SLOTS + slot;
        if (K::walks())
          slots[slot].template each_word<S>([&](int word, float value) { exchange[word * ENTRIES + entry] = value; });
      }
    }
    block_sync();
    if (!is_in_teams_warp()) return;
    const auto part = [&](int turn) { return turn * TEAM + K::thread() % TEAM; };
    totals.template merge<S, TEAM, (PARTS + TEAM - 1) / TEAM>(
        [&](int turn) { return PARTS % TEAM == 0 || part(turn) < PARTS; },
        [&](int turn, int word) { return exchange[word * ENTRIES + entry_of(row(), part(turn))]; });
  }

  // Among the schedule's words. Each counts the bytes that arrive in its half.
  using Inbox = Inboxes<0>;

  // Each block sends its states to all, so none reads another's memory. `meeting` counts the block's earlier ones.
  template <int S>
  __device__ __forceinline__ static void merge_cluster(States<Op> &totals, u32 meeting) {
    const auto place = [&](int word, int block) {
      return INBOX + meeting % 2 * INBOX_HALF + (word * K::CLUSTER + block) * K::ROWS + row();
    };
    Inbox::before_sending(meeting);
    for (int peer = K::thread() % TEAM; K::thread() < K::ROWS * TEAM && peer < K::CLUSTER; peer += TEAM) {
      totals.template each_word<S>([&](int word, float value) {
        send_to_peer(peer, BYTES_OF<FP32> * place(word, block_index() % K::CLUSTER), value, Inbox::at(meeting));
      });
    }
    int words = 0;
    totals.template each_word<S>([&](int /*word*/, float /*value*/) { words++; });
    // With no states to send, a meeting is only there to order a row's loads before its stores.
    if (words == 0) return cluster_sync();
    Inbox::await(K::thread(), meeting, words * K::CLUSTER * K::ROWS, is_in_teams_warp());
    if (!is_owner()) return;
    totals.template merge<S, 1, K::CLUSTER>([](int) { return true; },
                                            [&](int block, int word) { return *floats(place(word, block)); });
  }

  // For an owner.
  __device__ __forceinline__ static void share(const typename Op::Row &own, float *to) {
    float values[MOST<Op::SHARED_VALUES, 1>];
    Op::share(own, values);
#pragma unroll
    for (int i = 0; i < Op::SHARED_VALUES; i++) to[i * K::ROWS + row()] = values[i];
  }

  // For an owner, after the meeting that ends sweep S. The row's own outputs are stored after the last meeting, when
  // no other block is left to read an input that they overwrite.
  template <int S>
  __device__ __forceinline__ static void settle(const RowIo<K> &io, typename Op::Row &own, const States<Op> &totals) {
    static_for<(S + 1 == Op::MEETINGS ? Op::SWEEPS : S + 1) + 1, S + 1>(
        [&](auto s) { Op::template settle<decltype(s)::value>(io, own, totals.of); });
  }

  // The row's values that need no reduction. The whole block must call it.
  __device__ __forceinline__ static void begin(const Slab<K> &slab, typename Op::Row &own, RowValues<K> &values) {
    if (is_owner()) Op::template settle<0>(row_io(slab, false), own, nullptr);
    if constexpr (Op::STARTS_FROM_ROW) {
      if (is_owner()) share(own, shared_values());
      block_sync();
      values.read(shared_values());
    }
  }
};

// The body of each kernel that runs a schedule.
template <template <class> class Schedule, class Op, class Settings>
__device__ __forceinline__ void run_slabs(const SlabArguments<Op> &arguments) {
  using K = SlabVariant<Op, Settings>;
  static_assert(Meeting<K>::SHARED_BYTES <= Settings::SHARED_BYTES, "src/schedule/slab.c asks for too little");
  Schedule<K>::run(arguments);
}
