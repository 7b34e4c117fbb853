// The two devices. Private to src/device.
#pragma once

#include "device/device.h"

// `absent` tells a machine with no driver or no GPU from one whose driver fails.
bool cuda_identify(int ordinal, DeviceInfo *info, bool *absent, Error *error);
bool cuda_open(int ordinal, unsigned patience, const Device **device, Error *error);
const Device *emulator_open(const GpuLimits *limits, unsigned patience);
