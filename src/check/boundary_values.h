// The values of an input at which a condition changes sides, such as 0 for a mask. Random data would miss them.
#pragma once

#include "check/rig.h"

// Fills in those of `probe`: each such value, with a neighbour on either side.
void find_boundary_values(const Task *task, int operand, Probe *probe);
// The size of the dimension whose index the input is compared with, as a label or a length is; 0 if there is none.
int64_t size_compared_with(const Task *task, int operand);
