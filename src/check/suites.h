// The full check, which every winner has passed: suites of scenarios, the cheapest first. JSON calls them `stages`.
#pragma once

#include "check/check.h"

extern const char *const SUITE_NAMES[SUITE_COUNT];

// The task at its own sizes and strides or, on the emulator, shrunk to a few rows.
Scenario tuned_scenario(const Task *task, const DeviceInfo *device, uint64_t seed);
bool check_variant(const Task *task, Kernels *kernels, uint64_t seed, CheckReport *report, Error *error);

// One of the spec's `check.files`, with the sizes that its tensors have.
bool read_check_file(Arena *arena, const Problem *problem, const char *path, Tensors *tensors, Sizes *sizes,
                     Error *error);
