// What the files of coexist.c share.
#pragma once

#include "tensor.h"

#define CALL(op, input, output) \
  do {                          \
    op##_args a;                \
    memset(&a, 0, sizeof a);    \
    a.M = row_count(input);     \
    a.D = (input)->sizes[2];    \
    a.x = address_of(input);    \
    a.y = address_of(output);   \
    MUST(op(&a, new_stream())); \
  } while (0)

void rescale_with_same_header(const Tensor *x, const Tensor *y);
void rescale_with_other_formula(const Tensor *x, const Tensor *y);
