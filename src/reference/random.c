#include "reference/random.h"

enum { ROUNDS = 7, WORDS = 4, WORD_BITS = 32, NUMBER_BITS = 16, NUMBERS_A_WORD = WORD_BITS / NUMBER_BITS };

typedef struct {
  uint32_t words[WORDS];
} Block;

// Philox 4x32, of Salmon, Moraes, Dror and Shaw.
static Block philox(Block block, uint64_t seed) {
  static const uint64_t multipliers[] = {0xd2511f53, 0xcd9e8d57};
  static const uint32_t key_steps[] = {0x9e3779b9, 0xbb67ae85};
  uint32_t key[] = {(uint32_t)seed, seed >> WORD_BITS};
  for (int round = 0; round < ROUNDS; round++, key[0] += key_steps[0], key[1] += key_steps[1]) {
    const uint64_t first = multipliers[0] * block.words[0], second = multipliers[1] * block.words[2];
    block = (Block){{second >> WORD_BITS ^ block.words[1] ^ key[0], (uint32_t)second,
                     first >> WORD_BITS ^ block.words[3] ^ key[1], (uint32_t)first}};
  }
  return block;
}

unsigned random_number(uint64_t seed, int dropout, uint64_t position) {
  const uint64_t word = position / NUMBERS_A_WORD, counter = word / WORDS;
  const Block block = philox((Block){{(uint32_t)counter, counter >> WORD_BITS, dropout, 0}}, seed);
  return (uint16_t)(block.words[word % WORDS] >> position % NUMBERS_A_WORD * NUMBER_BITS);
}
