// The cost model's terms for a fixed grid over ordinary rows.
#pragma once

#include "schedule/cost.h"

// A cluster lies within one of the GPU's groups of multiprocessors (GPCs), so large ones leave some idle.
int usable_multiprocessors(const GpuLimits *gpu, int cluster);
// As the launcher plans it.
GridShape grid_shape(const Variant *variant, const Workload *workload);
// Fills in the terms from TERM_GRID to TERM_SUM_KERNEL.
void grid_terms(const Estimate *estimate, double *terms);
