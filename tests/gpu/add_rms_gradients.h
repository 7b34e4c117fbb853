// The operands of add_rms_backward, and its reference in double precision.
#pragma once

#include "add_rms.h"
#include "tensor.h"

enum { COLUMNS = 3072 };

// A gradient with no rows is passed as null.
typedef struct {
  Tensor updated, weight, grad_y, grad_updated, grad_x, grad_residual, grad_weight, workspace;
} Backward;

static inline Tensor null_gradient(void) { return new_tensor("a null gradient", 1, 0, COLUMNS); }

static inline Tensor rows_of(const char *name, int64_t rows, int64_t row_stride) {
  return strided_tensor(name, 1, rows, COLUMNS, row_stride, 1, 0);
}

static inline Tensor random_rows(const char *name, int64_t rows, int64_t row_stride) {
  const Tensor tensor = rows_of(name, rows, row_stride);
  randomise(&tensor);
  return tensor;
}

static inline add_rms_backward_args sized_arguments(int64_t rows) {
  add_rms_backward_args a;
  memset(&a, 0, sizeof a);
  a.M = rows;
  a.D = COLUMNS;
  return a;
}

// One tensor is both incoming gradients, and one both of the equal ones. The workspace has exactly the stated size.
// It and the gradients start out as NaN.
static inline Backward sharing_backward(int64_t rows, int64_t row_stride) {
  const add_rms_backward_args sizes = sized_arguments(rows);
  const int64_t workspace = (int64_t)(add_rms_backward_workspace(&sizes) / sizeof(uint16_t));
  Backward pass;
  pass.updated = random_rows("updated", rows, row_stride);
  pass.weight = random_rows("weight", 1, COLUMNS);
  pass.grad_y = pass.grad_updated = random_rows("grad_y", rows, row_stride);
  pass.grad_x = pass.grad_residual = rows_of("grad_x", rows, row_stride);
  pass.grad_weight = rows_of("grad_weight", 1, COLUMNS);
  pass.workspace = new_tensor("the workspace", 1, workspace > 0, workspace);
  return pass;
}

// Each has a tensor and a stride of its own.
static inline Backward new_backward(int64_t rows) {
  Backward pass = sharing_backward(rows, COLUMNS);
  pass.grad_updated = random_rows("grad_updated", rows, COLUMNS + 8);
  pass.grad_residual = rows_of("grad_residual", rows, COLUMNS + 16);
  return pass;
}

static inline void launch(const Backward *pass, CUstream stream) {
  add_rms_backward_args a = sized_arguments(row_count(&pass->updated));
#define PASS(operand, rank) \
  (a.operand = address_of(&pass->operand), a.operand##_strides = &pass->operand.strides[3 - (rank)])
  PASS(updated, 2), PASS(grad_y, 2), PASS(grad_updated, 2), PASS(grad_x, 2), PASS(grad_residual, 2);
  PASS(weight, 1), PASS(grad_weight, 1);
#undef PASS
  a.workspace = address_of(&pass->workspace);
  MUST(add_rms_backward(&a, stream));
}

static inline double incoming(const Tensor *gradient, int64_t row, int column) {
  return row_count(gradient) ? element(gradient, row, column) : 0;
}

static inline void expect_gradient(const Tensor *gradient, int64_t row, int column, double wanted, double magnitude) {
  if (row_count(gradient)) expect_element(gradient, row, column, wanted, magnitude);
}

// Adds the row's terms of grad_weight to `sums`, and their sizes to `magnitudes`.
static inline void expect_right_row(const Backward *pass, int64_t row, double *sums, double *magnitudes) {
  double squares = 0, products = 0;
  for (int d = 0; d < COLUMNS; d++) {
    const double value = element(&pass->updated, row, d);
    squares += value * value / COLUMNS;
    products += value * incoming(&pass->grad_y, row, d) * element(&pass->weight, 0, d) / COLUMNS;
  }
  const double rstd = 1 / sqrt(squares + 1e-6);
  for (int d = 0; d < COLUMNS; d++) {
    const double normal = element(&pass->updated, row, d) * rstd, grad_y = incoming(&pass->grad_y, row, d);
    const double through_norm = (grad_y * element(&pass->weight, 0, d) - normal * products * rstd) * rstd;
    const double wanted = through_norm + incoming(&pass->grad_updated, row, d);
    expect_gradient(&pass->grad_x, row, d, wanted, 1 + fabs(through_norm));
    expect_gradient(&pass->grad_residual, row, d, wanted, 1 + fabs(through_norm));
    sums[d] += grad_y * normal;
    magnitudes[d] += fabs(grad_y * normal);
  }
}

static inline void expect_guards_intact(const Tensor *tensor) {
  fetch_span(tensor, 0, GUARD);
  fetch_span(tensor, tensor->capacity - GUARD, GUARD);
  for (int i = 0; i < GUARD; i++) {
    REQUIRE(tensor->host[i] == UNWRITTEN, "it writes before %s", tensor->name);
    REQUIRE(tensor->host[tensor->capacity - 1 - i] == UNWRITTEN, "it writes past %s", tensor->name);
  }
}

// Rows that are not fetched must have a grad_y of zero.
static inline void expect_right(const Backward *pass) {
  const Tensor *inputs[] = {&pass->updated, &pass->weight, &pass->grad_y, &pass->grad_updated};
  const Tensor *outputs[] = {&pass->grad_x, &pass->grad_residual, &pass->grad_weight};
  for (int i = 0; i < COUNT_OF(inputs); i++) fetch(inputs[i]);
  for (int i = 0; i < COUNT_OF(outputs); i++) fetch_output(outputs[i]);
  expect_guards_intact(&pass->workspace);
  double sums[COLUMNS] = {0}, magnitudes[COLUMNS] = {0};
  for (int64_t row = 0; row < row_count(&pass->updated); row = next_row(&pass->updated, row))
    expect_right_row(pass, row, sums, magnitudes);
  for (int d = 0; d < COLUMNS; d++) expect_gradient(&pass->grad_weight, 0, d, sums[d], magnitudes[d]);
}
