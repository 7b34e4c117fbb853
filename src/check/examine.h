// One scenario's verdict on a variant.
#pragma once

#include "check/compare.h"

// Makes the launcher take the scenario's grid, its fallback and any size that it calls free.
void adapt_launcher(Kernels *kernels, const Scenario *scenario);

// Runs it over NaN and again over another filler. Its outputs must match the reference, be written in full, and
// have the same bits each time; nothing else may change. After a failure the fixture is spoilt.
// `checksum` is of the outputs' values, wherever they lie.
bool examine(Fixture *fixture, Kernels *kernels, Coverage *coverage, uint64_t *checksum, Error *error);
