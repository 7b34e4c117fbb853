// Writers that do nothing but write, so that they meet each other, and a kill meets them, within a transaction.

#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "winners.h"

enum { WRITERS = 16, EACH = 5, KILLS = 100, TRIALS = 3 };

// Stores winners `*next` to `last`, and counts each only once it is told that it is stored.
static pid_t start_writer(const char *path, int writer, volatile int *next, int last) {
  const pid_t child = fork();
  assert_true(child >= 0);
  if (child) return child;
  Store *store;
  if (!store_open(arena, path, &store, error)) _exit(1);
  for (; *next <= last; ++*next) {
    Winner winner = sample_winner();
    winner.key = arena_printf(arena, "%d.%d", writer, *next);
    Trial trial = {"variant", "passed", "", 1, 32}, trials[TRIALS] = {trial, trial, trial};
    if (!store_put(store, &winner, &(Trials){trials, TRIALS, TRIALS}, error)) _exit(1);
  }
  _exit(0);
}

// The first number from `from` up that has no winner. Those that it passes must be whole.
static int count_stored(const char *path, int writer, int from) {
  Arena scratch = {0};
  Store *store;
  EXPECT_OK(store_open(&scratch, path, &store, error));
  for (int count = from;; count++) {
    Winners winners = {0};
    Trials trials = {0};
    EXPECT_OK(store_winners(store, &scratch, arena_printf(&scratch, "%d.%d", writer, count), &winners, error));
    if (winners.count == 0) {
      arena_free(&scratch);
      return count;
    }
    EXPECT_OK(store_trials(store, &scratch, winners.items, &trials, error));
    assert_int_equal(trials.count, store_keeps_history(store) ? TRIALS : 0);
  }
}

TEST(sixteen_at_once_on_a_file_that_is_not_there_lose_nothing) {
  FOR_EACH(name, STORE_NAMES) {
    const char *path = scratch_path(*name);
    for (int writer = 0; writer < WRITERS; writer++) start_writer(path, writer, &(int){0}, EACH - 1);
    for (int status; wait(&status) > 0;) assert_int_equal(status, 0);
    for (int writer = 0; writer < WRITERS; writer++) assert_int_equal(count_stored(path, writer, 0), EACH);
  }
}

TEST(a_hundred_kills_lose_nothing_that_was_stored) {
  volatile int *next = mmap(NULL, sizeof *next, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  assert_true(next != MAP_FAILED);
  FOR_EACH(name, STORE_NAMES) {
    const char *path = scratch_path(*name);
    *next = 0;
    for (int kills = 0; kills < KILLS; kills++) {
      const int first = *next;
      const pid_t child = start_writer(path, 0, next, INT32_MAX - 1);
      // All but the first few, which meet the making of the file, wait until it is at work.
      for (; kills > 10 && *next == first; usleep(100)) assert_int_equal(waitpid(child, NULL, WNOHANG), 0);
      usleep(random_below(4000));
      int status = 0;
      assert_true(kill(child, SIGKILL) == 0 && waitpid(child, &status, 0) == child && WIFSIGNALED(status));
      assert_in_range(count_stored(path, 0, first), *next, *next + 1);
    }
    assert_in_range(count_stored(path, 0, 0), *next, *next + 1);
  }
  munmap((void *)next, sizeof *next);
}
