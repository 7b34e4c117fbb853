// Dropout's random numbers, as docs/formulas.md defines them.
#pragma once

#include <stdint.h>

// From 0 to 65535, for the element at this position in the shape.
unsigned random_number(uint64_t seed, int dropout, uint64_t position);
