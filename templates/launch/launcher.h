// The launcher: from one call's sizes, addresses and strides to a list of launches, their one argument and the size of
// their workspace. The tuner and every export use this one text, so what was checked is what ships. It is C and C++,
// keeps no state and calls no CUDA. Needs plan_rows.h and plan_slabs.h.

// Whether no size is negative, and their product is so far below 2^63 that no count of bytes overflows.
static inline int fnt_sizes_are_sound(const fnt_routine *routine, const int64_t *sizes) {
  double elements = 1;
  for (int dim = 0; dim < routine->rank; dim++) {
    if (sizes[dim] < 0) return 0;
    elements *= (double)fnt_larger(sizes[dim], 1);
  }
  return fnt_is_countable(elements);
}

static inline int fnt_is_spatial(const fnt_routine *routine) {
  return routine->point_count > 0 && routine->points[0].slabs.row_dims != 0;
}

// The tuned point that serves these sizes, or -1.
static inline int fnt_point_for(const fnt_routine *routine, const int64_t *sizes) {
  if (fnt_is_spatial(routine)) return fnt_nearest_slab_point(routine, sizes);
  return fnt_nearest_point(routine, sizes[routine->rank - 1], fnt_product(routine, sizes, ~0U));
}

// The part of a plan that depends on the sizes alone. Returns 0 for sizes that cannot be served.
static inline int fnt_plan_grid(const fnt_routine *routine, const int64_t *sizes, fnt_plan *plan) {
  if (!fnt_sizes_are_sound(routine, sizes)) return 0;
  plan->point = fnt_point_for(routine, sizes);
  if (plan->point < 0) return 0;
  return fnt_is_spatial(routine) ? fnt_plan_slab_grid(routine, sizes, plan) : fnt_plan_row_grid(routine, sizes, plan);
}

// `sizes` has those of the shape, and then the picked ones. Returns 0 for a call that cannot be served. A kernel with
// nothing to do is left out.
static inline int fnt_plan_call(const fnt_routine *routine, const int64_t *sizes, const fnt_value *values,
                                void *workspace, fnt_plan *plan) {
  if (!fnt_plan_grid(routine, sizes, plan)) return 0;
  if (plan->workspace_bytes > 0 && (!workspace || (uintptr_t)workspace % sizeof(float))) return 0;
  plan->words[fnt_word_workspace] =
      (int64_t)(((uintptr_t)workspace + fnt_piece_bytes - 1) / fnt_piece_bytes * fnt_piece_bytes);
  return fnt_is_spatial(routine) ? fnt_plan_slab_call(routine, sizes, values, plan)
                                 : fnt_plan_row_call(routine, sizes, values, plan);
}
