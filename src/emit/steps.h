// A program's steps as C++ statements. templates/core/io.cuh and groups.cuh have the functions that they call.
#pragma once

#include "base/text.h"
#include "lower/program.h"

// One statement for each step.
void put_steps(Text *text, const Program *program, const StepList *list);
// The C++ type that holds a node's value. A rounded one stays packed, which takes fewer registers.
const char *type_of_value(const Program *program, NodeId id);
// One of the row's values, in fp32.
const char *row_value_text(Arena *arena, const Program *program, NodeId id);
