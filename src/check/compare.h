// A kernel's outputs against the reference, over a fixture's sample rows.
#pragma once

#include "check/fixture.h"

// How much the comparison could tell.
typedef struct {
  int64_t elements;
  int64_t slack;  // those that had more than one allowed value, or in fp32 a wide range, or had to be NaN
} Coverage;

// STATUS_FAILED names the worst element and its bound.
bool compare_with_reference(Fixture *fixture, Coverage *coverage, Error *error);
