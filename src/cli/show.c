// fntune show

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>

#include "cli/context.h"
#include "cli/costs.h"
#include "cli/output.h"
#include "ir/tiles.h"
#include "tune/staleness.h"
#include "tune/tune.h"

enum { RUNNERS_UP = 3 };

static void print_operands(Arena *arena, const Problem *problem) {
  Table table = {.arena = arena, .alignment = "llll"};
  for (int i = 0; i < problem->written.operands.count; i++) {
    const Operand *operand = routine_operand(&problem->written, i);
    Text layout = {.arena = arena};
    text_put(&layout, view_text(arena, &operand->view, problem->dims));
    if (operand->view.is_tiled) text_put(&layout, ", in tiles of " TILES_WORD);
    if (operand->has_strides)
      text_printf(&layout, ", strides %s", integers_text(arena, operand->strides, operand->view.rank));
    if (operand->overwrites != NO_OPERAND)
      text_printf(&layout, ", in place of %s", routine_operand(&problem->written, operand->overwrites)->name);
    table_add(&table, "  %s", operand_is_written(operand) ? "output" : "input");
    table_add(&table, "%s", operand->name);
    table_add(&table, "%s", DTYPES[operand->dtype].name);
    table_add(&table, "%s", text_string(&layout));
  }
  table_print(&table);
}

static void describe_backward(Arena *arena, const Routine *backward, cJSON *root, bool print) {
  cJSON *object = cJSON_AddObjectToObject(root, "backward");
  for (int written = 0; written < 2; written++) {
    cJSON *names = cJSON_AddArrayToObject(object, written ? "writes" : "reads");
    Text line = {.arena = arena};
    for (int i = 0; i < backward->operands.count; i++) {
      const Operand *operand = routine_operand(backward, i);
      if (operand_is_written(operand) != written) continue;
      cJSON_AddItemToArray(names, cJSON_CreateString(operand->name));
      text_printf(&line, "%s%s", line.length ? ", " : "", operand->name);
      if (operand->twin != NO_OPERAND)
        text_printf(&line, " (equal to %s)", routine_operand(backward, operand->twin)->name);
    }
    if (print) printf("Backward %s: %s\n", names->string, text_string(&line));
  }
}

static void print_problem(Arena *arena, const Problem *problem) {
  printf("%s%s", problem->name, *problem->description ? ": " : "");
  // A control character would be a command to the terminal.
  for (const char *at = problem->description; *at; at++)
    putchar(iscntrl((unsigned char)*at) && !strchr("\t\n", *at) ? ' ' : *at);
  printf("\n\nFormula:\n");
  const Strings lines = routine_formula(arena, &problem->written, problem->dims);
  for (int i = 0; i < lines.count; i++) printf("  %s\n", lines.items[i]);
  if (is_spatial(problem->over)) {
    printf("\nRow: %s", dims_text(arena, problem, row_dims(problem)));
    if (problem->over.free) printf(", of which %s come with each call", dims_text(arena, problem, problem->over.free));
    printf("\n");
  }
  printf("\nOperands:\n");
  print_operands(arena, problem);
  printf("\nAxes, which \"space\" can pin:\n");
  for (Axis axis = 0; axis < AXIS_COUNT; axis++) {
    printf("  %-9s %s", AXES[axis].name, AXES[axis].meaning);
    for (int i = 0; AXES[axis].words && i <= AXES[axis].most; i++) printf("%s%s", i ? ", " : ": ", AXES[axis].words[i]);
    printf("\n");
  }
  printf("\n");
}

static void print_winner(const Choice *choice, const Trials *trials, const char *stale) {
  const Winner *winner = choice->winner;
  printf("  winner     %s", winner->variant);
  if (winner_is_timed(winner))
    printf(": %.1f us, %.2f of a copy, on %s", winner->us, winner->copy_us / winner->us, winner->device);
  if (!winner_is_timed(winner)) printf(": untimed");
  if (winner_is_quick(winner)) printf(", from a quick search on %s", winner->device);
  printf("%s\n", choice->shipped ? " (shipped)" : "");
  if (stale) printf("  stale      %s; `fntune search --force` times it afresh\n", stale);
  int shown = 0;
  for (const Trial *trial = trials->items; trial < trials->items + trials->count; trial++) {
    if (strcmp(trial->variant, winner->variant) == 0) continue;
    if (outcome_is_fault(trial->outcome))
      printf("  rejected   %s (%s): %s\n", trial->variant, trial->outcome, trial->detail);
    if (strcmp(trial->outcome, OUTCOME_NAMES[OUTCOME_PASSED]) != 0 || shown++ >= RUNNERS_UP) continue;
    printf("  runner-up  %s", trial->variant);
    printf(trial->us > 0 ? ": %.1f us\n" : "\n", trial->us);
  }
}

static void add_trials(cJSON *result, const Trials *trials) {
  cJSON *list = cJSON_AddArrayToObject(result, "trials");
  for (const Trial *trial = trials->items; trial < trials->items + trials->count; trial++) {
    cJSON *item = cJSON_CreateObject();
    cJSON_AddItemToArray(list, item);
    cJSON_AddStringToObject(item, "variant", trial->variant);
    cJSON_AddStringToObject(item, "outcome", trial->outcome);
    cJSON_AddStringToObject(item, "detail", trial->detail);
    cJSON_AddItemToObject(item, "us", time_or_null(trial->us));
    cJSON_AddNumberToObject(item, "registers", (double)trial->registers);
  }
}

static bool describe_point(Arena *arena, const Options *options, const GpuLimits *gpu, const Choice *choice,
                           cJSON *root, Error *error) {
  const bool print = !options->given[OPTION_JSON], with_costs = options->given[OPTION_COSTS];
  const Task *task = &choice->task;
  const Winner winner = choice->winner ? *choice->winner : winner_of_task(arena, task);
  const char *stale = NULL;
  Trials trials = {0};
  if (choice->winner &&
      !(store_trials(choice->store, arena, &winner, &trials, error) && winner_staleness(arena, choice, &stale, error)))
    return false;
  cJSON *result = results_add_winner(root, &winner);
  cJSON_AddItemToObject(result, "stale", text_or_null(stale));
  cJSON_AddBoolToObject(result, "shipped", choice->shipped);
  add_trials(result, &trials);
  if (!print) return !with_costs || add_costs(task, gpu, result, error);
  printf("%s moves %" PRId64 " bytes\n", task_text(arena, task), routine_bytes(task_routine(task), &task->sizes));
  if (choice->winner) print_winner(choice, &trials, stale);
  if (!choice->winner) printf("  not searched yet\n");
  return !with_costs || print_costs(task, gpu, error);
}

static bool print_source(Arena *arena, const Options *options, const GpuLimits *gpu, const Choice *choice,
                         Error *error) {
  Plan plan;
  if (!plan_task(arena, &choice->task, gpu, &plan, error)) return false;
  Variant variant = choice->winner ? choice->variant : plan.ranked.items[0];
  if (options->given[OPTION_VARIANT] && !given_variant(options, &plan.op.profile, &variant, error)) return false;
  const Access access = tuned_access(&plan.op.profile, &variant, &choice->task.sizes);
  printf("// %s %s: %s\n%s", DIRECTION_NAMES[choice->task.direction],
         sizes_text(arena, choice->task.problem, &choice->task.sizes), variant_text(arena, &variant),
         module_source(arena, &plan.op, &variant, access, TARGET_GPU));
  return true;
}

static bool run_show(Arena *arena, const Options *options, Error *error) {
  const bool source = options->given[OPTION_SOURCE], print = !options->given[OPTION_JSON];
  if ((source && !print) || (!source && options->given[OPTION_VARIANT]))
    return FAIL_INPUT(error, "--source goes with --variant, and not with --json");
  Problem problem;
  Tasks tasks = {0};
  Choices choices = {0};
  if (!load_one_problem(arena, options, true, &problem, error)) return false;
  problem_add_tasks(arena, &problem, &tasks);
  const DeviceInfo device = local_device(options);
  if (!choose_winners(arena, options, &device, tasks, &choices, error)) return false;
  cJSON *root = results_new(arena);
  cJSON_AddItemReferenceToObject(root, "spec", problem_as_formula(arena, &problem));
  if (print && !source) print_problem(arena, &problem);
  if (problem.direction_count > BACKWARD) describe_backward(arena, &problem.routines[BACKWARD], root, print && !source);
  for (int i = 0; i < choices.count; i++) {
    const Choice *choice = &choices.items[i];
    if (!(source ? print_source(arena, options, &device.limits, choice, error)
                 : describe_point(arena, options, &device.limits, choice, root, error)))
      return false;
  }
  if (!print) results_print(arena, root);
  return true;
}

const Command SHOW_COMMAND = {
    .name = "show",
    .usage = "[OP]",
    .summary =
        "Print a spec's formula, operands, bytes moved, winners and runners-up. With no OP, the one searched last.",
    .example = "fntune show flux_gated_adaln",
    .options = TAKES(SOURCE) | TAKES(COSTS) | TAKES(VARIANT) | TAKES(GPU) | TAKES(CACHE) | TAKES(SET),
    .run = run_show};
