#include "reference/run.h"

#include "base/integers.h"
#include "reference/long_row.h"
#include "tensor/picks.h"

typedef struct {
  const Routine *routine;
  ElementMap maps[MAX_ROUTINE_OPERANDS];
  const Tensors *given;
  int64_t rows[MAX_ROUTINE_OPERANDS];  // the request's, as each map counts it
  const Tensor *inputs[MAX_ROUTINE_OPERANDS];
  void *gathered[MAX_ROUTINE_OPERANDS];  // an input's elements for the request
  Tensor outputs[MAX_ROUTINE_OPERANDS];
  SumColumns sums[MAX_ROUTINE_OPERANDS];
  BoundSum *totals[MAX_ROUTINE_OPERANDS];  // of a sum, by own row and own column
  LongRows long_rows;
  int64_t part;  // how many columns are evaluated at once
  RowRequest request;
} Run;

static void keep_output(void *context, int index, Bound *bounds, int64_t count) {
  Run *run = context;
  const ElementMap *map = &run->maps[index];
  const RowRequest *request = &run->request;
  if (run->totals[index]) {
    add_to_totals(&run->sums[index], &request->columns, bounds,
                  run->totals[index] + digits_own(&map->rows, request->row) * map->columns.own_count);
    return;
  }

  for (int64_t i = 0; run->rows[index] != NO_ROW && i < count; i++) {
    dtype_store(run->outputs[index].dtype, run->outputs[index].elements,
                element_offset(map, run->rows[index], column_at(&request->columns, map->span, i)), bounds[i].value);
  }
}

// A value of the whole row comes with each of its parts, and must be added once.
static void keep_output_of_part(void *context, int index, Bound *bounds, int64_t count) {
  const Run *run = context;
  if (run->maps[index].span != SPAN_ROW || run->request.columns.first == 0) keep_output(context, index, bounds, count);
}

static bool read_input(void *context, int index, int64_t row, const Columns *columns, void *to, Error *error) {
  (void)error, (void)row;
  const Run *run = context;
  const Tensor *input = run->inputs[index];
  gather_row(&run->maps[index], DTYPES[input->dtype].bytes, input->elements, run->rows[index], columns, to);
  return true;
}

// An input that is missing, or that its index misses, is read as zeros.
static void enter_row(Run *run, int64_t row) {
  run->request.row = row;
  run->long_rows.source.null_inputs = 0;
  for (int i = 0; i < run->routine->operands.count; i++) {
    run->rows[i] = picked_row(&routine_operand(run->routine, i)->view, run->long_rows.sizes, run->given, row);
    run->request.elements[i] = run->rows[i] == NO_ROW ? NULL : run->gathered[i];
    if (!run->request.elements[i]) run->long_rows.source.null_inputs |= 1ULL << i;
  }
}

static void run_row(Run *run, Evaluator *evaluator, int64_t row) {
  const int64_t columns = sizes_columns(run->long_rows.sizes);
  Arena arena = {0};
  RowTotals totals = {0};
  enter_row(run, row);
  if (run->part < columns) long_rows_total(&arena, &run->long_rows, &row, 1, &totals, NULL);
  run->request.reductions = totals.reductions;
  for (int64_t first = 0; first < columns; first += run->part) {
    run->request.columns = (Columns){.first = first, .count = smaller(run->part, columns - first)};
    for (int i = 0; i < run->routine->operands.count; i++) {
      if (run->request.elements[i]) read_input(run, i, row, &run->request.columns, run->gathered[i], NULL);
    }
    evaluate_row(evaluator, &run->request);
  }
  arena_free(&arena);
}

static void store_sum(const Run *run, int index) {
  const ElementMap *map = &run->maps[index];
  const BoundSum *total = run->totals[index];
  for (int64_t row = 0; row < map->rows.own_count; row++) {
    const int64_t start = digits_offset(&map->rows, digits_first(&map->rows, row));
    for (int64_t column = 0; column < map->columns.own_count; column++, total++) {
      dtype_store(run->outputs[index].dtype, run->outputs[index].elements,
                  start + digits_offset(&map->columns, digits_first(&map->columns, column)), total->sum.value);
    }
  }
}

static void add_operand(Arena *arena, Arena *scratch, Run *run, int index, const Tensors *tensors) {
  const Operand *operand = routine_operand(run->routine, index);
  const Sizes *sizes = run->long_rows.sizes;
  run->maps[index] = element_map(&operand->view, sizes);
  if (operand_is_written(operand)) {
    run->outputs[index] =
        operand_is_picked(operand) ? *tensors_find(tensors, operand->name) : tensor_for(arena, operand, sizes);
  } else if ((run->inputs[index] = tensors_find(tensors, operand->name))) {
    run->gathered[index] =
        arena_alloc(scratch, span_count(run->maps[index].span, run->part), DTYPES[operand->dtype].bytes);
  }
  if (operand->role != ROLE_SUM) return;
  run->sums[index] = sum_columns(&operand->view, sizes, sizes_columns(sizes));
  run->totals[index] = NEW(scratch, BoundSum, tensor_count(&run->outputs[index]));
}

void reference_run(Arena *arena, const Routine *routine, const Sizes *sizes, Tensors *tensors) {
  Arena scratch = {0};
  Run *run = NEW(&scratch, Run, 1);
  const int64_t columns = sizes_columns(sizes), unit = routine_column_unit(routine), rows = sizes_rows(sizes);
  run->routine = routine;
  run->given = tensors;
  run->long_rows = (LongRows){.routine = routine, .sizes = sizes, .source = {.read = read_input, .context = run}};
  run->part = unit ? smaller(columns, round_up(LONGEST_WHOLE_ROW, unit)) : columns;
  run->request = (RowRequest){.on_output = keep_output_of_part, .context = run};
  for (int i = 0; i < routine->operands.count; i++) add_operand(arena, &scratch, run, i, tensors);
  Evaluator *evaluator = evaluator_new(&scratch, routine, sizes, run->part);
  for (int64_t row = 0; row < rows; row++) run_row(run, evaluator, row);
  for (int i = 0; i < routine->operands.count; i++) {
    if (run->totals[i] && rows > 0) store_sum(run, i);
    if (run->outputs[i].elements && !operand_is_picked(routine_operand(routine, i)))
      *PUSH(arena, tensors) = run->outputs[i];
  }
  arena_free(&scratch);
}
