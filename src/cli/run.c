// fntune run

#include "reference/run.h"
#include "check/execute.h"
#include "cli/context.h"
#include "cli/selection.h"
#include "ir/backward.h"
#include "tensor/tensor_file.h"
#include "tune/plan.h"

// The winner of the point that an exported header would take for these sizes, else the best-ranked variant.
static bool pick_variant(Arena *arena, const Options *options, const DeviceInfo *device, const Plan *plan,
                         Variant *variant, Error *error) {
  const Problem *problem = plan->task.problem;
  if (options->given[OPTION_VARIANT] &&
      plan->task.direction == (options->given[OPTION_BACKWARD] ? BACKWARD : FORWARD)) {
    return given_variant(options, &plan->op.profile, variant, error);
  }
  Tasks tasks = {0};
  for (int i = 0; i < problem->points.count; i++)
    *PUSH(arena, &tasks) =
        (Task){.problem = problem, .direction = plan->task.direction, .sizes = problem->points.items[i]};
  Choices choices = {0};
  if (!choose_winners(arena, options, device, tasks, &choices, error)) return false;
  LIST(Choice) won = {0};
  fnt_point *points = NEW(arena, fnt_point, choices.count);
  for (const Choice *choice = choices.items; choice < choices.items + choices.count; choice++) {
    if (!choice->winner) continue;
    const Profile profile = routine_profile(task_routine(&choice->task), &choice->task.sizes);
    points[won.count] = launcher_point(&choice->variant, &profile, sizes_rows(&choice->task.sizes));
    *PUSH(arena, &won) = *choice;
  }
  const int nearest = fnt_point_for(&(fnt_routine){.rank = problem->rank, .point_count = won.count, .points = points},
                                    plan->task.sizes.of);
  const Winner *winner = nearest < 0 || won.count == 0 ? NULL : won.items[nearest].winner;
  *variant = winner ? won.items[nearest].variant : plan->ranked.items[0];
  const char *origin = winner ? choice_origin(arena, &won.items[nearest]) : "the default variant";
  if (winner && problem->over.free)
    origin = arena_printf(arena, "%s, for %s", origin, sizes_text(arena, problem, &won.items[nearest].task.sizes));
  notify("%s: %s, %s", DIRECTION_NAMES[plan->task.direction], variant_text(arena, variant), origin);
  return true;
}

static bool run_pass(Arena *arena, const Options *options, const Rig *rig, const Task *task, Tensors *tensors,
                     Error *error) {
  if (rig->info.kind == DEVICE_REFERENCE) {
    reference_run(arena, task_routine(task), &task->sizes, tensors);
    return true;
  }
  // Variants are ranked for at least one row.
  Task ranked = *task;
  for (int dim = 0; dim < ranked.sizes.rank; dim++) ranked.sizes.of[dim] += ranked.sizes.of[dim] == 0;
  Plan plan;
  Variant variant;
  if (!plan_task(arena, &ranked, &rig->info.limits, &plan, error) ||
      !pick_variant(arena, options, &rig->info, &plan, &variant, error))
    return false;
  Kernels kernels = kernels_new(arena, rig, &plan.op, &variant);
  return execute(arena, &kernels, &task->sizes, tensors, error);
}

// The outputs in the interface's order, then the gradients.
static Tensors results_of(Arena *arena, const Problem *problem, const Tensors *tensors) {
  Tensors results = {0};
  for (int direction = 0; direction < DIRECTION_COUNT; direction++) {
    for (int i = 0; i < problem->written.operands.count; i++) {
      const Operand *operand = routine_operand(&problem->written, i);
      if (operand_is_written(operand) != (direction == FORWARD)) continue;
      const Tensor *tensor =
          tensors_find(tensors, direction == FORWARD ? operand->name : gradient_name(arena, operand->name));
      if (tensor) *PUSH(arena, &results) = *tensor;
    }
  }
  return results;
}

static bool file_is_spec(Arena *arena, const char *path) {
  SpecText spec;
  Error ignored;
  return file_holds_json_object(path) && spec_read_file(arena, path, &spec, &ignored) &&
         spec_parse(arena, &spec, (Strings){0}, &(Problem){0}, &ignored);
}

static bool run_op(Arena *arena, const Options *options, Error *error) {
  const char *in = options->given[OPTION_IN], *out = options->given[OPTION_OUT];
  const int directions = options->given[OPTION_BACKWARD] ? DIRECTION_COUNT : 1;
  if (!in || !out) return FAIL_INPUT(error, "run needs --in FILE and --out FILE; see `fntune run --help`");
  Problem problem;
  Tensors tensors = {0};
  Sizes sizes;
  if (!tensors_check_path(out, error) || !load_one_problem(arena, options, false, &problem, error)) return false;
  if (files_are_same(out, in) || files_are_same(out, problem.source) || file_is_spec(arena, out))
    return FAIL_INPUT(error, "--out %s would overwrite the inputs or the spec", out);
  if (directions > problem.direction_count)
    return FAIL_INPUT(error, "%s: --backward needs \"backward\" in the spec; add --set backward=true", problem.source);
  WorkerSettings settings;
  if (!tensors_read_and_warn(arena, in, &problem, &tensors, error) ||
      !sizes_from_tensors(arena, &problem, &tensors, in, &sizes, error) || !find_device(options, &settings, error)) {
    return false;
  }
  Rig rig = {.info = settings.device};
  if (rig.info.kind != DEVICE_REFERENCE && !device_open(&rig.info, 0, &rig.device, error)) return false;
  for (int direction = 0; direction < directions; direction++) {
    if (!run_pass(arena, options, &rig, &(Task){.problem = &problem, .direction = direction, .sizes = sizes}, &tensors,
                  error))
      return false;
  }
  const Tensors results = results_of(arena, &problem, &tensors);
  return tensors_write(arena, out, &results, error);
}

const Command RUN_COMMAND = {
    .name = "run",
    .usage = "OP --in FILE --out FILE",
    .summary = "Compute on your own tensors, with the winner or else the default variant. Sizes come from the tensors.",
    .example = "fntune run spec.json --in inputs.safetensors --out - --device reference",
    .options = TAKES(IN) | TAKES(OUT) | TAKES(BACKWARD) | TAKES(VARIANT) | TAKES(GPU) | TAKES(CACHE) | TAKES(SET),
    .run = run_op};
