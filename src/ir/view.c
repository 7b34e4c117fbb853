#include "ir/view.h"

#include "base/text.h"
#include "ir/tiles.h"

int64_t sizes_in_row(const Sizes *sizes, int dim) {
  if (over_cuts(sizes->over, dim)) return sizes->of[dim] / sizes->over.runs;
  return row_has_dim(sizes->over, sizes->rank, dim) ? sizes->of[dim] : 1;
}

int64_t sizes_columns(const Sizes *sizes) {
  int64_t columns = 1;
  for (int dim = 0; dim < sizes->rank; dim++) columns *= sizes_in_row(sizes, dim);
  return columns;
}

int64_t sizes_rows(const Sizes *sizes) {
  int64_t rows = sizes->over.runs ? sizes->over.runs : 1;
  for (int dim = 0; dim < sizes->rank; dim++) rows *= row_has_dim(sizes->over, sizes->rank, dim) ? 1 : sizes->of[dim];
  return rows;
}

bool sizes_share_kernels(const Sizes *a, const Sizes *b) {
  for (int dim = 0; dim < a->rank; dim++) {
    if (is_fixed_dim(a->over, a->rank, dim) && a->of[dim] != b->of[dim]) return false;
  }
  return true;
}

View view_new(const Graph *graph) { return (View){.column_dim = graph->column_dim, .over = graph->over}; }

ViewEntry *view_append(View *view, int dim) {
  ViewEntry *entry = &view->entries[view->rank++];
  *entry = (ViewEntry){.dim = dim, .divisor = 1, .modulus = NO_MODULUS};
  return entry;
}

View view_along(const Graph *graph, int dim) {
  View view = view_new(graph);
  view_append(&view, dim);
  return view;
}

View view_at_span(const Graph *graph, int span) {
  View view = view_new(graph);
  for (int dim = 0; dim <= view.column_dim; dim++) {
    if (!row_has_dim(view.over, view.column_dim + 1, dim)) {
      view_append(&view, dim);
    } else if (span != SPAN_ROW) {
      view_append(&view, dim)->divisor = is_spatial(view.over) ? 1 : span;
    } else if (over_cuts(view.over, dim)) {
      view_append(&view, dim)->runs = view.over.runs;
    } else {
      view_append(&view, DIM_ONE);
    }
  }
  return view;
}

// The entry's size, where its dimension has `size`.
static int64_t entry_size(const ViewEntry *entry, int64_t size) {
  if (entry->runs) return entry->runs;
  if (entry->index) return size;
  return entry->modulus != NO_MODULUS ? entry->modulus : size / entry->divisor;
}

// Its last entry that changes along a row. Null if it has one element a row.
static const ViewEntry *column_entry(const View *view) {
  for (int i = view->rank - 1; i >= 0; i--) {
    const ViewEntry *entry = &view->entries[i];
    if (entry->dim != DIM_ONE && !entry->runs && row_has_dim(view->over, view->column_dim + 1, entry->dim))
      return entry;
  }
  return NULL;
}

int view_span(const View *view) {
  const ViewEntry *entry = column_entry(view);
  return entry ? entry->divisor : SPAN_ROW;
}

int view_period(const View *view) {
  const ViewEntry *entry = column_entry(view);
  return entry ? entry->modulus : NO_MODULUS;
}

int view_width_unit(const View *view) {
  const ViewEntry *entry = column_entry(view);
  if (!entry) return 1;
  return entry->modulus == NO_MODULUS ? entry->divisor : entry->divisor * entry->modulus;
}

unsigned view_dims(const View *view) {
  unsigned dims = 0;
  for (int i = 0; i < view->rank; i++) {
    if (view->entries[i].dim != DIM_ONE && !view->entries[i].index) dims |= 1U << view->entries[i].dim;
  }
  return dims;
}

unsigned view_leading_dims(const View *view) { return view_dims(view) & all_leading_dims(view->column_dim + 1); }

int view_picks(const View *view) {
  int count = 0;
  for (int i = 0; i < view->rank; i++) count += view->entries[i].index != NULL;
  return count;
}

unsigned view_reached_dims(const View *view) {
  unsigned dims = view_leading_dims(view);
  for (int i = 0; i < view->rank; i++) dims |= view->entries[i].index_dims;
  return dims;
}

bool view_is_per_row(const View *view) {
  for (int dim = 0; dim <= view->column_dim; dim++) {
    if (rows_differ_in(view->over, view->column_dim + 1, dim) && !(view_dims(view) >> dim & 1)) return false;
  }
  return true;
}

bool view_repeats(const View *view) {
  const bool lacks_part_of_row = view_is_per_column(view) && (view->over.dims & ~view_dims(view)) != 0;
  return !view_is_per_row(view) || view_period(view) != NO_MODULUS || lacks_part_of_row;
}

void view_shape(const View *view, const Sizes *sizes, int64_t shape[MAX_DIMS]) {
  for (int i = 0; i < view->rank; i++) {
    const ViewEntry *entry = &view->entries[i];
    shape[i] = entry->dim == DIM_ONE ? 1 : entry_size(entry, sizes->of[entry->dim]);
  }
}

int64_t view_elements(const View *view, const Sizes *sizes) {
  if (view->is_tiled) return tiled_bytes(sizes_rows(sizes), view_groups(view, sizes));
  int64_t shape[MAX_DIMS], elements = 1;
  view_shape(view, sizes, shape);
  for (int i = 0; i < view->rank; i++) elements *= shape[i];
  return elements;
}

bool view_learn_sizes(const View *view, const int64_t shape[MAX_DIMS], Sizes *sizes) {
  for (int i = 0; i < view->rank; i++) {
    const ViewEntry *entry = &view->entries[i];
    if (entry->dim == DIM_ONE || shape[i] == UNKNOWN_SIZE) continue;
    int64_t *size = &sizes->of[entry->dim];
    const int64_t whole = entry->index ? shape[i] : shape[i] * entry->divisor;
    if (!entry->index && (entry->modulus != NO_MODULUS || entry->runs)) {
      if (shape[i] != entry_size(entry, *size)) return false;
    } else if (*size == UNKNOWN_SIZE) {
      *size = whole;
    } else if (*size != whole) {
      return false;
    }
  }
  return true;
}

bool views_match(const View *a, const View *b) {
  return view_dims(a) == view_dims(b) && view_span(a) == view_span(b) && view_period(a) == view_period(b) &&
         a->is_tiled == b->is_tiled;
}

const char *view_text(Arena *arena, const View *view, const char *const *dims) {
  Text text = {.arena = arena};
  text_put(&text, "[");
  for (int i = 0; i < view->rank; i++) {
    const ViewEntry *entry = &view->entries[i];
    const char *name = entry->dim == DIM_ONE ? "1" : dims[entry->dim];
    text_printf(&text, "%s%s", i ? "," : "", entry->runs ? arena_printf(arena, "%d", entry->runs) : name);
    if (entry->index) text_printf(&text, "=%s", entry->index);
    if (entry->divisor > 1) text_printf(&text, "/%d", entry->divisor);
    if (entry->modulus != NO_MODULUS) text_printf(&text, "%%%d", entry->modulus);
  }
  text_put(&text, "]");
  return text_string(&text);
}
