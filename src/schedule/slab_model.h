// The cost model for spatial rows: the terms that hold under both of their schedules.
#pragma once

#include "schedule/cost.h"

// The widest vector that the tuned sizes and strides allow the packed kernel.
int slab_aligned_vector(const Profile *profile, const Sizes *sizes);
double slab_cost(const Variant *variant, const Workload *workload);
