#include "check/kernels.h"

Kernels kernels_new(Arena *arena, const Rig *rig, const KernelOp *op, const Variant *variant) {
  return (Kernels){.arena = arena,
                   .rig = rig,
                   .op = op,
                   .variant = *variant,
                   .table = launcher_routine(arena, &op->profile, variant)};
}

void kernels_set_grid(Kernels *kernels, int grid) {
  Variant changed = kernels->variant;
  if (changed.on[AXIS_GRID] > 0) changed.on[AXIS_GRID] = grid;
  kernels->table = launcher_routine(kernels->arena, &kernels->op->profile, &changed);
}

int64_t kernels_workspace_bytes(const Kernels *kernels, const Sizes *sizes) {
  fnt_plan plan;
  return fnt_plan_grid(&kernels->table, sizes->of, &plan) ? plan.workspace_bytes : 0;
}

static bool load(Kernels *kernels, Access access, Error *error) {
  if (kernels->modules[access]) return true;
  const Rig *rig = kernels->rig;
  const char *source = module_source(kernels->arena, kernels->op, &kernels->variant, access, device_target(&rig->info));
  void *module;
  if (!rig_load(kernels->arena, rig, source, &module, error)) return false;
  kernels->modules[access] = module;
  return true;
}

bool kernels_prepare(Kernels *kernels, const Sizes *sizes, const fnt_value *values, Address workspace, Call *call,
                     Error *error) {
  fnt_plan *plan = &call->plan;
  if (!fnt_plan_call(&kernels->table, sizes->of, values, (void *)workspace, plan))
    return FAIL(error, STATUS_FAILED, "the launcher refuses the call");
  const Access access = plan->strided ? ACCESS_STRIDED : ACCESS_PACKED;
  if (!load(kernels, access, error)) return false;
  const Rig *rig = kernels->rig;
  const bool has_clusters = rig->info.kind == DEVICE_EMULATOR || rig->info.limits.arch >= FIRST_CLUSTER_ARCH;
  call->count = 0;
  for (const fnt_launch *planned = plan->launches; planned < plan->launches + plan->launch_count; planned++) {
    if (!fnt_launch_applies(planned, has_clusters)) continue;
    void **function = &kernels->functions[access][planned->kernel];
    if (!*function &&
        !rig->device->find_kernel(kernels->modules[access], fnt_kernel_name(planned->kernel), function, error))
      return false;
    call->launches[call->count++] =
        (Launch){.kernel = *function,
                 .blocks = planned->blocks,
                 .threads = planned->threads,
                 .shared_bytes = planned->shared_bytes,
                 .argument = plan->words,
                 .cluster = planned->cluster,
                 .dependent = planned->dependent && rig->info.limits.arch >= FIRST_CLUSTER_ARCH};
  }
  return true;
}

bool kernels_run(Kernels *kernels, const Sizes *sizes, const fnt_value *values, Address workspace, Error *error) {
  Call call;
  if (!kernels_prepare(kernels, sizes, values, workspace, &call, error)) return false;
  for (int i = 0; i < call.count; i++) {
    if (!kernels->rig->device->launch(&call.launches[i], error)) return false;
  }
  return kernels->rig->device->finish(error);
}
