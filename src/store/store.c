#include <string.h>

#include "store/database.h"

#define IS_WINNER "key = ? AND device = ? AND arch = ? AND cache = ?"

// In the order of the table's columns.
static const Field WINNER_FIELDS[] = {FIELD(Winner, key),           FIELD(Winner, device),
                                      FIELD(Winner, arch),          FIELD(Winner, cache),
                                      FIELD(Winner, name),          FIELD(Winner, pass),
                                      FIELD(Winner, sizes),         FIELD(Winner, spec),
                                      FIELD(Winner, directory),     FIELD(Winner, variant),
                                      FIELD(Winner, bytes),         FIELD(Winner, us),
                                      FIELD(Winner, copy_us),       FIELD(Winner, source_hash),
                                      FIELD(Winner, cubin_hash),    FIELD(Winner, check_hash),
                                      FIELD(Winner, nvrtc),         FIELD(Winner, driver),
                                      FIELD(Winner, stored_at),     FIELD(Winner, registers),
                                      FIELD(Winner, spilled_bytes), {0}};

static void *new_winner(Arena *arena, void *list) { return PUSH(arena, (Winners *)list); }
static void *new_trial(Arena *arena, void *list) { return PUSH(arena, (Trials *)list); }

bool store_winners(Store *store, Arena *arena, const char *key, Winners *winners, Error *error) {
  const char *sql = key ? "SELECT * FROM winners WHERE key = ? ORDER BY device, arch, cache"
                        : "SELECT * FROM winners ORDER BY name, pass DESC, bytes, sizes, key, device, arch, cache";
  return database_query(store, arena, &(Query){sql, WINNER_FIELDS, &(Winner){.key = key}, WINNER_FIELDS, new_winner},
                        winners, error);
}

bool store_trials(Store *store, Arena *arena, const Winner *winner, Trials *trials, Error *error) {
  static const Field columns[] = {FIELD(Trial, variant), FIELD(Trial, outcome),   FIELD(Trial, detail),
                                  FIELD(Trial, us),      FIELD(Trial, registers), {0}};
  const char *sql = "SELECT variant, outcome, detail, us, registers FROM trials WHERE " IS_WINNER
                    " ORDER BY outcome != 'passed', us, rowid";
  return database_query(store, arena, &(Query){sql, WINNER_FIELDS, winner, columns, new_trial}, trials, error);
}

static bool change(Store *store, const char *sql, const Field *parameters, const void *source, Error *error) {
  return database_query(store, NULL, &(Query){sql, parameters, .source = source}, NULL, error);
}

typedef struct {
  const Winner *winner;
  const Trials *trials;
} Result;

typedef struct {
  Winner of;
  Trial trial;
} TrialRow;

static bool write_result(Store *store, const void *context, Error *error) {
  static const Field fields[] = {
      FIELD(TrialRow, of.key),       FIELD(TrialRow, of.device),     FIELD(TrialRow, of.arch),
      FIELD(TrialRow, of.cache),     FIELD(TrialRow, trial.variant), FIELD(TrialRow, trial.outcome),
      FIELD(TrialRow, trial.detail), FIELD(TrialRow, trial.us),      FIELD(TrialRow, trial.registers)};
  const Result *result = context;
  if (!change(store, "REPLACE INTO winners VALUES (?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?,?)", WINNER_FIELDS,
              result->winner, error))
    return false;
  if (!result->trials) return true;
  if (!change(store, "DELETE FROM trials WHERE " IS_WINNER, WINNER_FIELDS, result->winner, error)) return false;
  for (int i = 0; i < result->trials->count; i++) {
    if (!change(store, "INSERT INTO trials VALUES (?,?,?,?,?,?,?,?,?)", fields,
                &(TrialRow){*result->winner, result->trials->items[i]}, error))
      return false;
  }
  return true;
}

bool store_put(Store *store, const Winner *winner, const Trials *trials, Error *error) {
  return database_transact(store, write_result, &(Result){winner, trials}, error);
}

static bool remove_winner(Store *store, const void *winner, Error *error) {
  return change(store, "DELETE FROM winners WHERE " IS_WINNER, WINNER_FIELDS, winner, error) &&
         change(store, "DELETE FROM trials WHERE " IS_WINNER, WINNER_FIELDS, winner, error);
}

bool store_remove(Store *store, const Winner *winner, Error *error) {
  return database_transact(store, remove_winner, winner, error);
}

typedef struct {
  const char *name, *text, *directory;
} SpecRow;
typedef LIST(SpecRow) SpecRows;

static const Field SPEC_FIELDS[] = {FIELD(SpecRow, name), FIELD(SpecRow, text), FIELD(SpecRow, directory), {0}};

static void *new_spec(Arena *arena, void *list) { return PUSH(arena, (SpecRows *)list); }

static bool write_spec(Store *store, const void *row, Error *error) {
  return change(store, "REPLACE INTO specs VALUES (?, ?, ?, (SELECT coalesce(max(searched), 0) + 1 FROM specs))",
                SPEC_FIELDS, row, error);
}

bool store_note_spec(Store *store, const char *name, const SpecText *spec, Error *error) {
  return database_transact(store, write_spec, &(SpecRow){name, spec->text.data, spec->directory}, error);
}

static void *new_name(Arena *arena, void *list) { return PUSH(arena, (Strings *)list); }

bool store_spec_names(Store *store, Arena *arena, Strings *names, Error *error) {
  static const Field columns[] = {{FIELD_TEXT, 0}, {0}};
  return database_query(store, arena,
                        &(Query){"SELECT name FROM specs ORDER BY name", .columns = columns, .new_row = new_name},
                        names, error);
}

bool store_find_spec(Store *store, Arena *arena, const char *name, SpecText *spec, Error *error) {
  const char *sql = name ? "SELECT name, spec, directory FROM specs WHERE name = ?"
                         : "SELECT name, spec, directory FROM specs ORDER BY searched DESC LIMIT 1";
  SpecRows rows = {0};
  if (!database_query(store, arena, &(Query){sql, SPEC_FIELDS, &(SpecRow){.name = name}, SPEC_FIELDS, new_spec}, &rows,
                      error))
    return false;
  *spec = rows.count ? (SpecText){rows.items->name, rows.items->directory, {rows.items->text, strlen(rows.items->text)}}
                     : (SpecText){0};
  return true;
}
