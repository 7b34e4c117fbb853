// Fair times on a noisy machine.
#pragma once

#include "base/error.h"

typedef bool Replay(void *const *recordings, int count, double *microseconds, Error *error);

// Each recording's median time. They take turns, so that drift slows all alike, in a new order each round, so
// that none always follows the same other; and a first round only warms them up. If `primed`, each turn is played
// twice and the second is timed, so that what it finds in the caches does not depend on the others.
bool race(Replay *replay, void *const *recordings, int count, int rounds, bool primed, double *medians, Error *error);
