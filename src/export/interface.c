// What a header's user reads: its opening comment, argument structs and functions.

#include "base/version.h"
#include "export/sections.h"
#include "ir/backward.h"
#include "ir/tiles.h"

// On one line and in quotes, so that neither a line break nor a last backslash can end or extend the comment.
static void put_comment_text(Text *text, const char *string) {
  text_put(text, "\"");
  for (const char *at = string; *at; at++) {
    const bool makes_trigraph = *at == '?' && at[1] == '?';
    text_append(text, (unsigned char)*at < ' ' || makes_trigraph ? " " : at, 1);
  }
  text_put(text, "\"");
}

static void put_speed(Text *text, const Winner *winner) {
  if (winner_is_timed(winner)) {
    text_printf(text, "//   %.1f us, %.2f of a copy, on ", winner->us, winner->copy_us / winner->us);
    put_comment_text(text, winner->device);
    text_put(text, "\n");
  } else if (winner_is_quick(winner)) {
    text_put(text, "//   From a quick search on ");
    put_comment_text(text, winner->device);
    text_put(text, ", which stores no time. A full search may find a faster one.\n");
  } else {
    text_put(text,
             "//   Warning: this winner is untimed. It is correct, but run `fntune search` on a GPU for speed.\n");
  }
}

void put_preamble(Text *text, const Problem *problem, Choices choices) {
  Arena *arena = text->arena;
  text_printf(text, "// %s, exported by fntune " FNTUNE_VERSION ". Export it again instead of editing it.\n",
              problem->name);
  if (*problem->description) {
    text_put(text, "// ");
    put_comment_text(text, problem->description);
    text_put(text, "\n");
  }
  text_put(text, "//\n");
  const Strings lines = routine_formula(arena, &problem->written, problem->dims);
  for (int i = 0; i < lines.count; i++) text_printf(text, "//   %s\n", lines.items[i]);
  text_put(text, "//\n");
  for (const Choice *choice = choices.items; choice < choices.items + choices.count; choice++) {
    text_printf(text, "// %s: %s\n", task_text(arena, &choice->task), variant_text(arena, &choice->variant));
    put_speed(text, choice->winner);
  }
}

static void put_member(Text *text, const Problem *problem, const Operand *operand, const char *name, bool written,
                       const char *note) {
  if (operand->role == ROLE_SCALAR) {
    text_printf(text, "  float %s;%s%s\n", name, *note ? "  // passed with the call" : "", note);
    return;
  }
  if (operand->view.is_tiled) note = arena_printf(text->arena, ", in tiles of " TILES_WORD " with no strides%s", note);
  if (dtype_is_4_bit(operand->dtype)) note = arena_printf(text->arena, ", two columns a byte%s", note);
  text_printf(text, "  %svoid *%s;  // %s %s%s\n  const int64_t *%s_strides;\n", written ? "" : "const ", name,
              DTYPES[operand->dtype].name, view_text(text->arena, &operand->view, problem->dims), note, name);
}

static bool has_workspace(const Problem *problem, Direction direction) {
  return direction == BACKWARD || problem->states_row;
}

// Backward has a member for everything of the forward's, so that callers need not change when it reads less.
static void put_arguments(Text *text, const Problem *problem, Direction direction, const char *function) {
  const Routine *routine = &problem->routines[direction], *written = &problem->written;
  text_put(text,
           "// Strides are in elements, one for each entry of the layout; null is contiguous.\ntypedef struct {\n");
  for (int dim = 0; dim < size_count(problem); dim++) text_printf(text, "  int64_t %s;\n", problem->dims[dim]);
  for (int i = 0; i < written->operands.count; i++) {
    const Operand *operand = routine_operand(written, i);
    const char *note = "";
    if (routine_find(routine, operand->name) == NO_OPERAND) {
      note = ", not read";
    } else if (operand->overwrites != NO_OPERAND) {
      note = arena_printf(text->arena, ", in place of %s", routine_operand(written, operand->overwrites)->name);
    }
    put_member(text, problem, operand, operand->name, direction == FORWARD && operand_is_written(operand), note);
  }
  for (int i = 0; direction == BACKWARD && i < written->operands.count; i++) {
    const Operand *operand = routine_operand(written, i);
    const char *name = gradient_name(text->arena, operand->name);
    const bool given = operand_is_written(operand) && !operand->is_statistic;
    if (given || routine_find(routine, name) != NO_OPERAND)
      put_member(text, problem, operand, name, !given, given ? ", null for zero" : ", null to skip");
  }
  if (has_workspace(problem, direction))
    text_printf(text, "  void *workspace;  // %s_workspace() bytes, in any state\n", function);
  text_printf(text, "} %s_args;\n\n", function);
}

static void put_sizes(Text *text, const Problem *problem) {
  text_put(text, "  const int64_t sizes[] = {");
  for (int dim = 0; dim < size_count(problem); dim++) text_printf(text, "%sa->%s", dim ? ", " : "", problem->dims[dim]);
  text_put(text, "};\n");
}

// The function that turns a struct of arguments into the launcher's plan.
static void put_planner(Text *text, const Problem *problem, Direction direction, const char *function,
                        const char *prefix, const char *planner) {
  const Routine *routine = &problem->routines[direction];
  text_printf(text, "static inline int %s(const %s_args *a, %splan *plan) {\n  if (!a) return 0;\n", planner, function,
              prefix);
  put_sizes(text, problem);
  text_printf(text, "  const %svalue values[] = {\n", prefix);
  for (int i = 0; i < routine->operands.count; i++) {
    const Operand *operand = routine_operand(routine, i);
    if (operand->role == ROLE_SCALAR) {
      text_printf(text, "      {0, 0, a->%s},\n", operand->name);
    } else {
      text_printf(text, "      {a->%s, a->%s_strides, 0},\n", operand->name, operand->name);
    }
  }
  text_printf(text, "  };\n  return %splan_call(&%s%s, sizes, values, %s, plan);\n}\n\n", prefix, prefix,
              DIRECTION_NAMES[direction], has_workspace(problem, direction) ? "a->workspace" : "0");
}

void put_interface(Text *text, const Problem *problem, Direction direction, const Dialect *dialect) {
  const char *tag = DIRECTION_NAMES[direction], *prefix = dialect->prefix;
  const char *function = arena_printf(text->arena, "%s%s", problem->name, direction == BACKWARD ? "_backward" : "");
  const char *planner = arena_printf(text->arena, "%s_fntune_plan", function);
  put_arguments(text, problem, direction, function);
  put_planner(text, problem, direction, function, prefix, planner);
  if (has_workspace(problem, direction)) {
    text_printf(text,
                "// Bytes of scratch memory. They depend on the sizes alone.\nstatic inline size_t %s_workspace(const "
                "%s_args *a) {\n",
                function, function);
    put_sizes(text, problem);
    text_printf(text,
                "  %splan plan;\n  return %splan_grid(&%s%s, sizes, &plan) ? (size_t)plan.workspace_bytes : 0;\n}\n\n",
                prefix, prefix, prefix, tag);
  }
  text_printf(text,
              "// Whether the call would be taken.\nstatic inline bool %s_supports(const %s_args *a) {\n  %splan "
              "plan;\n  return %s(a, &plan) != 0;\n}\n\n",
              function, function, prefix, planner);
  text_printf(text,
              "static inline %s %s(const %s_args *a, %s stream) {\n  %splan plan;\n  if (!%s(a, &plan)) return %s;\n",
              dialect->status, function, function, dialect->stream, prefix, planner, dialect->invalid);
  text_printf(text, "  return %s%s(%s%s_kernels, &plan, stream);\n}\n\n", prefix, dialect->run_plan, prefix, tag);
}
