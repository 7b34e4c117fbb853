// Where an operand's elements lie in device memory. A spec's layout says only which dimensions it has, and an
// arrangement gives those their strides and alignment.
#pragma once

#include "check/rig.h"

typedef enum {
  ARRANGE_AS_TUNED,
  ARRANGE_CONTIGUOUS,
  ARRANGE_PADDED,      // aligned rows with gaps that differ from operand to operand, and leading dimensions swapped
  ARRANGE_SHIFTED,     // one element off its alignment
  ARRANGE_ODD_ROWS,    // rows an odd number of elements apart
  ARRANGE_TRANSPOSED,  // dimensions in reverse, and every other element
} Arrangement;

typedef struct {
  int64_t strides[MAX_DIMS];  // in elements, for each entry of the layout
  size_t lead, bytes;         // before its first element; from there to the end of its last
} Placement;

// `salt` makes operands differ.
Placement place_operand(const Operand *operand, const Sizes *sizes, Arrangement arrangement, int salt);
// An operand's elements, for the checker's kernels.
Probe probe_of(const Operand *operand, const Sizes *sizes, const int64_t *strides, Address address);

// Memory is watched in pages of this size.
enum { PAGE_BYTES = 4096 };
Probe probe_of_pages(Address address, size_t bytes, Dtype dtype);
