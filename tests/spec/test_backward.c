// What a backward pass reads and writes, which is both its interface and its cost.

#include "schedule/variant.h"
#include "specs.h"

static const Routine *backward_of(const char *changes) {
  return task_routine(&(Task){problem_of(RMS, arena_printf(arena, "backward=true|%s", changes)), BACKWARD, {0}});
}

// "reads -> writes", with +name for a sum over rows and name=twin for one that shares its value.
static const char *traffic(const Routine *routine) {
  Text reads = {.arena = arena}, writes = {.arena = arena};
  for (int i = 0; i < routine->operands.count; i++) {
    const Operand *operand = routine_operand(routine, i);
    text_printf(operand_is_written(operand) ? &writes : &reads, " %s%s", operand->role == ROLE_SUM ? "+" : "",
                operand->name);
    if (operand->twin != NO_OPERAND) text_printf(&writes, "=%s", routine_operand(routine, operand->twin)->name);
  }
  return arena_printf(arena, "%s ->%s", text_string(&reads) + 1, text_string(&writes));
}

TEST(backward_reads_and_writes_no_more_than_it_must) {
  static const char *const cases[][2] = {
      {"", "grad_y weight x -> +grad_weight grad_x"},
      {"residual=true", "grad_updated grad_y updated weight -> grad_residual +grad_weight grad_x=grad_residual"},
      {"residual.dtype=fp32", "grad_updated grad_y updated weight -> grad_residual +grad_weight grad_x"},
      {"residual=true|updated=false|backward=x", "grad_y residual weight x -> grad_x"},
      {"residual=true|gate=[B,1,D]|backward=x", "gate grad_updated grad_y updated weight -> grad_x"},
      {"residual=true|gate=[B,1,D]|backward=gate", "grad_updated grad_y updated weight x -> +grad_gate"},
      {"residual=true|gate=true|backward=[\"x\",\"gate\"]",
       "gate grad_updated grad_y updated weight x -> +grad_gate grad_x"},
      {"residual=true|updated.dtype=fp32|backward=x", "grad_updated grad_y updated weight -> grad_x"},
      {"backward=weight", "grad_y x -> +grad_weight"},
      {"bias=true|backward=bias", "grad_y -> +grad_bias"},
      {"stats=true", "grad_y rstd weight x -> +grad_weight grad_x"},
      {"stats=true|norm=layer", "grad_y mean rstd weight x -> +grad_weight grad_x"},
      {"eps=[]|x.dtype=int8", "eps grad_y x -> +grad_weight"},
  };
  FOR_EACH(sample, cases) assert_string_equal(traffic(backward_of((*sample)[0])), (*sample)[1]);
}

TEST(a_residual_norm_moves_four_tensors_and_the_weight_twice) {
  assert_int_equal(routine_bytes(backward_of("residual=true"), &(Sizes){.rank = 3, .of = {2, 8, 256}}),
                   2 * (4 * 2 * 8 * 256 + 2 * 256));
}

static int reductions(const char *changes) {
  return routine_profile(backward_of(changes), &(Sizes){.rank = 1, .of = {256}}).reductions;
}

TEST(stored_statistics_and_unwanted_gradients_cost_no_reductions) {
  assert_int_equal(reductions("norm=layer"), 4);
  assert_int_equal(reductions("norm=layer|stats=true"), 2);
  assert_int_equal(reductions("stats=true"), 1);
  assert_int_equal(reductions("stats=true|backward=weight"), 0);
}
