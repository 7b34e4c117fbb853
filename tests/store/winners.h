// What the tests of the store share.
#pragma once

#include "../base/scratch.h"
#include "store/store.h"

__attribute__((unused)) static const char *const STORE_NAMES[] = {"fntune.db", "winners.txt"};

static inline Store *opened(const char *path) {
  Store *store;
  EXPECT_OK(store_open(arena, path, &store, error));
  return store;
}

static inline Winners winners_in(const char *path, const char *key) {
  Winners winners = {0};
  EXPECT_OK(store_winners(opened(path), arena, key, &winners, error));
  return winners;
}

static inline Winner sample_winner(void) {
  return (Winner){.key = "key",
                  .device = "NVIDIA H100",
                  .arch = 90,
                  .cache = "cold",
                  .name = "name",
                  .pass = "forward",
                  .sizes = "{\"D\":8}",
                  .spec = "{}",
                  .directory = "directory",
                  .variant = "resident threads=32 rows=4 vector=8",
                  .bytes = 1LL << 40,
                  .us = 0.301,
                  .copy_us = 0.25,
                  .source_hash = "source",
                  .cubin_hash = "cubin",
                  .check_hash = "check",
                  .nvrtc = "12.8",
                  .driver = "570",
                  .stored_at = 1LL << 33,
                  .registers = 40,
                  .spilled_bytes = 8};
}

static inline const char *described(Winner of) {
  return arena_printf(
      arena, "%s|%s|%s|%s|%s|%s|%s|%s|%s|%s|%s|%s|%s|%s|%a|%a|%s", of.key, of.device, of.cache, of.name, of.pass,
      of.sizes, of.spec, of.directory, of.variant, of.source_hash, of.cubin_hash, of.check_hash, of.nvrtc, of.driver,
      of.us, of.copy_us,
      integers_text(arena, (int64_t[]){of.arch, of.bytes, of.stored_at, of.registers, of.spilled_bytes}, 5));
}

static inline void expect_refused_and_unchanged(const char *path, const char *cause) {
  const Bytes before = contents_of(path);
  const Winner winner = sample_winner();
  Store *store;
  const bool written = store_open(arena, path, &store, error) && store_put(store, &winner, NULL, error);
  expect_refusal(written, cause);
  expect_refusal(written, path);
  assert_int_equal(contents_of(path).size, before.size);
  assert_memory_equal(contents_of(path).data, before.data, before.size);
}

static inline const char *dump_of(Store *store, bool full) {
  const char *path = scratch_path("dump.txt");
  EXPECT_OK(store_dump(store, path, full, error));
  return contents_of(path).data;
}
