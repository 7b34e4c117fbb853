#include "store/contents.h"

#include <string.h>

#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static void *new_result(Arena *arena, void *contents) { return PUSH(arena, &((Contents *)contents)->results); }
static void *new_spec(Arena *arena, void *contents) { return PUSH(arena, &((Contents *)contents)->specs); }
static void *new_last(Arena *arena, void *contents) { return PUSH(arena, &((Contents *)contents)->last_searches); }
static void *new_run(Arena *arena, void *contents) { return PUSH(arena, &((Contents *)contents)->runs); }

static bool read_table(Store *store, Arena *arena, const TableInfo *table, void *(*new_row)(Arena *, void *),
                       Contents *contents, Error *error) {
  return database_query(store, arena, &(Query){table->select_all, .columns = table->fields, .new_row = new_row},
                        contents, error);
}

bool contents_read(Store *store, Arena *arena, bool full, Contents *contents, Error *error) {
  const int first = contents->results.count;
  if (!read_table(store, arena, &WINNERS, new_result, contents, error)) return false;
  for (int i = first; full && i < contents->results.count; i++) {
    Result *result = &contents->results.items[i];
    if (!store_trials(store, arena, &result->winner, &result->trials, error)) return false;
  }
  return read_table(store, arena, &SPECS, new_spec, contents, error) &&
         read_table(store, arena, &LAST_SEARCH, new_last, contents, error) &&
         (!full || read_table(store, arena, &RUNS, new_run, contents, error));
}

static int compare_rows(const Field *fields, const void *first, const void *second) {
  int order = 0;
  for (const Field *field = fields; field->type != FIELD_END && !order; field++) {
    const void *a = (const char *)first + field->offset, *b = (const char *)second + field->offset;
    if (field->type == FIELD_TEXT) order = strcmp(*(const char *const *)a, *(const char *const *)b);
    if (field->type == FIELD_INTEGER) order = ORDER(*(const int64_t *)a, *(const int64_t *)b);
    if (field->type == FIELD_REAL) order = ORDER(*(const double *)a, *(const double *)b);
  }
  return order;
}

// A plain dump has no trials and seldom a folder. So the copy of a winner that has its trials is the greater, and
// folders decide nothing that anything else could.
static int compare_results(const Result *first, const Result *second) {
  Winner a = first->winner, b = second->winner;
  a.directory = b.directory = "";
  int order = ORDER(a.us > 0, b.us > 0);
  if (!order) order = ORDER(a.stored_at, b.stored_at);
  if (!order) order = ORDER(first->trials.count, second->trials.count);
  if (!order) order = compare_rows(WINNERS.fields, &a, &b);
  for (int i = 0; !order && i < first->trials.count; i++)
    order = compare_rows(TRIAL_FIELDS, &first->trials.items[i], &second->trials.items[i]);
  return order ? order : strcmp(first->winner.directory, second->winner.directory);
}

static bool merge_result(Store *store, const Result *result, MergeCounts *counts, Error *error) {
  const Winner *winner = &result->winner;
  Arena arena = {0};
  Result stored = {.winner = *winner};
  bool found;
  const bool read = table_find(store, &arena, &WINNERS, winner->key, &stored.winner, &found, error) &&
                    (!found || store_trials(store, &arena, winner, &stored.trials, error));
  const bool wins = read && (!found || compare_results(result, &stored) > 0);
  arena_free(&arena);
  ++*(!wins ? &counts->passed_over : found ? &counts->replaced : &counts->added);
  if (!wins) return read;
  return table_put(store, &WINNERS, winner->key, winner, error) &&
         table_put_trials(store, winner, &result->trials, error);
}

static bool merge_rows(Store *store, const TableInfo *table, const void *rows, int count, Error *error) {
  Arena arena = {0};
  bool merged = true;
  for (int i = 0; merged && i < count; i++) {
    const void *row = (const char *)rows + i * table->row_size;
    void *stored = arena_copy(&arena, row, table->row_size);
    bool found;
    merged = table_find(store, &arena, table, NULL, stored, &found, error) &&
             ((found && compare_rows(table->fields, row, stored) <= 0) || table_put(store, table, NULL, row, error));
  }
  arena_free(&arena);
  return merged;
}

bool contents_merge(Store *store, const Contents *contents, MergeCounts *counts, Error *error) {
  if (!merge_rows(store, &SPECS, contents->specs.items, contents->specs.count, error) ||
      !merge_rows(store, &LAST_SEARCH, contents->last_searches.items, contents->last_searches.count, error) ||
      !merge_rows(store, &RUNS, contents->runs.items, contents->runs.count, error))
    return false;
  for (int i = 0; i < contents->results.count; i++) {
    if (!merge_result(store, &contents->results.items[i], counts, error)) return false;
  }
  return true;
}
