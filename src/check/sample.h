// Which of a call's rows and columns are compared with the reference.
#pragma once

#include "ir/routine.h"
#include "tensor/element_map.h"

typedef struct {
  int64_t *rows, row_count;  // in order
  Columns columns;           // the same in each row. They are listed unless they are all of it.
} Sample;

typedef struct {
  uint64_t seed;
  int64_t rows;  // at least; more if they are narrow
  bool is_screening;
} SampleRequest;

Sample sample_new(Arena *arena, const Routine *routine, const Sizes *sizes, SampleRequest request);
