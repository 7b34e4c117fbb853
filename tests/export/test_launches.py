"""A header queues the launches that its plan lists. CUDA's calls are replaced by ones that print them."""

from export.headers import ADD_RMS, HeaderCase

SPACE = {"schedule": "persistent", "threads": 64, "rows": 2, "vector": 8, "grid": 3, "stages": 0}
SPACE |= {"sums": "overlapped"}
RUNTIME = """
#include <cuda_runtime.h>
static cudaError_t print_launch(const cudaLaunchConfig_t *config, const void *kernel, void **) {
  return (cudaError_t)report(kernel, config->gridDim.x, config->blockDim.x, config->numAttrs);
}
#define cudaFuncGetAttributes(attributes, kernel) ((attributes)->ptxVersion = 90, cudaSuccess)
#define cudaDriverGetVersion(version) (*(version) = atoi(getenv("DRIVER")), cudaSuccess)
#define cudaLaunchKernelExC print_launch
"""
DRIVER = """
#include <cuda.h>
#define cuLibraryLoadData(library, ...) (*(library) = (CUlibrary)stdout, CUDA_SUCCESS)
#define cuLibraryGetKernel(kernel, library, name) (*(kernel) = (CUkernel)(name), CUDA_SUCCESS)
#define cuKernelGetFunction(function, kernel) (*(function) = (CUfunction)(kernel), CUDA_SUCCESS)
#define cuLaunchKernelEx(config, function, arguments, extra) \\
  ((void)(arguments), (CUresult)report(function, (config)->gridDimX, (config)->blockDimX, (config)->numAttrs))
#define cuDriverGetVersion(version) (*(version) = atoi(getenv("DRIVER")), CUDA_SUCCESS)
"""
# Its arguments are the rows, whether to ask for the weight's gradient, and the result of each launch.
PROGRAM = """
#include <stdio.h>
#include <stdlib.h>

static int result;
static int report(const void *kernel, unsigned blocks, unsigned threads, unsigned is_early) {
  printf("%%p %%u %%u %%u\\n", kernel, blocks, threads, is_early);
  return kernel ? result : 1;
}
%s
#include "add_rms.h"

int main(int count, char **words) {
  static add_rms_backward_args a;
  void *somewhere = aligned_alloc(16, 16);
  a.M = atoi(words[count - 3]);
  a.D = 512;
  a.updated = a.weight = a.grad_y = a.workspace = somewhere;
  a.grad_weight = atoi(words[count - 2]) ? somewhere : 0;
  result = atoi(words[count - 1]);
  return add_rms_backward(&a, 0);
}
"""
ROW_KERNEL, SUM_KERNEL, EARLY_SUM_KERNEL = (3, 128, 0), (1, 256, 0), (1, 256, 1)
OUT_OF_MEMORY = 2


class SourceHeader(HeaderCase):
    def launches(self, rows, wants_sum, result=0, driver=12020):
        """The blocks and threads of each, and whether it may start early."""
        self.environment["DRIVER"] = str(driver)
        printed = self.call("./program", rows, int(wants_sum), result, status=result).stdout
        lines = [line.split() for line in printed.splitlines()]
        self.assertEqual(len({kernel for kernel, *_ in lines}), len(lines))
        return [tuple(map(int, numbers)) for _, *numbers in lines]

    def test_they_come_in_order_and_stop_at_a_failure(self):
        self.export(ADD_RMS | {"sizes": {"M": 64, "D": 512}, "space": SPACE})
        source = self.write("main.c", PROGRAM % (DRIVER if self.cubin else RUNTIME))
        self.build(source, *self.driver_library())
        self.assertEqual(self.launches(64, wants_sum=True), [ROW_KERNEL, SUM_KERNEL])
        self.assertEqual(self.launches(64, wants_sum=True, driver=12030), [ROW_KERNEL, EARLY_SUM_KERNEL])
        self.assertEqual(self.launches(64, wants_sum=False), [ROW_KERNEL])
        self.assertEqual(self.launches(0, wants_sum=True), [SUM_KERNEL])
        self.assertEqual(self.launches(0, wants_sum=False), [])
        self.assertEqual(self.launches(64, wants_sum=True, result=OUT_OF_MEMORY), [ROW_KERNEL])


class CubinHeader(SourceHeader):
    cubin = True
