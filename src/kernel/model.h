// A rough guess at a variant's speed, which decides only the order of trying.
#pragma once

#include "base/gpu.h"
#include "kernel/variant.h"

// About 1 for a variant that should run like a copy, and more for one that should not.
double variant_cost(const Variant *variant, const Profile *profile, const Sizes *sizes, const GpuLimits *gpu);
