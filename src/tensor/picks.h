// Which of a picked operand's own rows the indexes give to a row of the shape.
#pragma once

#include "tensor/tensor.h"

enum { NO_ROW = -1 };

// The place of a row's element in the contiguous tensor of an index that has these leading dimensions.
int64_t index_element(unsigned index_dims, const Sizes *sizes, int64_t row);

// The row as the view's ElementMap counts it: `row` itself unless the view is picked, and NO_ROW if an index is
// negative or past the end. `indexes` has them by name.
int64_t picked_row(const View *view, const Sizes *sizes, const Tensors *indexes, int64_t row);
