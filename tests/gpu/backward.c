// Calls add_rms_backward as its users do.

#include "add_rms_gradients.h"

enum { FEW_ROWS = 83 };

static void run_and_check(Backward pass) {
  launch(&pass, new_stream());
  expect_right(&pass);
}

static void untuned_sizes(void) {
  static const int rows[] = {1, 2, 3, 5, 7, 131, 133, 1555};
  for (int i = 0; i < COUNT_OF(rows); i++) run_and_check(new_backward(rows[i]));
}

static void misaligned_grad_y(void) {
  Backward pass = new_backward(FEW_ROWS);
  pass.grad_y = strided_tensor("grad_y", 1, FEW_ROWS, COLUMNS, COLUMNS, 1, 1);
  randomise(&pass.grad_y);
  run_and_check(pass);
}

static void no_rows(void) { run_and_check(new_backward(0)); }

static void null_gradients(void) {
  for (int absent = 0; absent < 5; absent++) {
    Backward pass = new_backward(FEW_ROWS);
    Tensor *gradients[] = {&pass.grad_y, &pass.grad_updated, &pass.grad_x, &pass.grad_residual, &pass.grad_weight};
    printf("with a null %s\n", gradients[absent]->name);
    *gradients[absent] = null_gradient();
    run_and_check(pass);
  }
}

static void run_twice_leaving_inputs(Backward pass) {
  const Tensor *inputs[] = {&pass.updated, &pass.weight, &pass.grad_y, &pass.grad_updated};
  uint64_t before[COUNT_OF(inputs)];
  for (int i = 0; i < COUNT_OF(inputs); i++) before[i] = checksum(inputs[i]);
  run_and_check(pass);
  run_and_check(pass);
  for (int i = 0; i < COUNT_OF(inputs); i++) REQUIRE(checksum(inputs[i]) == before[i], "%s changed", inputs[i]->name);
}

static void called_twice(void) { run_twice_leaving_inputs(new_backward(FEW_ROWS)); }
static void shared_gradients(void) { run_twice_leaving_inputs(sharing_backward(FEW_ROWS, COLUMNS)); }

// The terms cancel in pairs and leave only rounding errors, so that another order of additions shows even in bf16.
static void same_bits_twenty_times(void) {
  enum { HALF = 2000, SIGN = 0x8000 };
  const Backward pass = sharing_backward(2 * HALF, COLUMNS);
  fetch(&pass.updated);
  fetch(&pass.grad_y);
  for (int64_t i = GUARD, half = (int64_t)HALF * COLUMNS; i < GUARD + half; i++) {
    pass.updated.host[i + half] = pass.updated.host[i];
    pass.grad_y.host[i + half] = pass.grad_y.host[i] ^ SIGN;
  }
  MUST(cuMemcpyHtoD(pass.updated.device, pass.updated.host, bytes_of(pass.updated.capacity)));
  MUST(cuMemcpyHtoD(pass.grad_y.device, pass.grad_y.host, bytes_of(pass.grad_y.capacity)));
  CUstream stream = new_stream();
  uint64_t first_x = 0, first_weight = 0;
  for (int run = 0; run < 20; run++) {
    fill(&pass.grad_x, UNWRITTEN);
    fill(&pass.grad_weight, UNWRITTEN);
    launch(&pass, stream);
    const uint64_t x = checksum(&pass.grad_x), weight = checksum(&pass.grad_weight);
    if (run == 0) first_x = x, first_weight = weight;
    REQUIRE(x == first_x, "grad_x differs in run %d", run);
    REQUIRE(weight == first_weight, "grad_weight differs in run %d", run);
  }
  fetch_output(&pass.grad_x);
  fetch_output(&pass.grad_weight);
}

static void first_call_in_a_capture(void) {
  const Backward pass = new_backward(FEW_ROWS);
  CUstream stream = begin_capture();
  launch(&pass, stream);
  CUgraphExec graph = end_capture(stream);
  randomise(&pass.grad_y);
  MUST(cuGraphLaunch(graph, stream));
  expect_right(&pass);
}

static void past_32_bits(void) {
  const Backward pass = sharing_backward((1LL << 31) / COLUMNS + 3, COLUMNS);
  fill(&pass.grad_y, 0);
  for (int64_t row = 0; row < row_count(&pass.grad_y); row = next_row(&pass.grad_y, row))
    randomise_span(&pass.grad_y, row_offset(&pass.grad_y, row), COLUMNS);
  run_and_check(pass);
}

static void rows_far_apart(void) { run_and_check(sharing_backward(3, 1 << 30)); }

int main(int argc, char **argv) {
  static const Scenario scenarios[] = {
      SCENARIO(untuned_sizes),
      SCENARIO(misaligned_grad_y),
      SCENARIO(no_rows),
      SCENARIO(null_gradients),
      SCENARIO(called_twice),
      SCENARIO(shared_gradients),
      SCENARIO(same_bits_twenty_times),
      SCENARIO(first_call_in_a_capture),
      SCENARIO(past_32_bits),
      SCENARIO(rows_far_apart),
  };
  return run_scenario(scenarios, COUNT_OF(scenarios), argc, argv);
}
