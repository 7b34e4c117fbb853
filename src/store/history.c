#include "store/history.h"

#include "store/database.h"

const char *const VERDICT_NAMES[VERDICT_COUNT] = {"ok", "faster", "slower", "wrong", "broken"};

#define OF_WINNER "FROM regressions WHERE key = ?1 AND device = ?2 AND arch = ?3 AND cache = ?4"

// In the order of the table's columns.
static const Field FIELDS[] = {FIELD(Record, winner.key),     FIELD(Record, winner.device),
                               FIELD(Record, winner.arch),    FIELD(Record, winner.cache),
                               FIELD(Record, run_at),         FIELD(Record, run_on),
                               FIELD(Record, winner.variant), FIELD(Record, verdict),
                               FIELD(Record, detail),         FIELD(Record, winner.us),
                               FIELD(Record, winner.copy_us), FIELD(Record, winner.nvrtc),
                               FIELD(Record, winner.driver),  {0}};

static bool write_records(Store *store, const void *context, Error *error) {
  // The time tells a winner's runs apart and orders them, so each is put after the last, whatever the clock says.
  const char *sql =
      "INSERT INTO regressions SELECT ?1, ?2, ?3, ?4, max(?5, coalesce(max(run_at), 0) + 1), "
      "?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13 " OF_WINNER;
  const Records *records = context;
  for (int i = 0; i < records->count; i++) {
    if (!database_query(store, NULL, &(Query){sql, FIELDS, .source = &records->items[i]}, NULL, error)) return false;
  }
  return true;
}

bool history_add(Store *store, Records records, Error *error) {
  return database_transact(store, write_records, &records, error);
}

static void *new_record(Arena *arena, void *list) { return PUSH(arena, (Records *)list); }

bool history_of(Store *store, Arena *arena, const Winner *winner, Records *records, Error *error) {
  const Query query = {"SELECT * " OF_WINNER " ORDER BY run_at, run_on", FIELDS, &(Record){.winner = *winner}, FIELDS,
                       new_record};
  return database_query(store, arena, &query, records, error);
}
