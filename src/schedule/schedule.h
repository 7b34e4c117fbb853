// What a schedule's file must say about it. resident.c is the simplest.
#pragma once

#include "schedule/cost.h"

// Which inputs a thread loads ahead into registers: `Hold` in templates/core/variant.cuh.
typedef enum { HOLD_OVERWRITTEN, HOLD_STREAMED, HOLD_ALL } Hold;

// A schedule is a way to bring rows to threads. Its device code is templates/schedules/NAME.cuh, and all that the host
// knows of it is one of these, called NAME_schedule, in NAME.c. The rest of the program reaches it through schedules.h.
// What holds for every schedule is in legality.c, space.c and model.c, and is not repeated here.
typedef struct {
  // The struct in its template.
  const char *device_struct;
  // It is for spatial rows, and only for them. Then `hold` and `held_vectors` are not asked.
  bool is_spatial;
  // Schedules with the same words here add up a row in the same order, at the same threads, vector and cluster.
  const char *order_of_additions;
  // Its template defines `WithoutClusters`, which runs every schedule's clusters on a GPU that has none.
  bool stands_in_for_clusters;
  // It takes a `keep`.
  bool has_stash;
  // Its template has `loads=ahead` and `sums=overlapped`.
  bool overlaps_rows_and_sums;
  // What waiting at a cluster's barrier costs it, where bandwidth decides.
  double cluster_cost;

  // Why it cannot run the variant, or null if it can.
  const char *(*objection)(const Variant *variant, const Profile *profile);
  // Whether a search tries this value on an axis that is not pinned. Of `so_far`, only the axes that come earlier in
  // space.c's ORDER are set.
  bool (*is_usual)(const Workload *workload, const Variant *so_far, Axis axis, int value);

  Hold (*hold)(const Variant *variant);
  // The most that a block needs on any GPU. A kernel does not compile if its template's SHARED_BYTES is more.
  int64_t (*shared_bytes)(const Variant *variant, const Profile *profile);
  // The leading dimensions that must stay the same within a block, besides those that sums over rows keep. May be null.
  unsigned (*outer_dims)(const Variant *variant, const Profile *profile);

  // How many of its vectors a thread has in registers at once.
  int64_t (*held_vectors)(const Variant *variant, const Profile *profile);
  // Adds its own terms to the cost that model.c has begun. It is also asked about variants that it objects to.
  void (*add_cost)(const Estimate *estimate, double *cost);
} Schedule;
