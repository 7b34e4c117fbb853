// fntune db

#include "cli/options.h"
#include "cli/output.h"

static bool run_db(Arena *arena, const Options *options, Error *error) {
  if (options->operands.count != 2 || strcmp(options->operands.items[1], "list") != 0)
    return FAIL_INPUT(error, "expected `fntune db list`");
  Store *store;
  Winners winners = {0};
  if (!store_open(arena, options->database, &store, error) || !store_winners(store, arena, NULL, &winners, error))
    return false;
  Table table = {arena, WINNER_ALIGNMENT "l", {0}};
  table_add_headings(&table, WINNER_HEADINGS "|device");
  cJSON *results = results_new(arena);
  for (const Winner *winner = winners.items; winner < winners.items + winners.count; winner++) {
    results_add_winner(results, winner);
    table_add_winner(&table, winner);
    table_add(&table, "%s, sm_%d, %s", winner->device, (int)winner->arch, winner->cache);
  }
  if (options->given[OPTION_JSON]) {
    results_print(arena, results);
  } else if (winners.count > 0) {
    table_print(&table);
  } else {
    notify("%s has no winners yet", options->database);
  }
  return true;
}

const Command DB_COMMAND = {"db", "list", "List the stored winners.", "fntune db list --db team.db --json", 0, run_db};
