#include "check/indexes.h"

#include <inttypes.h>
#include <string.h>

#include "base/integers.h"
#include "base/units.h"
#include "tensor/element_map.h"
#include "tensor/picks.h"

enum { MISS = -1, HITS_TO_A_MISS = 7, SPARE_ROWS = 3 };
// Steps of this share of a range never come back near each other.
static const double GOLDEN_SHARE = 0.6180339887;

// The values from 0 that hit in every table of an index, and in some.
typedef struct {
  int64_t everywhere, somewhere;
} Hits;

// Where a quotient and a remainder go together, the quotient says where the table ends.
static int64_t hits_in(const View *view, const Sizes *sizes, const char *index) {
  int64_t by_quotient = INT64_MAX, by_remainder = INT64_MAX;
  for (const ViewEntry *entry = view->entries; entry < view->entries + view->rank; entry++) {
    if (!entry->index || strcmp(entry->index, index) != 0) continue;
    const bool wraps = entry->modulus != NO_MODULUS;
    const int64_t size = smaller(sizes->of[entry->dim], wraps ? entry->modulus : MAX_ELEMENTS / entry->divisor);
    int64_t *hits = wraps ? &by_remainder : &by_quotient;
    *hits = smaller(*hits, size * entry->divisor);
  }
  return by_quotient < INT64_MAX ? by_quotient : by_remainder;
}

static Hits hits_of(const Routine *routine, const Sizes *sizes, const Operand *index) {
  const int64_t largest = index->dtype == DTYPE_INT32 ? INT32_MAX : INT64_MAX;
  Hits hits = {.everywhere = largest};
  for (int i = 0; i < routine->operands.count; i++) {
    const int64_t own = hits_in(&routine_operand(routine, i)->view, sizes, index->name);
    hits.everywhere = smaller(hits.everywhere, own);
    if (own < INT64_MAX) hits.somewhere = larger(hits.somewhere, smaller(own, largest));
  }
  return hits;
}

static int64_t hard_index(Dtype dtype, Hits hits, int64_t hit, int64_t previous, uint64_t turn) {
  const bool is_wide = dtype == DTYPE_INT64;
  // In 32 bits, the first of these would hit.
  const int64_t far = is_wide ? (1LL << 32) + hit : INT32_MAX, lowest = is_wide ? INT64_MIN : INT32_MIN;
  const int64_t highest = is_wide ? INT64_MAX : INT32_MAX;
  const int64_t values[HARD_INDEXES] = {
      hit, previous, MISS, hits.everywhere - 1, hits.everywhere, hit, far,
      0,   lowest,   hit,  hits.somewhere - 1,  hits.somewhere,  hit, -hits.everywhere,
      hit, highest};
  return values[turn % HARD_INDEXES];
}

static void draw_index(const Tensor *index, Hits hits, IndexDraw draw, int operand) {
  const int64_t range = larger(hits.everywhere, 1);
  int64_t step = (int64_t)(GOLDEN_SHARE * (double)range), value = 0;
  while (common_divisor(step, range) != 1) step++;
  uint64_t state = draw.seed + operand;
  int64_t hit = (int64_t)(random_next(&state) % range);
  for (int64_t n = 0; n < tensor_count(index); n++, hit = (hit + step) % range) {
    if (draw.kind == INDEXES_HARD) {
      value = hard_index(index->dtype, hits, hit, value, draw.seed + operand + n);
    } else {
      value = draw.kind == INDEXES_MOSTLY_HIT && n % (HITS_TO_A_MISS + 1) == HITS_TO_A_MISS ? MISS : hit;
    }
    dtype_store_integer(index->dtype, index->elements, n, value);
  }
}

// A bit for each of an output's own rows.
static uint8_t *no_marks(Arena *arena, const Operand *output, const Sizes *sizes) {
  return NEW(arena, uint8_t, element_map(&output->view, sizes).rows.own_count / BYTE_BITS + 1);
}

// Returns whether it was marked already.
static bool mark(uint8_t *marks, int64_t row) {
  const bool before = marks[row / BYTE_BITS] >> row % BYTE_BITS & 1;
  marks[row / BYTE_BITS] |= 1 << row % BYTE_BITS;
  return before;
}

// Turns the later of two into a miss, which can make no other rows meet.
static void avoid_repeats(const Operand *output, const Sizes *sizes, const Tensors *indexes) {
  Arena arena = {0};
  uint8_t *marks = no_marks(&arena, output, sizes);
  const ViewEntry *entry = output->view.entries;
  while (!entry->index) entry++;
  const Tensor *index = tensors_find(indexes, entry->index);
  for (int64_t row = 0, rows = sizes_rows(sizes); row < rows; row++) {
    const int64_t own = picked_row(&output->view, sizes, indexes, row);
    if (own != NO_ROW && mark(marks, own))
      dtype_store_integer(index->dtype, index->elements, index_element(entry->index_dims, sizes, row), MISS);
  }
  arena_free(&arena);
}

Tensors draw_indexes(Arena *arena, const Routine *routine, const Sizes *sizes, IndexDraw draw) {
  Tensors indexes = {0};
  for (int i = 0; i < routine->operands.count; i++) {
    const Operand *operand = routine_operand(routine, i);
    const bool is_seed = i == routine_seed(routine);
    if (!is_seed && !routine_indexes_by(routine, i)) continue;
    const Tensor index = tensor_for(arena, operand, sizes);
    if (is_seed) {
      dtype_store_integer(index.dtype, index.elements, 0, (int64_t)random_next(&(uint64_t){draw.seed}));
    } else {
      draw_index(&index, hits_of(routine, sizes, operand), draw, i);
    }
    *PUSH(arena, &indexes) = index;
  }
  for (int i = 0; i < routine->operands.count; i++) {
    const Operand *operand = routine_operand(routine, i);
    if (operand_is_written(operand) && operand_is_picked(operand)) avoid_repeats(operand, sizes, &indexes);
  }
  return indexes;
}

bool upload_index(const Rig *rig, const Tensor *index, const View *view, const Sizes *sizes, const Placement *placement,
                  Address address, Error *error) {
  if (sizes_rows(sizes) == 0) return true;
  Arena arena = {0};
  const ElementMap map = element_map(view, sizes);
  void *placed = arena_alloc(&arena, placement->bytes, 1);
  for (int64_t n = 0; n < tensor_count(index); n++) {
    int64_t coordinates[MAX_DIMS], offset = 0;
    element_index(&map, digits_first(&map.rows, n), 0, coordinates);
    for (int i = 0; i < view->rank; i++) offset += coordinates[i] * placement->strides[i];
    dtype_store_integer(index->dtype, placed, offset, dtype_load_integer(index->dtype, index->elements, n));
  }
  const bool uploaded = rig->device->upload(address, placed, placement->bytes, error);
  arena_free(&arena);
  return uploaded;
}

bool find_stored_rows(Arena *arena, const Operand *output, const Sizes *sizes, const Tensors *indexes, OwnRows *stored,
                      Error *error) {
  const int64_t rows = sizes_rows(sizes);
  uint8_t *marks = no_marks(arena, output, sizes);
  *stored = (OwnRows){.rows = NEW(arena, int64_t, rows)};
  for (int64_t row = 0; row < rows; row++) {
    const int64_t own = picked_row(&output->view, sizes, indexes, row);
    if (own == NO_ROW) continue;
    if (mark(marks, own))
      return FAIL_INPUT(error,
                        "row %" PRId64 " names a row of %s that an earlier one does, so there is no one right result",
                        row, output->name);
    stored->rows[stored->count++] = own;
  }
  return true;
}

void shrink_tables(const Routine *routine, Sizes *sizes) {
  int64_t needed[MAX_DIMS] = {0};
  for (int i = 0; i < routine->operands.count; i++) {
    const View *view = &routine_operand(routine, i)->view;
    for (const ViewEntry *entry = view->entries; entry < view->entries + view->rank; entry++) {
      if (!entry->index) continue;
      const int64_t indexes =
          view_elements(&routine_operand(routine, routine_find(routine, entry->index))->view, sizes);
      const int64_t filled = entry->modulus != NO_MODULUS ? entry->modulus : divide_up(indexes, entry->divisor);
      needed[entry->dim] = larger(needed[entry->dim], filled + SPARE_ROWS);
    }
  }
  for (int dim = sizes->rank; dim < sizes->rank + sizes->picked; dim++)
    sizes->of[dim] = smaller(sizes->of[dim], needed[dim]);
}
