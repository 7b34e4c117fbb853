// What values an input is tested with.
#pragma once

#include "check/rig.h"

typedef enum { DATA_PLAIN, DATA_HARD, DATA_NOT_FINITE } DataKind;

// Fills in how `view` is drawn: as the spec's `check.data` says, or else to suit what the formula does with it.
void choose_data(const Task *task, int operand, DataKind kind, uint64_t seed, Probe *view);
// For an operand that is passed with the call.
float drawn_scalar(const Task *task, int operand, uint64_t seed);
