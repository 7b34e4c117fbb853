#include "store/choose.h"

#include <string.h>

#include "schedule/legality.h"

bool winner_variant(const Winner *winner, const Task *task, Variant *variant) {
  const Profile profile = routine_profile(task_routine(task), &task->sizes);
  Error ignored;
  return variant_parse(winner->variant, variant, &ignored) && !variant_objection(variant, &profile);
}

SpecText winner_spec(const Winner *winner) {
  return (SpecText){
      .source = winner->name, .directory = winner->directory, .text = {winner->spec, strlen(winner->spec)}};
}

void name_winner(Arena *arena, const Task *task, Winner *winner) {
  winner->name = task->problem->name;
  winner->sizes = json_text(arena, json_own(arena, sizes_json(task->problem, &task->sizes)), false);
}

// 0 for one that must not be used. Every variant runs on every supported GPU, so another model's will do at a pinch.
static int merit(const Winner *winner, bool shipped, const Preference *preference) {
  const bool timed = winner_is_timed(winner), from_gpu = timed || winner_is_quick(winner);
  if (from_gpu && preference->gpu && !strcasestr(winner->device, preference->gpu)) return 0;
  const char *model = preference->gpu ? preference->gpu : preference->local;
  const bool same_model = model && strcasecmp(winner->device, model) == 0;
  const bool same_arch = winner->arch == preference->arch, same_cache = strcmp(winner->cache, preference->cache) == 0;
  // Each is a binary digit, and so outweighs all those after it.
  const bool virtues[] = {timed, from_gpu, !shipped, same_model, same_arch, same_cache};
  int score = 1;
  for (int i = 0; i < COUNT_OF(virtues); i++) score = 2 * score + virtues[i];
  return score;
}

bool stored_spec_covers_check(const Winner *winner, const Problem *problem) {
  const CheckOptions *wanted = &problem->check;
  if (wanted->tolerances.count + wanted->data.count + wanted->files.count == 0) return true;
  Arena arena = {0};
  Problem stored;
  const SpecText spec = winner_spec(winner);
  const bool same =
      spec_parse(&arena, &spec, (Strings){0}, &stored, &(Error){0}) && strcmp(stored.check.text, wanted->text) == 0;
  arena_free(&arena);
  return same;
}

bool choose_winner(Store *store, Arena *arena, const Task *task, const Preference *preference, Choice *choice,
                   Error *error) {
  const Hash key = task_key(task);
  *choice = (Choice){.task = *task};
  Stores sources = {0};
  *PUSH(arena, &sources) = store;
  for (int i = 0; i < preference->shipped.count; i++) *PUSH(arena, &sources) = preference->shipped.items[i];
  int best = 0;
  for (int place = 0; place < sources.count; place++) {
    Store *source = sources.items[place];
    const bool shipped = source != store;
    Winners winners = {0};
    if (!store_winners(source, arena, key.hex, &winners, error)) return false;
    for (int i = 0; i < winners.count; i++) {
      Winner *winner = &winners.items[i];
      Variant variant;
      if (merit(winner, shipped, preference) <= best) continue;
      // No search of the user's checks a shipped winner, so it must have taken the spec's own `check` already.
      if (shipped && !stored_spec_covers_check(winner, task->problem)) continue;
      if (!winner_variant(winner, task, &variant)) {
        notify("warning: %s: this version cannot build the stored winner '%s'", task_text(arena, task),
               winner->variant);
        continue;
      }
      best = merit(winner, shipped, preference);
      name_winner(arena, task, winner);
      *choice = (Choice){.task = *task, .winner = winner, .variant = variant, .store = source, .shipped = shipped};
    }
  }
  return true;
}

const char *choice_origin(Arena *arena, const Choice *choice) {
  return arena_printf(arena, "the %s %s%s", choice->shipped ? "shipped winner for" : "winner on",
                      choice->winner->device,
                      winner_is_timed(choice->winner)   ? ""
                      : winner_is_quick(choice->winner) ? ", from a quick search"
                                                        : ", untimed");
}
