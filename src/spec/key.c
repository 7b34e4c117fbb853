// A task's key. Databases hold these, so the text that is hashed must stay the same from release to release. It is
// made from the formula as written, not as expanded, so that better expansions and derivatives change no key.

#include <inttypes.h>

#include "base/text.h"
#include "ir/backward.h"
#include "ir/tiles.h"
#include "spec/problem.h"

static void describe_operand(Text *text, const Operand *operand, const Sizes *sizes) {
  const View *view = &operand->view;
  text_printf(text, "%s %s %s dims=%u span=%d period=%d value=%d overwrites=%d strides=", operand->name,
              operand->role == ROLE_SCALAR ? "scalar" : "tensor", DTYPES[operand->dtype].name,
              is_spatial(view->over) ? view_dims(view) : view_leading_dims(view), view_span(view), view_period(view),
              operand->value, operand->overwrites);
  int64_t shape[MAX_DIMS], strides[MAX_DIMS];
  view_shape(view, sizes, shape);
  operand_strides(operand, sizes, strides);
  for (int i = 0; i < view->rank; i++) {
    if (shape[i] > 1) text_printf(text, "%" PRId64 ",", strides[i]);
  }
  for (int i = 0; i < view->rank; i++) {
    const ViewEntry *entry = &view->entries[i];
    if (entry->index)
      text_printf(text, " entry %d of %" PRId64 " by %s/%d%%%d", i, shape[i], entry->index, entry->divisor,
                  entry->modulus);
  }
  if (view->is_tiled) text_put(text, " tiles=" TILES_WORD);
  text_put(text, "\n");
}

static void describe_node(Text *text, Node node) {
  text_put(text, node_name(node));
  for (int i = 0; i < node_arity(node); i++) text_printf(text, " @%d", node.args[i]);
  if (node.op == OP_CONSTANT) text_printf(text, " %.17g", node.constant);
  if (node.op != OP_CONSTANT && node_arity(node) == 0) text_printf(text, " %d", node.index);
  if (node.width != SPAN_ROW) text_printf(text, " width=%d", node.width);
  text_put(text, "\n");
}

Hash task_key(const Task *task) {
  const Problem *problem = task->problem;
  Arena arena = {0};
  Text text = {.arena = &arena};
  const Routine routine = routine_canonical(&arena, &problem->written, graph_copy_start);
  text_printf(&text, "%s %s%s\n", DIRECTION_NAMES[task->direction],
              integers_text(&arena, task->sizes.of, problem->rank),
              problem->batch_invariant && task->direction == FORWARD ? " batch_invariant" : "");
  const Over over = problem->over;
  if (is_spatial(over))
    text_printf(&text, "over=%u free=%u cut=%d runs=%d\n", over.dims, over.free, over.cut_dim, over.runs);
  for (int i = 0; i < routine.operands.count; i++) {
    const Operand *operand = routine_operand(&routine, i);
    describe_operand(&text, operand, &task->sizes);
    const bool has_gradient = task->direction == BACKWARD && !operand_is_written(operand) &&
                              routine_find(task_routine(task), gradient_name(&arena, operand->name)) != NO_OPERAND;
    if (has_gradient) text_put(&text, "with its gradient\n");
  }
  for (NodeId id = 0; id < routine.graph.nodes.count; id++) describe_node(&text, graph_node(&routine.graph, id));
  for (Axis axis = 0; axis < AXIS_COUNT; axis++) {
    for (int i = 0; i < problem->space[axis].count; i++) {
      text_printf(&text, "%s=%s\n", AXES[axis].name, axis_value_text(&arena, axis, problem->space[axis].items[i]));
    }
  }
  const Hash key = hash_string(text_string(&text));
  arena_free(&arena);
  return key;
}
