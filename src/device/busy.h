// Whether other work is running on the GPU, which would make times wrong.
#pragma once

#include "device/device.h"

// Call it before this process runs anything there. Only the first call looks, and it takes two seconds if the GPU is
// busy.
void device_warn_if_busy(const DeviceInfo *info);
