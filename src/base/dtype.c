#include "base/dtype.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/units.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "tensors are little-endian, as on the GPU");

enum { DOUBLE_FRACTION_BITS = DBL_MANT_DIG - 1, DOUBLE_EXPONENT_BIAS = DBL_MAX_EXP - 1 };

const DtypeInfo DTYPES[DTYPE_COUNT] = {
    [DTYPE_FP32] = {.name = "fp32",
                    .cuda = "FP32",
                    .safetensors = "F32",
                    .torch = "float32",
                    .bytes = 4,
                    .exponent_bits = 8,
                    .largest = FLT_MAX},
    [DTYPE_FP16] = {.name = "fp16",
                    .cuda = "FP16",
                    .safetensors = "F16",
                    .torch = "float16",
                    .bytes = 2,
                    .exponent_bits = 5,
                    .largest = 65504},
    [DTYPE_BF16] = {.name = "bf16",
                    .cuda = "BF16",
                    .safetensors = "BF16",
                    .torch = "bfloat16",
                    .bytes = 2,
                    .exponent_bits = 8,
                    .largest = 0x1.fep127},
    [DTYPE_INT32] = {.name = "int32",
                     .cuda = "INT32",
                     .safetensors = "I32",
                     .torch = "int32",
                     .bytes = 4,
                     .exponent_bits = 0,
                     .largest = 2147483647},
    [DTYPE_INT8] = {.name = "int8",
                    .cuda = "INT8",
                    .safetensors = "I8",
                    .torch = "int8",
                    .bytes = 1,
                    .exponent_bits = 0,
                    .largest = 127},
    [DTYPE_FP8_E4M3] = {.name = "fp8_e4m3",
                        .cuda = "FP8_E4M3",
                        .safetensors = "F8_E4M3",
                        .torch = "float8_e4m3fn",
                        .bytes = 1,
                        .exponent_bits = 4,
                        .largest = 448},
    [DTYPE_FP8_E5M2] = {.name = "fp8_e5m2",
                        .cuda = "FP8_E5M2",
                        .safetensors = "F8_E5M2",
                        .torch = "float8_e5m2",
                        .bytes = 1,
                        .exponent_bits = 5,
                        .largest = 57344},
    [DTYPE_UINT8] = {.name = "uint8",
                     .cuda = "UINT8",
                     .safetensors = "U8",
                     .torch = "uint8",
                     .bytes = 1,
                     .exponent_bits = 0,
                     .largest = 255},
    [DTYPE_E8M0] = {.name = "e8m0",
                    .cuda = "E8M0",
                    .safetensors = "F8_E8M0",
                    .torch = "float8_e8m0fnu",
                    .bytes = 1,
                    .exponent_bits = 8,
                    .largest = 0x1p127},
    [DTYPE_FP4_E2M1] = {.name = "fp4_e2m1",
                        .cuda = "FP4_E2M1",
                        .safetensors = "U8",
                        .torch = "uint8",
                        .bytes = 1,
                        .exponent_bits = 2,
                        .largest = 6},
    // The largest that a double holds.
    [DTYPE_INT64] = {.name = "int64",
                     .cuda = "INT64",
                     .safetensors = "I64",
                     .torch = "int64",
                     .bytes = 8,
                     .exponent_bits = 0,
                     .largest = 0x1.fffffffffffffp62},
};

bool dtype_is_real(Dtype dtype) { return dtype == DTYPE_FP32 || dtype == DTYPE_FP16 || dtype == DTYPE_BF16; }

static int sign_position(const DtypeInfo *info) {
  return (dtype_is_4_bit((Dtype)(info - DTYPES)) ? NIBBLE_BITS : BYTE_BITS * info->bytes) - 1;
}

static int fraction_bits(const DtypeInfo *info) { return sign_position(info) - info->exponent_bits; }
static int smallest_exponent(const DtypeInfo *info) { return 2 - (1 << (info->exponent_bits - 1)); }

static double power_of_two(int exponent) {
  const uint64_t bits = (uint64_t)(exponent + DOUBLE_EXPONENT_BIAS) << DOUBLE_FRACTION_BITS;
  double power;
  memcpy(&power, &bits, sizeof power);
  return power;
}

// The exponent that `info`'s format gives a magnitude: its own, or the subnormals'.
static int stored_exponent(const DtypeInfo *info, double magnitude) {
  uint64_t bits;
  memcpy(&bits, &magnitude, sizeof bits);
  const int exponent = (int)(bits >> DOUBLE_FRACTION_BITS) - DOUBLE_EXPONENT_BIAS;
  return exponent > smallest_exponent(info) ? exponent : smallest_exponent(info);
}

// e8m0 is an exponent alone: it has no sign, no fraction and no zero.
enum { E8M0_BIAS = 127, E8M0_NAN = 0xff };

static uint32_t e8m0_code(double value) {
  if (isnan(value)) return E8M0_NAN;
  int exponent;
  const double fraction = frexp(fmin(fmax(fabs(value), power_of_two(-E8M0_BIAS)), power_of_two(E8M0_BIAS)), &exponent);
  return exponent - (fraction == 0.5) + E8M0_BIAS;
}

static double e8m0_value(uint8_t code) { return code == E8M0_NAN ? NAN : power_of_two(code - E8M0_BIAS); }

double dtype_round(Dtype dtype, double value) {
  const DtypeInfo *info = &DTYPES[dtype];
  if (dtype == DTYPE_FP32) return (float)value;
  if (dtype == DTYPE_E8M0) return e8m0_value(e8m0_code(value));
  if (info->exponent_bits == 0) {
    const double least = dtype == DTYPE_UINT8 ? 0 : -info->largest - 1;
    // Adding zero turns -0 into 0.
    return isnan(value) ? 0 : fmin(fmax(rint(value), least), info->largest) + 0.0;
  }
  if (isnan(value)) return dtype_has_nan(dtype) ? value : info->largest;
  double magnitude = fabs(value);
  if (magnitude < 2 * info->largest) {
    // Adding a number whose last place is the format's makes the hardware round.
    const double shifter = power_of_two(stored_exponent(info, magnitude) - fraction_bits(info) + DOUBLE_FRACTION_BITS);
    magnitude = (magnitude + shifter) - shifter;
  }
  if (magnitude > info->largest) magnitude = dtype_is_real(dtype) ? INFINITY : info->largest;
  return copysign(magnitude, value);
}

uint64_t dtype_encode(Dtype dtype, double value) {
  if (dtype == DTYPE_INT64) return (uint64_t)(int64_t)dtype_round(dtype, value);
  if (dtype == DTYPE_E8M0) return e8m0_code(value);
  const DtypeInfo *info = &DTYPES[dtype];
  const uint32_t sign_bit = 1U << sign_position(info);
  value = dtype_round(dtype, value);
  if (info->exponent_bits == 0) return (uint32_t)(int32_t)value & (sign_bit | (sign_bit - 1));
  if (isnan(value)) return sign_bit - 1;
  const uint32_t sign = signbit(value) ? sign_bit : 0;
  if (isinf(value)) return sign | ((1U << info->exponent_bits) - 1) << fraction_bits(info);
  // The leading one of a normal number carries into the exponent field.
  const int exponent = stored_exponent(info, fabs(value));
  const uint32_t significand = (uint32_t)(fabs(value) * power_of_two(fraction_bits(info) - exponent));
  return sign | (((uint32_t)(exponent - smallest_exponent(info)) << fraction_bits(info)) + significand);
}

double dtype_decode(Dtype dtype, uint64_t bits) {
  const DtypeInfo *info = &DTYPES[dtype];
  if (dtype == DTYPE_INT8) return (int8_t)bits;
  if (dtype == DTYPE_UINT8) return (uint8_t)bits;
  if (dtype == DTYPE_E8M0) return e8m0_value((uint8_t)bits);
  if (dtype == DTYPE_INT32) return (int32_t)bits;
  if (dtype == DTYPE_INT64) return (double)(int64_t)bits;
  const uint32_t one = 1U << fraction_bits(info), fraction = bits & (one - 1);
  const int field = (int)(bits >> fraction_bits(info)) & ((1 << info->exponent_bits) - 1);
  const int exponent = smallest_exponent(info) + (field ? field - 1 : 0);
  double magnitude = (fraction + (field ? one : 0)) * power_of_two(exponent - fraction_bits(info));
  if (magnitude > info->largest) magnitude = fraction ? NAN : INFINITY;
  return bits >> sign_position(info) & 1 ? -magnitude : magnitude;
}

double dtype_load(Dtype dtype, const void *elements, int64_t index) {
  uint64_t bits = 0;
  memcpy(&bits, (const char *)elements + index * DTYPES[dtype].bytes, DTYPES[dtype].bytes);
  return dtype_decode(dtype, bits);
}

void dtype_store(Dtype dtype, void *elements, int64_t index, double value) {
  const uint64_t bits = dtype_encode(dtype, value);
  memcpy((char *)elements + index * DTYPES[dtype].bytes, &bits, DTYPES[dtype].bytes);
}

int64_t dtype_load_integer(Dtype dtype, const void *elements, int64_t index) {
  int64_t value = 0;
  memcpy(&value, (const char *)elements + index * DTYPES[dtype].bytes, DTYPES[dtype].bytes);
  return dtype == DTYPE_INT32 ? (int32_t)value : value;
}

void dtype_store_integer(Dtype dtype, void *elements, int64_t index, int64_t value) {
  memcpy((char *)elements + index * DTYPES[dtype].bytes, &value, DTYPES[dtype].bytes);
}
