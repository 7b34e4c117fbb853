// Stands in for libcuda and libnvidia-ml: a GPU of 8 GB that runs nothing. A call fails with the number in the
// variable of its name, as in cuInit=999. The test adds the calls that only need to succeed.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
  OUT_OF_MEMORY = 2,
  ARCH_MAJOR = 75,
  ARCH_MINOR = 76,
  MULTIPROCESSORS = 16,
  RESIDENT_THREADS = 39,
  COMPUTE_MODE = 20
};
static const size_t MEMORY_BYTES = 8000000000;

int mock_number(const char *name, int usual) { return getenv(name) ? (int)strtol(getenv(name), NULL, 10) : usual; }

static int give(int *result, int value) {
  *result = value;
  return 0;
}

int cuInit(void) {
  if (getenv("MOCK_MUST_NOT_START")) abort();
  return mock_number("cuInit", 0);
}

int cuDriverGetVersion(int *version) { return give(version, mock_number("MOCK_VERSION", 99000)); }
int cuDeviceGetCount(int *count) { return give(count, 1); }
int cuDeviceGetName(char *name, int size) { return snprintf(name, size, "Mock GPU") < 0; }

int cuDeviceGetAttribute(int *value, int attribute) {
  switch (attribute) {
    case ARCH_MAJOR: return give(value, mock_number("MOCK_MAJOR", 9));
    case ARCH_MINOR: return give(value, mock_number("MOCK_MINOR", 0));
    case COMPUTE_MODE: return give(value, mock_number("MOCK_COMPUTE_MODE", 0));
    case MULTIPROCESSORS: return give(value, 132);
    case RESIDENT_THREADS: return give(value, 2048);
    default: return give(value, 227 << 10);
  }
}

int cuGetErrorName(int result, const char **name) {
  static char text[32];
  *name = text;
  return snprintf(text, sizeof text, "CUDA_ERROR_%d", result) < 0;
}

int cuMemGetInfo_v2(size_t *free_bytes, size_t *all_bytes) {
  *free_bytes = *all_bytes = MEMORY_BYTES;
  return 0;
}

int cuMemAlloc_v2(unsigned long long *address, size_t bytes) {
  *address = 1 << 20;
  return bytes > MEMORY_BYTES ? OUT_OF_MEMORY : 0;
}

// Inputs and outputs then all hold one negative number, whose norm times its weight is positive.
int cuMemcpyDtoHAsync_v2(void *to, unsigned long long from, size_t bytes) {
  enum { EVERY_BYTE = 0xc2 };
  (void)from;
  memset(to, EVERY_BYTE, bytes);
  return mock_number("cuMemcpyDtoHAsync_v2", 0);
}

// Busy for the first MOCK_BUSY_LOOKS calls.
int nvmlDeviceGetUtilizationRates(void *gpu, unsigned *percents) {
  static int looks;
  (void)gpu;
  percents[0] = percents[1] = looks++ < mock_number("MOCK_BUSY_LOOKS", 0) ? 87 : 0;
  return 0;
}
