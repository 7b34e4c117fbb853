// A schedule with its constants, and what follows from them.
#pragma once

#include "spec/problem.h"

typedef struct {
  int on[AXIS_COUNT];
} Variant;

// "persistent threads=128 rows=2 vector=8 loads=early grid=132 stages=2". Axes after `vector` are left out at their
// least.
const char *variant_text(Arena *arena, const Variant *variant);
bool variant_parse(const char *text, Variant *variant, Error *error);
bool variants_equal(const Variant *a, const Variant *b);
// Whether both add up a row in the same order.
bool variants_give_same_bits(const Variant *a, const Variant *b);

// What the variants of a routine need to know of it, at one width.
typedef struct {
  const Routine *routine;
  int64_t columns;
  int widest_vector;     // that lies within its groups and divides the row
  int widest_realigned;  // the same, but the last may be cut short
  int reductions, sums;
  int streamed_bytes, reused_bytes, written_bytes;  // of one column
  int narrowest_streamed, narrowest_written;        // bytes of an element; 0 if there is none
  unsigned reused_dims;
  bool defers_stores;  // threads read each other's columns of an input that is overwritten
} Profile;

Profile routine_profile(const Routine *routine, int64_t columns);
// A value for each row and column, read once.
bool operand_is_streamed(const Routine *routine, const Operand *operand);

static inline int variant_block_threads(const Variant *variant) {
  return variant->on[AXIS_THREADS] * variant->on[AXIS_ROWS];
}
// A bit for each schedule that its kernels are built from.
unsigned variant_schedules(const Variant *variant);
// Vectors of a row for each thread.
int64_t variant_steps(const Variant *variant, const Profile *profile);
// The leading dimensions that stay the same within a block.
unsigned variant_outer_dims(const Variant *variant, const Profile *profile);
int64_t variant_shared_bytes(const Variant *variant, const Profile *profile);
// Why the variant cannot run this routine on every supported GPU, or null if it can.
const char *variant_objection(const Variant *variant, const Profile *profile);
