// Launches a plan through the CUDA runtime, in an exported header. Needs launcher.h.

// Of one point.
struct fnt_kernels {
  const void *functions[2][fnt_kernel_count];  // packed, strided
};

static inline cudaError_t fnt_launch_one(const void *kernel, const fnt_launch *launch, void *argument,
                                         cudaStream_t stream) {
  cudaError_t status = cudaSuccess;
  // Asked for on each call, since it is kept for each device and there is no state here to remember it in.
  if (launch->shared_bytes > fnt_shared_bytes_without_opt_in)
    status = cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, launch->shared_bytes);
  // Code built for an older GPU does not wait for the kernel ahead, even when it runs on a newer one.
  cudaFuncAttributes built = {};
  const bool depends_on_build = launch->dependent || launch->gpus != fnt_any_gpu;
  if (depends_on_build && status == cudaSuccess) status = cudaFuncGetAttributes(&built, kernel);
  int driver = 0;
  if (launch->dependent && status == cudaSuccess) status = cudaDriverGetVersion(&driver);
  if (status != cudaSuccess || !fnt_launch_applies(launch, built.ptxVersion >= 90)) return status;
  cudaLaunchAttribute early = {};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  cudaLaunchConfig_t config = {};
  config.gridDim = dim3(launch->blocks);
  config.blockDim = dim3(launch->threads);
  config.dynamicSmemBytes = (size_t)launch->shared_bytes;
  config.stream = stream;
  config.attrs = &early;
  config.numAttrs = launch->dependent && built.ptxVersion >= 90 && driver >= fnt_first_driver_to_overlap ? 1 : 0;
  return cudaLaunchKernelExC(&config, kernel, &argument);
}

// `table` has the kernels of each point.
static inline cudaError_t fnt_run_plan(const fnt_kernels *table, fnt_plan *plan, cudaStream_t stream) {
  const void *const *functions = table[plan->point].functions[plan->strided];
  cudaError_t status = cudaSuccess;
  for (int i = 0; i < plan->launch_count && status == cudaSuccess; i++)
    status = fnt_launch_one(functions[plan->launches[i].kernel], &plan->launches[i], plan->words, stream);
  return status;
}
