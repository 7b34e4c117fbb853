// How the dimensions of a spatial routine group for its kernels, whatever the variant.
#pragma once

#include "ir/routine.h"

// A *line* is the run of elements along the last dimensions, which are adjacent in memory. It either lies within one
// row, as the pixels of a channels-first GroupNorm do, or crosses many, as the channels of a channels-last one do. A
// *stack* is the lines that differ only in the row's other dimensions. A *slab* is the whole rows that blocks work on
// together: a stack, if its lines lie within a row, and otherwise a *strip* of each of its lines.
//
// Each mask has a bit for each dimension. The cut one is in two, or else in `line_dims` alone with lines across it.
typedef struct {
  unsigned line_dims, stack_dims, outer_dims;  // the outer ones tell stacks apart
  unsigned joined;  // those that step as one with the next in a dense tensor, since nothing tells the two apart
  bool line_in_row;
  int cut_dim;            // or -1
  int runs;               // or 1
  int64_t run_size;       // or 1
  int row_span;           // where a line crosses rows, how many of its neighbouring elements share one
  int64_t length, lines;  // of a line, and in a stack, at the sizes given
} SlabShape;

SlabShape slab_shape(const Routine *routine, const Sizes *sizes);
