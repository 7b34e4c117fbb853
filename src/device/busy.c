#include "device/busy.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

#include "device/driver.h"

// NVML reports on the last whole period, of up to a second, so work that has just ended can show for two.
enum { BUSY_PERCENT = 10, LOOKS = 21, MICROSECONDS_BETWEEN_LOOKS = 100000 };

typedef struct {
  unsigned kernels, memory;  // percent of the time
} Utilisation;

static bool find(void *library, const char *name, void *slot) {
  void *function = library ? dlsym(library, name) : NULL;
  memcpy(slot, &function, sizeof function);
  return function;
}

// 0 where NVML, which comes with the driver, is absent or cannot tell, as for a MIG instance.
static unsigned lasting_utilisation(const char *bus_address) {
  int (*start)(void), (*find_gpu)(const char *, void **), (*measure)(void *, Utilisation *);
  void *library = dlopen("libnvidia-ml.so.1", RTLD_NOW), *gpu;
  if (!find(library, "nvmlInit_v2", &start) || !find(library, "nvmlDeviceGetHandleByPciBusId_v2", &find_gpu) ||
      !find(library, "nvmlDeviceGetUtilizationRates", &measure) || start() != 0 || find_gpu(bus_address, &gpu) != 0)
    return 0;
  Utilisation utilisation = {0};
  for (int look = 0; look < LOOKS; look++) {
    if (look > 0) usleep(MICROSECONDS_BETWEEN_LOOKS);
    if (measure(gpu, &utilisation) != 0 || utilisation.kernels < BUSY_PERCENT) return 0;
  }
  return utilisation.kernels;
}

void device_warn_if_busy(const DeviceInfo *info) {
  static bool looked;
  if (info->kind != DEVICE_CUDA || looked) return;
  looked = true;
  int handle = 0;
  char bus_address[32] = "";
  if (driver.device(&handle, info->ordinal) != 0 || driver.bus_address(bus_address, sizeof bus_address, handle) != 0)
    return;
  const unsigned percent = lasting_utilisation(bus_address);
  if (percent > 0) {
    notify(
        "warning: other work keeps the GPU busy %u%% of the time, so times are suspect; stop it, or use --device "
        "cuda:N",
        percent);
  }
}
