// What the variants of a routine need to know of it, at one width.
#pragma once

#include "lower/effort.h"
#include "lower/slab_shape.h"
#include "spec/problem.h"

struct Program;

// The counts that legality and the cost model go by. It outlives the program that it was taken from.
typedef struct {
  const Routine *routine;
  Sizes sizes;
  int64_t columns;
  int widest_vector;                                // that lies within its groups and divides the row
  int widest_realigned;                             // the same, but the last may be cut short
  int reductions;                                   // of the whole row
  int sums;                                         // outputs that are added up over rows
  int streamed_bytes, reused_bytes, written_bytes;  // of one column
  int direct_bytes;                                 // of one column, rounded up
  int costly_bytes;  // of one column, in the values that are worth keeping from round to round
  bool writes_4_bits;
  int narrowest_streamed, narrowest_written;  // bytes of an element; 0 if there is none
  unsigned reused_dims;                       // a bit for each leading dimension that a reused input has
  bool defers_stores;                         // threads read each other's columns of an input that is overwritten
  Effort effort;

  // For a spatial row.
  SlabShape slab;
  int sweeps;
  int state_words;               // the most that the reductions of one sweep have
  int row_words, shared_values;  // all of a row's values, and those that the threads get
  int kept_bytes;                // of one column, from sweep to sweep
  int last_streamed_bytes;       // of one column, in the inputs that the last sweep reads
} Profile;

// Whether an input that rows share changes among the rows that make one sum, as a rotary embedding's table does.
static inline bool reuses_beyond_sums(const Profile *profile) {
  return (profile->reused_dims & ~routine_sum_dims(profile->routine)) != 0;
}
// The words of state that a reduction has in templates/slabs/states.cuh.
int state_words_of(const struct Program *program, int reduction);
Profile program_profile(const struct Program *program);
// Lowers the routine for its profile alone.
Profile routine_profile(const Routine *routine, const Sizes *sizes);
