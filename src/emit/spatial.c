#include "emit/spatial.h"

#include <inttypes.h>

#include "emit/steps.h"
#include "lower/profile.h"

// The sweeps after which a row's threads meet: those that feed a reduction. A row's own outputs are stored after the
// last meeting, so they need one.
static int count_meetings(const Program *program) {
  const int reductions = program->reductions.count;
  if (reductions > 0) return program->reductions.items[reductions - 1].sweep + 1;
  return program->last_steps.steps.count > 0;
}

static bool starts_from_row(const Program *program) {
  const StepList *list = &program->sweeps.items[0].vector_steps;
  for (const Step *step = list->steps.items; step < list->steps.items + list->steps.count; step++) {
    for (int i = 0; i < step->argument_count; i++) {
      if (step->arguments[i].home == IN_SHARED) return true;
    }
  }
  return false;
}

// The first sweep that loads the operand, or the number of sweeps.
static int first_sweep(const Program *program, int operand) {
  for (int sweep = 0; sweep < program->sweeps.count; sweep++) {
    const StepList *list = &program->sweeps.items[sweep].vector_steps;
    for (int i = 0; i < list->steps.count; i++) {
      if (list->steps.items[i].kind == STEP_LOAD && list->steps.items[i].index == operand) return sweep;
    }
  }
  return program->sweeps.count;
}

void put_spatial_constants(Text *text, const Program *program) {
  const Routine *routine = program->routine;
  const Profile profile = program_profile(program);
  const SlabShape *shape = &profile.slab;
  text_printf(
      text,
      "  static constexpr int RANK = %d, OPERANDS = %d, SWEEPS = %d, MEETINGS = %d, REDUCTIONS = %d, SUMS = %d;\n",
      routine_rank(routine), routine->operands.count, program->sweeps.count, count_meetings(program),
      program->reductions.count, profile.sums);
  text_printf(text, "  static constexpr int LINE_DIMS = %u, STACK_DIMS = %u, OUTER_DIMS = %u, JOINED = %u;\n",
              shape->line_dims, shape->stack_dims, shape->outer_dims, shape->joined);
  text_printf(text, "  static constexpr int CUT_DIM = %d, ROW_SPAN = %d;\n", shape->cut_dim, shape->row_span);
  text_printf(text, "  static constexpr u64 RUNS = %d, RUN_SIZE = %" PRId64 ";\n", shape->runs, shape->run_size);
  text_printf(text, "  static constexpr int STATE_WORDS = %d, ROW_WORDS = %d, SHARED_VALUES = %d;\n",
              profile.state_words, profile.row_words, profile.shared_values);
  text_printf(text, "  static constexpr bool LINE_IN_ROW = %s, STARTS_FROM_ROW = %s;\n",
              shape->line_in_row ? "true" : "false", starts_from_row(program) ? "true" : "false");
  text_put(text, "  static constexpr int first_sweep[] = {");
  for (int i = 0; i < routine->operands.count; i++) text_printf(text, "%s%d", i ? ", " : "", first_sweep(program, i));
  text_put(text, "};\n");
}

// Within a class, C++ has only partial specialisations, which is what T is for.
void put_spatial_reductions(Text *text, const Program *program) {
  text_put(text, "  template <int I, class T = void> struct Reduction;\n");
  for (int i = 0, word = 0; i < program->reductions.count; i++) {
    const RowReduction *reduction = &program->reductions.items[i];
    if (i > 0 && reduction[-1].sweep != reduction->sweep) word = 0;
    const char *fold =
        reduction->takes_moments ? "Moments" : arena_printf(text->arena, "Folding<%s>", reduction->reducer->cuda);
    text_printf(
        text,
        "  template <class T> struct Reduction<%d, T> : %s { static constexpr int SWEEP = %d, FIRST_WORD = %d; };\n", i,
        fold, reduction->sweep, word);
    word += state_words_of(program, i);
  }
}

void put_sharing(Text *text, const Program *program) {
  text_put(text, "\n  __device__ __forceinline__ static void share(const Row &row, float *values) {\n");
  for (int i = 0; i < program->shared.count; i++)
    text_printf(text, "    values[%d] = %s;\n", i, row_value_text(text->arena, program, program->shared.items[i]));
  text_put(text, "  }\n");
}
