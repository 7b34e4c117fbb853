#include "check/execute.h"

bool execute(Arena *arena, Kernels *kernels, const Sizes *sizes, Tensors *tensors, Error *error) {
  const Routine *routine = kernels->op->profile.routine;
  const Device *device = kernels->rig->device;
  fnt_value values[MAX_ROUTINE_OPERANDS] = {{0}};
  Address address, workspace;
  for (int i = 0; i < routine->operands.count; i++) {
    const Operand *operand = routine_operand(routine, i);
    const Tensor *input =
        operand_is_written(operand) && !operand_is_picked(operand) ? NULL : tensors_find(tensors, operand->name);
    if (input && operand->role == ROLE_SCALAR) {
      values[i].scalar = (float)dtype_load(input->dtype, input->elements, 0);
    } else if (operand->overwrites != NO_OPERAND) {
      values[i] = values[operand->overwrites];
    } else if (input || operand_is_written(operand)) {
      const size_t bytes = dtype_packed_bytes(operand->dtype, view_elements(&operand->view, sizes));
      if (!device->allocate(arena, bytes, &address, error) ||
          (input && !device->upload(address, tensor_packed(arena, input).data, bytes, error)))
        return false;
      values[i].address = (void *)address;
    }
  }
  if (!device->allocate(arena, kernels_workspace_bytes(kernels, sizes), &workspace, error) ||
      !kernels_run(kernels, sizes, values, workspace, error))
    return false;
  for (int i = 0; i < routine->operands.count; i++) {
    const Operand *operand = routine_operand(routine, i);
    if (!operand_is_written(operand)) continue;
    const Tensor output =
        operand_is_picked(operand) ? *tensors_find(tensors, operand->name) : tensor_for(arena, operand, sizes);
    const size_t bytes = dtype_packed_bytes(output.dtype, tensor_count(&output));
    if (!device->download(output.elements, (Address)values[i].address, bytes, error)) return false;
    tensor_unpack(&output, output.elements);
    if (!operand_is_picked(operand)) *PUSH(arena, tensors) = output;
  }
  return true;
}
