#include "tune/staleness.h"

#include <inttypes.h>

#include "compile/nvrtc.h"
#include "tune/build.h"

const char *check_record_text(Arena *arena, CheckRecord record, const Winner *winner) {
  Text text = {.arena = arena};
  text_printf(&text, "%s %s %s", record.options_hash, record.source_hash, record.nvrtc);
  if (strcmp(record.driver, winner->driver) != 0) text_printf(&text, " driver %s", record.driver);
  if (record.seed != 0) text_printf(&text, " seed %" PRIu64, record.seed);
  return arena_printf(arena, "%s", hash_string(text_string(&text)).hex);
}

bool winner_has_record(Arena *arena, const Winner *winner, CheckRecord record) {
  return strstr(winner->check_hash, check_record_text(arena, record, winner)) != NULL;
}

// The records are hashes, so all that can be done is to look for the likely ones: of the stored build or
// today's, under the stored driver or this one, with the default seed.
static bool has_record_of(Arena *arena, const Choice *choice, const char *options_hash, const char *driver) {
  const Winner *winner = choice->winner;
  Plan plan;
  NvrtcInfo nvrtc;
  if (!plan_outline(arena, &choice->task, &plan, &(Error){0})) return false;
  const Hash source_hash = variant_source_hash(&plan.op, &choice->variant);
  const char *version = nvrtc_find((int)winner->arch, &nvrtc, &(Error){0}) ? nvrtc.version : winner->nvrtc;
  const char *drivers[] = {winner->driver, driver};
  const CheckRecord builds[] = {{.source_hash = winner->source_hash, .nvrtc = winner->nvrtc},
                                {.source_hash = source_hash.hex, .nvrtc = version}};
  for (int build = 0; build < COUNT_OF(builds); build++) {
    for (int i = 0; i < COUNT_OF(drivers); i++) {
      CheckRecord record = builds[build];
      record.options_hash = options_hash;
      record.driver = drivers[i];
      if (winner_has_record(arena, winner, record)) return true;
    }
  }
  return false;
}

bool winner_has_passed_check(Arena *arena, const Choice *choice, const char *driver) {
  const Problem *problem = choice->task.problem;
  const bool covered = stored_spec_covers_check(choice->winner, problem);
  // Only the files' contents can have changed under the same `check`.
  Hash options_hash;
  if ((covered && problem->check.files.count == 0) || !check_options_hash(problem, &options_hash, &(Error){0}))
    return covered;
  return has_record_of(arena, choice, options_hash.hex, driver);
}

bool winner_staleness(Arena *arena, const Choice *choice, const char **reason, Error *error) {
  const Winner *winner = choice->winner;
  KernelOp op;
  NvrtcInfo nvrtc;
  Cubin cubin;
  *reason = NULL;
  if (!kernel_op(arena, task_routine(&choice->task), &choice->task.sizes, &op, error)) return false;
  const bool same_source = strcmp(variant_source_hash(&op, &choice->variant).hex, winner->source_hash) == 0;
  // The winner serves whether or not this machine can compile for the GPU that it came from.
  Error ignored;
  const bool has_nvrtc = nvrtc_find((int)winner->arch, &nvrtc, &ignored);
  if (same_source && (!has_nvrtc || strcmp(nvrtc.version, winner->nvrtc) == 0)) return true;
  const Access access = tuned_access(&op.profile, &choice->variant, &choice->task.sizes);
  const char *source = module_source(arena, &op, &choice->variant, access, TARGET_GPU);
  const bool compiled = has_nvrtc && compile_cubin(arena, source, (int)winner->arch, &cubin, &ignored);
  const bool same_code = compiled ? strcmp(cubin.code_hash.hex, winner->cubin_hash) == 0 : same_source;
  if (same_code) return true;
  *reason = same_source
                ? arena_printf(arena, "it was compiled by NVRTC %s, and this is %s", winner->nvrtc, nvrtc.version)
                : "the templates have changed";
  return true;
}
