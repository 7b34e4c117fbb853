#include "lower/profile.h"

#include "base/integers.h"
#include "lower/lower.h"
#include "lower/spatial.h"

// The largest that divides it.
static int64_t power_of_two_in(int64_t number) { return number & -number; }

// A vector lies within one group and one period, and either holds whole rotations or lies within one half.
static bool vector_fits(const Program *program, int vector) {
  for (int i = 0; i < program->routine->operands.count; i++) {
    const Operand *operand = routine_operand(program->routine, i);
    const int span = operand_is_written(operand) ? view_span(&operand->view) : SPAN_COLUMN;
    if (view_period(&operand->view) % vector != 0 || (span > SPAN_COLUMN && span % vector != 0)) return false;
  }
  for (NodeId id = 0; id < program->graph.nodes.count; id++) {
    const Node node = graph_node(&program->graph, id);
    const int64_t width = width_in(node.width, program->columns);
    if (node.span > SPAN_COLUMN && node.span % vector != 0) return false;
    if (node.op == OP_ROTATE_HALF && vector % width != 0 && width / 2 % vector != 0) return false;
  }
  return vector <= program->columns;
}

static int narrower(int so_far, int bytes) { return so_far && so_far < bytes ? so_far : bytes; }

static void count_operand(Profile *profile, const Operand *operand, OperandUse use) {
  const int bytes = DTYPES[operand->dtype].bytes;
  switch (use) {
    case USE_STREAMED:
      profile->streamed_bytes += bytes;
      profile->narrowest_streamed = narrower(profile->narrowest_streamed, bytes);
      break;
    case USE_REUSED:
      // A vector holds one element of a narrow group for each aligned run of its columns.
      profile->reused_bytes += (int)divide_up(bytes, power_of_two_in(view_span(&operand->view)));
      profile->reused_dims |= view_leading_dims(&operand->view);
      break;
    case USE_OUTPUT:
      if (!view_is_per_column(&operand->view) || operand->twin != NO_OPERAND) break;
      profile->writes_4_bits |= dtype_is_4_bit(operand->dtype);
      profile->written_bytes += bytes;
      profile->narrowest_written = narrower(profile->narrowest_written, bytes);
      break;
    case USE_DIRECT: profile->direct_bytes += bytes; break;
    case USE_SUM: profile->sums++; break;
    case USE_COARSE:
    case USE_SCALAR: break;
  }
}

int state_words_of(const Program *program, int reduction) {
  static const int words[] = {[PIVOT_NONE] = 1, [PIVOT_MOMENTS] = 4, [PIVOT_EXPONENTIALS] = 2};
  return words[program->reductions.items[reduction].pivot];
}

static int values_made(const StepList *list) {
  int count = 0;
  for (int i = 0; i < list->steps.count; i++) count += list->steps.items[i].node != NO_NODE;
  return count;
}

static void count_spatial(const Program *program, Profile *profile) {
  profile->slab = slab_shape(program->routine, &program->sizes);
  profile->sweeps = program->sweeps.count;
  profile->shared_values = program->shared.count;
  profile->row_words = values_made(&program->last_steps);
  for (int sweep = 0; sweep < program->sweeps.count; sweep++) {
    int words = 0;
    for (int i = 0; i < program->reductions.count; i++)
      words += program->reductions.items[i].sweep == sweep ? state_words_of(program, i) : 0;
    profile->state_words = (int)larger(profile->state_words, words);
    profile->row_words += values_made(&program->sweeps.items[sweep].row_steps);
  }
  profile->row_words = (int)larger(profile->row_words, 1);
  const uint64_t last_inputs = inputs_of_sweep(program, program->sweeps.count - 1);
  for (int i = 0; i < program->routine->operands.count; i++) {
    if (last_inputs >> i & 1 && program->uses[i] == USE_STREAMED)
      profile->last_streamed_bytes += DTYPES[routine_operand(program->routine, i)->dtype].bytes;
  }
  for (int i = 0; i < program->kept.count; i++) {
    const Node node = graph_node(&program->graph, program->kept.items[i].node);
    profile->kept_bytes += DTYPES[held_dtype(node)].bytes;
  }
}

Profile program_profile(const Program *program) {
  Profile profile = {.routine = program->routine,
                     .sizes = program->sizes,
                     .columns = program->columns,
                     .widest_realigned = MAX_VECTOR,
                     .reductions = program->reductions.count,
                     .costly_bytes = program->costly_bytes,
                     .defers_stores = program->defers_stores,
                     .effort = program_effort(program)};
  while (!vector_fits(program, profile.widest_realigned)) profile.widest_realigned /= 2;
  profile.widest_vector = (int)smaller(profile.widest_realigned, power_of_two_in(program->columns));
  for (int i = 0; i < program->routine->operands.count; i++)
    count_operand(&profile, routine_operand(program->routine, i), program->uses[i]);
  if (is_spatial(program->graph.over)) count_spatial(program, &profile);
  return profile;
}

Profile routine_profile(const Routine *routine, const Sizes *sizes) {
  Arena arena = {0};
  Program program;
  Error too_many_steps;  // of which a profile counts none
  lower_routine(&arena, routine, sizes, &program, &too_many_steps);
  const Profile profile = program_profile(&program);
  arena_free(&arena);
  return profile;
}
