// An exported GroupNorm in fp32, forward and backward. layout.h says whether its channels come last.

#include <math.h>

#include "harness.h"

#include "group_norm.h"
#include "layout.h"

enum { SAMPLES = 3, CHANNELS = 24, GROUPS = 4, RUN = CHANNELS / GROUPS, DIRTY_BYTE = 0xff };
static const double EPS = 1e-5, TOLERANCE = 2e-4;

typedef struct {
  group_norm_args args;
  size_t pixels, count, workspace_bytes;
  float *x, *y, weight[CHANNELS];
} Call;

static void *on_gpu(const void *from, size_t bytes) {
  CUdeviceptr address = 0;
  if (bytes > 0) MUST(cuMemAlloc(&address, bytes));
  if (bytes > 0) MUST(from ? cuMemcpyHtoD(address, from, bytes) : cuMemsetD8(address, DIRTY_BYTE, bytes));
  finish();
  return (void *)address;  // NOLINT(performance-no-int-to-ptr)
}

static size_t place(const Call *call, size_t sample, size_t channel, size_t pixel) {
  return CHANNELS_LAST ? (sample * call->pixels + pixel) * CHANNELS + channel
                       : (sample * CHANNELS + channel) * call->pixels + pixel;
}

// Its output and its workspace are all 0xff.
static Call new_call(int64_t height, int64_t width) {
  Call call;
  memset(&call, 0, sizeof call);
  call.pixels = (size_t)(height * width);
  call.count = call.pixels * SAMPLES * CHANNELS;
  call.x = (float *)malloc(call.count * sizeof(float));
  call.y = (float *)malloc(call.count * sizeof(float));
  for (size_t i = 0; i < call.count; i++)
    call.x[i] = (float)(3 + sin((double)i * 0.7) + (double)i / (double)call.count);
  for (int channel = 0; channel < CHANNELS; channel++) call.weight[channel] = 1 + (float)channel / CHANNELS;
  call.args.N = SAMPLES;
  call.args.C = CHANNELS;
  call.args.H = height;
  call.args.W = width;
  call.args.x = on_gpu(call.x, call.count * sizeof(float));
  call.args.weight = on_gpu(call.weight, sizeof call.weight);
  call.args.y = on_gpu(NULL, call.count * sizeof(float));
  call.workspace_bytes = group_norm_workspace(&call.args);
  call.args.workspace = on_gpu(NULL, call.workspace_bytes);
  return call;
}

// Checks `y`, and frees the call's host memory. `normalized_sums` gets each channel's, if it is not null.
static void check_and_free(Call *call, double *normalized_sums) {
  MUST(cuMemcpyDtoH(call->y, (CUdeviceptr)call->args.y, call->count * sizeof(float)));
  const size_t length = RUN * call->pixels;
  for (size_t row = 0; row < (size_t)SAMPLES * GROUPS; row++) {
    const size_t sample = row / GROUPS, first = row % GROUPS * RUN;
    double mean = 0, variance = 0;
    for (size_t i = 0; i < length; i++) mean += call->x[place(call, sample, first + i % RUN, i / RUN)] / (double)length;
    for (size_t i = 0; i < length; i++)
      variance += pow(call->x[place(call, sample, first + i % RUN, i / RUN)] - mean, 2) / (double)length;
    for (size_t i = 0; i < length; i++) {
      const size_t channel = first + i % RUN, at = place(call, sample, channel, i / RUN);
      const double normalized = (call->x[at] - mean) / sqrt(variance + EPS),
                   wanted = normalized * call->weight[channel];
      REQUIRE(fabs(call->y[at] - wanted) < TOLERANCE, "y[%zu] is %g, not %g", at, call->y[at], wanted);
      if (normalized_sums) normalized_sums[channel] += normalized * call->x[at];
    }
  }
  free(call->x);
  free(call->y);
}

static void any_resolution_over_a_dirty_workspace(void) {
  static const int64_t sizes[][2] = {{32, 32}, {1, 1}, {63, 97}, {8, 8}, {512, 512}};
  for (int i = 0; i < COUNT_OF(sizes); i++) {
    Call call = new_call(sizes[i][0], sizes[i][1]);
    MUST(group_norm(&call.args, 0));
    finish();
    check_and_free(&call, NULL);
  }
}

// With x as the gradient of y, the weight's is each channel's sum of x times its normalised value.
static void weight_gradient_at_any_resolution(void) {
  static const int64_t sizes[][2] = {{32, 32}, {7, 9}, {160, 96}};
  for (int i = 0; i < COUNT_OF(sizes); i++) {
    Call call = new_call(sizes[i][0], sizes[i][1]);
    group_norm_backward_args back;
    memset(&back, 0, sizeof back);
    back.N = SAMPLES, back.C = CHANNELS, back.H = call.args.H, back.W = call.args.W;
    back.x = back.grad_y = call.args.x;
    back.weight = call.args.weight;
    back.grad_weight = on_gpu(NULL, sizeof call.weight);
    back.workspace = on_gpu(NULL, group_norm_backward_workspace(&back));
    MUST(group_norm(&call.args, 0));
    MUST(group_norm_backward(&back, 0));
    finish();
    double wanted[CHANNELS] = {0};
    float got[CHANNELS];
    check_and_free(&call, wanted);
    MUST(cuMemcpyDtoH(got, (CUdeviceptr)back.grad_weight, sizeof got));
    for (int channel = 0; channel < CHANNELS; channel++) {
      REQUIRE(fabs(got[channel] - wanted[channel]) < TOLERANCE * (double)call.pixels, "grad_weight[%d] is %g, not %g",
              channel, got[channel], wanted[channel]);
    }
  }
}

static void replayed_100_times_with_the_same_bits(void) {
  enum { REPLAYS = 100 };
  Call call = new_call(128, 128);
  const size_t bytes = call.count * sizeof(float);
  float *first = (float *)malloc(bytes);
  CUstream stream = begin_capture();
  MUST(group_norm(&call.args, stream));
  CUgraphExec graph = end_capture(stream);
  for (int replay = 0; replay < REPLAYS; replay++) {
    MUST(cuMemsetD8Async((CUdeviceptr)call.args.y, DIRTY_BYTE, bytes, stream));
    MUST(cuGraphLaunch(graph, stream));
    finish();
    MUST(cuMemcpyDtoH(replay ? call.y : first, (CUdeviceptr)call.args.y, bytes));
    REQUIRE(replay == 0 || memcmp((void *)first, (void *)call.y, bytes) == 0, "replay %d has other bits", replay);
  }
  free(first);
  check_and_free(&call, NULL);
}

static void two_streams_at_once(void) {
  enum { CALLS = 20 };
  Call calls[] = {new_call(512, 256), new_call(384, 384)};
  CUstream streams[] = {new_stream(), new_stream()};
  for (int i = 0; i < 2 * CALLS; i++) MUST(group_norm(&calls[i % 2].args, streams[i % 2]));
  finish();
  check_and_free(&calls[0], NULL);
  check_and_free(&calls[1], NULL);
}

#ifdef __CUDACC__
// Each block has all of a multiprocessor's shared memory. It gives up after some seconds, since others may share the
// GPU.
__global__ void hold_multiprocessors(volatile int *running, const volatile int *released) {
  const long long patience = 10000000000;
  running[blockIdx.x] = 1;
  __threadfence_system();
  for (const long long start = clock64(); !*released && clock64() - start < patience;) __nanosleep(1000);
}

static void ends_while_other_work_holds_the_gpu(void) {
  Call call = new_call(512, 256);
  CUstream own = new_stream(), other = new_stream();
  MUST(group_norm(&call.args, own));  // loading a kernel may wait for the GPU
  finish();
  MUST(cudaMemset(call.args.y, DIRTY_BYTE, call.count * sizeof(float)));
  cudaDeviceProp gpu;
  MUST(cudaGetDeviceProperties(&gpu, 0));
  const int held = gpu.multiProcessorCount - 1, shared_bytes = (int)gpu.sharedMemPerBlockOptin;
  volatile int *flags;
  MUST(cudaMallocHost((void **)&flags, (held + 1) * sizeof(int)));
  memset((void *)flags, 0, (held + 1) * sizeof(int));
  MUST(cudaFuncSetAttribute(hold_multiprocessors, cudaFuncAttributeMaxDynamicSharedMemorySize, shared_bytes));
  finish();
  hold_multiprocessors<<<held, 1, shared_bytes, other>>>(flags, flags + held);
  for (int block = 0; block < held; block += flags[block])
    REQUIRE(cudaStreamQuery(other) == cudaErrorNotReady, "it never ran");
  MUST(group_norm(&call.args, own));
  MUST(cudaStreamSynchronize(own));
  REQUIRE(cudaStreamQuery(other) == cudaErrorNotReady, "the op waited for the other work to end");
  flags[held] = 1;
  cudaGetLastError();
  finish();
  check_and_free(&call, NULL);
}
#endif

int main(int argc, char **argv) {
  static const Scenario scenarios[] = {
      SCENARIO(any_resolution_over_a_dirty_workspace), SCENARIO(weight_gradient_at_any_resolution),
      SCENARIO(replayed_100_times_with_the_same_bits), SCENARIO(two_streams_at_once),
#ifdef __CUDACC__
      SCENARIO(ends_while_other_work_holds_the_gpu),
#endif
  };
  return run_scenario(scenarios, COUNT_OF(scenarios), argc, argv);
}
