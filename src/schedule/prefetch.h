// When fetching later rows into L2 pays, and what the cost model makes of it.
#pragma once

#include "schedule/cost.h"

bool prefetch_may_pay(const Workload *workload, int mib);
// Whether it prefetches with no fixed grid, whose ring would keep memory busy anyway.
bool relies_on_prefetch(const Variant *variant);
// Of its distance, or of doing without where it may pay.
double prefetch_cost(const Variant *variant, const Workload *workload);
