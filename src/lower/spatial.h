// What lowering does differently for a spatial row, where a sweep may be a trip to memory and registers are scarce.
#pragma once

#include "lower/program.h"

// Whether a value with one for each column is better made again from its packed input than kept in fp32.
bool is_cheap_to_remake(const Routine *routine, NodeId id);
// The output that stores a kept value, or NO_OPERAND.
int output_holding(const Program *program, const KeptValue *kept);
// Whether a sweep that starts afresh should read back what earlier sweeps stored, and not replay them. It can if all
// that they keep is an output, as a residual sum is, and should if that is fewer bytes than their inputs.
bool resumes_from_outputs(const Program *program);
// A bit for each input that a sweep's own steps load.
uint64_t inputs_of_sweep(const Program *program, int sweep);
