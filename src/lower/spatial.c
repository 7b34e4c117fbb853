#include "lower/spatial.h"

// As in `x + bias - mean`.
enum { MOST_REMADE_STEPS = 2 };

typedef struct {
  int steps, streamed_inputs;
} Effort;

// False once it is too much.
static bool count_effort(const Routine *routine, NodeId id, Effort *effort) {
  const Node node = graph_node(&routine->graph, id);
  if (node.span == SPAN_ROW) return true;
  if (node.op == OP_INPUT)
    return !operand_is_streamed(routine_operand(routine, node.index)) || ++effort->streamed_inputs == 1;
  const bool is_simple = node.op == OP_ADD || node.op == OP_SUB || node.op == OP_MUL;
  return is_simple && ++effort->steps <= MOST_REMADE_STEPS && count_effort(routine, node.args[0], effort) &&
         count_effort(routine, node.args[1], effort);
}

bool is_cheap_to_remake(const Routine *routine, NodeId id) {
  return is_spatial(routine->graph.over) && count_effort(routine, id, &(Effort){0});
}

int output_holding(const Program *program, const KeptValue *kept) {
  for (int i = 0; i < program->routine->operands.count; i++) {
    const Operand *output = routine_operand(program->routine, i);
    if (output->role == ROLE_OUTPUT && !output->is_gradient && output->value == kept->node) return i;
  }
  return NO_OPERAND;
}

uint64_t inputs_of_sweep(const Program *program, int sweep) {
  const StepList *list = &program->sweeps.items[sweep].vector_steps;
  uint64_t inputs = 0;
  for (int i = 0; i < list->steps.count; i++) {
    if (list->steps.items[i].kind == STEP_LOAD) inputs |= 1ULL << list->steps.items[i].index;
  }
  return inputs;
}

bool resumes_from_outputs(const Program *program) {
  const Routine *routine = program->routine;
  const int last = program->sweeps.count - 1;
  int spared_bytes = 0;
  uint64_t replayed = 0;
  for (int sweep = 0; sweep < last; sweep++)
    replayed |= inputs_of_sweep(program, sweep) & ~inputs_of_sweep(program, last);
  for (int i = 0; i < routine->operands.count; i++) {
    const Operand *operand = routine_operand(routine, i);
    if (operand->overwrites != NO_OPERAND || operand->role == ROLE_SUM) return false;
    if (replayed >> i & 1 && operand_is_streamed(operand)) spared_bytes += DTYPES[operand->dtype].bytes;
  }
  for (int i = 0; i < program->kept.count; i++) {
    const int output = output_holding(program, &program->kept.items[i]);
    if (output == NO_OPERAND) return false;
    spared_bytes -= DTYPES[routine_operand(routine, output)->dtype].bytes;
  }
  return spared_bytes > 0;
}
