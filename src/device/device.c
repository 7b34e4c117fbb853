#include "device/backends.h"

bool device_identify(DeviceKind kind, int ordinal, int arch, DeviceInfo *info, Error *error) {
  bool absent = false;
  if (kind == DEVICE_AUTO || kind == DEVICE_CUDA) {
    if (cuda_identify(ordinal, info, &absent, error)) return true;
    if (kind == DEVICE_CUDA || !absent) return false;
  }
  *info = kind == DEVICE_REFERENCE ? (DeviceInfo){.kind = kind, .name = "reference"}
                                   : (DeviceInfo){.kind = DEVICE_EMULATOR, .name = "emulator"};
  info->limits = gpu_typical(arch);
  return true;
}

bool device_open(const DeviceInfo *info, unsigned patience, const Device **device, Error *error) {
  if (info->kind == DEVICE_CUDA) return cuda_open(info->ordinal, patience, device, error);
  *device = emulator_open(&info->limits, patience);
  return true;
}
