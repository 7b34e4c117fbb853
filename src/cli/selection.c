#include "cli/selection.h"

#include "cli/context.h"

// Fills in the places in `chosen` of this OP's winners.
static bool select_for(Arena *arena, const Options *options, const char *op, Winners winners, Selected *chosen,
                       Error *error) {
  SpecText spec;
  Problem *problem = NEW(arena, Problem, 1);
  Tasks tasks = {0}, missing = {0};
  if (!find_spec(arena, options, op, &spec, error) || !spec_parse(arena, &spec, options->overrides, problem, error))
    return false;
  problem_add_tasks(arena, problem, &tasks);
  bool any = false;
  for (int i = 0; options->overrides.count == 0 && i < winners.count; i++) {
    if (strcmp(winners.items[i].name, op) != 0) continue;
    chosen[i].winner = &winners.items[i];
    any = true;
  }
  for (const Task *task = tasks.items; task < tasks.items + tasks.count; task++) {
    const Hash key = task_key(task);
    bool found = false;
    for (int i = 0; i < winners.count; i++) {
      if (strcmp(winners.items[i].key, key.hex) != 0) continue;
      chosen[i] = (Selected){&winners.items[i], problem};
      any = found = true;
    }
    if (!found) *PUSH(arena, &missing) = *task;
  }
  if (!any) {
    return FAIL_INPUT(error, "%s has no winner for this device in %s; run: %s", op, options->database,
                      command_line(arena, options, "search", op, options->overrides));
  }
  for (int i = 0; i < missing.count; i++) notify("warning: %s has no winner", task_text(arena, &missing.items[i]));
  return true;
}

bool select_winners(Arena *arena, const Options *options, Winners winners, Selection *selection, Error *error) {
  const Strings *words = &options->operands;
  if (words->count < 2 && options->overrides.count > 0)
    return FAIL_INPUT(error, "--set needs a spec to change; see `fntune %s --help`", words->items[0]);
  Selected *chosen = NEW(arena, Selected, winners.count);
  for (int i = 1; i < words->count; i++) {
    if (!select_for(arena, options, words->items[i], winners, chosen, error)) return false;
  }
  for (int i = 0; i < winners.count; i++) {
    if (words->count < 2 || chosen[i].winner)
      *PUSH(arena, selection) = (Selected){&winners.items[i], chosen[i].problem};
  }
  return true;
}

bool spares_inputs(const Options *options, const char *path, Error *error) {
  bool overwrites = files_are_same(path, options->database);
  for (int i = 1; i < options->operands.count; i++) overwrites |= files_are_same(path, options->operands.items[i]);
  return !overwrites || FAIL_INPUT(error, "writing %s would overwrite the database or a spec", path);
}
