#include "store/choose.h"

#include <string.h>

bool winner_variant(const Winner *winner, const Task *task, Variant *variant) {
  const Profile profile = routine_profile(task_routine(task), sizes_columns(&task->sizes));
  Error ignored;
  return variant_parse(winner->variant, variant, &ignored) && !variant_objection(variant, &profile);
}

void name_winner(Arena *arena, const Task *task, Winner *winner) {
  winner->name = task->problem->name;
  winner->sizes = json_text(arena, json_own(arena, sizes_json(task->problem, &task->sizes)), false);
}

// 0 for one that must not be used. Every variant runs on every supported GPU, so another model's will do at a pinch.
static int merit(const Winner *winner, const Preference *preference) {
  const bool timed = winner->us > 0;
  if (timed && preference->gpu && !strcasestr(winner->device, preference->gpu)) return 0;
  const char *model = preference->gpu ? preference->gpu : preference->local;
  const bool same_model = model && strcasecmp(winner->device, model) == 0;
  return 1 + 8 * timed + 4 * same_model + 2 * (winner->arch == preference->arch) +
         (strcmp(winner->cache, preference->cache) == 0);
}

bool choose_winner(Store *store, Arena *arena, const Task *task, const Preference *preference, Choice *choice,
                   Error *error) {
  Winners winners = {0};
  if (!store_winners(store, arena, task_key(task).hex, &winners, error)) return false;
  *choice = (Choice){.task = *task};
  int best = 0;
  for (int i = 0; i < winners.count; i++) {
    Variant variant;
    if (merit(&winners.items[i], preference) <= best || !winner_variant(&winners.items[i], task, &variant)) continue;
    best = merit(&winners.items[i], preference);
    name_winner(arena, task, &winners.items[i]);
    *choice = (Choice){*task, &winners.items[i], variant};
  }
  return true;
}
