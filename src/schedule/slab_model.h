// The part of the cost model, and of the usual values, that the schedules for spatial rows share.
#pragma once

#include "schedule/schedule.h"

// As a schedule's `is_usual`.
bool slab_is_usual(const Workload *workload, const Variant *so_far, Axis axis, int value);
// The widest vector that the tuned sizes and strides allow the packed kernel.
int slab_aligned_vector(const Profile *profile, const Sizes *sizes);
// The slabs that there are at the tuned sizes.
double slab_count(const Estimate *estimate);
double slab_cost(const Variant *variant, const Workload *workload);
