// What every unit test program starts from. It runs each TEST in the file, and frees `arena` after each.
#pragma once

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "base/error.h"
#include "base/integers.h"
#include "base/text.h"

static Arena *const arena = &(Arena){0};
static Error *const error = &(Error){0};
static uint64_t random_state;

// Unlike cmocka's own assertions, it can say which row of a table failed.
#define EXPECT(condition, ...)              \
  do {                                      \
    if (condition) break;                   \
    fail_msg(__VA_ARGS__);                  \
    abort(); /* for analysers: it jumped */ \
  } while (0)
#define EXPECT_OK(call) EXPECT(call, "%s", error->message)
// NOLINTNEXTLINE(bugprone-macro-parentheses): `item` is being declared
#define FOR_EACH(item, array) for (__typeof__(&(array)[0]) item = (array); item < (array) + COUNT_OF(array); item++)

static inline void expect_refusal(bool accepted, const char *cause) {
  EXPECT(!accepted, "accepted, where the answer should be: %s", cause);
  EXPECT(strstr(error->message, cause), "expected \"%s\" in: %s", cause, error->message);
  assert_int_equal(error->status, STATUS_INPUT);
}

// Tells the zeros apart, and takes all NaNs as one.
static inline bool same_number(double a, double b) {
  return isnan(a) ? isnan(b) : a == b && !signbit(a) == !signbit(b);
}

static inline int random_below(int limit) { return (int)(random_next(&random_state) % limit); }
static inline double random_between(double low, double high) {
  return low + (high - low) * (double)(random_next(&random_state) >> 11) * 0x1p-53;
}
#define RANDOM_ITEM(array) ((array)[random_below(COUNT_OF(array))])

static struct CMUnitTest unit_tests[64];
static int unit_test_count;

// So that no test depends on those before it.
static int reset_fixtures(void **state) {
  (void)state;
  arena_free(arena);
  *error = (Error){0};
  random_state = 0;
  return 0;
}

#define TEST(name)                                                                                      \
  static void name(void **state);                                                                       \
  __attribute__((constructor)) static void add_##name(void) {                                           \
    unit_tests[unit_test_count++] = (struct CMUnitTest)cmocka_unit_test_teardown(name, reset_fixtures); \
  }                                                                                                     \
  static void name(__attribute__((unused)) void **state)

int main(void) { return _cmocka_run_group_tests("unit", unit_tests, unit_test_count, NULL, NULL); }
