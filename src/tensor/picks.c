#include "tensor/picks.h"

#include "tensor/element_map.h"

int64_t index_element(unsigned index_dims, const Sizes *sizes, int64_t row) {
  int64_t element = 0;
  for (int dim = 0; dim < sizes->rank; dim++) {
    if (index_dims >> dim & 1) element = element * sizes->of[dim] + coordinate_along(sizes, row, 0, dim);
  }
  return element;
}

static int64_t picked_coordinate(const ViewEntry *entry, const Sizes *sizes, const Tensors *indexes, int64_t row) {
  const Tensor *index = tensors_find(indexes, entry->index);
  const int64_t value = dtype_load_integer(index->dtype, index->elements, index_element(entry->index_dims, sizes, row));
  const int64_t quotient = value / entry->divisor;
  const int64_t coordinate = entry->modulus == NO_MODULUS ? quotient : quotient % entry->modulus;
  return value >= 0 && coordinate < sizes->of[entry->dim] ? coordinate : NO_ROW;
}

int64_t picked_row(const View *view, const Sizes *sizes, const Tensors *indexes, int64_t row) {
  if (view_picks(view) == 0) return row;
  int64_t own = 0;
  for (const ViewEntry *entry = view->entries; entry < view->entries + view->rank; entry++) {
    if (entry->dim == DIM_ONE || entry->dim == view->column_dim) continue;
    const int64_t coordinate =
        entry->index ? picked_coordinate(entry, sizes, indexes, row) : coordinate_along(sizes, row, 0, entry->dim);
    if (coordinate == NO_ROW) return NO_ROW;
    own = own * sizes->of[entry->dim] + coordinate;
  }
  return own;
}
