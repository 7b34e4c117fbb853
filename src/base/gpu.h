// The facts about a GPU that decide which variants are legal and which look promising, and its driver's version.
#pragma once

typedef struct {
  int arch;  // 90 for sm_90
  int multiprocessors;
  int resident_threads;  // on one multiprocessor
  int shared_bytes;      // that one block may opt in to
} GpuLimits;

// The limits of a typical GPU of this architecture, for when none is at hand.
GpuLimits gpu_typical(int arch);

// From Blackwell on, some instructions exist only under a family's target, such as sm_100f, whose code runs on the
// later GPUs of that family too. A kernel's source asks for that target by having this comment.
enum { FIRST_FAMILY_ARCH = 100 };
#define WANTS_FAMILY_TARGET \
  "// On Blackwell, a family target such as sm_100f has an instruction for its rounding to four bits."

#define DRIVER_LIBRARY "libcuda.so.1"

// CUDA's versions are counted as cuDriverGetVersion does: 12080 for 12.8.
static inline int cuda_version(int major, int minor) { return 1000 * major + 10 * minor; }
static inline int cuda_major(int version) { return version / 1000; }
static inline int cuda_minor(int version) { return version % 1000 / 10; }

// The newest CUDA that this machine's driver supports; 0 with no driver. It does not start the driver.
int installed_driver_version(void);
