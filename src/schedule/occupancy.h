// Occupancy: how many of a compiled kernel's blocks run at once.
#pragma once

#include "base/gpu.h"
#include "schedule/variant.h"

// On one multiprocessor, with this many registers a thread.
int blocks_per_sm(const Variant *variant, const Profile *profile, const GpuLimits *gpu, int registers);
// The same, but never more than the grid has to give each one.
int running_blocks(const Variant *variant, const Profile *profile, const Sizes *sizes, const GpuLimits *gpu,
                   int registers);
