#include "check/rig.h"

#include <string.h>

#include "base/integers.h"
#include "compile/compile.h"

enum { BLOCKS_A_MULTIPROCESSOR = 16 };

bool rig_load(Arena *arena, const Rig *rig, const char *source, void **module, Error *error) {
  Cubin file;
  const bool compiled = rig->info.kind == DEVICE_CUDA
                            ? compile_cubin(arena, source, rig->info.limits.arch, &file, error)
                            : compile_for_host(arena, source, &file.path, error);
  return compiled && rig->device->load(arena, file.path, module, error);
}

bool rig_open(Arena *arena, const DeviceInfo *info, unsigned timeout_seconds, Rig *rig, Error *error) {
  static const char *const names[PROBE_KERNELS] = {"draw", "survey", "collect", "copy"};
  rig->info = *info;
  void *module;
  if (!device_open(info, timeout_seconds, &rig->device, error) ||
      !rig_load(arena, rig, probe_source(arena, device_target(info)), &module, error))
    return false;
  for (int i = 0; i < PROBE_KERNELS; i++) {
    if (!rig->device->find_kernel(module, names[i], &rig->probes[i], error)) return false;
  }
  return rig->device->allocate(arena, sizeof(Survey), &rig->survey_result, error);
}

bool rig_probe(const Rig *rig, ProbeKernel kernel, const Probe *probe, Error *error) {
  const int64_t threads = probe->rows ? probe->count * probe->values : probe->count;
  const int64_t blocks =
      smaller(divide_up(threads, PROBE_THREADS),
              rig->info.kind == DEVICE_CUDA ? BLOCKS_A_MULTIPROCESSOR * rig->info.limits.multiprocessors : 1);
  const Launch launch = {.kernel = rig->probes[kernel],
                         .blocks = (unsigned)blocks,
                         .threads = PROBE_THREADS,
                         .shared_bytes = PROBE_THREADS * sizeof(Survey),
                         .argument = probe};
  return blocks == 0 || rig->device->launch(&launch, error);
}

bool rig_survey(const Rig *rig, Probe probe, uint8_t filler, Survey *survey, Error *error) {
  probe.result = rig->survey_result;
  probe.filler = 0;
  memset(&probe.filler, filler, probe.element_bytes);
  return rig->device->fill(probe.result, 0, sizeof *survey, error) && rig_probe(rig, PROBE_SURVEY, &probe, error) &&
         rig->device->download(survey, probe.result, sizeof *survey, error);
}
