// A kernel's outputs against the reference, over a fixture's sample rows.
#pragma once

#include "check/fixture.h"

#define OTHER_BITS "the bits differ from those of contiguous operands"

// STATUS_FAILED names the worst element and its bound. Adds to the slack in `coverage`.
bool compare_with_reference(Fixture *fixture, Coverage *coverage, Error *error);
