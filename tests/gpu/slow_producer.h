// A kernel that lets the next one start at once, and writes its result two milliseconds later.
#pragma once

#include "tensor.h"

static const char SLOW_COPY[] =
    ".version 7.8\n.target sm_90\n.address_size 64\n"
    ".visible .entry slow_copy(.param .u64 to_address, .param .u64 from_address) {\n"
    "  .reg .u64 to, from, offset, now, end; .reg .u32 block, thread; .reg .u16 element; .reg .pred early;\n"
    "  griddepcontrol.launch_dependents;\n"
    "  mov.u64 now, %globaltimer; add.u64 end, now, 2000000;\n"
    "spin: mov.u64 now, %globaltimer; setp.lt.u64 early, now, end; @early bra spin;\n"
    "  mov.u32 block, %ctaid.x; mov.u32 thread, %tid.x; mad.lo.u32 thread, block, 256, thread;\n"
    "  mul.wide.u32 offset, thread, 2;\n"
    "  ld.param.u64 to, [to_address]; ld.param.u64 from, [from_address];\n"
    "  add.u64 to, to, offset; add.u64 from, from, offset;\n"
    "  ld.global.u16 element, [from]; st.global.u16 [to], element;\n"
    "  ret;\n}\n";

// Makes a contiguous tensor NaN, and queues the kernel that gives it values. It must be small enough to leave room
// on the GPU for the kernel that follows.
static inline void produce_slowly(const Tensor *tensor, CUstream stream) {
  enum { THREADS = 256 };
  CUmodule module;
  CUfunction kernel;
  MUST(cuModuleLoadData(&module, SLOW_COPY));
  MUST(cuModuleGetFunction(&kernel, module, "slow_copy"));
  const Tensor values = new_tensor("values", tensor->sizes[0], tensor->sizes[1], tensor->sizes[2]);
  randomise(&values);
  fill(tensor, UNWRITTEN);
  void *to = address_of(tensor), *from = address_of(&values), *arguments[] = {&to, &from};
  const unsigned blocks = (unsigned)(row_count(tensor) * tensor->sizes[2] / THREADS);
  MUST(cuLaunchKernel(kernel, blocks, 1, 1, THREADS, 1, 1, 0, stream, arguments, NULL));
}
