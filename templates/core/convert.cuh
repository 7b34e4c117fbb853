// Between fp32 values and the bits that memory holds.

// The fields of an fp32 number, and the NaN that a GPU makes.
constexpr int FP32_FRACTION_BITS = 23, FP32_BIAS = 127;
constexpr u32 SIGN_BIT = 0x80000000, INFINITY_BITS = 0x7f800000, NAN_BITS = 0x7fffffff;

// In the order of src/base/dtype.h.
enum Dtype { FP32, FP16, BF16, INT32, INT8, FP8_E4M3, FP8_E5M2, UINT8, E8M0, FP4_E2M1, INT64 };

template <Dtype T>
constexpr int BYTES_OF = T == INT64                ? 8
                         : T == FP32 || T == INT32 ? 4
                         : T == FP16 || T == BF16  ? 2
                                                   : 1;

// Two 4-bit elements share the byte that BYTES_OF gives them.
constexpr int NIBBLE_BITS = 4;
constexpr u32 NIBBLE_MASK = 0xf;
template <Dtype T>
constexpr int BITS_OF = T == FP4_E2M1 ? NIBBLE_BITS : 8 * BYTES_OF<T>;
// An int64 is held as the fp32 number that its load makes of it.
template <Dtype T>
constexpr int ELEMENTS_IN_A_WORD = MOST<32 / BITS_OF<T>, 1>;

// V elements as they lie in memory. Narrow types leave words unused, which cost no register.
template <int V>
struct Bits {
  u32 word[V];
};

// The magnitude of an fp32 number, rounded to nearest even in a smaller format that has no upper limit.
template <int FRACTION, int BIAS>
__device__ __forceinline__ u32 small_float_code(u32 magnitude) {
  constexpr int DROPPED = FP32_FRACTION_BITS - FRACTION;
  constexpr u32 REBIAS = (FP32_BIAS - BIAS) << FP32_FRACTION_BITS, SMALLEST_NORMAL = REBIAS + (1 << FP32_FRACTION_BITS);
  // Adding a number whose last place is that of the format's subnormals makes the hardware round.
  constexpr u32 SHIFTER = SMALLEST_NORMAL + (DROPPED << FP32_FRACTION_BITS);
  if (magnitude < SMALLEST_NORMAL) return bits_of(add(float_of(magnitude), float_of(SHIFTER))) - SHIFTER;
  // Just under half a place is added, and one more to an odd number, so that a tie goes to the even one.
  return (magnitude - REBIAS + (1 << (DROPPED - 1)) - 1 + (magnitude >> DROPPED & 1)) >> DROPPED;
}

constexpr u32 FP8_SIGN_BIT = 0x80, FP8_NAN = 0x7f;

// For GPUs that have no conversion to fp8. It saturates, as theirs does.
template <Dtype T>
__device__ __forceinline__ u32 portable_fp8(float value) {
  constexpr u32 LARGEST = T == FP8_E4M3 ? 0x7e : 0x7b;  // the codes of 448 and 57344
  constexpr int FRACTION = T == FP8_E4M3 ? 3 : 2, BIAS = T == FP8_E4M3 ? 7 : 15;
  const u32 size = bits_of(value) & ~SIGN_BIT;
  const u32 code = small_float_code<FRACTION, BIAS>(size);
  return size > INFINITY_BITS ? FP8_NAN : (bits_of(value) >> 24 & FP8_SIGN_BIT) | (code < LARGEST ? code : LARGEST);
}

__device__ __forceinline__ u32 least_of(u32 a, u32 b) { return a < b ? a : b; }

// e8m0 is fp32's exponent field, but its code 0 is 2^-127, which is subnormal there.
constexpr u32 E8M0_LARGEST = 0xfe, E8M0_NAN = 0xff, E8M0_LEAST_BITS = 1 << (FP32_FRACTION_BITS - 1);

// Any bit of the fraction carries into the exponent.
__device__ __forceinline__ u32 to_e8m0(float value) {
  const u32 size = bits_of(value) & ~SIGN_BIT, code = (size + (1 << FP32_FRACTION_BITS) - 1) >> FP32_FRACTION_BITS;
  return size > INFINITY_BITS ? E8M0_NAN : size <= E8M0_LEAST_BITS ? 0 : least_of(code, E8M0_LARGEST);
}

__device__ __forceinline__ float from_e8m0(u32 code) {
  return float_of(code == E8M0_NAN ? NAN_BITS : code == 0 ? E8M0_LEAST_BITS : code << FP32_FRACTION_BITS);
}

// As to_e2m1x8, for GPUs that lack it. Against the magnitude m, the codes of 0, 0.5, 1, 1.5, 2, 3, 4 and 6 lie on the
// lowest of the lines 2m, m + 2, m / 2 + 4 and 7. Adding 2^23 rounds each to nearest even, into the lowest bits.
template <int COUNT>
__device__ __forceinline__ u32 portable_e2m1(const float *values) {
  constexpr float SHIFTER = 0x1p23F, LARGEST = 6;
  constexpr u32 LARGEST_CODE = 7, SIGNS = 0x88888888;
  u32 codes = 0, shifters = 0, tops = 0;
#pragma unroll
  for (int i = COUNT - 1; i >= 0; i--) {
    const float value = minimum_number(values[i], LARGEST), size = abs(value);  // NaN of either sign becomes 6
    const u32 low = least_of(bits_of(fma(size, 2, SHIFTER)), bits_of(add(size, SHIFTER + 2)));
    const u32 high = least_of(bits_of(fma(size, 0.5F, SHIFTER + 4)), bits_of(SHIFTER) + LARGEST_CODE);
    codes = (codes << NIBBLE_BITS) + least_of(low, high);
    shifters = (shifters << NIBBLE_BITS) + bits_of(SHIFTER);
    tops = funnel_shift_right(bits_of(value), tops, 32 - NIBBLE_BITS);
  }
  return (codes - shifters) | (tops & SIGNS);
}

template <int V>
__device__ __forceinline__ Bits<V> pack_e2m1(const Vec<V> &values) {
  constexpr int NIBBLES_IN_A_WORD = ELEMENTS_IN_A_WORD<FP4_E2M1>;
  Bits<V> bits = {};
#pragma unroll
  for (int first = 0; first < V; first += NIBBLES_IN_A_WORD) {
    float eight[NIBBLES_IN_A_WORD] = {};
#pragma unroll
    for (int i = 0; i < LEAST<V, NIBBLES_IN_A_WORD>; i++) eight[i] = values.at[first + i];
    if constexpr (HAS_FP4) {
      bits.word[first / NIBBLES_IN_A_WORD] = to_e2m1x8<(V > 0)>(eight);
    } else {
      bits.word[first / NIBBLES_IN_A_WORD] = portable_e2m1<LEAST<V, NIBBLES_IN_A_WORD>>(eight);
    }
  }
  return bits;
}

// With its fields at the bottom of fp32's exponent and the top of its fraction, a code is 2^126 times too small.
__device__ __forceinline__ float from_e2m1(u32 code) {
  constexpr u32 SIGN = 8, SIZE = 7;
  return mul(float_of((code & SIGN) << (32 - NIBBLE_BITS) | (code & SIZE) << (FP32_FRACTION_BITS - 1)), 0x1p126F);
}

// One word from as many of these values as fill it.
template <Dtype T>
__device__ __forceinline__ u32 encode_word(float a, float b, float c, float d) {
  if constexpr (T == FP32) {
    return bits_of(a);
  } else if constexpr (T == INT32) {
    return to_int32(a);
  } else if constexpr (T == FP16) {
    return to_fp16x2(a, b);
  } else if constexpr (T == BF16) {
    return to_bf16x2(a, b);
  } else if constexpr (T == INT8) {
    return to_int8x4(to_int32(a), to_int32(b), to_int32(c), to_int32(d));
  } else if constexpr (T == UINT8) {
    return to_uint8x4(to_int32(a), to_int32(b), to_int32(c), to_int32(d));
  } else if constexpr (T == E8M0) {
    return to_e8m0(a) | to_e8m0(b) << 8 | to_e8m0(c) << 16 | to_e8m0(d) << 24;
  } else if constexpr (HAS_FP8) {
    return to_fp8x2<T == FP8_E4M3>(a, b) | to_fp8x2<T == FP8_E4M3>(c, d) << 16;
  } else {
    return portable_fp8<T>(a) | portable_fp8<T>(b) << 8 | portable_fp8<T>(c) << 16 | portable_fp8<T>(d) << 24;
  }
}

// Element `place` of a word. bf16 is the top half of an fp32, and fp8_e5m2 that of an fp16.
template <Dtype T>
__device__ __forceinline__ float decode_element(u32 word, int place) {
  const u32 byte = word >> (T == FP4_E2M1 ? NIBBLE_BITS : 8) * place & 0xff;
  if constexpr (T == FP4_E2M1) {
    return from_e2m1(byte);
  } else if constexpr (T == FP32 || T == INT64) {
    return float_of(word);
  } else if constexpr (T == INT32) {
    return static_cast<float>(static_cast<int>(word));
  } else if constexpr (T == FP16) {
    return place ? from_fp16<1>(word) : from_fp16<0>(word);
  } else if constexpr (T == BF16) {
    return float_of(place ? word & 0xffff0000 : word << 16);
  } else if constexpr (T == INT8) {
    return static_cast<signed char>(byte);
  } else if constexpr (T == UINT8) {
    return static_cast<float>(byte);
  } else if constexpr (T == E8M0) {
    return from_e8m0(byte);
  } else if constexpr (T == FP8_E5M2) {
    return from_fp16<0>(byte << 8);
  } else if constexpr (HAS_FP8) {
    return decode_element<FP16>(e4m3x2_to_fp16x2<T == FP8_E4M3>(word >> 16 * (place / 2)), place % 2);
  } else {
    // Read as an fp16, whose bias is 8 more, the same fields are 2^8 times too small.
    const u32 size = byte & ~FP8_SIGN_BIT;
    return size == FP8_NAN ? float_of(NAN_BITS) : mul(from_fp16<0>((byte & FP8_SIGN_BIT) << 8 | size << 7), 256);
  }
}

template <Dtype T, int V>
__device__ __forceinline__ Bits<V> pack(const Vec<V> &values) {
  constexpr int PER_WORD = ELEMENTS_IN_A_WORD<T>;
  Bits<V> bits = {};
  if constexpr (T == FP4_E2M1) {
    bits = pack_e2m1(values);
  } else if constexpr (T == E8M0 && V == 1) {
    bits.word[0] = to_e8m0(values.at[0]);  // a scale, which need not fill its word
  } else {
#pragma unroll
    for (int i = 0; i < V; i += PER_WORD) {
      bits.word[i / PER_WORD] =
          encode_word<T>(values.at[i], values.at[(i + 1) % V], values.at[(i + 2) % V], values.at[(i + 3) % V]);
    }
  }
  return bits;
}

template <Dtype T, int V>
__device__ __forceinline__ Vec<V> unpack(const Bits<V> &bits) {
  constexpr int PER_WORD = ELEMENTS_IN_A_WORD<T>;
  Vec<V> values;
#pragma unroll
  for (int i = 0; i < V; i++) values.at[i] = decode_element<T>(bits.word[i / PER_WORD], i % PER_WORD);
  return values;
}

template <Dtype T>
__device__ __forceinline__ Bits<1> pack(float value) {
  return pack<T>(Vec<1>{{value}});
}

template <Dtype T>
__device__ __forceinline__ float unpack_one(const Bits<1> &bits) {
  return decode_element<T>(bits.word[0], 0);
}
