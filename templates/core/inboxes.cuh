// Where a block awaits what its cluster sends at each meeting: two inboxes, from byte START of shared memory. They take
// turns, since a block can be one meeting ahead of another, but not two. `meeting` counts the block's earlier ones.
template <int START>
struct Inboxes {
  static constexpr int BYTES = 2 * MBARRIER_BYTES;

  __device__ __forceinline__ static int at(u32 meeting) { return START + meeting % 2 * MBARRIER_BYTES; }

  // A block may send to another only once that one has done this. The wait is put off until there is something to send.
  __device__ __forceinline__ static void open(int thread) {
    if (thread == 0) {
      inbox_init(at(0));
      inbox_init(at(1));
    }
    cluster_arrive();
  }

  __device__ __forceinline__ static void before_sending(u32 meeting) {
    if (meeting == 0) cluster_wait();
  }

  // Every thread calls it, and one that `reads` waits until the cluster's blocks have sent so many floats in all.
  __device__ __forceinline__ static void await(int thread, u32 meeting, int floats, bool reads) {
    if (thread == 0) inbox_expect(at(meeting), BYTES_OF<FP32> * floats);
    inbox_wait(at(meeting), meeting / 2 % 2, reads);
  }
};
