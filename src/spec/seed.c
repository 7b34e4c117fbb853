// The input that dropout's masks come from.

#include "spec/sections.h"

static bool draws_random_numbers(Arena *arena, const Graph *graph, Operands outputs) {
  NodeId *values = NEW(arena, NodeId, outputs.count);
  for (int i = 0; i < outputs.count; i++) values[i] = outputs.items[i].value;
  const int *uses = graph_count_uses(arena, graph, values, outputs.count);
  for (NodeId id = 0; id < graph->nodes.count; id++) {
    if (uses[id] && graph_node(graph, id).op == OP_RANDOM) return true;
  }
  return false;
}

bool add_seed(const Reader *reader, const cJSON *place, Operands outputs) {
  Routine *written = &reader->problem->written;
  if (!draws_random_numbers(reader->arena, &written->graph, outputs)) return true;
  const Operand seed = operand_new(SEED_NAME, ROLE_INPUT, DTYPE_INT64, view_along(&written->graph, DIM_ONE));
  const int stated = routine_find(written, SEED_NAME);
  if (stated == NO_OPERAND) {
    if (!check_room_for(reader, place, SEED_NAME)) return false;
    routine_add_input(written, seed);
    return true;
  }
  // As `show` writes it.
  const Operand *own = routine_operand(written, stated);
  const bool is_the_same = own->dtype == seed.dtype && own->view.rank == seed.view.rank &&
                           views_match(&own->view, &seed.view) && stated == written->operands.count - 1;
  return is_the_same || REFUSE(reader, place,
                               "dropout adds the last input itself: " SEED_NAME
                               ", an int64 of layout [1]. Leave it "
                               "out, or rename yours");
}
