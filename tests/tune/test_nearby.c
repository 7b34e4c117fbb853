// Which stored winners a search starts from.

#include "../spec/specs.h"
#include "../store/winners.h"
#include "tune/nearby.h"

#define GROUP_NORM                                                                                  \
  "{'shape': '[N,H,W,C]', 'sizes': {'N': 1, 'H': 64, 'W': 64, 'C': 128}, 'dtype': 'bf16', 'norm': " \
  "'group', 'groups': 32, 'free': '[H,W]'}"

TEST(a_spatial_row_takes_the_nearest_by_length_and_leaves_its_threads_alone) {
  static const char *const stored[][2] = {
      {"{'N':1,'H':1024,'W':1024,'C':128}", "chained threads=256 rows=1 vector=8 grid=528 lanes=16 steps=4 turns=2"},
      {"{'N':1,'H':48,'W':48,'C':256}", "onchip threads=128 rows=1 vector=8 lanes=2 steps=8"},
      {"{'M':1,'D':16384}", "resident threads=512 rows=1 vector=8"},
  };
  const char *path = scratch_path("fntune.db");
  FOR_EACH(item, stored) {
    Winner winner = sample_winner();
    winner.key = winner.sizes = replaced((*item)[0], "'", "\"");
    winner.variant = (*item)[1];
    EXPECT_OK(store_put(opened(path), &winner, NULL, error));
  }
  const Task task = first_task(problem_of(GROUP_NORM, ""), FORWARD);
  const Winner wanted = sample_winner();
  Variants hints = {0};
  EXPECT_OK(nearby_winners(arena, opened(path), &task, &wanted, &hints, error));
  assert_int_equal(hints.count, 2);
  assert_string_equal(variant_text(arena, &hints.items[0]), stored[1][1]);
  assert_string_equal(variant_text(arena, &hints.items[1]), stored[0][1]);
}
