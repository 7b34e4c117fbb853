// Dropout's random numbers: Philox 4x32 with 7 rounds, of Salmon, Moraes, Dror and Shaw. Its key is the seed. Its
// counter is an element's position divided by 8, then the dropout's number, then 0. The remainder picks 16 of the 128
// bits, from the lowest on.

constexpr int PHILOX_WORDS = 4, RANDOM_BITS = 16, NUMBERS_A_COUNTER = PHILOX_WORDS * 32 / RANDOM_BITS;

__device__ __forceinline__ void philox(u64 key, u64 counter, u32 stream, u32 *words) {
  constexpr int ROUNDS = 7;
  constexpr u64 MULTIPLIERS[] = {0xd2511f53, 0xcd9e8d57};
  constexpr u32 KEY_STEPS[] = {0x9e3779b9, 0xbb67ae85};
  words[0] = counter;
  words[1] = counter >> 32;
  words[2] = stream;
  words[3] = 0;
#pragma unroll
  for (u32 round = 0; round < ROUNDS; round++) {
    const u64 first = MULTIPLIERS[0] * words[0], second = MULTIPLIERS[1] * words[2];
    words[0] = static_cast<u32>(second >> 32) ^ words[1] ^ (static_cast<u32>(key) + round * KEY_STEPS[0]);
    words[1] = second;
    words[2] = static_cast<u32>(first >> 32) ^ words[3] ^ (static_cast<u32>(key >> 32) + round * KEY_STEPS[1]);
    words[3] = first;
  }
}

// Those of V elements from `position` on, which is a multiple of ALIGNMENT.
template <int V, int ALIGNMENT>
__device__ __forceinline__ Vec<V> random_vector(u64 seed, u32 dropout, u64 position) {
  constexpr int MOST_SKIPPED = NUMBERS_A_COUNTER - LEAST<ALIGNMENT, NUMBERS_A_COUNTER>;
  constexpr int COUNTERS = ROUNDED_UP<MOST_SKIPPED + V, NUMBERS_A_COUNTER> / NUMBERS_A_COUNTER;
  constexpr int WORDS = COUNTERS * PHILOX_WORDS;
  u32 words[WORDS + 2] = {};
#pragma unroll
  for (int i = 0; i < COUNTERS; i++) philox(seed, position / NUMBERS_A_COUNTER + i, dropout, &words[i * PHILOX_WORDS]);
  // Registers cannot be indexed, so the first number comes to the front in steps of two words, one and a half.
  const u32 skipped = position & MOST_SKIPPED;
#pragma unroll
  for (int i = 0; i < WORDS; i++) words[i] = skipped & 4 ? words[i + 2] : words[i];
#pragma unroll
  for (int i = 0; i < WORDS; i++) words[i] = skipped & 2 ? words[i + 1] : words[i];
#pragma unroll
  for (int i = 0; ALIGNMENT == 1 && i < WORDS; i++)
    words[i] = funnel_shift_right(words[i], words[i + 1], skipped % 2 * RANDOM_BITS);
  Vec<V> numbers;
#pragma unroll
  for (int i = 0; i < V; i++) {
    // In the fraction of 2^23 a whole number needs no conversion, which is slow.
    constexpr float SHIFTER = 0x1p23F;
    const u32 number = i % 2 ? words[i / 2] >> RANDOM_BITS : words[i / 2] % (1U << RANDOM_BITS);
    numbers.at[i] = sub(float_of(bits_of(SHIFTER) | number), SHIFTER);
  }
  return numbers;
}
