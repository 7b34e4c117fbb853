// The cost model: a rough guess at how a variant will do, good enough to choose which ones to time. cost.h says what a
// cost is, and where the numbers come from.
#pragma once

#include "schedule/cost.h"

Workload workload_of(const Profile *profile, const Sizes *sizes, const GpuLimits *gpu);
// The one that makes loads of 16 bytes, if the routine's groups allow it.
int best_vector(const Profile *profile);
// About 1 for an ideal variant, and more for each thing against it.
double variant_cost(const Variant *variant, const Workload *workload);

extern const char *const TERM_NAMES[TERM_COUNT];
// What that adds to 1. The variant's schedule must be for this kind of row.
void variant_terms(const Variant *variant, const Workload *workload, double terms[TERM_COUNT]);
