#include "check/placement.h"

#include <stdlib.h>

#include "base/integers.h"
#include "ir/tiles.h"
#include "tensor/element_map.h"

enum { ALIGNED_ELEMENTS = 16 };

// Lists the view's entries from the fastest-moving on, and ends with -1. For [B,T,D] that is D,T,B; or B,T,D if
// transposed; or D,B,T for every other padded operand.
static void order_entries(const View *view, int rank, Arrangement arrangement, int salt, int *order) {
  int count = 0;
  for (int i = view->rank - 1; i >= 0; i--) {
    if (view->entries[i].dim != DIM_ONE) order[count++] = i;
  }
  const bool has_columns = count > 0 && view->entries[order[0]].dim == rank - 1;
  int fixed = count;  // those after this many are reversed
  if (arrangement == ARRANGE_TRANSPOSED) fixed = 0;
  if (arrangement == ARRANGE_PADDED && salt % 2) fixed = has_columns ? 1 : 0;
  for (int low = fixed, high = count - 1; low < high; low++, high--) {
    const int entry = order[low];
    order[low] = order[high];
    order[high] = entry;
  }
  order[count] = -1;
}

static Placement place_whole_elements(const Operand *operand, const Sizes *sizes, Arrangement arrangement, int salt) {
  const int element = DTYPES[operand->dtype].bytes;
  Placement placement = {.lead = arrangement == ARRANGE_SHIFTED ? element : 0};
  int64_t shape[MAX_DIMS], stride = arrangement == ARRANGE_TRANSPOSED ? 2 : 1, extent = 1;
  int order[MAX_DIMS + 1];
  view_shape(&operand->view, sizes, shape);
  order_entries(&operand->view, sizes->rank, arrangement, salt, order);
  for (const int *entry = order; *entry >= 0; entry++) {
    placement.strides[*entry] = stride;
    stride *= larger(shape[*entry], 1);
    if (arrangement == ARRANGE_PADDED)
      stride = round_up(stride, ALIGNED_ELEMENTS) + (int64_t)ALIGNED_ELEMENTS * (salt + 1);
    if (arrangement == ARRANGE_ODD_ROWS) stride += 1 + stride % 2;
  }
  if (arrangement == ARRANGE_AS_TUNED) operand_strides(operand, sizes, placement.strides);
  for (int i = 0; i < operand->view.rank; i++) extent += (shape[i] - 1) * placement.strides[i];
  placement.bytes = view_elements(&operand->view, sizes) > 0 ? (size_t)extent * element : 0;
  return placement;
}

// Its bytes are arranged as another operand's elements are, but its columns stay adjacent.
static Placement place_nibbles(const Operand *operand, const Sizes *sizes, Arrangement arrangement, int salt) {
  const int last = operand->view.rank - 1;
  Operand bytes = *operand;
  ViewEntry *columns = &bytes.view.entries[last];
  if (columns->modulus == NO_MODULUS) columns->divisor = NIBBLES_A_BYTE;
  columns->modulus /= NIBBLES_A_BYTE;
  for (int i = 0; i < last; i++) bytes.strides[i] /= NIBBLES_A_BYTE;
  Placement placement =
      place_whole_elements(&bytes, sizes, arrangement == ARRANGE_TRANSPOSED ? ARRANGE_PADDED : arrangement, salt);
  for (int i = 0; i < last; i++) placement.strides[i] *= NIBBLES_A_BYTE;
  return placement;
}

Placement place_operand(const Operand *operand, const Sizes *sizes, Arrangement arrangement, int salt) {
  if (operand->view.is_tiled)
    return (Placement){.lead = arrangement == ARRANGE_SHIFTED, .bytes = view_elements(&operand->view, sizes)};
  return (dtype_is_4_bit(operand->dtype) ? place_nibbles : place_whole_elements)(operand, sizes, arrangement, salt);
}

static int by_stride(const void *a, const void *b) {
  const int64_t first = llabs(((const ProbeDim *)a)->stride), second = llabs(((const ProbeDim *)b)->stride);
  return (first > second) - (first < second);
}

static bool continues(const ProbeDim *inner, const ProbeDim *outer) {
  return outer->stride == inner->size * inner->stride && outer->row_step == inner->size * inner->row_step &&
         outer->column_step == inner->size * inner->column_step;
}

// Puts the dimensions in the order of memory, joins those that run on from each other, and walks the longest.
static void plan_walks(Probe *probe) {
  qsort(probe->dims, probe->rank, sizeof *probe->dims, by_stride);
  int last = 0;
  for (int i = 1; i < probe->rank; i++) {
    if (continues(&probe->dims[last], &probe->dims[i])) {
      probe->dims[last].size *= probe->dims[i].size;
    } else {
      probe->dims[++last] = probe->dims[i];
    }
  }
  if (probe->rank == 0) probe->dims[0] = (ProbeDim){.size = 1, .column_step = 1};
  probe->rank = last + 1;
  int64_t elements = 1, inside = 1;
  for (int i = 0; i < probe->rank; elements *= probe->dims[i++].size) {
    if (probe->dims[i].size <= probe->dims[probe->walked].size) continue;
    probe->walked = i;
    inside = elements;
  }
  if (elements == 0) return;
  const int64_t length = probe->dims[probe->walked].size;
  probe->lanes = smaller(divide_up(PROBE_THREADS, inside), length);
  probe->stretches = divide_up(length, probe->lanes * WALK_STEPS);
  probe->count = elements / length * probe->lanes * probe->stretches;
}

static void add_strided_dims(Probe *probe, const Operand *operand, const Sizes *sizes, const int64_t *strides) {
  const ElementMap map = element_map(&operand->view, sizes);
  for (int i = 0; i < map.rows.count + map.columns.count; i++) {
    const bool of_rows = i < map.rows.count;
    const Digit *digit = of_rows ? &map.rows.of[i] : &map.columns.of[i - map.rows.count];
    // A step along a 4-bit operand's row is a byte.
    const int64_t together = !of_rows && dtype_is_4_bit(operand->dtype) ? NIBBLES_A_BYTE : 1;
    probe->dims[probe->rank++] =
        (ProbeDim){.size = digit->size / together,
                   .stride = dtype_packed_bytes(operand->dtype, strides[digit->entry] * digit->entry_step * together),
                   .row_step = of_rows ? digit->step : 0,
                   .column_step = of_rows ? 0 : digit->step * together};
  }
}

// The padding counts as further rows and groups, so an input has noise there, and an output must write it.
static void add_tiled_dims(Probe *probe, const View *view, const Sizes *sizes) {
  const int64_t span = view_span(view), across = divide_up(view_groups(view, sizes), TILE_GROUPS);
  const ProbeDim dims[] = {
      {.size = TILE_GROUPS, .stride = 1, .column_step = span},
      {.size = TILE_ROWS / TILE_LINES, .stride = TILE_GROUPS, .row_step = TILE_LINES},
      {.size = TILE_LINES, .stride = TILE_LINE_BYTES, .row_step = 1},
      {.size = across, .stride = TILE_BYTES, .column_step = span * TILE_GROUPS},
      {.size = divide_up(sizes_rows(sizes), TILE_ROWS), .stride = across * TILE_BYTES, .row_step = TILE_ROWS},
  };
  for (int i = 0; i < COUNT_OF(dims); i++) probe->dims[probe->rank++] = dims[i];
}

Probe probe_of(const Operand *operand, const Sizes *sizes, const int64_t *strides, Address address) {
  Probe probe = {.address = address,
                 .dtype = operand->dtype,
                 .element_bytes = DTYPES[operand->dtype].bytes,
                 .columns = sizes_columns(sizes)};
  if (operand->view.is_tiled) {
    add_tiled_dims(&probe, &operand->view, sizes);
  } else {
    add_strided_dims(&probe, operand, sizes, strides);
  }
  plan_walks(&probe);
  return probe;
}

Probe probe_of_pages(Address address, size_t bytes, Dtype dtype) {
  const int element = DTYPES[dtype].bytes;
  const int64_t elements = (int64_t)bytes / element;
  Probe probe = {.address = address,
                 .dtype = dtype,
                 .element_bytes = element,
                 .rank = 1,
                 .dims = {{.size = elements, .stride = element, .column_step = 1}},
                 .columns = elements};
  plan_walks(&probe);
  return probe;
}
