#include "schedule/launch.h"

#include "schedule/schedules.h"
#include "schedule/slab.h"

_Static_assert((int)fnt_most_dims == MAX_DIMS && DIM_ONE == -1 && NO_OPERAND == -1 && SPAN_ROW == 0,
               "the launcher's conventions");

fnt_operand launcher_operand(const Operand *operand) {
  static const int roles[] = {[ROLE_INPUT] = fnt_role_input,
                              [ROLE_SCALAR] = fnt_role_scalar,
                              [ROLE_OUTPUT] = fnt_role_output,
                              [ROLE_SUM] = fnt_role_sum};
  const View *view = &operand->view;
  fnt_operand result = {.role = roles[operand->role],
                        .bytes = DTYPES[operand->dtype].bytes,
                        .optional = operand->is_gradient,
                        .equal_to = operand->twin,
                        .span = view_span(view),
                        .period = view_period(view),
                        .packing = view->is_tiled                   ? fnt_in_tiles
                                   : dtype_is_4_bit(operand->dtype) ? fnt_in_nibbles
                                                                    : fnt_in_elements,
                        .rank = view->rank};
  for (int i = 0; i < view->rank; i++) result.dim[i] = view->entries[i].dim;
  return result;
}

fnt_point launcher_point(const Variant *variant, const Profile *profile, int64_t rows) {
  const int *on = variant->on;
  // Bulk copies need rows aligned to a whole piece, which so many elements are in any dtype.
  const int aligned_elements = on[AXIS_COPY] == COPY_BULK ? fnt_piece_bytes : on[AXIS_VECTOR];
  const int dependent = (on[AXIS_LAUNCH] == LAUNCH_DEPENDENT ? fnt_overlaps_kernel_ahead : 0) |
                        (variant_overlaps_sums(variant, profile) ? fnt_overlaps_sums : 0);
  return (fnt_point){.columns = profile->columns,
                     .rows = rows,
                     .cluster = on[AXIS_CLUSTER],
                     .block_threads = variant_block_threads(variant),
                     .block_rows = on[AXIS_ROWS],
                     .vector = aligned_elements,
                     .shared_bytes = (int)variant_shared_bytes(variant, profile),
                     .grid = on[AXIS_GRID],
                     .outer = variant_outer_dims(variant, profile),
                     .realigns = on[AXIS_COPY] == COPY_REALIGN,
                     .dependent = dependent,
                     .slabs = is_spatial(profile->sizes.over) ? launcher_slabs(variant, profile) : (fnt_slabs){0}};
}

fnt_routine launcher_routine(Arena *arena, const Profile *profile, const Variant *variant) {
  const Routine *routine = profile->routine;
  fnt_operand *operands = NEW(arena, fnt_operand, routine->operands.count);
  for (int i = 0; i < routine->operands.count; i++) operands[i] = launcher_operand(routine_operand(routine, i));
  fnt_point *point = NEW(arena, fnt_point, 1);
  *point = launcher_point(variant, profile, 1);
  return (fnt_routine){.rank = routine_rank(routine),
                       .operand_count = routine->operands.count,
                       .point_count = 1,
                       .operands = operands,
                       .points = point};
}

Access tuned_access(const Profile *profile, const Variant *variant, const Sizes *sizes) {
  static _Alignas(PIECE_BYTES) char anywhere;  // the launcher never follows an address
  Arena arena = {0};
  const fnt_routine table = launcher_routine(&arena, profile, variant);
  fnt_value values[MAX_ROUTINE_OPERANDS] = {{0}};
  for (int i = 0; i < table.operand_count; i++) {
    const Operand *operand = routine_operand(profile->routine, i);
    values[i] = (fnt_value){.address = &anywhere, .strides = operand->has_strides ? operand->strides : NULL};
  }
  fnt_plan plan = {0};
  const bool packed = fnt_plan_call(&table, sizes->of, values, &anywhere, &plan) && !plan.strided;
  arena_free(&arena);
  return packed ? ACCESS_PACKED : ACCESS_STRIDED;
}
