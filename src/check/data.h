// What values an input is tested with.
#pragma once

#include "check/rig.h"

typedef enum {
  DATA_PLAIN,
  DATA_HARD,        // rows that are tiny, large, far from zero, constant or lopsided
  DATA_NOT_FINITE,  // those, and rows with NaN and infinity
  DATA_CHANNELS,    // channels whose means differ widely
  DATA_BOUNDARY,    // boundary values; successive seeds take an input with a single value through them
  DATA_ZERO,        // these two spare the inputs that are drawn positive
  DATA_HUGE,
  DATA_ALL_ZERO,  // and these two do not
  DATA_ALL_HUGE,
} DataKind;

static inline bool has_row_kinds(DataKind kind) { return kind == DATA_HARD || kind == DATA_NOT_FINITE; }
// Fills in how `probe` is drawn: as the spec's `check.data` says, or else to suit what the formula does with it.
void choose_data(const Task *task, int operand, DataKind kind, uint64_t seed, Probe *probe);
// For an operand that is passed with the call.
float choose_scalar(const Task *task, int operand, DataKind kind, uint64_t seed);
static inline float drawn_scalar(const Task *task, int operand, uint64_t seed) {
  return choose_scalar(task, operand, DATA_PLAIN, seed);
}
// How many draws it takes for the inputs to meet their boundary values, alone and together.
int boundary_draws(const Task *task);
