#include "emit/spatial.h"

#include <inttypes.h>

#include "emit/steps.h"
#include "lower/profile.h"
#include "lower/spatial.h"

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

// A bit for each operand that a sweep reads if it starts afresh, with nothing held from those before.
static uint64_t fresh_loads(const Program *program, int sweep) {
  const bool resumes = resumes_from_outputs(program);
  uint64_t loads = 0;
  for (int each = resumes ? sweep : 0; each <= sweep; each++) loads |= inputs_of_sweep(program, each);
  for (const KeptValue *kept = program->kept.items; resumes && kept < program->kept.items + program->kept.count;
       kept++) {
    if (kept->sweep < sweep) loads |= 1ULL << output_holding(program, kept);
  }
  return loads;
}

// A bit for each output that a sweep adds up.
static uint64_t summed_in(const Program *program, int sweep) {
  const StepList *list = &program->sweeps.items[sweep].vector_steps;
  uint64_t outputs = 0;
  for (const Step *step = list->steps.items; step < list->steps.items + list->steps.count; step++) {
    if (step->kind == STEP_ADD_OVER_ROWS) outputs |= 1ULL << routine_sum(program->routine, step->index);
  }
  return outputs;
}

static void put_masks(Text *text, const Program *program, const char *name, uint64_t (*mask_of)(const Program *, int)) {
  text_printf(text, "  static constexpr u64 %s[] = {", name);
  for (int sweep = 0; sweep < program->sweeps.count; sweep++)
    text_printf(text, "%s%" PRIu64 "U", sweep ? ", " : "", mask_of(program, sweep));
  text_put(text, "};\n");
}

static void put_loads(Text *text, const Program *program) {
  uint64_t all = 0;
  text_printf(text, "  static constexpr bool RESUMES = %s;\n", resumes_from_outputs(program) ? "true" : "false");
  for (int sweep = 0; sweep < program->sweeps.count; sweep++) all |= inputs_of_sweep(program, sweep);
  text_printf(text, "  static constexpr u64 ALL_LOADS = %" PRIu64 "U;\n", all);
  put_masks(text, program, "fresh_loads", fresh_loads);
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
  put_loads(text, program);
  put_masks(text, program, "summed", summed_in);
}

// Within a class, C++ has only partial specialisations, which is what T is for.
void put_spatial_reductions(Text *text, const Program *program) {
  text_put(text, "  template <int I, class T = void> struct Reduction;\n");
  for (int i = 0, word = 0; i < program->reductions.count; i++) {
    const RowReduction *reduction = &program->reductions.items[i];
    if (i > 0 && reduction[-1].sweep != reduction->sweep) word = 0;
    const char *folds[] = {[PIVOT_NONE] = arena_printf(text->arena, "Folding<%s>", reduction->reducer->cuda),
                           [PIVOT_MOMENTS] = "Moments",
                           [PIVOT_EXPONENTIALS] = "PivotedExponentials"};
    text_printf(
        text,
        "  template <class T> struct Reduction<%d, T> : %s { static constexpr int SWEEP = %d, FIRST_WORD = %d; };\n", i,
        folds[reduction->pivot], reduction->sweep, word);
    word += state_words_of(program, i);
  }
}

void put_sharing(Text *text, const Program *program) {
  text_put(text, "\n  __device__ __forceinline__ static void share(const Row &row, float *values) {\n");
  for (int i = 0; i < program->shared.count; i++)
    text_printf(text, "    values[%d] = %s;\n", i, row_value_text(text->arena, program, program->shared.items[i]));
  text_put(text, "  }\n");
}

void put_resuming(Text *text, const Program *program) {
  if (!resumes_from_outputs(program)) return;
  text_put(text,
           "\n  template <int S, class Io, int V>\n"
           "  __device__ __forceinline__ static void resume(const Io &io, Keep<V> &keep) {\n");
  for (const KeptValue *kept = program->kept.items; kept < program->kept.items + program->kept.count; kept++) {
    const Operand *output = routine_operand(program->routine, output_holding(program, kept));
    text_printf(text, "    if constexpr (S > %d) keep.v%d = %s<the_%s>(io);\n", kept->sweep, kept->node,
                output->dtype == DTYPE_FP32 ? "load" : "load_bits", output->name);
  }
  text_put(text, "  }\n");
}
