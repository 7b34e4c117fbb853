// The operands of flux_gated_adaln, and its reference in double precision.
#pragma once

#include "flux_gated_adaln.h"
#include "tensor.h"

enum { COLUMNS = 3072 };

typedef struct {
  Tensor x, residual, gate, scale, shift, y, updated;
} Flux;

static inline void randomise_inputs(const Flux *flux) {
  const Tensor *inputs[] = {&flux->x, &flux->residual, &flux->gate, &flux->scale, &flux->shift};
  for (int i = 0; i < COUNT_OF(inputs); i++) randomise(inputs[i]);
}

static inline Flux new_flux(int64_t batches, int64_t tokens, int64_t row_stride) {
  const Flux flux = {strided_tensor("x", batches, tokens, COLUMNS, row_stride, 1, 0),
                     strided_tensor("residual", batches, tokens, COLUMNS, row_stride, 1, 0),
                     new_tensor("gate", batches, 1, COLUMNS),
                     new_tensor("scale", batches, 1, COLUMNS),
                     new_tensor("shift", batches, 1, COLUMNS),
                     strided_tensor("y", batches, tokens, COLUMNS, row_stride, 1, 0),
                     strided_tensor("updated", batches, tokens, COLUMNS, row_stride, 1, 0)};
  randomise_inputs(&flux);
  return flux;
}

static inline const int64_t *strides_unless_contiguous(const Tensor *tensor) {
  return tensor->strides[1] == COLUMNS && tensor->strides[2] == 1 ? NULL : tensor->strides;
}

static inline void launch(const Flux *flux, CUstream stream) {
  flux_gated_adaln_args a;
  memset(&a, 0, sizeof a);
  a.B = flux->x.sizes[0];
  a.T = flux->x.sizes[1];
  a.D = COLUMNS;
#define PASS(operand) \
  (a.operand = address_of(&flux->operand), a.operand##_strides = strides_unless_contiguous(&flux->operand))
  PASS(x), PASS(residual), PASS(gate), PASS(scale), PASS(shift), PASS(y), PASS(updated);
#undef PASS
  MUST(flux_gated_adaln(&a, stream));
}

// The norm starts from `updated` as it was stored, once that has passed, since a tie may round either way.
static inline void expect_right_row(const Flux *flux, int64_t row) {
  const int64_t batch = row / flux->x.sizes[1];
  double mean = 0, variance = 0;
  for (int d = 0; d < COLUMNS; d++) {
    const double gated = element(&flux->x, row, d) * element(&flux->gate, batch, d);
    expect_element(&flux->updated, row, d, gated + element(&flux->residual, row, d), 1);
    mean += element(&flux->updated, row, d) / COLUMNS;
  }
  for (int d = 0; d < COLUMNS; d++) variance += pow(element(&flux->updated, row, d) - mean, 2) / COLUMNS;
  for (int d = 0; d < COLUMNS; d++) {
    const double normal = (element(&flux->updated, row, d) - mean) / sqrt(variance + 1e-6);
    const double scaled = normal * (1 + element(&flux->scale, batch, d));
    expect_element(&flux->y, row, d, scaled + element(&flux->shift, batch, d), 1 + fabs(scaled));
  }
}

static inline void expect_right(const Flux *flux) {
  const Tensor *inputs[] = {&flux->x, &flux->residual, &flux->gate, &flux->scale, &flux->shift};
  for (int i = 0; i < COUNT_OF(inputs); i++) fetch(inputs[i]);
  fetch_output(&flux->y);
  fetch_output(&flux->updated);
  for (int64_t row = 0; row < row_count(&flux->y); row = next_row(&flux->y, row)) expect_right_row(flux, row);
}
