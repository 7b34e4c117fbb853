#include "compile/compile.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/process.h"
#include "compile/nvrtc.h"

// Emulated kernels are watched whenever the program itself is.
#ifdef __SANITIZE_ADDRESS__
static const char HOST_CHECKS[] = "-fsanitize=address";
#else
static const char HOST_CHECKS[] = "-fno-sanitize=all";
#endif

const char *host_compiler(void) { return setting("CXX") ? setting("CXX") : "c++"; }

bool cache_directory(Arena *arena, const char **path, Error *error) {
  *path = setting("FNTUNE_CACHE") ? setting("FNTUNE_CACHE")
          : setting("XDG_CACHE_HOME")
              ? arena_printf(arena, "%s/fntune", setting("XDG_CACHE_HOME"))
              : arena_printf(arena, "%s/.cache/fntune", setting("HOME") ? setting("HOME") : ".");
  return (directory_make(*path, error) && access(*path, W_OK) == 0) ||
         FAIL(error, STATUS_MISSING,
              "cannot keep compiled kernels in %s (%s); set FNTUNE_CACHE to a directory that you can write", *path,
              strerror(errno));
}

static bool cache_stem(Arena *arena, const char *tool, const char *source, const char **stem, Error *error) {
  const char *directory;
  if (!cache_directory(arena, &directory, error)) return false;
  *stem = arena_printf(arena, "%s/%s", directory, hash_string(arena_printf(arena, "%s\n%s", tool, source)).hex);
  return true;
}

// The largest number that comes just before `unit` in the assembler's report.
static int most_reported(const char *report, const char *unit) {
  long most = 0;
  for (const char *at = report; (at = strstr(at, unit)); at++) {
    const char *digits = at;
    while (digits > report && digits[-1] >= '0' && digits[-1] <= '9') digits--;
    if (strtol(digits, NULL, 10) > most) most = strtol(digits, NULL, 10);
  }
  return (int)most;
}

bool compile_cubin(Arena *arena, const char *source, int arch, Cubin *cubin, Error *error) {
  NvrtcInfo nvrtc;
  const char *stem;
  if (!nvrtc_find(&nvrtc, error) ||
      !cache_stem(arena, arena_printf(arena, "nvrtc %s sm_%d", nvrtc.version, arch), source, &stem, error))
    return false;
  cubin->path = arena_printf(arena, "%s.cubin", stem);
  const char *report_path = arena_printf(arena, "%s.report", stem);
  Bytes report;
  // The report ends with the cubin's hash, so an entry that is damaged or half there is compiled again.
  const bool cached = file_read(arena, cubin->path, ANY_SIZE, &cubin->bytes, error) &&
                      file_read(arena, report_path, ANY_SIZE, &report, error) &&
                      strstr(report.data, hash_bytes(cubin->bytes.data, cubin->bytes.size).hex);
  if (!cached && !nvrtc_compile(arena, source, arch, &cubin->bytes, &report.data, error)) return false;
  cubin->hash = hash_bytes(cubin->bytes.data, cubin->bytes.size);
  cubin->registers = most_reported(report.data, " registers");
  cubin->spilled_bytes = most_reported(report.data, " bytes spill stores");
  if (cached) return true;
  const char *signed_report = arena_printf(arena, "%s\n%s\n", report.data, cubin->hash.hex);
  return file_write(cubin->path, cubin->bytes.data, cubin->bytes.size, error) &&
         file_write(report_path, signed_report, strlen(signed_report), error);
}

bool compile_for_host(Arena *arena, const char *source, const char **path, Error *error) {
  const char *stem, *output;
  if (!cache_stem(arena, arena_printf(arena, "%s %s", host_compiler(), HOST_CHECKS), source, &stem, error))
    return false;
  *path = arena_printf(arena, "%s.so", stem);
  if (file_exists(*path)) return true;
  const char *input = arena_printf(arena, "%s.%d.cpp", stem, (int)gettid()),
             *draft = arena_printf(arena, "%s.so", input);
  const char *argv[] = {host_compiler(),
                        "-std=c++17",
                        "-O1",
                        "-ffp-contract=off",
                        "-fno-exceptions",
                        "-fvisibility-inlines-hidden",
                        "-fPIC",
                        "-shared",
                        "-pipe",
                        "-w",
                        HOST_CHECKS,
                        input,
                        "-o",
                        draft,
                        NULL};
  const bool built =
      file_write(input, source, strlen(source), error) && process_run(arena, argv, &output, error) &&
      (rename(draft, *path) == 0 || FAIL(error, STATUS_FAILED, "cannot write %s: %s", *path, strerror(errno)));
  unlink(input);
  unlink(draft);
  if (!built && error->status == STATUS_MISSING)
    return FAIL_WITHIN(error, "the emulator needs a C++ compiler; install g++ or set CXX");
  return built;
}
