#include "schedule/schedules.h"

#include <string.h>

#define DECLARATION(name) extern const Schedule name##_schedule;
EACH_SCHEDULE(DECLARATION)

#define ADDRESS(name) &name##_schedule,
const Schedule *const SCHEDULES[SCHEDULE_COUNT] = {EACH_SCHEDULE(ADDRESS)};

unsigned variant_schedules(const Variant *variant) {
  unsigned schedules = 1U << variant->on[AXIS_SCHEDULE];
  for (int i = 0; i < SCHEDULE_COUNT; i++) {
    const bool stands_in = variant_schedule(variant)->is_spatial
                               ? SCHEDULES[i]->is_spatial
                               : variant->on[AXIS_CLUSTER] > 1 && SCHEDULES[i]->stands_in_for_clusters;
    if (stands_in) schedules |= 1U << i;
  }
  return schedules;
}

bool variants_give_same_bits(const Variant *a, const Variant *b) {
  return a->on[AXIS_THREADS] == b->on[AXIS_THREADS] && a->on[AXIS_VECTOR] == b->on[AXIS_VECTOR] &&
         a->on[AXIS_CLUSTER] == b->on[AXIS_CLUSTER] &&
         strcmp(variant_schedule(a)->order_of_additions, variant_schedule(b)->order_of_additions) == 0;
}

unsigned variant_outer_dims(const Variant *variant, const Profile *profile) {
  const Schedule *schedule = variant_schedule(variant);
  return routine_sum_dims(profile->routine) | (schedule->outer_dims ? schedule->outer_dims(variant, profile) : 0);
}

int64_t variant_shared_bytes(const Variant *variant, const Profile *profile) {
  return variant_schedule(variant)->shared_bytes(variant, profile);
}
