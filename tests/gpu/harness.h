// The GPU, failures and scenarios, for programs that are both C (the --cubin header) and CUDA (the source header).
#pragma once

#include <cuda.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define FAIL(...) (fprintf(stderr, __VA_ARGS__), fprintf(stderr, " (%s:%d)\n", __FILE__, __LINE__), exit(1))
#define REQUIRE(condition, ...) ((condition) ? (void)0 : (void)FAIL(__VA_ARGS__))
#define MUST(call) must((int)(call), #call, __FILE__, __LINE__)
#define COUNT_OF(array) ((int)(sizeof(array) / sizeof *(array)))
#define SCENARIO(function) \
  { #function, function }

typedef struct {
  const char *name;
  void (*run)(void);
} Scenario;

static inline void must(int status, const char *call, const char *file, int line) {
  if (status == 0) return;
  const char *name = "unknown";
  cuGetErrorName((CUresult)status, &name);
  fprintf(stderr, "%s returned %d, to the driver %s (%s:%d)\n", call, status, name ? name : "unknown", file, line);
  exit(1);
}

// Each thread calls it first.
static inline void use_gpu(void) {
#ifdef __CUDACC__
  MUST(cudaSetDevice(0));
#else
  CUdevice device;
  CUcontext context;
  MUST(cuInit(0));
  MUST(cuDeviceGet(&device, 0));
  MUST(cuDevicePrimaryCtxRetain(&context, device));
  MUST(cuCtxSetCurrent(context));
#endif
}

// Waits for the GPU, and requires that no error is pending.
static inline void finish(void) {
  MUST(cuCtxSynchronize());
#ifdef __CUDACC__
  MUST(cudaGetLastError());
#endif
}

static inline CUstream new_stream(void) {
  CUstream stream;
  MUST(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
  return stream;
}

// In the strictest mode, where allocating or synchronising is an error.
static inline CUstream begin_capture(void) {
  CUstream stream = new_stream();
  MUST(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_GLOBAL));
  return stream;
}

static inline CUgraphExec end_capture(CUstream stream) {
  CUgraph graph;
  CUgraphExec instance;
  MUST(cuStreamEndCapture(stream, &graph));
  MUST(cuGraphInstantiateWithFlags(&instance, graph, 0));
  return instance;
}

// Runs the one scenario that the command line names, so that its first call is the first of the process.
static inline int run_scenario(const Scenario *scenarios, int count, int argc, char **argv) {
  REQUIRE(argc == 2, "name one scenario");
  while (count > 0 && strcmp(scenarios[count - 1].name, argv[1]) != 0) count--;
  REQUIRE(count > 0, "there is no scenario %s", argv[1]);
  use_gpu();
  scenarios[count - 1].run();
  finish();
  return 0;
}
