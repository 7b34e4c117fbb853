// A kernel's body: one schedule over the grid. The launcher gives it SHARED_BYTES of shared memory.

template <template <class> class Schedule, class K, int SHARED_BYTES>
__device__ __forceinline__ void run_grid(const Arguments<typename K::Op> &arguments) {
  static_assert(Schedule<K>::SHARED_BYTES == SHARED_BYTES);
  if constexpr (K::PACKED) {
    Schedule<K>::run(arguments, block_index());
  } else {
    // There may be more blocks than a grid can have.
    for (i64 block = block_index(); block < arguments.word[fnt_word_blocks]; block += block_count()) {
      Schedule<K>::run(arguments, block);
      block_sync();
    }
  }
}
