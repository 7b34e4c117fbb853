// Variants, their text, and how they divide a row among threads.
#pragma once

#include "lower/profile.h"

// The widest access to memory.
enum { PIECE_BYTES = 16 };

// A schedule and a value on each other axis: with a routine and a width, all that decides a kernel and its launch.
// A row is divided into vectors of `vector` columns. Each block of a `cluster` takes a slice of them, and `threads` of
// its threads take that slice in steps, one vector each at a step. A block works on `rows` rows side by side.
// Winners are stored as a variant's text, so that text must keep its meaning.
typedef struct {
  int on[AXIS_COUNT];
} Variant;

typedef LIST(Variant) Variants;

// Each variant has a kernel for packed, aligned operands and one for any others. They give the same bits.
typedef enum { ACCESS_PACKED, ACCESS_STRIDED, ACCESS_COUNT } Access;

// "persistent threads=128 rows=2 vector=8 loads=early grid=132 stages=2". Axes after `vector` are left out at their
// least.
const char *variant_text(Arena *arena, const Variant *variant);
bool variant_parse(const char *text, Variant *variant, Error *error);
bool variants_equal(const Variant *a, const Variant *b);
bool variants_include(Variants variants, const Variant *variant);

static inline int variant_block_threads(const Variant *variant) {
  return variant->on[AXIS_THREADS] * variant->on[AXIS_ROWS];
}
static inline bool variant_overlaps_sums(const Variant *variant, const Profile *profile) {
  return variant->on[AXIS_SUMS] == SUMS_OVERLAPPED && profile->sums > 0;
}
// Otherwise the blocks that share a row need not be a cluster to the GPU. A slab's may meet with no reduction, to order
// their loads before their stores.
static inline bool variant_blocks_meet(const Variant *variant, const Profile *profile) {
  return variant->on[AXIS_CLUSTER] > 1 && (profile->reductions > 0 || is_spatial(profile->sizes.over));
}
// The vectors of a row.
int64_t variant_vectors(const Variant *variant, const Profile *profile);
// How many of those each thread takes.
int64_t variant_steps(const Variant *variant, const Profile *profile);
// Of one block: the whole row, unless a cluster shares it. The last vector counts in full.
int64_t variant_slice_columns(const Variant *variant, const Profile *profile);
