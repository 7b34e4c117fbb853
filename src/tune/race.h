// Fair times on a noisy machine.
#pragma once

#include "base/error.h"

typedef bool Replay(void *const *recordings, int count, double *microseconds, Error *error);

// Each recording's median time. They take turns, so that drift slows all alike, in a new order each round, so
// that none always follows the same other; and a first round only warms them up.
bool race(Replay *replay, void *const *recordings, int count, int rounds, double *medians, Error *error);
