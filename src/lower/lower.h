// From a routine's graph to a program.
#pragma once

#include "lower/program.h"

// Fails, as bad input, for a formula whose groups nest too deeply to write out. The program then lacks only steps.
bool lower_routine(Arena *arena, const Routine *routine, const Sizes *sizes, Program *program, Error *error);
