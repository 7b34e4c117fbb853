#include "check/examine.h"

#include <inttypes.h>
#include "ir/tiles.h"

enum { OTHER_FILLER = 0x5a, LEAST_RUNS = 2 };

// The workspace has exactly the size that the launcher asks for, with a guard page either side. It starts as far
// before an aligned address as it may, so that the kernels need all of it.
static bool run_once(Fixture *fixture, Kernels *kernels, uint8_t filler, Error *error) {
  const Device *device = fixture->rig->device;
  const size_t needed = kernels_workspace_bytes(kernels, &fixture->scenario.sizes),
               guarded = needed + 2 * (size_t)PAGE_BYTES + sizeof(float);
  if (needed == 0)
    return fixture_reset(fixture, filler, error) &&
           kernels_run(kernels, &fixture->scenario.sizes, fixture->values, 0, error);
  if (guarded > fixture->workspace_bytes) {
    if (!device->allocate(fixture->arena, guarded, &fixture->workspace, error)) return false;
    fixture->workspace_bytes = guarded;
  }
  const Address start = fixture->workspace + PAGE_BYTES + sizeof(float);
  Survey before, after;
  return fixture_reset(fixture, filler, error) && device->fill(fixture->workspace, filler, guarded, error) &&
         kernels_run(kernels, &fixture->scenario.sizes, fixture->values, start, error) &&
         rig_survey(fixture->rig, probe_of_pages(start - PAGE_BYTES, PAGE_BYTES, DTYPE_INT32), filler, &before,
                    error) &&
         rig_survey(fixture->rig, probe_of_pages(start + needed, PAGE_BYTES, DTYPE_INT32), filler, &after, error) &&
         (before.changed + after.changed == 0 || FAIL(error, STATUS_FAILED, "it writes outside the workspace"));
}

static bool survey_output(const Fixture *fixture, int operand, uint8_t filler, uint64_t *checksum, Error *error) {
  const Buffer *buffer = &fixture->buffers[operand];
  const Operand *output = routine_operand(fixture->routine, operand);
  Survey own, all;
  if (!rig_survey(fixture->rig, operand_is_picked(output) ? buffer->stored_probe : buffer->probe, filler, &own,
                  error) ||
      !rig_survey(fixture->rig, probe_of_pages(buffer->pages, buffer->page_bytes, output->dtype), filler, &all,
                  error)) {
    return false;
  }
  *checksum = own.checksum;
  return all.changed == own.changed || FAIL(error, STATUS_FAILED, "it writes outside %s%s",
                                            operand_is_picked(output) ? "the picked rows of " : "", output->name);
}

static bool check_padding(const Fixture *fixture, int operand, Error *error) {
  const Operand *output = routine_operand(fixture->routine, operand);
  const Buffer *buffer = &fixture->buffers[operand];
  const int64_t rows = sizes_rows(&fixture->scenario.sizes),
                groups = view_groups(&output->view, &fixture->scenario.sizes);
  if (!output->view.is_tiled || tiled_bytes(rows, groups) == rows * groups) return true;
  Arena arena = {0};
  uint8_t *bytes = NEW(&arena, uint8_t, buffer->placement.bytes);
  bool passed = fixture->rig->device->download(bytes, buffer->probe.address, buffer->placement.bytes, error);
  for (int64_t row = 0; passed && row < round_up(rows, TILE_ROWS); row++) {
    for (int64_t group = row < rows ? groups : 0; passed && group < round_up(groups, TILE_GROUPS); group++) {
      passed = bytes[tiled_offset(groups, row, group)] == 0 ||
               FAIL(error, STATUS_FAILED, "the padding of %s is not zero at row %" PRId64 ", group %" PRId64,
                    output->name, row, group);
    }
  }
  arena_free(&arena);
  return passed;
}

static bool check_inputs_unchanged(const Fixture *fixture, Error *error) {
  for (int i = 0; i < fixture->routine->operands.count; i++) {
    const Operand *input = routine_operand(fixture->routine, i);
    const Buffer *buffer = &fixture->buffers[i];
    if (operand_is_written(input) || !buffer->pages || routine_overwrites(fixture->routine, i)) continue;
    Survey now;
    if (!rig_survey(fixture->rig, probe_of_pages(buffer->pages, buffer->page_bytes, DTYPE_INT32), UNWRITTEN, &now,
                    error))
      return false;
    if (now.checksum != buffer->untouched.checksum)
      return FAIL(error, STATUS_FAILED, "it changes the input %s", input->name);
  }
  return true;
}

void adapt_launcher(Kernels *kernels, const Scenario *scenario) {
  kernels_set_grid(kernels, scenario->grid ? scenario->grid : kernels->variant.on[AXIS_GRID]);
  if (!is_spatial(scenario->sizes.over)) return;
  fnt_point *point = NEW(kernels->arena, fnt_point, 1);
  *point = *kernels->table.points;
  kernels->table.points = point;
  if (scenario->grid) point->grid = scenario->grid;
  if (scenario->outgrows_l2) point->slabs.streamed_bytes = fnt_most_cached_bytes + 1;
  if (scenario->falls_back && point->slabs.turns == 0 && has_kernel(kernels->op, &kernels->variant, fnt_chain_kernel)) {
    point->slabs.turns = fnt_spare_turns;
    if (!point->grid) point->grid = fnt_spare_grid;
  }
  for (int dim = 0; dim < scenario->sizes.rank; dim++) {
    if (scenario->sizes.over.free >> dim & 1) point->slabs.fixed[dim] = 0;
  }
}

bool examine(Fixture *fixture, Kernels *kernels, Coverage *coverage, uint64_t *checksum, Error *error) {
  const Routine *routine = fixture->routine;
  adapt_launcher(kernels, &fixture->scenario);
  uint64_t first[MAX_ROUTINE_OPERANDS] = {0};
  *checksum = 0;
  for (int run = 0; run < LEAST_RUNS + fixture->scenario.extra_runs; run++) {
    const uint8_t filler = run % 2 ? OTHER_FILLER : UNWRITTEN;
    if (!run_once(fixture, kernels, filler, error)) return false;
    if (run == 0 && !(compare_with_reference(fixture, coverage, error) && check_inputs_unchanged(fixture, error)))
      return false;
    for (int i = 0; i < routine->operands.count; i++) {
      uint64_t now;
      if (!operand_is_written(routine_operand(routine, i)) || !fixture->buffers[i].pages) continue;
      if (!survey_output(fixture, i, filler, &now, error)) return false;
      if (run == 0) {
        if (!check_padding(fixture, i, error)) return false;
        first[i] = now;
        *checksum += now;
      }
      if (now != first[i]) {
        return FAIL(error, STATUS_FAILED, "%s differs from run to run: part of it is not written, or there is a race",
                    routine_operand(routine, i)->name);
      }
    }
  }
  return true;
}
