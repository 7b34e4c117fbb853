#include "compile/nvrtc.h"

#include <string.h>
#include "base/gpu.h"
#include "base/process.h"
#include "compile/nvrtc_library.h"

enum { NVRTC_INVALID_OPTION = 5, NVRTC_BUILTINS_FAILED = 7, FIRST_WITH_OWN_CACHE = 12090, FIRST_WITH_FAMILIES = 12090 };

bool nvrtc_find(int arch, NvrtcInfo *info, Error *error) {
  NvrtcLibrary nvrtc;
  const bool found = nvrtc_library(arch, &nvrtc, error);
  *info = nvrtc.info;
  return found;
}

static bool check_status(int status, const NvrtcInfo *info, int arch, const char *log, Error *error) {
  switch (status) {
    case 0: return true;
    case NVRTC_INVALID_OPTION:
      return FAIL_INPUT(error,
                        "NVRTC %s cannot compile for sm_%d; install a newer CUDA toolkit or nvidia-cuda-nvrtc wheel, "
                        "and set FNTUNE_NVRTC to its library",
                        info->version, arch);
    case NVRTC_BUILTINS_FAILED:
      return FAIL(error, STATUS_MISSING,
                  "%s lacks its libnvrtc-builtins.so.%s; install it again, or set FNTUNE_NVRTC to another NVRTC",
                  info->path, info->version);
    default: return FAIL(error, STATUS_FAILED, "NVRTC failed:\n%s", log);
  }
}

bool nvrtc_compile(Arena *arena, const char *source, int arch, Bytes *cubin, const char **report, Error *error) {
  NvrtcLibrary nvrtc;
  if (!nvrtc_library(arch, &nvrtc, error)) return false;
  const bool for_family =
      arch >= FIRST_FAMILY_ARCH && nvrtc.number >= FIRST_WITH_FAMILIES && strstr(source, WANTS_FAMILY_TARGET);
  // From 12.9 it has a cache of its own, which would start the driver and swallow the report of registers. Older ones
  // refuse the last option.
  const char *options[] = {arena_printf(arena, "--gpu-architecture=sm_%d%s", arch, for_family ? "f" : ""),
                           NVRTC_CODE_OPTIONS, "--ptxas-options=-v", "--no-cache"};
  const int option_count = COUNT_OF(options) - (nvrtc.number < FIRST_WITH_OWN_CACHE ? 1 : 0);
  void *program;
  if (nvrtc.create(&program, source, "kernel.cu", 0, NULL, NULL) != 0)
    return FAIL(error, STATUS_MISSING, "NVRTC could not start");
  // While it compiles it has a handler of its own for Ctrl-C, which exits with 4.
  const sigset_t before = interrupts_hold();
  const int status = nvrtc.compile(program, option_count, options);
  interrupts_release(&before);
  size_t size = 0;
  nvrtc.log_size(program, &size);
  char *log = arena_alloc(arena, size + 1, 1);
  nvrtc.log(program, log);
  *report = log;
  if (status == 0) {
    nvrtc.cubin_size(program, &size);
    char *code = arena_alloc(arena, size + 1, 1);
    nvrtc.cubin(program, code);
    *cubin = (Bytes){code, size};
  }
  nvrtc.destroy(&program);
  return check_status(status, &nvrtc.info, arch, log, error);
}
