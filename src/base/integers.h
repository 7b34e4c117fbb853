// Arithmetic on sizes.
#pragma once

#include <stdbool.h>
#include <stdint.h>

static inline int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t larger(int64_t a, int64_t b) { return a > b ? a : b; }
static inline int64_t divide_up(int64_t a, int64_t b) { return (a + b - 1) / b; }
static inline int64_t round_up(int64_t a, int64_t b) { return divide_up(a, b) * b; }
static inline bool is_power_of_two(int64_t a) { return a > 0 && (a & (a - 1)) == 0; }

static inline int64_t common_divisor(int64_t a, int64_t b) {
  while (b != 0) {
    const int64_t rest = a % b;
    a = b;
    b = rest;
  }
  return a;
}

// SplitMix64: the next of a seeded sequence.
static inline uint64_t random_next(uint64_t *state) {
  uint64_t z = (*state += 0x9e3779b97f4a7c15);
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

// Knuth's selection sampling: whether to take the next of `left` items, when `wanted` more are to be taken.
static inline bool random_selects(uint64_t *state, int wanted, int left) {
  return (int64_t)(random_next(state) % left) < wanted;
}
