// What the suites share: a check under way, and how it runs a scenario.
#pragma once

#include "check/examine.h"

typedef enum {
  SUITE_SMOKE,
  SUITE_SHAPES,
  SUITE_HARD_VALUES,
  SUITE_REPEATABILITY,
  SUITE_EDGE_SIZES,
  SUITE_FILES,
  SUITE_COUNT
} Suite;

typedef struct {
  int passed[SUITE_COUNT];  // scenarios
  Suite reached;            // SUITE_COUNT if all passed
  Coverage coverage;
} CheckReport;

// One variant on its way through the suites.
typedef struct {
  const Task *task;
  Kernels *kernels;
  uint64_t seed;
  CheckReport *report;
  Error *error;
  uint64_t checksum;  // of the last scenario
  Hash samples;       // its results in the rows that were compared
  Conditions conditions;
} Check;

enum { FEWEST_ROWS = 3 };

// Contiguous, with plain data and at least this many rows.
Scenario small_scenario(const Check *check, const char *title, int64_t rows);
// Counts it in the report, or fills in the error.
bool run_scenario(Check *check, Scenario scenario);
