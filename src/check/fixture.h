// The tensors of one test call, on the device, between guard bands.
#pragma once

#include "base/hash.h"
#include "check/conditions.h"
#include "check/data.h"
#include "check/indexes.h"
#include "check/kernels.h"
#include "check/placement.h"
#include "check/sample.h"
#include "reference/long_row.h"
#include "tensor/tensor.h"

enum { EVERY_OPERAND = -1 };
enum { UNWRITTEN = 0xff };  // as every byte, it is NaN in each floating-point dtype

// One test call: its sizes, how its operands lie in memory, and what values they hold. It names no variant.
typedef struct {
  const char *title;
  Sizes sizes;
  Arrangement arrangement;
  int arranged_operand;  // the only one that has that arrangement, or EVERY_OPERAND
  DataKind data;
  bool has_hard_indexes;
  int skipped_kinds;        // of hard rows, which an earlier scenario had
  const Tensors *given;     // the inputs, in place of drawn ones
  uint64_t null_gradients;  // a bit for each operand that may be null, and is
  int grid;                 // in place of the variant's, to make few rows loop
  bool falls_back;          // as if its rows were too long to hold on the chip
  bool outgrows_l2;         // as if its slabs were too large to overlap there
  int64_t compared_rows;    // at least; more if they are narrow
  bool is_screening;        // many variants take it, so fewer columns of a spatial row are compared
  int extra_runs;
  uint64_t seed;
  const Hash *known_right;  // results that passed for the same values in another arrangement; may be null
  Conditions *conditions;   // learns which sides the compared rows take; may be null
} Scenario;

// One operand on the device, with a guard page before and after it.
typedef struct {
  Address pages;  // 0 for an operand that is null or is passed with the call
  size_t page_bytes;
  Placement placement;
  int owner;  // the operand whose memory it is: itself, an input that it overwrites, or its twin
  Probe probe;
  SumColumns sum;      // of a sum: those of its elements along a row that are compared
  int64_t values;      // how many of its elements are compared in each sample row
  Probe sample_probe;  // visits those
  char *samples;       // and here they are on the host
  Survey untouched;    // of an input's pages
  // Of a picked operand: its own row for each sample row, or NO_ROW. Of an output, also the rows that are stored.
  const int64_t *own_rows;
  Address listed_own_rows;
  Probe stored_probe;
} Buffer;

// A scenario made real: every operand allocated and every input drawn, on the device. Only the sample rows ever come
// to the host, so that a check of a huge tensor is quick. A search runs all the variants of a task on one fixture.
typedef struct {
  Arena *arena;
  const Rig *rig;
  const Task *task;
  const Routine *routine;
  Scenario scenario;
  Sample sample;
  Address listed_rows, listed_columns;  // the sample's, on the device
  RowTotals *totals;                    // of each sample row, if only some of its columns are compared
  Tensors indexes;
  Buffer buffers[MAX_ROUTINE_OPERANDS];
  fnt_value values[MAX_ROUTINE_OPERANDS];
  Address staging;  // where elements are packed together, to be downloaded
  size_t staging_bytes;
  Address workspace;
  size_t workspace_bytes;
  LIST(Hash) right_results;  // of the sample rows; the same bits need not meet the reference twice
} Fixture;

bool fixture_new(Arena *arena, const Rig *rig, const Task *task, const Scenario *scenario, Fixture *fixture,
                 Error *error);
// Fills all but the inputs with `filler`, and brings back those that were overwritten.
bool fixture_reset(Fixture *fixture, uint8_t filler, Error *error);
// Reads an operand's sample rows to the host.
bool fixture_collect(Fixture *fixture, int operand, Error *error);
// One of those rows. Null if the operand is, or its index misses.
const void *fixture_sample(const Fixture *fixture, int operand, int64_t sample);
