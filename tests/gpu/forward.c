// Calls flux_gated_adaln as its users do.

#include <pthread.h>
#include <unistd.h>

#include "flux.h"
#include "slow_producer.h"

static void run_and_check(Flux flux) {
  launch(&flux, new_stream());
  expect_right(&flux);
}

static void untuned_sizes(void) {
  run_and_check(new_flux(2, 777, COLUMNS));
  run_and_check(new_flux(1, 1, COLUMNS));
  run_and_check(new_flux(37, 3, COLUMNS));
}

// Three of the six chunks of one projection.
static void chunked_modulation(void) {
  Flux flux = new_flux(3, 41, COLUMNS);
  const Tensor projection = new_tensor("modulation", 3, 1, 6 * COLUMNS);
  Tensor *chunks[] = {&flux.shift, &flux.scale, &flux.gate};
  randomise(&projection);
  for (int i = 0; i < COUNT_OF(chunks); i++) {
    *chunks[i] = projection;
    chunks[i]->first += (3 + i) * COLUMNS;
    chunks[i]->sizes[2] = COLUMNS;
    chunks[i]->strides[1] = 0;
  }
  run_and_check(flux);
}

static void misaligned_x(void) {
  Flux flux = new_flux(2, 41, COLUMNS);
  flux.x = strided_tensor("x", 2, 41, COLUMNS, COLUMNS, 1, 1);
  randomise(&flux.x);
  run_and_check(flux);
}

static void run_with_own_strides(int padding, int column_stride) {
  Flux flux = new_flux(2, 41, COLUMNS);
  Tensor *all[] = {&flux.x, &flux.residual, &flux.gate, &flux.scale, &flux.shift, &flux.y, &flux.updated};
  for (int i = 0; i < COUNT_OF(all); i++) {
    const int step = i % 2 ? column_stride : 1;
    *all[i] = strided_tensor(all[i]->name, 2, all[i]->sizes[1], COLUMNS, step * COLUMNS + (i + 1) * padding, step, 0);
  }
  randomise_inputs(&flux);
  run_and_check(flux);
}

static void own_aligned_strides(void) { run_with_own_strides(8, 1); }
static void own_odd_strides(void) { run_with_own_strides(1, 2); }

static void no_rows(void) {
  run_and_check(new_flux(0, 5, COLUMNS));
  run_and_check(new_flux(5, 0, COLUMNS));
}

static void inputs_unchanged(void) {
  const Flux flux = new_flux(2, 41, COLUMNS);
  const Tensor *inputs[] = {&flux.x, &flux.residual, &flux.gate, &flux.scale, &flux.shift};
  uint64_t before[COUNT_OF(inputs)];
  for (int i = 0; i < COUNT_OF(inputs); i++) before[i] = checksum(inputs[i]);
  run_and_check(flux);
  for (int i = 0; i < COUNT_OF(inputs); i++) REQUIRE(checksum(inputs[i]) == before[i], "%s changed", inputs[i]->name);
}

static void past_32_bits(void) { run_and_check(new_flux(2, (1LL << 30) / COLUMNS + 2, COLUMNS)); }
static void rows_far_apart(void) { run_and_check(new_flux(1, 3, 1 << 30)); }

static void capture_and_replay(const Flux *flux) {
  CUstream stream = begin_capture();
  launch(flux, stream);
  CUgraphExec graph = end_capture(stream);
  for (int replay = 0; replay < 2; replay++) {
    randomise_inputs(flux);
    MUST(cuGraphLaunch(graph, stream));
    expect_right(flux);
  }
}

static void capture_on_another_stream(void) {
  const Flux flux = new_flux(2, 41, COLUMNS);
  run_and_check(flux);
  capture_and_replay(&flux);
}

static void first_call_in_a_capture(void) {
  const Flux flux = new_flux(2, 41, COLUMNS);
  capture_and_replay(&flux);
}

// The first call loads the kernel, which would wait for the producer.
static void after_a_slow_producer(void) {
  const Flux flux = new_flux(2, 4, COLUMNS);
  run_and_check(flux);
  CUstream stream = new_stream();
  const Tensor *inputs[] = {&flux.x, &flux.residual, &flux.gate, &flux.scale, &flux.shift};
  for (int i = 0; i < COUNT_OF(inputs); i++) {
    produce_slowly(inputs[i], stream);
    launch(&flux, stream);
    expect_right(&flux);
  }
}

static pthread_barrier_t starting_line;

static void *launch_with_the_others(void *flux) {
  use_gpu();
  CUstream stream = new_stream();
  pthread_barrier_wait(&starting_line);
  launch((const Flux *)flux, stream);
  return NULL;
}

static void first_call_from_eight_threads(void) {
  pthread_t threads[8];
  Flux fluxes[COUNT_OF(threads)];
  pthread_barrier_init(&starting_line, NULL, COUNT_OF(threads));
  for (int i = 0; i < COUNT_OF(threads); i++) fluxes[i] = new_flux(2, 10 + i, COLUMNS);
  for (int i = 0; i < COUNT_OF(threads); i++)
    REQUIRE(pthread_create(&threads[i], NULL, launch_with_the_others, &fluxes[i]) == 0, "cannot start a thread");
  for (int i = 0; i < COUNT_OF(threads); i++) pthread_join(threads[i], NULL);
  for (int i = 0; i < COUNT_OF(threads); i++) expect_right(&fluxes[i]);
}

static int ascending(const void *a, const void *b) {
  return (*(const float *)a > *(const float *)b) - (*(const float *)a < *(const float *)b);
}

// The first replay warms up, and keeps the GPU busy while the others are queued.
static double median_microseconds(CUgraphExec graph, CUstream stream) {
  enum { ROUNDS = 31 };
  CUevent events[ROUNDS + 1];
  float milliseconds[ROUNDS];
  for (int i = 0; i <= ROUNDS; i++) MUST(cuEventCreate(&events[i], CU_EVENT_DEFAULT));
  for (int i = 0; i <= ROUNDS; i++) {
    MUST(cuGraphLaunch(graph, stream));
    MUST(cuEventRecord(events[i], stream));
  }
  finish();
  for (int i = 0; i < ROUNDS; i++) MUST(cuEventElapsedTime(&milliseconds[i], events[i], events[i + 1]));
  qsort(milliseconds, ROUNDS, sizeof *milliseconds, ascending);
  return 1e3 * milliseconds[ROUNDS / 2];
}

// A call at the tuned size moves 96 MiB, so the sets hold over 1 GiB and a graph moves about 4.
static void print_microseconds(void) {
  enum { SETS = 11, CALLS = 4 * SETS, MICROSECONDS_TO_SETTLE = 500000 };
  Flux sets[SETS];
  for (int i = 0; i < SETS; i++) sets[i] = new_flux(1, 4096, COLUMNS);
  CUstream stream = begin_capture();
  for (int i = 0; i < CALLS; i++) launch(&sets[i % SETS], stream);
  CUgraphExec graph = end_capture(stream);
  usleep(MICROSECONDS_TO_SETTLE);  // the driver may still be clearing what the last process freed
  printf("%.3f\n", median_microseconds(graph, stream) / CALLS);
  expect_right(&sets[SETS - 1]);
}

int main(int argc, char **argv) {
  static const Scenario scenarios[] = {
      SCENARIO(untuned_sizes),
      SCENARIO(chunked_modulation),
      SCENARIO(misaligned_x),
      SCENARIO(own_aligned_strides),
      SCENARIO(own_odd_strides),
      SCENARIO(no_rows),
      SCENARIO(inputs_unchanged),
      SCENARIO(past_32_bits),
      SCENARIO(rows_far_apart),
      SCENARIO(capture_on_another_stream),
      SCENARIO(first_call_in_a_capture),
      SCENARIO(first_call_from_eight_threads),
      SCENARIO(after_a_slow_producer),
      SCENARIO(print_microseconds),
  };
  return run_scenario(scenarios, COUNT_OF(scenarios), argc, argv);
}
