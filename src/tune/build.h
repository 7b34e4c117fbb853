// Compiling variants on several threads, ahead of the worker, which then finds them in the cache.
#pragma once

#include "compile/compile.h"
#include "compile/pool.h"
#include "device/device.h"
#include "schedule/launch.h"
#include "schedule/source.h"
#include "schedule/space.h"

// What came of compiling one variant.
typedef struct {
  bool compiled;
  Error error;
  Hash hash;  // of the cubin's instructions
  int registers, spilled_bytes;
} Build;

// The variants of one task, compiling in the background. The code itself goes to the cache on disk, and only what a
// search decides by comes back, as a Build for each.
typedef struct {
  const Task *task;
  const KernelOp *op;
  Variants variants;
  int arch;
  bool for_emulator;     // as well as for `arch`
  bool for_tuned_sizes;  // see op_for_tuned_sizes
  bool both_kernels;     // and not only the one that the tuned strides use
  Build *results;
  Batch *batch;
  Pool *own_pool;
} Builds;

// Fill in all but the last three members first.
void builds_start(Arena *arena, Builds *builds, int jobs);
// The same in a pool that others share. `builds` must last until that has stopped.
void builds_queue(Arena *arena, Builds *builds, Pool *pool, bool urgent);
// Waits for a variant. False for what is not its fault, such as a missing compiler.
bool builds_result(const Builds *builds, int index, Build *build, Error *error);
void builds_stop(Builds *builds);

// Of all the text that a variant's kernels and their launcher come from.
Hash variant_source_hash(const KernelOp *op, const Variant *variant);
