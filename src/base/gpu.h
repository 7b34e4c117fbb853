// The facts about a GPU that decide which variants are legal and which look promising.
#pragma once

typedef struct {
  int arch;  // 90 for sm_90
  int multiprocessors;
  int resident_threads;  // on one multiprocessor
  int shared_bytes;      // that one block may opt in to
} GpuLimits;

// The limits of a typical GPU of this architecture, for when none is at hand.
GpuLimits gpu_typical(int arch);
