#include "reference/long_row.h"

#include <pthread.h>
#include <stdatomic.h>
#include <string.h>

#include "base/integers.h"
#include "base/process.h"

// A row is read in batches. Each is cut into the same shares however many cores there are, so that the totals do not
// depend on the machine, and a share is evaluated in pieces that fit a core's cache.
enum { PIECE_COLUMNS = 512, SHARES = 16, PIECES_A_SHARE = 256, WIDEST_UNIT = 4096 };
enum { FEWEST_PIECES_A_THREAD = 8 };

int64_t routine_column_unit(const Routine *routine) {
  int64_t unit = 1;
  for (NodeId id = 0; id < routine->graph.nodes.count && unit <= WIDEST_UNIT; id++) {
    const Node node = graph_node(&routine->graph, id);
    if (node.op == OP_ROTATE_HALF && node.width == SPAN_ROW) return 0;
    const int64_t width = larger(larger(node.span, node.width), 1);
    unit *= width / common_divisor(unit, width);
  }
  return unit <= WIDEST_UNIT ? unit : 0;
}

// A reduction of the row, or an output that is a sum.
typedef struct {
  NodeId terms;
  NodeId reduction;  // or NO_NODE
  int operand;       // or NO_OPERAND
} Goal;

typedef struct {
  Evaluator *evaluator;
  Fold *folds;      // for each goal that is a reduction
  BoundSum **sums;  // for each that is a sum
} Share;

// One trip along the rows, for the goals whose terms need only the reductions of earlier trips.
typedef struct {
  const LongRows *rows;
  LIST(Goal) goals;
  const int *uses;
  int64_t piece;
  Share shares[SHARES];
  void *inputs[MAX_ROUTINE_OPERANDS];  // the batch's elements
  uint64_t read_inputs;                // a bit for each that the goals need
  RowRequest batch;
  atomic_int next_share;
} Trip;

// For each node, the first trip on which it is known.
static const int *find_trips(Arena *arena, const Graph *graph) {
  int *trips = NEW(arena, int, graph->nodes.count);
  for (NodeId id = 0; id < graph->nodes.count; id++) {
    const Node node = graph_node(graph, id);
    for (int i = 0; i < node_arity(node); i++) trips[id] = (int)larger(trips[id], trips[node.args[i]]);
    trips[id] += node_folds_row(node);
  }
  return trips;
}

static void find_goals(Arena *arena, Trip *trip, const int *trips, int number) {
  const Routine *routine = trip->rows->routine;
  for (NodeId id = 0; id < routine->graph.nodes.count; id++) {
    const Node node = graph_node(&routine->graph, id);
    if (node_folds_row(node) && trips[node.args[0]] == number)
      *PUSH(arena, &trip->goals) = (Goal){.terms = node.args[0], .reduction = id, .operand = NO_OPERAND};
  }
  for (int i = 0; i < routine->operands.count; i++) {
    const NodeId terms = routine_operand(routine, i)->value;
    if (trip->rows->sums[i] && trips[terms] == number)
      *PUSH(arena, &trip->goals) = (Goal){.terms = terms, .reduction = NO_NODE, .operand = i};
  }
}

static void find_uses(Arena *arena, Trip *trip) {
  const Graph *graph = &trip->rows->routine->graph;
  int *uses = NEW(arena, int, graph->nodes.count);
  for (int i = 0; i < trip->goals.count; i++) uses[trip->goals.items[i].terms]++;
  for (NodeId id = graph->nodes.count - 1; id >= 0; id--) {
    const Node node = graph_node(graph, id);
    if (!uses[id] || node_folds_row(node)) continue;
    for (int i = 0; i < node_arity(node); i++) uses[node.args[i]]++;
    if (node.op == OP_INPUT) trip->read_inputs |= 1ULL << node.index;
    if (node.op == OP_RANDOM) trip->read_inputs |= 1ULL << routine_seed(trip->rows->routine);
  }
  trip->read_inputs &= ~trip->rows->source.null_inputs;
  trip->uses = uses;
}

static int64_t batch_columns(const Trip *trip) {
  return smaller(trip->piece * PIECES_A_SHARE * SHARES, sizes_columns(trip->rows->sizes));
}

static void equip(Arena *arena, Trip *trip) {
  const LongRows *rows = trip->rows;
  find_uses(arena, trip);
  for (int i = 0; i < rows->routine->operands.count; i++) {
    const Operand *input = routine_operand(rows->routine, i);
    if (operand_is_written(input) || rows->source.null_inputs >> i & 1) continue;
    const int64_t count = trip->read_inputs >> i & 1 ? span_count(view_span(&input->view), batch_columns(trip)) : 1;
    trip->inputs[i] = arena_alloc(arena, count, DTYPES[input->dtype].bytes);
  }
  for (Share *share = trip->shares; share < trip->shares + SHARES; share++) {
    *share = (Share){.evaluator = evaluator_of_nodes(arena, rows->routine, rows->sizes, trip->piece, trip->uses),
                     .folds = NEW(arena, Fold, trip->goals.count),
                     .sums = NEW(arena, BoundSum *, trip->goals.count)};
    for (int i = 0; i < trip->goals.count; i++) {
      const int operand = trip->goals.items[i].operand;
      if (operand != NO_OPERAND) share->sums[i] = NEW(arena, BoundSum, rows->sums[operand]->count);
    }
  }
}

static void take_piece(const Trip *trip, const Share *share, int64_t offset) {
  const Routine *routine = trip->rows->routine;
  RowRequest request = trip->batch;
  request.columns.first += offset;
  request.columns.count = smaller(trip->piece, request.columns.count - offset);
  for (int i = 0; i < routine->operands.count; i++) {
    const Operand *input = routine_operand(routine, i);
    const int span = view_span(&input->view);
    const int64_t skipped = trip->read_inputs >> i & 1 && span != SPAN_ROW ? offset / span : 0;
    if (trip->inputs[i]) request.elements[i] = (char *)trip->inputs[i] + skipped * DTYPES[input->dtype].bytes;
  }
  evaluate_row(share->evaluator, &request);
  for (int i = 0; i < trip->goals.count; i++) {
    const Goal *goal = &trip->goals.items[i];
    const Bound *terms = evaluated(share->evaluator, goal->terms);
    if (goal->operand != NO_OPERAND) {
      add_to_totals(trip->rows->sums[goal->operand], &request.columns, terms, share->sums[i]);
    } else {
      fold_add(&share->folds[i], terms,
               span_count(graph_node(&routine->graph, goal->terms).span, request.columns.count));
    }
  }
}

static void *take_shares(void *context) {
  Trip *trip = context;
  const int64_t columns = trip->batch.columns.count, each = round_up(divide_up(columns, SHARES), trip->piece);
  for (int share; (share = atomic_fetch_add(&trip->next_share, 1)) < SHARES;) {
    for (int64_t offset = share * each; offset < smaller((share + 1) * each, columns); offset += trip->piece)
      take_piece(trip, &trip->shares[share], offset);
  }
  return NULL;
}

// This thread takes shares too, so none is left over if others cannot be started.
static void take_batch(Trip *trip) {
  const int64_t wanted =
      smaller(smaller(processor_count(), SHARES), trip->batch.columns.count / trip->piece / FEWEST_PIECES_A_THREAD);
  pthread_t helpers[SHARES];
  int started = 0;
  atomic_store(&trip->next_share, 0);
  const sigset_t before = interrupts_hold();
  while (started + 1 < wanted && pthread_create(&helpers[started], NULL, take_shares, trip) == 0) started++;
  interrupts_release(&before);
  take_shares(trip);
  while (started > 0) pthread_join(helpers[--started], NULL);
}

static void clear_shares(Trip *trip) {
  for (int i = 0; i < trip->goals.count; i++) {
    const Goal *goal = &trip->goals.items[i];
    for (Share *share = trip->shares; share < trip->shares + SHARES; share++) {
      if (goal->operand != NO_OPERAND) {
        memset(share->sums[i], 0, trip->rows->sums[goal->operand]->count * sizeof(BoundSum));
      } else {
        share->folds[i] = fold_new(node_reducer(graph_node(&trip->rows->routine->graph, goal->reduction)));
      }
    }
  }
}

static void join_shares(Trip *trip, RowTotals *totals) {
  for (int i = 0; i < trip->goals.count; i++) {
    const Goal *goal = &trip->goals.items[i];
    if (goal->operand != NO_OPERAND) {
      for (int share = 0; share < SHARES; share++)
        bound_sums_join(totals->sums[goal->operand], trip->shares[share].sums[i],
                        trip->rows->sums[goal->operand]->count);
    } else {
      Fold *fold = &trip->shares[0].folds[i];
      for (int share = 1; share < SHARES; share++) fold_join(fold, &trip->shares[share].folds[i]);
      totals->reductions[goal->reduction] = fold_result(fold, row_sum_order(trip->rows->sizes));
    }
  }
}

static bool take_row(Trip *trip, int64_t row, RowTotals *totals, Error *error) {
  const RowSource *source = &trip->rows->source;
  const int64_t columns = sizes_columns(trip->rows->sizes);
  clear_shares(trip);
  for (int64_t first = 0; first < columns; first += batch_columns(trip)) {
    trip->batch = (RowRequest){.row = row,
                               .columns = {.first = first, .count = smaller(batch_columns(trip), columns - first)},
                               .reductions = totals->reductions};
    for (int i = 0; i < trip->rows->routine->operands.count; i++) {
      if (trip->read_inputs >> i & 1 &&
          !source->read(source->context, i, row, &trip->batch.columns, trip->inputs[i], error))
        return false;
    }
    take_batch(trip);
  }
  join_shares(trip, totals);
  return true;
}

bool long_rows_total(Arena *arena, const LongRows *rows, const int64_t *numbers, int64_t count, RowTotals *totals,
                     Error *error) {
  const Graph *graph = &rows->routine->graph;
  for (int64_t n = 0; n < count; n++) {
    totals[n] = (RowTotals){.reductions = NEW(arena, Bound, graph->nodes.count)};
    for (int i = 0; i < rows->routine->operands.count; i++) {
      if (rows->sums[i]) totals[n].sums[i] = NEW(arena, BoundSum, rows->sums[i]->count);
    }
  }
  bool read = true, more = true;
  for (int number = 0; read && more; number++) {
    Arena scratch = {0};
    Trip trip = {.rows = rows, .piece = round_up(PIECE_COLUMNS, larger(routine_column_unit(rows->routine), 1))};
    find_goals(&scratch, &trip, find_trips(&scratch, graph), number);
    more = trip.goals.count > 0;
    if (more) equip(&scratch, &trip);
    for (int64_t n = 0; read && more && n < count; n++) read = take_row(&trip, numbers[n], &totals[n], error);
    arena_free(&scratch);
  }
  return read;
}
