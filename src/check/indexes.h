// The values that indexes are tested and timed with. They are drawn on the host, which must know the rows they pick.
#pragma once

#include "check/placement.h"
#include "check/rig.h"
#include "tensor/tensor.h"

typedef enum {
  INDEXES_HIT,         // distinct and spread over the table, as far as it has room
  INDEXES_MOSTLY_HIT,  // the same, but for a few that are negative
  INDEXES_HARD,        // in turn each kind of value at or past an end, with repeats and hits between
} IndexKind;

// An index with this many elements has every kind of hard value.
enum { HARD_INDEXES = 16 };

typedef struct {
  IndexKind kind;
  uint64_t seed;  // successive ones take each element through the hard values
} IndexDraw;

// A tensor for each index of the routine, and for its seed, all of whose bits count. No two rows name one row of an
// output, since that has no one right result.
Tensors draw_indexes(Arena *arena, const Routine *routine, const Sizes *sizes, IndexDraw draw);

bool upload_index(const Rig *rig, const Tensor *index, const View *view, const Sizes *sizes, const Placement *placement,
                  Address address, Error *error);

typedef struct {
  int64_t *rows, count;
} OwnRows;

// Those of a picked output that are stored. A bad-input error if one is named twice.
bool find_stored_rows(Arena *arena, const Operand *output, const Sizes *sizes, const Tensors *indexes, OwnRows *stored,
                      Error *error);

// Shrinks the picked dimensions to little more than these indexes can fill.
void shrink_tables(const Routine *routine, Sizes *sizes);
