// A header is its opening comment, a private part and its interface. The private part is the kernels and the launcher
// (kernels.c) with the launcher's tables (here); interface.c writes the rest.

#include <inttypes.h>

#include "base/gpu.h"
#include "export/sections.h"

enum { SHORT_HASH = 16 };

static void put_slabs(Text *text, const fnt_slabs *slabs) {
  text_printf(text, "     {%u, %u, %u, %u, %u, %d, %d, %d, ", slabs->row_dims, slabs->line_dims, slabs->stack_dims,
              slabs->outer_dims, slabs->joined, slabs->line_in_row, slabs->cut_dim, slabs->runs);
  text_printf(text, "%d, %d, %d, %d, %d, %d, %d, %d, %d, 0, ", slabs->strip, slabs->batch, slabs->turns, slabs->rows,
              slabs->fan_in, slabs->sweeps, slabs->state_words, slabs->published_words, slabs->streamed_bytes);
  text_printf(text, "%" PRIu64 "U, %" PRIu64 "U, {", slabs->folds_lines, slabs->folds_lanes);
  for (int dim = 0; dim < fnt_most_dims; dim++) text_printf(text, "%s%" PRId64, dim ? ", " : "", slabs->fixed[dim]);
  text_put(text, "}}},\n");
}

// What the launcher needs of a pass, as `fnt_TAG`. C++17 has no designated initialisers, so comments name the fields.
static void put_tables(Text *text, const Pass *pass) {
  text_printf(text, "static const fnt_operand fnt_%s_operands[] = {\n", pass->tag);
  text_put(text, "    // role, bytes, optional, equal_to, span, period, packing, rank, dim\n");
  for (int i = 0; i < pass->routine->operands.count; i++) {
    const fnt_operand entry = launcher_operand(routine_operand(pass->routine, i));
    text_printf(text, "    {%d, %d, %d, %d, %d, %d, %d, %d, {", entry.role, entry.bytes, entry.optional, entry.equal_to,
                entry.span, entry.period, entry.packing, entry.rank);
    // C allows no empty braces.
    for (int dim = 0; dim == 0 || dim < entry.rank; dim++) text_printf(text, "%s%d", dim ? ", " : "", entry.dim[dim]);
    text_printf(text, "}},  // %s\n", routine_operand(pass->routine, i)->name);
  }
  text_printf(text, "};\nstatic const fnt_point fnt_%s_points[] = {\n", pass->tag);
  text_put(text,
           "    // columns, rows, cluster, block_threads, block_rows, vector, shared_bytes, grid, outer, realigns, "
           "dependent, slabs\n");
  for (int i = 0; i < pass->points.count; i++) {
    const Choice *choice = &pass->points.items[i];
    const fnt_point entry = launcher_point(&choice->variant, &pass->ops[i].profile, sizes_rows(&choice->task.sizes));
    text_printf(text, "    {%" PRId64 ", %" PRId64 ", %" PRId64 ", %d, %d, %d, %d, %d, %u, %d, %d,\n", entry.columns,
                entry.rows, entry.cluster, entry.block_threads, entry.block_rows, entry.vector, entry.shared_bytes,
                entry.grid, entry.outer, entry.realigns, entry.dependent);
    put_slabs(text, &entry.slabs);
  }
  text_printf(text, "};\nstatic const fnt_routine fnt_%s = {%d, %d, %d, fnt_%s_operands, fnt_%s_points};\n\n",
              pass->tag, routine_rank(pass->routine), pass->routine->operands.count, pass->points.count, pass->tag,
              pass->tag);
}

bool export_header(Arena *arena, const Problem *problem, Choices choices, Archs archs, const char **header,
                   Error *error) {
  Pass passes[DIRECTION_COUNT];
  Text private = {.arena = arena}, text = {.arena = arena};
  for (int direction = 0; direction < problem->direction_count; direction++) {
    if (!pass_from_choices(arena, problem, direction, choices, &passes[direction], error)) return false;
  }
  if (archs.count == 0) {
    put_source_kernels(&private, passes, problem->direction_count);
  } else if (!put_cubin_kernels(&private, passes, problem->direction_count, archs, error)) {
    return false;
  }
  for (int direction = 0; direction < problem->direction_count; direction++) put_tables(&private, &passes[direction]);

  // All that is private is named by its hash, so that any headers can share a file or a program.
  const char *space = arena_printf(arena, "fntune_%.*s", SHORT_HASH,
                                   hash_string(arena_printf(arena, "%s %s", problem->name, text_string(&private))).hex);
  int driver;
  if (!least_driver(archs, &driver, error)) return false;
  put_preamble(&text, problem, choices);
  if (driver) {
    text_printf(&text,
                "//\n// Its compiled kernels need a driver for CUDA %d or later. Under an older one, calls return\n// "
                "CUDA_ERROR_UNSUPPORTED_PTX_VERSION.\n",
                cuda_major(driver));
  }
  text_printf(&text,
              "\n#ifndef %s_included\n#define %s_included\n\n#include <%s>\n#include <stdbool.h>\n#include "
              "<stdint.h>\n#include <string.h>\n\n",
              space, space, archs.count ? "cuda.h" : "cuda_runtime.h");
  Dialect dialect = {.status = "cudaError_t",
                     .stream = "cudaStream_t",
                     .invalid = "cudaErrorInvalidValue",
                     .run_plan = "run_plan",
                     .prefix = arena_printf(arena, "%s::fnt_", space)};
  if (archs.count == 0) {
    text_printf(&text, "namespace %s {\n\n%s}  // namespace %s\n\n", space, text_string(&private), space);
  } else {
    dialect = (Dialect){.status = "CUresult",
                        .stream = "CUstream",
                        .invalid = "CUDA_ERROR_INVALID_VALUE",
                        .run_plan = "run_plan_or_explain",
                        .prefix = arena_printf(arena, "%s_", space)};
    // C has no namespaces.
    text_put_replacing(&text, text_string(&private), "fnt_", dialect.prefix);
  }
  for (int direction = 0; direction < problem->direction_count; direction++)
    put_interface(&text, problem, direction, &dialect);
  text_put(&text, "#endif\n");
  *header = text_string(&text);
  return true;
}
