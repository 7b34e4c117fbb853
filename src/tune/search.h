// The search for one task: compile, check before timing, time briefly, race the best, and check the winner in full.
#pragma once

#include "tune/build.h"
#include "tune/plan.h"
#include "tune/worker.h"

// A variant that a search has compiled, and how far it got. The database keeps it as a Trial.
typedef struct {
  Variant variant;
  Outcome outcome;
  const char *detail;  // of a rejection
  double us;           // 0 if untimed
  int registers, spilled_bytes;
  Hash cubin_hash;
} Attempt;

typedef struct {
  int jobs, max_variants;
  int overtime;        // more variants that a search in rounds may try where the cost model proves wrong
  int sample;          // if not 0, it tries just so many, drawn from all the legal ones
  int backward_climb;  // more variants that a quick search tries for a backward pass, around the fastest
  double budget;       // seconds; 0 for no limit
  void (*on_progress)(const Plan *plan, int done, int total);
} SearchOptions;

typedef struct {
  LIST(Attempt) attempts;
  const Attempt *winner;  // null if nothing passed
  double us, copy_us;     // of the winner, racing only the copy; 0 if untimed
  Coverage coverage;
} SearchResult;

// What to search, and where its outcome goes. Fill in all but the last two members. All that changes from then on is in
// `result`, so the steps take this as const.
typedef struct {
  Arena *arena;
  Worker *worker;
  const Plan *plan;
  const SearchOptions *options;
  Variants hints;  // that did well on like tasks
  SearchResult *result;
  Error *error;
  double start;
  int total;  // variants to try
} Search;

// False only for what is no variant's fault.
bool search_run(Search search);

// All that checking these variants in full will need, not yet started.
Builds full_builds(const Worker *worker, const Plan *plan, Variants variants);

typedef struct {
  Build build;
  Reply reply;  // has the outcome, even if it did not compile
} Checked;

// The full check of one of them; with no worker, only that it compiles.
bool check_built(Worker *worker, const Builds *builds, int index, Checked *checked, Error *error);
// Both steps, for one variant.
bool check_in_full(Worker *worker, const Plan *plan, Variant variant, int jobs, Checked *checked, Error *error);
