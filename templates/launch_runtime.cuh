// Launches a plan through the CUDA runtime, in an exported header. Needs launcher.h.

struct fnt_kernels {
  const void *rows[2];  // packed, strided
  const void *sums;
};

static inline cudaError_t fnt_launch(const fnt_routine *routine, const fnt_kernels *table, fnt_plan *plan,
                                     cudaStream_t stream) {
  const fnt_point *point = &routine->points[plan->point];
  const fnt_kernels *kernels = &table[plan->point];
  const void *rows = kernels->rows[plan->strided];
  void *argument = plan->words;
  cudaError_t status = cudaSuccess;
  // Asked for on each call, since it is kept for each device and there is no state here to remember it in.
  if (plan->blocks && point->shared_bytes > fnt_shared_bytes_without_opt_in) {
    status = cudaFuncSetAttribute(rows, cudaFuncAttributeMaxDynamicSharedMemorySize, point->shared_bytes);
  }
  if (plan->blocks && status == cudaSuccess) {
    status = cudaLaunchKernel(rows, plan->blocks, point->block_threads, &argument, point->shared_bytes, stream);
  }
  if (plan->sum_blocks && status == cudaSuccess) {
    status =
        cudaLaunchKernel(kernels->sums, plan->sum_blocks, fnt_sum_threads, &argument, fnt_sum_shared_bytes, stream);
  }
  return status;
}
