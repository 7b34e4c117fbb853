// The variants worth trying for a task, most promising first.
#pragma once

#include "base/gpu.h"
#include "schedule/variant.h"

// Those that are legal, that the spec's `space` allows, and that do not look hopeless. Having none is bad input.
bool rank_variants(Arena *arena, const Task *task, const Profile *profile, const GpuLimits *gpu, Variants *ranked,
                   Error *error);
// Those that rank_variants gave, and then all that it left out, by cost.
Variants legal_variants(Arena *arena, const Task *task, const Profile *profile, const GpuLimits *gpu);
// Otherwise some schedule can always run it.
bool space_may_be_empty(const Task *task, const Profile *profile);
