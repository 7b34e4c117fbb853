// The database, and the choice among its winners.

#include <sqlite3.h>

#include "../spec/specs.h"
#include "store/choose.h"
#include "winners.h"

static const char *database_with(Winner winner) {
  const char *path = scratch_path("fntune.db");
  EXPECT_OK(store_put(opened(path), &winner, NULL, error));
  return path;
}

TEST(a_winner_comes_back_whole_whatever_its_text_holds) {
  Winner winner = sample_winner();
  winner.key = "Ann's \"key\"; -- 100%";
  winner.spec = "{\n\t\"description\": \"caf\xc3\xa9 ?1 %s \\\"\r\n}";
  winner.name = "007";
  const char *path = database_with(winner);
  const Winners found = winners_in(path, winner.key);
  assert_int_equal(found.count, 1);
  assert_string_equal(described(found.items[0]), described(winner));
  assert_int_equal(winners_in(path, "%").count, 0);
}

TEST(a_winner_replaces_only_that_of_its_key_device_arch_and_cache) {
  const Winner first = sample_winner();
  const char *path = database_with(first);
  Winner others[] = {first, first, first, first, first};
  others[0].key = "other";
  others[1].device = "NVIDIA H200";
  others[2].arch = 100;
  others[3].cache = "warm";
  others[4].us = 0;
  FOR_EACH(other, others) EXPECT_OK(store_put(opened(path), other, NULL, error));
  assert_int_equal(winners_in(path, NULL).count, 5);
  others[4].stored_at++;  // past the one that it replaced
  assert_string_equal(described(winners_in(path, first.key).items[0]), described(others[4]));
}

static const char *trials_of(Store *store, const Winner *winner) {
  Trials trials = {0};
  Text names = {.arena = arena};
  EXPECT_OK(store_trials(store, arena, winner, &trials, error));
  for (int i = 0; i < trials.count; i++) text_printf(&names, "%s%s", i ? " " : "", trials.items[i].variant);
  return text_string(&names);
}

TEST(trials_come_fastest_first_and_change_only_with_a_whole_write) {
  Store *store = opened(scratch_path("fntune.db"));
  Winner winner = sample_winner();
  Trial items[] = {{"wrong", "wrong", "y[3]", 0, 40}, {"slow", "passed", "", 10, 40}, {"fast", "passed", "", 9, 40}};
  EXPECT_OK(store_put(store, &winner, &(Trials){items, 3, 3}, error) &&
            store_amend(store, (Winners){&winner, 1, 1}, error));
  assert_string_equal(trials_of(store, &winner), "fast slow wrong");
  items[2].outcome = NULL;  // which the table refuses, half way through the write
  assert_false(store_put(store, &winner, &(Trials){items, 3, 3}, error));
  assert_string_equal(trials_of(store, &winner), "fast slow wrong");
  EXPECT_OK(store_put(store, &winner, &(Trials){items, 1, 1}, error));
  assert_string_equal(trials_of(store, &winner), "wrong");
}

static const char *spec_named(Store *store, const char *name) {
  SpecText spec;
  EXPECT_OK(store_find_spec(store, arena, name, &spec, error));
  return spec.text.data;
}

TEST(specs_are_found_by_name_or_as_the_one_searched_last) {
  static const char *const searches[][2] = {{"b", "old b"}, {"c", "only c"}, {"a", "only a"}, {"b", "new b"}};
  Store *store = opened(scratch_path("fntune.db"));
  FOR_EACH(search, searches) {
    EXPECT_OK(store_note_spec(store, (*search)[0], &(SpecText){"op.json", ".", json_bytes((*search)[1])}, error));
    assert_string_equal(spec_named(store, NULL), (*search)[1]);
  }
  assert_string_equal(spec_named(store, "b"), "new b");
  assert_string_equal(spec_named(store, "c"), "only c");
  assert_null(spec_named(store, "B"));
}

TEST(reading_creates_no_file) {
  const char *path = scratch_path("fntune.db");
  assert_int_equal(winners_in(path, NULL).count, 0);
  assert_null(spec_named(opened(path), NULL));
  EXPECT_OK(store_check_writable(opened(path), error));
  assert_false(file_exists(path));
  expect_refusal(store_check_writable(opened(scratch_path("absent/fntune.db")), error), "cannot write");
}

TEST(two_stores_opened_on_an_empty_file_both_keep_their_winners) {
  const char *path = scratch_file("fntune.db", "", 0);
  Store *stores[] = {opened(path), opened(path)};
  Winner winner = sample_winner();
  FOR_EACH(store, stores) {
    winner.arch++;
    EXPECT_OK(store_put(*store, &winner, NULL, error));
  }
  assert_int_equal(winners_in(path, NULL).count, 2);
}

static const char *after_sql(const char *path, const char *sql) {
  sqlite3 *connection;
  assert_int_equal(sqlite3_open(path, &connection), SQLITE_OK);
  assert_int_equal(sqlite3_exec(connection, sql, NULL, NULL, NULL), SQLITE_OK);
  sqlite3_close(connection);
  return path;
}

TEST(newer_and_foreign_files_are_refused_and_left_alone) {
  const char *next_format = arena_printf(arena, "PRAGMA user_version = %d", STORE_FORMAT + 1);
  expect_refused_and_unchanged(after_sql(database_with(sample_winner()), next_format), "upgrade fntune");
  expect_refused_and_unchanged(after_sql(scratch_path("other.db"), "CREATE TABLE winners (name)"),
                               "not a fntune database");
  expect_refused_and_unchanged(scratch_file("op.json", RMS, strlen(RMS)), "name another with --db");
}

TEST(a_cut_off_file_is_refused_and_left_alone) {
  const Bytes whole = contents_of(database_with(sample_winner()));
  const size_t sizes[] = {16, 100, 4096, whole.size / 2, whole.size - 4096, whole.size - 100};
  FOR_EACH(size, sizes)
  expect_refused_and_unchanged(scratch_file("fntune.db", whole.data, *size), "name another with --db");
}

typedef struct {
  const char *device;
  int arch;
  const char *cache;
  double us;
  const char *variant;  // null for a sound one
} Entry;

// The position of the entry that is chosen, or -1.
static int chosen_among(const Entry *entries, int count, Preference preference) {
  const Task task = first_task(problem_of(RMS, ""), FORWARD);
  Store *store = opened(scratch_path("fntune.db"));
  for (int i = 0; i < count; i++) {
    Winner winner = sample_winner();
    winner.key = key_of(task.problem, FORWARD);
    winner.device = entries[i].device;
    winner.arch = entries[i].arch;
    winner.cache = entries[i].cache;
    winner.us = entries[i].us;
    winner.stored_at = i;
    if (entries[i].variant) winner.variant = entries[i].variant;
    EXPECT_OK(store_put(store, &winner, NULL, error));
  }
  Choice choice;
  EXPECT_OK(choose_winner(store, arena, &task, &preference, &choice, error));
  return choice.winner ? (int)choice.winner->stored_at : -1;
}

TEST(timed_comes_before_untimed_and_then_model_arch_and_cache_decide) {
  static const Entry worst_first[] = {{"emulator", 80, "cold", 0, NULL},    {"emulator", 90, "cold", 0, NULL},
                                      {"NVIDIA A100", 80, "warm", 1, NULL}, {"NVIDIA H100", 90, "warm", 2, NULL},
                                      {"NVIDIA H200", 90, "warm", 3, NULL}, {"NVIDIA H200", 90, "cold", 4, NULL}};
  for (int count = 0; count <= COUNT_OF(worst_first); count++) {
    assert_int_equal(chosen_among(worst_first, count, (Preference){NULL, "NVIDIA H200", 90, "cold", {0}}), count - 1);
  }
}

TEST(a_named_gpu_rules_out_other_models_and_its_whole_name_beats_a_part) {
  static const Entry entries[] = {
      {"NVIDIA A100", 80, "cold", 1, NULL}, {"NVIDIA L4", 89, "warm", 2, NULL}, {"NVIDIA L40S", 89, "cold", 3, NULL}};
  assert_int_equal(chosen_among(entries, 3, (Preference){"l40", "NVIDIA A100", 80, "cold", {0}}), 2);
  assert_int_equal(chosen_among(entries, 3, (Preference){"NVIDIA L4", NULL, 89, "cold", {0}}), 1);
  assert_int_equal(chosen_among(entries, 3, (Preference){"H100", "NVIDIA A100", 80, "cold", {0}}), -1);
}

TEST(a_winner_that_this_version_cannot_build_is_passed_over) {
  static const Entry entries[] = {{"NVIDIA H100", 90, "cold", 1, "future threads=32"},
                                  {"NVIDIA H100", 90, "warm", 1, "resident threads=48 rows=1 vector=8"},
                                  {"emulator", 90, "cold", 0, NULL}};
  assert_int_equal(chosen_among(entries, 3, (Preference){NULL, "NVIDIA H100", 90, "cold", {0}}), 2);
}

TEST(shipped_winners_come_between_the_users_timed_and_untimed_ones) {
  static const Entry untimed = {"emulator", 90, "cold", 0, NULL}, other = {"NVIDIA A100", 80, "cold", 1, NULL};
  Winner winner = sample_winner();
  winner.key = key_of(problem_of(RMS, ""), FORWARD);
  winner.stored_at = 7;
  Store *shipped[] = {opened(scratch_path("empty.txt")), opened(database_with(winner))};
  Preference preference = {NULL, winner.device, 90, "cold", {shipped, 2, 2}};
  assert_int_equal(chosen_among(NULL, 0, preference), 7);
  assert_int_equal(chosen_among(&untimed, 1, preference), 7);
  assert_int_equal(chosen_among(&other, 1, preference), 0);
  preference.gpu = "h100";
  assert_int_equal(chosen_among(&other, 1, preference), 7);
  preference.gpu = "b200";
  assert_int_equal(chosen_among(&untimed, 1, preference), 0);
}
