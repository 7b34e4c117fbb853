// NVRTC, loaded when first needed so that the program runs without it.
#pragma once

#include "base/file.h"

typedef struct {
  const char *path;
  char version[16];
} NvrtcInfo;

// STATUS_MISSING, with the fix, if it is not on this machine.
bool nvrtc_find(NvrtcInfo *info, Error *error);
// A cubin, and the assembler's report on it. Safe from many threads.
bool nvrtc_compile(Arena *arena, const char *source, int arch, Bytes *cubin, const char **report, Error *error);
