#include "device/driver.h"

#include <dlfcn.h>
#include <string.h>

enum { OUT_OF_MEMORY = 2, STUB_LIBRARY = 34, NO_DEVICE = 100, INVALID_IMAGE = 200, NO_BINARY_FOR_GPU = 209 };

Driver driver;

// The suffixes pin each signature: a bare name may be an older one.
static const struct {
  void *slot;
  const char *name;
} ENTRIES[] = {
    {&driver.init, "cuInit"},
    {&driver.version, "cuDriverGetVersion"},
    {&driver.error_name, "cuGetErrorName"},
    {&driver.device_count, "cuDeviceGetCount"},
    {&driver.device, "cuDeviceGet"},
    {&driver.device_name, "cuDeviceGetName"},
    {&driver.device_attribute, "cuDeviceGetAttribute"},
    {&driver.retain_context, "cuDevicePrimaryCtxRetain"},
    {&driver.set_context, "cuCtxSetCurrent"},
    {&driver.create_stream, "cuStreamCreate"},
    {&driver.wait_for_stream, "cuStreamSynchronize"},
    {&driver.allocate, "cuMemAlloc_v2"},
    {&driver.free, "cuMemFree_v2"},
    {&driver.fill, "cuMemsetD8Async"},
    {&driver.upload, "cuMemcpyHtoDAsync_v2"},
    {&driver.download, "cuMemcpyDtoHAsync_v2"},
    {&driver.load_module, "cuModuleLoad"},
    {&driver.unload_module, "cuModuleUnload"},
    {&driver.find_function, "cuModuleGetFunction"},
    {&driver.set_function_attribute, "cuFuncSetAttribute"},
    {&driver.launch, "cuLaunchKernel"},
    {&driver.launch_configured, "cuLaunchKernelEx"},
    {&driver.begin_capture, "cuStreamBeginCapture_v2"},
    {&driver.end_capture, "cuStreamEndCapture"},
    {&driver.instantiate_graph, "cuGraphInstantiateWithFlags"},
    {&driver.destroy_graph, "cuGraphDestroy"},
    {&driver.launch_graph, "cuGraphLaunch"},
    {&driver.destroy_instance, "cuGraphExecDestroy"},
    {&driver.create_event, "cuEventCreate"},
    {&driver.record_event, "cuEventRecord"},
    {&driver.time_between, "cuEventElapsedTime"},
    {&driver.destroy_event, "cuEventDestroy_v2"},
};

bool driver_check(int result, const char *doing, Error *error) {
  if (result == 0) return true;
  const char *name = NULL;
  driver.error_name(result, &name);
  if (result == OUT_OF_MEMORY)
    return FAIL(error, STATUS_MISSING, "the GPU has too little free memory; free some, or use smaller sizes");
  if (result == INVALID_IMAGE || result == NO_BINARY_FOR_GPU) {
    return FAIL(error, STATUS_MISSING,
                "the driver cannot load the kernel (%s); update it, or use an NVRTC no newer than it", name);
  }
  return FAIL(error, STATUS_FAILED, "%s while %s", name ? name : "an unknown CUDA error", doing);
}

bool driver_start(bool *absent, Error *error) {
  void *library = dlopen("libcuda.so.1", RTLD_NOW);
  *absent = !library;
  if (!library)
    return FAIL(error, STATUS_MISSING,
                "there is no NVIDIA driver (libcuda.so.1); install one, or use --device emulator");
  for (int i = 0; i < COUNT_OF(ENTRIES); i++) {
    void *function = dlsym(library, ENTRIES[i].name);
    if (!function)
      return FAIL(error, STATUS_MISSING, "the NVIDIA driver lacks %s; update it to one for CUDA 12 or later",
                  ENTRIES[i].name);
    memcpy(ENTRIES[i].slot, &function, sizeof function);
  }
  const int result = driver.init(0);
  *absent = result == NO_DEVICE || result == STUB_LIBRARY;
  if (*absent) return FAIL(error, STATUS_MISSING, "the NVIDIA driver finds no GPU; use --device emulator");
  if (driver_check(result, "starting the NVIDIA driver; see whether nvidia-smi works", error)) return true;
  error->status = STATUS_MISSING;
  return false;
}
