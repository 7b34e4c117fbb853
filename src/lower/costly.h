// A row that is streamed has its earlier sweeps replayed after each reduction. These are the values that are better
// fetched from shared memory then, if the variant has room for them.
#pragma once

#include "lower/program.h"

// Fills in `program->costly_bytes`, and marks the steps that make them.
void find_costly_values(Arena *arena, Program *program);
