// `show --costs`: what the cost model makes of each legal variant.
#pragma once

#include "base/gpu.h"
#include "spec/problem.h"

// Prints the task's best few as a table.
bool print_costs(const Task *task, const GpuLimits *gpu, Error *error);
// Adds them all to its result, as `variants`.
bool add_costs(const Task *task, const GpuLimits *gpu, cJSON *result, Error *error);
