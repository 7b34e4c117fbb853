#include "check/compare.h"

#include <inttypes.h>
#include <math.h>

#include "base/integers.h"
#include "base/text.h"

// An fp32 result always has several allowed values. Up to this relative range, it counts as having one.
static const double TIGHT_FP32_RANGE = 0x1p-11;
// The same for a sum in any dtype: its terms cancel, and their errors do not.
static const double TIGHT_SUM_RANGE = 0x1p-4;

// An error is taken relative to the value, or to this where that is nearer zero.
static const double LEAST_SIZE = 1e-3;

// An element that lies outside its bound.
typedef struct {
  double badness;  // the distance from its bound, relative to its size
  int operand;
  int64_t row, column;
  double got;
  Bound bound;
} Miss;

// The reference evaluates one sample row at a time and calls back with each output's bounds. Those of a row are judged
// at once; those of a sum are added up, and judged after the last row.
typedef struct {
  Fixture *fixture;
  Arena *arena;
  int64_t sample;
  BoundSum **totals[MAX_ROUTINE_OPERANDS];  // for each sample, those of the row of the sum that it adds to
  Coverage *coverage;
  uint64_t tight_outputs;  // a bit for each that has, in this row, an element that is not slack
  int64_t misses;
  Miss worst;
} Comparison;

static const Tolerance *stated_tolerance(const Fixture *fixture, const char *name) {
  const CheckOptions *check = &fixture->task->problem->check;
  for (int i = 0; i < check->tolerances.count; i++) {
    if (strcmp(check->tolerances.items[i].operand, name) == 0) return &check->tolerances.items[i];
  }
  return NULL;
}

// A tolerance is stated for ordinary data. On hard values, what fp32 arithmetic could reach passes too.
static Bound within_tolerance(Bound bound, const Tolerance *tolerance, DataKind data, double got) {
  if (data != DATA_PLAIN && bound_allows(bound, got)) return bound;
  const double margin = isfinite(bound.value) ? tolerance->atol + tolerance->rtol * fabs(bound.value) : 0;
  return (Bound){.value = bound.value, .low = bound.value - margin, .high = bound.value + margin};
}

static double tight_range(const Operand *output) {
  if (output->role == ROLE_SUM || !view_is_per_column(&output->view)) return TIGHT_SUM_RANGE;
  return output->dtype == DTYPE_FP32 ? TIGHT_FP32_RANGE : 0;
}

static int64_t compared_column(const Fixture *fixture, int operand, int64_t n) {
  const Operand *output = routine_operand(fixture->routine, operand);
  return output->role == ROLE_SUM ? sum_column_at(&fixture->buffers[operand].sum, n)
                                  : column_at(&fixture->sample.columns, view_span(&output->view), n);
}

// Judges one row of an output, and leaves the kernel's own values in `bounds`.
static void judge(Comparison *comparison, int operand, int64_t sample, Bound *bounds, int64_t count) {
  const Operand *output = routine_operand(comparison->fixture->routine, operand);
  const Tolerance *tolerance = stated_tolerance(comparison->fixture, output->name);
  const void *elements = fixture_sample(comparison->fixture, operand, sample);
  const int64_t *own_rows = comparison->fixture->buffers[operand].own_rows;
  const DataKind data = comparison->fixture->scenario.data;
  Slack *tally = &comparison->coverage->outputs[operand];
  for (int64_t column = 0; column < count; column++) {
    const double got = dtype_load(output->dtype, elements, column), size = fmax(fabs(bounds[column].value), LEAST_SIZE);
    const Bound bound = tolerance ? within_tolerance(bounds[column], tolerance, data, got) : bounds[column];
    const double range = bound.high - bound.low;
    const bool slack = !isfinite(range) || (!tolerance && range > tight_range(output) * size);
    tally->elements++;
    tally->slack += slack;
    if (!slack) comparison->tight_outputs |= 1ULL << operand;
    if (bound_allows(bound, got)) {
      bounds[column] = bound_of(got);
      continue;
    }
    const double distance = fmax(bound.low - got, got - bound.high) / size,
                 badness = isnan(distance) ? INFINITY : distance;
    if (comparison->misses++ == 0 || badness > comparison->worst.badness) {
      comparison->worst = (Miss){.badness = badness,
                                 .operand = operand,
                                 .row = own_rows ? own_rows[sample] : comparison->fixture->sample.rows[sample],
                                 .column = compared_column(comparison->fixture, operand, column),
                                 .got = got,
                                 .bound = bound};
    }
  }
}

static void on_output(void *context, int operand, Bound *bounds, int64_t count) {
  Comparison *comparison = context;
  const Fixture *fixture = comparison->fixture;
  const Buffer *buffer = &fixture->buffers[operand];
  if (!fixture_sample(fixture, operand, comparison->sample)) return;
  if (routine_operand(fixture->routine, operand)->role == ROLE_SUM) {
    BoundSum *totals = comparison->totals[operand][comparison->sample];
    const BoundSum *of_long_row = fixture->totals ? fixture->totals[comparison->sample].sums[operand] : NULL;
    if (of_long_row) {
      bound_sums_join(totals, of_long_row, buffer->sum.count);
    } else {
      add_to_totals(&buffer->sum, &fixture->sample.columns, bounds, totals);
    }
    if (isfinite(bounds[0].high - bounds[0].low)) comparison->tight_outputs |= 1ULL << operand;
  } else {
    judge(comparison, operand, comparison->sample, bounds, count);
  }
}

// The first sample that adds to the same row of a sum.
static int64_t first_sharing(const Fixture *fixture, const int64_t *own_rows, int64_t sample) {
  int64_t first = 0;
  while (first < fixture->sample.row_count && own_rows[first] != own_rows[sample]) first++;
  return first;
}

static void allot_totals(Comparison *comparison, int operand) {
  const Fixture *fixture = comparison->fixture;
  int64_t *own_rows = NEW(comparison->arena, int64_t, fixture->sample.row_count);
  BoundSum **totals = comparison->totals[operand] = NEW(comparison->arena, BoundSum *, fixture->sample.row_count);
  for (int64_t i = 0; i < fixture->sample.row_count; i++) {
    own_rows[i] = digits_own(&fixture->buffers[operand].sum.map.rows, fixture->sample.rows[i]);
    const int64_t first = first_sharing(fixture, own_rows, i);
    totals[i] = first < i ? totals[first] : NEW(comparison->arena, BoundSum, fixture->buffers[operand].values);
  }
}

// Samples that add to the same row of a sum share their totals.
static bool repeats_totals(BoundSum *const *totals, int64_t sample) {
  return sample > 0 && totals[sample] == totals[sample - 1];
}

static bool totals_are_finite(BoundSum *const *totals, int64_t samples, int64_t columns) {
  for (int64_t i = 0; i < samples; i++) {
    if (repeats_totals(totals, i)) continue;
    for (int64_t column = 0; column < columns; column++) {
      if (!isfinite(totals[i][column].sum.value)) return false;
    }
  }
  return true;
}

static void judge_sums(Comparison *comparison, int operand) {
  const Fixture *fixture = comparison->fixture;
  const int64_t columns = fixture->buffers[operand].values, count = fixture->sample.row_count;
  BoundSum **totals = comparison->totals[operand];
  // Where the formula is undefined for some values, zero times NaN from a row that was not compared may be in a sum.
  const bool some_rows_skipped = count < sizes_rows(&fixture->scenario.sizes);
  if (some_rows_skipped && !totals_are_finite(totals, count, columns)) {
    comparison->coverage->outputs[operand].elements += columns;
    comparison->coverage->outputs[operand].slack += columns;
    return;
  }
  Bound *bounds = NEW(comparison->arena, Bound, columns);
  for (int64_t i = 0; i < count; i++) {
    if (repeats_totals(totals, i)) continue;
    for (int64_t column = 0; column < columns; column++) {
      const Bound sum = bound_sum_result(&totals[i][column], (SumOrder){.chain = SUM_CHAIN + fnt_longest_run});
      bounds[column] = bound_round(routine_operand(fixture->routine, operand)->dtype, sum);
    }
    judge(comparison, operand, i, bounds, columns);
  }
}

// With no rows there is nothing to sample, and every sum is zero.
static bool check_empty_sum(const Fixture *fixture, int operand, Error *error) {
  if (routine_operand(fixture->routine, operand)->role != ROLE_SUM) return true;
  Survey survey;
  return rig_survey(fixture->rig, fixture->buffers[operand].probe, 0, &survey, error) &&
         (survey.changed == 0 || FAIL(error, STATUS_FAILED, "%s is not all zero, though there are no rows",
                                      routine_operand(fixture->routine, operand)->name));
}

static bool report_worst_miss(const Comparison *comparison, Error *error) {
  const Miss *miss = &comparison->worst;
  const Sizes *sizes = &comparison->fixture->scenario.sizes;
  const Operand *output = routine_operand(comparison->fixture->routine, miss->operand);
  const ElementMap map = element_map(&output->view, sizes);
  int64_t index[MAX_DIMS];
  element_index(&map, miss->row, miss->column, index);
  return FAIL(error, STATUS_FAILED,
              "%s%s is %.9g, outside its bound [%.9g, %.9g] around %.9g; wrong elements in all: %" PRId64, output->name,
              integers_text(comparison->arena, index, output->view.rank), miss->got, miss->bound.low, miss->bound.high,
              miss->bound.value, comparison->misses);
}

static Hash hash_results(Arena *arena, const Fixture *fixture) {
  Text hashes = {.arena = arena};
  for (int i = 0; i < fixture->routine->operands.count; i++) {
    const Buffer *buffer = &fixture->buffers[i];
    const size_t bytes = fixture->sample.row_count * buffer->values * buffer->probe.element_bytes;
    if (buffer->pages && operand_is_written(routine_operand(fixture->routine, i)))
      text_put(&hashes, hash_bytes(buffer->samples, bytes).hex);
  }
  return hash_string(text_string(&hashes));
}

static void judge_rows(Comparison *comparison) {
  const Fixture *fixture = comparison->fixture;
  const Routine *routine = fixture->routine;
  Conditions *conditions = fixture->scenario.conditions;
  Evaluator *evaluator =
      evaluator_new(comparison->arena, routine, &fixture->scenario.sizes, fixture->sample.columns.count);
  Sides *untaken = NEW(comparison->arena, Sides, routine->graph.nodes.count);
  for (; comparison->sample < fixture->sample.row_count; comparison->sample++) {
    RowRequest request = {.row = fixture->sample.rows[comparison->sample],
                          .columns = fixture->sample.columns,
                          .reductions = fixture->totals ? fixture->totals[comparison->sample].reductions : NULL,
                          .on_output = on_output,
                          .context = comparison,
                          .untaken = untaken};
    for (int i = 0; i < routine->operands.count; i++)
      request.elements[i] = fixture_sample(fixture, i, comparison->sample);
    if (conditions) memcpy(untaken, conditions->untaken, routine->graph.nodes.count * sizeof *untaken);
    comparison->tight_outputs = 0;
    evaluate_row(evaluator, &request);
    if (conditions) conditions_note_row(conditions, untaken, comparison->tight_outputs);
  }
}

static bool compare_all(Comparison *comparison, Error *error) {
  Fixture *fixture = comparison->fixture;
  const Routine *routine = fixture->routine;
  for (int i = 0; i < routine->operands.count; i++) {
    if (!operand_is_written(routine_operand(routine, i)) || !fixture->buffers[i].pages) continue;
    if (!(fixture->sample.row_count ? fixture_collect(fixture, i, error) : check_empty_sum(fixture, i, error)))
      return false;
    if (routine_operand(routine, i)->role == ROLE_SUM) allot_totals(comparison, i);
  }
  const Hash results = hash_results(comparison->arena, fixture);
  for (int i = 0; i < fixture->right_results.count; i++) {
    if (strcmp(fixture->right_results.items[i].hex, results.hex) == 0) return true;
  }
  // Long rows are not worked through again for values that have passed in another arrangement.
  if (fixture->sample.columns.listed && !fixture->totals) return FAIL(error, STATUS_FAILED, "%s", OTHER_BITS);
  judge_rows(comparison);
  for (int i = 0; i < routine->operands.count; i++) {
    if (comparison->totals[i]) judge_sums(comparison, i);
  }
  if (comparison->misses > 0) return report_worst_miss(comparison, error);
  *PUSH(fixture->arena, &fixture->right_results) = results;
  return true;
}

bool compare_with_reference(Fixture *fixture, Coverage *coverage, Error *error) {
  Arena arena = {0};
  const bool passed = compare_all(&(Comparison){.fixture = fixture, .arena = &arena, .coverage = coverage}, error);
  arena_free(&arena);
  return passed;
}
