// Reads bf16 values, and writes for each the codes that CUDA's own headers give on the host: e2m1, then e8m0.
#include <cuda_fp4.h>
#include <cuda_fp8.h>

#include <cstdio>
#include <cstring>

int main(int count, char **paths) {
  FILE *in = count == 3 ? std::fopen(paths[1], "rb") : nullptr, *out = in ? std::fopen(paths[2], "wb") : nullptr;
  if (!out) return 1;
  for (unsigned short half; std::fread(&half, sizeof half, 1, in) == 1;) {
    const unsigned bits = static_cast<unsigned>(half) << 16;
    float value;
    std::memcpy(&value, &bits, sizeof value);
    std::fputc(__nv_cvt_float_to_fp4(value, __NV_E2M1, cudaRoundNearest), out);
    std::fputc(__nv_cvt_float_to_e8m0(value, __NV_SATFINITE, cudaRoundPosInf), out);
  }
  return std::fclose(out);
}
