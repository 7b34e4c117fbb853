// The element types, and how a real number is stored in each.
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
  DTYPE_FP32,
  DTYPE_FP16,
  DTYPE_BF16,
  DTYPE_INT32,
  DTYPE_INT8,
  DTYPE_FP8_E4M3,
  DTYPE_FP8_E5M2,
  DTYPE_UINT8,
  DTYPE_E8M0,
  DTYPE_FP4_E2M1,
  DTYPE_INT64,
  DTYPE_COUNT
} Dtype;

typedef struct {
  const char *name;         // in specs
  const char *cuda;         // in templates
  const char *safetensors;  // in tensor files
  const char *torch;        // in PyTorch
  int bytes;                // on the host, where a 4-bit element has a byte to itself
  int exponent_bits;        // 0 for integers
  double largest;
} DtypeInfo;

extern const DtypeInfo DTYPES[DTYPE_COUNT];

// fp32, fp16 or bf16: the types that hold real values and not codes.
bool dtype_is_real(Dtype dtype);
// Kernels load int64, but nothing rounds to it or stores it.
static inline bool dtype_is_input_only(Dtype dtype) { return dtype == DTYPE_INT64; }

// On a device and in files, two such elements share a byte, with the even one in the low nibble.
static inline bool dtype_is_4_bit(Dtype dtype) { return dtype == DTYPE_FP4_E2M1; }
enum { NIBBLE_BITS = 4, NIBBLES_A_BYTE = 2 };
// Of so many elements on a device or in a file.
static inline int64_t dtype_packed_bytes(Dtype dtype, int64_t count) {
  return dtype_is_4_bit(dtype) ? count / NIBBLES_A_BYTE : count * DTYPES[dtype].bytes;
}
static inline bool dtype_has_nan(Dtype dtype) { return DTYPES[dtype].exponent_bits > 0 && dtype != DTYPE_FP4_E2M1; }

// To nearest even, but e8m0 rounds the magnitude up. All but the real types saturate. NaN becomes 0 in integers, and
// 6 in fp4_e2m1.
double dtype_round(Dtype dtype, double value);
uint64_t dtype_encode(Dtype dtype, double value);
double dtype_decode(Dtype dtype, uint64_t bits);
// Element `index` of a packed array.
double dtype_load(Dtype dtype, const void *elements, int64_t index);
void dtype_store(Dtype dtype, void *elements, int64_t index, double value);
// The same for an int32 or int64, which a double may not hold exactly.
int64_t dtype_load_integer(Dtype dtype, const void *elements, int64_t index);
void dtype_store_integer(Dtype dtype, void *elements, int64_t index, int64_t value);
