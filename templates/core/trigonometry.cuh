// sin and cos of any fp32 number. CUDA's own would lose their accuracy under --use_fast_math.

// An angle as a number of quarter turns, and what is left: about an eighth of a turn at most, in radians.
struct ReducedAngle {
  u32 quarter_turns;
  float rest;
};

constexpr int LARGE_ANGLE_EXPONENT = 20;

// Cody and Waite's way: pi / 2 is taken off in three parts, the first of them exactly.
__device__ __forceinline__ ReducedAngle reduce_small_angle(float size) {
  constexpr float TWO_OVER_PI = 0.636619747F, HALF_PI = 1.57079637F, HALF_PI_REST = -4.37113883e-8F;
  constexpr float HALF_PI_LAST = -1.71512451e-15F;
  constexpr float SHIFTER = 0x1p23F;  // adding it leaves a whole number in the lowest bits
  const float shifted = fma(size, TWO_OVER_PI, SHIFTER), turns = sub(shifted, SHIFTER);
  return {bits_of(shifted), fnma(turns, HALF_PI_LAST, fnma(turns, HALF_PI_REST, fnma(turns, HALF_PI, size)))};
}

// Payne and Hanek's way: the significand times those 96 bits of 1 / (2 pi) that make neither whole turns nor noise.
__device__ __forceinline__ ReducedAngle reduce_large_angle(float size) {
  // The fraction of 2^(LARGE_ANGLE_EXPONENT - 23) / (2 pi), from its first bit on.
  constexpr u64 FIRST = 0x0517cc1b727220a9, SECOND = 0x4fe13abe8fa9a6ee, THIRD = 0x06db14acc9e21c82,
                FOURTH = 0x0ff28b1d5ef5de2b;
  constexpr int WORD_BITS = 64, QUARTER_BITS = WORD_BITS - 2;
  constexpr float RADIANS_A_UNIT = 6.28318531F * 0x1p-64F;
  const u32 skipped = (bits_of(size) >> FP32_FRACTION_BITS) - (FP32_BIAS + LARGE_ANGLE_EXPONENT);
  const bool skips_word = skipped >= WORD_BITS;
  const auto window = [&](u64 word, u64 next) {
    return word << skipped % WORD_BITS | next >> 1 >> ~skipped % WORD_BITS;
  };
  const u64 high = skips_word ? window(SECOND, THIRD) : window(FIRST, SECOND);
  const u64 low = (skips_word ? window(THIRD, FOURTH) : window(SECOND, THIRD)) >> WORD_BITS / 2;
  const u64 significand = bits_of(size) % SMALLEST_NORMAL_BITS + SMALLEST_NORMAL_BITS;
  const u64 turn = significand * high + (significand * low >> WORD_BITS / 2);
  const u64 quarters = (turn + (1ULL << (QUARTER_BITS - 1))) >> QUARTER_BITS;
  const auto rest = static_cast<i64>(turn - (quarters << QUARTER_BITS));
  return {static_cast<u32>(quarters), mul(static_cast<float>(rest), RADIANS_A_UNIT)};
}

// Of a magnitude and so many more quarter turns. Infinity goes the small way, which makes NaN of it.
__device__ __forceinline__ float sine_after(float size, u32 more_turns) {
  const bool is_large = size >= two_to_the(LARGE_ANGLE_EXPONENT) && size < float_of(INFINITY_BITS);
  const ReducedAngle angle = is_large ? reduce_large_angle(size) : reduce_small_angle(size);
  const u32 turns = angle.quarter_turns + more_turns;
  const float x = angle.rest, z = negate(square(x));
  const float value = turns % 2 ? series<0, 10, 2>(z) : fma(mul(x, z), series<3, 9, 2>(z), x);
  return turns % 4 < 2 ? value : negate(value);
}

__device__ __forceinline__ float sin(float a) {
  return float_of(bits_of(sine_after(abs(a), 0)) ^ (bits_of(a) & SIGN_BIT));
}
__device__ __forceinline__ float cos(float a) { return sine_after(abs(a), 1); }
