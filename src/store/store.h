// Winners, their trials and the specs they came from, in SQLite. A write is one transaction, and a file that is
// damaged, foreign or newer is refused as bad input and left as it is.
#pragma once

#include <stdint.h>

#include "spec/spec.h"

enum { STORE_FORMAT = 1 };

typedef struct Store Store;

// The first four say which winner it is.
typedef struct {
  const char *key;     // task_key
  const char *device;  // the GPU's model, or "emulator"
  int64_t arch;
  const char *cache;  // "cold" or "warm"
  const char *name, *pass, *sizes;
  const char *spec, *directory;  // enough to build it again
  const char *variant;
  int64_t bytes;
  double us, copy_us;  // 0 if untimed
  const char *source_hash, *cubin_hash, *check_hash, *nvrtc, *driver;
  int64_t stored_at;                 // Unix time
  int64_t registers, spilled_bytes;  // of each thread of the kernel that was timed
} Winner;

typedef struct {
  const char *variant;
  const char *outcome;  // "passed", or why not
  const char *detail;
  double us;  // 0 if untimed
  int64_t registers;
} Trial;

typedef LIST(Winner) Winners;
typedef LIST(Trial) Trials;

// Never creates the file: one that is not there reads as empty until something is written. The arena closes it.
bool store_open(Arena *arena, const char *path, Store **store, Error *error);
// Whether a write could succeed, to be asked before the work that it would keep.
bool store_check_writable(const Store *store, Error *error);

// Those with this key, or all if it is null, in a fixed order.
bool store_winners(Store *store, Arena *arena, const char *key, Winners *winners, Error *error);
// Those that passed come first, fastest first.
bool store_trials(Store *store, Arena *arena, const Winner *winner, Trials *trials, Error *error);
// Replaces the winner, and its trials unless `trials` is null.
bool store_put(Store *store, const Winner *winner, const Trials *trials, Error *error);
// With its trials.
bool store_remove(Store *store, const Winner *winner, Error *error);

// Makes it the spec of its name, and the one searched last.
bool store_note_spec(Store *store, const char *name, const SpecText *spec, Error *error);
bool store_spec_names(Store *store, Arena *arena, Strings *names, Error *error);
// A null name means the one searched last. `spec->text.data` is null if there is none.
bool store_find_spec(Store *store, Arena *arena, const char *name, SpecText *spec, Error *error);
