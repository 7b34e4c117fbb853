#include "base/gpu.h"

#include "base/limits.h"

GpuLimits gpu_typical(int arch) {
  static const GpuLimits data_centre[] = {
      {80, 108, 2048, 163 << 10}, {90, 132, 2048, 227 << 10}, {100, 148, 2048, 227 << 10}};
  for (int i = 0; i < COUNT_OF(data_centre); i++) {
    if (data_centre[i].arch == arch) return data_centre[i];
  }
  return (GpuLimits){arch, 128, 1536, 99 << 10};
}
