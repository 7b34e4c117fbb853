// Strings: building them, matching words, and hashing.

#include "base/hash.h"
#include "base/words.h"
#include "unit.h"

TEST(text_stays_whole_and_terminated_as_it_grows) {
  Text text = {.arena = arena};
  assert_string_equal(text_string(&text), "");
  char wanted[601] = "";
  for (int i = 0; i < COUNT_OF(wanted) - 1; i++) {
    wanted[i] = (char)('a' + i % 26);
    text_printf(&text, "%c", wanted[i]);
    assert_string_equal(text_string(&text), wanted);
  }
}

TEST(a_replacement_is_not_itself_replaced) {
  Text text = {.arena = arena};
  text_put_replacing(&text, "abab-aab", "ab", "<ab>");
  assert_string_equal(text_string(&text), "<ab><ab>-a<ab>");
}

TEST(numbers_print_briefly_and_read_back_exactly) {
  assert_string_equal(number_text(arena, 4096), "4096");
  assert_string_equal(number_text(arena, 0.1), "0.1");
  assert_string_equal(number_text(arena, 0.1 + 0.2), "0.30000000000000004");
  assert_string_equal(integers_text(arena, (int64_t[]){-2, 1LL << 40}, 2), "[-2, 1099511627776]");
  for (int i = 0; i < 1000; i++) {
    const double value = ldexp(random_between(-1, 1), random_below(2100) - 1080);
    assert_true(same_number(strtod(number_text(arena, value), NULL), value));
  }
}

TEST(only_words_that_need_it_are_quoted_for_the_shell) {
  assert_string_equal(shell_quoted(arena, "sizes.D=4096"), "sizes.D=4096");
  assert_string_equal(shell_quoted(arena, ""), "''");
  assert_string_equal(shell_quoted(arena, "gate=[B,D]"), "'gate=[B,D]'");
  assert_string_equal(shell_quoted(arena, "Ann's $5"), "'Ann'\\''s $5'");
}

static const char *const WORDS[] = {"weight", "weight_offset", "bias", "scale", "shift",
                                    "gate",   "norm",          "eps",  "round"};

TEST(loose_matching_ignores_case_and_separators_only) {
  assert_int_equal(word_index("weight_offset", WORDS, COUNT_OF(WORDS)), 1);
  assert_int_equal(word_index("Weight", WORDS, COUNT_OF(WORDS)), -1);
  assert_int_equal(word_index_loosely("WeightOffset", WORDS, COUNT_OF(WORDS)), 1);
  assert_int_equal(word_index_loosely(" weight-offset ", WORDS, COUNT_OF(WORDS)), 1);
  assert_int_equal(word_index_loosely("weigh", WORDS, COUNT_OF(WORDS)), -1);
  assert_int_equal(word_index_loosely("weights", WORDS, COUNT_OF(WORDS)), -1);
}

TEST(a_suggestion_is_the_near_word_or_else_the_choices) {
  assert_string_equal(word_suggestion(arena, "esp", WORDS, COUNT_OF(WORDS)), "; did you mean 'eps'?");
  assert_string_equal(word_suggestion(arena, "WEIGHT_OFSET", WORDS, COUNT_OF(WORDS)),
                      "; did you mean 'weight_offset'?");
  assert_string_equal(word_suggestion(arena, "normalisation", WORDS, COUNT_OF(WORDS)), "; the nearest is 'norm'");
  assert_string_equal(word_suggestion(arena, arena_printf(arena, "%030d", 0), WORDS, 2),
                      "; the choices are weight, weight_offset");
  assert_string_equal(word_suggestion(arena, "any", WORDS, 0), "");
}

TEST(hashes_are_fnv_1a_of_128_bits) {
  assert_string_equal(hash_string("").hex, "6c62272e07bb014262b821756295c58d");
  assert_string_equal(hash_string("a").hex, "d228cb696f1a8caf78912b704e4a8964");
  assert_string_equal(hash_string("foobar").hex, "343e1662793c64bf6f0d3597ba446f18");
  assert_string_equal(hash_bytes("\xff\0\x80", 3).hex, "a68b38f0638b5822836dbc7894f5d456");
}

TEST(an_error_keeps_its_status_as_places_are_put_before_it) {
  error_set(error, STATUS_MISSING, "100%% %s", "gone");
  error_prefix(error, "%s:%d", "op.json", 3);
  assert_int_equal(error->status, STATUS_MISSING);
  assert_string_equal(error->message, "op.json:3: 100% gone");
}
