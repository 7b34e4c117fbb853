// Launches a plan through the CUDA driver, in an exported plain C header or PyTorch module.
// Needs <cuda.h> and launcher.h.

// A cubin. It is loaded on first use, for every context at once, and stays loaded.
typedef struct {
  int arch;  // 0 ends a list
  const unsigned char *code;
  CUlibrary library;
  CUkernel kernels[fnt_kernel_count];
} fnt_image;

// Of one point.
typedef struct {
  fnt_image *images[2];  // packed, strided; each a list with one for each architecture
} fnt_kernels;

// The newest that the current context can run. With only one there is no need to ask.
static inline CUresult fnt_pick_image(fnt_image *images, fnt_image **image) {
  const int is_alone = images[1].arch == 0;
  *image = is_alone ? images : 0;
  if (is_alone) return CUDA_SUCCESS;
  CUdevice device = 0;
  int major = 0, minor = 0;
  CUresult status = cuCtxGetDevice(&device);
  if (status == CUDA_SUCCESS)
    status = cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  if (status == CUDA_SUCCESS)
    status = cuDeviceGetAttribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  for (; images->arch; images++) {
    const int runs_here = images->arch / 10 == major && images->arch % 10 <= minor;
    if (runs_here && (!*image || images->arch > (*image)->arch)) *image = images;
  }
  return status == CUDA_SUCCESS && !*image ? CUDA_ERROR_NO_BINARY_FOR_GPU : status;
}

static inline CUresult fnt_find_kernel(fnt_image *image, int which, CUkernel *kernel) {
  *kernel = __atomic_load_n(&image->kernels[which], __ATOMIC_ACQUIRE);
  if (*kernel) return CUDA_SUCCESS;
  CUlibrary library = __atomic_load_n(&image->library, __ATOMIC_ACQUIRE), loaded = 0;
  if (!library) {
    const CUresult loading = cuLibraryLoadData(&loaded, image->code, 0, 0, 0, 0, 0, 0);
    if (loading != CUDA_SUCCESS) return loading;
    // Of threads that race here, one's copy is kept.
    if (__atomic_compare_exchange_n(&image->library, &library, loaded, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE))
      library = loaded;
    if (library != loaded) cuLibraryUnload(loaded);
  }
  const CUresult status = cuLibraryGetKernel(kernel, library, fnt_kernel_name(which));
  if (status == CUDA_SUCCESS) __atomic_store_n(&image->kernels[which], *kernel, __ATOMIC_RELEASE);
  return status;
}

static inline CUresult fnt_launch_one(fnt_image *image, const fnt_launch *launch, void *argument, CUstream stream) {
  if (!fnt_launch_applies(launch, image->arch >= 90)) return CUDA_SUCCESS;
  CUkernel kernel = 0;
  CUfunction function = 0;
  CUresult status = fnt_find_kernel(image, launch->kernel, &kernel);
  if (status == CUDA_SUCCESS) status = cuKernelGetFunction(&function, kernel);
  if (status == CUDA_SUCCESS && launch->shared_bytes > fnt_shared_bytes_without_opt_in) {
    status = cuFuncSetAttribute(function, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, launch->shared_bytes);
  }
  int driver = 0;
  if (status == CUDA_SUCCESS && launch->dependent) status = cuDriverGetVersion(&driver);
  if (status != CUDA_SUCCESS) return status;
  CUlaunchAttribute early;
  memset(&early, 0, sizeof early);
  early.id = CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION;
  early.value.programmaticStreamSerializationAllowed = 1;
  CUlaunchConfig config;
  memset(&config, 0, sizeof config);
  config.gridDimX = launch->blocks;
  config.blockDimX = (unsigned)launch->threads;
  config.gridDimY = config.gridDimZ = config.blockDimY = config.blockDimZ = 1;
  config.sharedMemBytes = (unsigned)launch->shared_bytes;
  config.hStream = stream;
  config.attrs = &early;
  // Code built for an older GPU does not wait for the kernel ahead.
  config.numAttrs = launch->dependent && image->arch >= 90 && driver >= fnt_first_driver_to_overlap ? 1 : 0;
  return cuLaunchKernelEx(&config, function, &argument, 0);
}

// `table` has the kernels of each point.
static inline CUresult fnt_run_plan(const fnt_kernels *table, fnt_plan *plan, CUstream stream) {
  if (plan->launch_count == 0) return CUDA_SUCCESS;
  fnt_image *image = 0;
  CUresult status = fnt_pick_image(table[plan->point].images[plan->strided], &image);
  for (int i = 0; i < plan->launch_count && status == CUDA_SUCCESS; i++)
    status = fnt_launch_one(image, &plan->launches[i], plan->words, stream);
  return status;
}
