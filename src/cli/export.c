// fntune export

#include "cli/context.h"
#include "cli/output.h"

// Each GPU model is named once.
static void say_whose(Arena *arena, Choices choices, int index) {
  const Choice *choice = &choices.items[index];
  if (choice->winner->us == 0) {
    notify("warning: %s: the winner is untimed; search on a GPU for speed", task_text(arena, &choice->task));
    return;
  }
  for (int i = 0; i < index; i++) {
    if (strcmp(choices.items[i].winner->device, choice->winner->device) == 0) return;
  }
  notify("using the winners of %s", choice->winner->device);
}

static bool run_export(Arena *arena, const Options *options, Error *error) {
  const char *path = options->given[OPTION_OUTPUT] ? options->given[OPTION_OUTPUT] : "-";
  if (!options->given[OPTION_HEADER]) return FAIL_INPUT(error, "export needs --header; see `fntune export --help`");
  if (options->given[OPTION_JSON] && strcmp(path, "-") == 0)
    return FAIL_INPUT(error, "with --json the header needs a place of its own: add -o FILE");
  Problem problem;
  Store *store;
  Tasks tasks = {0};
  Choices choices = {0};
  if (!load_one_problem(arena, options, true, &problem, error) || !store_open(arena, options->database, &store, error))
    return false;
  problem_add_tasks(arena, &problem, &tasks);
  const DeviceInfo device = local_device(options);
  if (!choose_winners(arena, options, &device, store, tasks, &choices, error)) return false;
  cJSON *results = results_new(arena);
  for (int i = 0; i < choices.count; i++) {
    if (!choices.items[i].winner) {
      const char *gpu = options->given[OPTION_GPU];
      return FAIL_INPUT(error, "%s has no winner%s%s; run: %s", task_text(arena, &tasks.items[i]), gpu ? " on " : "",
                        gpu ? gpu : "", command_line(arena, options, "search", problem.source, options->overrides));
    }
    results_add_winner(results, choices.items[i].winner);
  }
  for (int i = 0; i < choices.count; i++) say_whose(arena, choices, i);
  Archs archs = options->given[OPTION_CUBIN] ? options->archs : (Archs){0};
  if (options->given[OPTION_CUBIN] && archs.count == 0) *PUSH(arena, &archs) = device.limits.arch;
  const char *header;
  if (!export_header(arena, &problem, choices, archs, &header, error) ||
      !file_write(path, header, strlen(header), error))
    return false;
  if (options->given[OPTION_JSON]) results_print(arena, results);
  return true;
}

const Command EXPORT_COMMAND = {"export",
                                "--header [OP]",
                                "Write the winners of a spec, or of the one searched last, as a header.",
                                "fntune export --header flux_gated_adaln -o flux_gated_adaln.cuh",
                                TAKES(HEADER) | TAKES(CUBIN) | TAKES(OUTPUT) | TAKES(GPU) | TAKES(CACHE) | TAKES(SET),
                                run_export};
