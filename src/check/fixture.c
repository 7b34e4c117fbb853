#include "check/fixture.h"

#include <string.h>

#include "base/integers.h"
#include "tensor/picks.h"

// Of a sum along a long row.
enum { MOST_COMPARED_TOTALS = 4096 };

static size_t row_bytes(const Buffer *buffer) { return (size_t)buffer->values * buffer->probe.element_bytes; }

const void *fixture_sample(const Fixture *fixture, int operand, int64_t sample) {
  const Buffer *buffer = &fixture->buffers[operand];
  if (routine_operand(fixture->routine, operand)->role == ROLE_SCALAR) return &fixture->values[operand].scalar;
  if (buffer->own_rows && buffer->own_rows[sample] == NO_ROW) return NULL;
  return buffer->pages ? buffer->samples + sample * row_bytes(buffer) : NULL;
}

// Visits neighbouring columns of the sample rows.
static Probe along_samples(const Fixture *fixture, int operand, const Columns *columns) {
  const Buffer *buffer = &fixture->buffers[operand];
  Probe probe = buffer->probe;
  probe.rows = buffer->own_rows ? buffer->listed_own_rows : fixture->listed_rows;
  probe.count = fixture->sample.row_count;
  probe.span = view_span(&routine_operand(fixture->routine, operand)->view);
  probe.values = span_count((int)probe.span, columns->count);
  probe.first_column = columns->first;
  return probe;
}

static bool download_listed(Fixture *fixture, Probe probe, void *to, Error *error) {
  const Device *device = fixture->rig->device;
  const size_t bytes = (size_t)probe.count * probe.values * probe.element_bytes;
  if (bytes > fixture->staging_bytes) {
    if (!device->allocate(fixture->arena, bytes, &fixture->staging, error)) return false;
    fixture->staging_bytes = bytes;
  }
  probe.result = fixture->staging;
  return bytes == 0 ||
         (rig_probe(fixture->rig, PROBE_COLLECT, &probe, error) && device->download(to, probe.result, bytes, error));
}

bool fixture_collect(Fixture *fixture, int operand, Error *error) {
  const Buffer *buffer = &fixture->buffers[operand];
  return buffer->placement.bytes == 0 || download_listed(fixture, buffer->sample_probe, buffer->samples, error);
}

static bool upload_list(const Fixture *fixture, const int64_t *list, int64_t count, Address *address, Error *error) {
  const Device *device = fixture->rig->device;
  return device->allocate(fixture->arena, count * sizeof *list, address, error) &&
         device->upload(*address, list, count * sizeof *list, error);
}

// The channels are the dimension that is cut, or else the row's first.
static void find_channels(const Sizes *sizes, Probe *probe) {
  const Over over = sizes->over;
  const int dim = over.runs ? over.cut_dim : is_spatial(over) ? __builtin_ctz(over.dims) : sizes->rank - 1;
  probe->channels = sizes->of[dim] / larger(over.runs, 1);
  probe->channel_columns = 1;
  for (int inner = dim + 1; inner < sizes->rank; inner++) {
    if (row_has_dim(over, sizes->rank, inner)) probe->channel_columns *= sizes->of[inner];
  }
}

static bool write_input(Fixture *fixture, int operand, Error *error) {
  const Scenario *scenario = &fixture->scenario;
  const Operand *input = routine_operand(fixture->routine, operand);
  const Buffer *buffer = &fixture->buffers[operand];
  const Tensor *given = scenario->given ? tensors_find(scenario->given, input->name) : NULL;
  if (given) {
    const Bytes packed = tensor_packed(fixture->arena, given);
    return fixture->rig->device->upload(buffer->probe.address, packed.data, packed.size, error);
  }
  const Tensor *index = tensors_find(&fixture->indexes, input->name);
  if (index)
    return upload_index(fixture->rig, index, &input->view, &scenario->sizes, &buffer->placement, buffer->probe.address,
                        error);
  Probe probe = buffer->probe;
  // With no gradient from the other rows, the samples alone make up a sum over rows. And hard rows are no use
  // elsewhere.
  const bool is_zero_elsewhere = input->is_gradient && routine_sum_count(fixture->routine) > 0;
  const bool is_plain_elsewhere = has_row_kinds(scenario->data) && operand_is_streamed(input);
  if ((is_zero_elsewhere || is_plain_elsewhere) && fixture->sample.row_count < sizes_rows(&scenario->sizes)) {
    if (!is_zero_elsewhere) choose_data(fixture->task, operand, DATA_PLAIN, scenario->seed, &probe);
    if (!rig_probe(fixture->rig, PROBE_DRAW, &probe, error)) return false;
    const Columns all = whole_row(&scenario->sizes);
    probe = along_samples(fixture, operand, &all);
  }
  probe.skipped_kinds = scenario->skipped_kinds;
  find_channels(&scenario->sizes, &probe);
  choose_data(fixture->task, operand, scenario->data, scenario->seed, &probe);
  return rig_probe(fixture->rig, PROBE_DRAW, &probe, error);
}

// Where an index misses, the first row is read in its stead, and ignored.
static bool list_own_rows(Fixture *fixture, int index, Error *error) {
  const Sample *sample = &fixture->sample;
  int64_t *own = NEW(fixture->arena, int64_t, sample->row_count),
          *read = NEW(fixture->arena, int64_t, sample->row_count);
  for (int64_t i = 0; i < sample->row_count; i++) {
    own[i] = picked_row(&routine_operand(fixture->routine, index)->view, &fixture->scenario.sizes, &fixture->indexes,
                        sample->rows[i]);
    read[i] = larger(own[i], 0);
  }
  fixture->buffers[index].own_rows = own;
  return upload_list(fixture, read, sample->row_count, &fixture->buffers[index].listed_own_rows, error);
}

static bool list_stored_rows(Fixture *fixture, int index, Error *error) {
  const Operand *output = routine_operand(fixture->routine, index);
  const Sizes *sizes = &fixture->scenario.sizes;
  OwnRows stored;
  Address listed;
  if (!find_stored_rows(fixture->arena, output, sizes, &fixture->indexes, &stored, error) ||
      !upload_list(fixture, stored.rows, stored.count, &listed, error))
    return false;
  Probe *probe = &fixture->buffers[index].stored_probe;
  *probe = fixture->buffers[index].probe;
  probe->rows = listed;
  probe->count = stored.count;
  probe->span = dtype_is_4_bit(output->dtype) ? NIBBLES_A_BYTE : view_span(&output->view);
  probe->values = span_count((int)probe->span, sizes_columns(sizes));
  return true;
}

// A sum is compared at one column for each of its totals, and any other operand at the sample's columns.
static bool choose_elements(Fixture *fixture, int index, Error *error) {
  const Operand *operand = routine_operand(fixture->routine, index);
  const Sizes *sizes = &fixture->scenario.sizes;
  Buffer *buffer = &fixture->buffers[index];
  Probe *probe = &buffer->sample_probe;
  *probe = along_samples(fixture, index, &fixture->sample.columns);
  probe->listed_columns = fixture->listed_columns;
  if (operand->role == ROLE_SUM) {
    buffer->sum =
        sum_columns(&operand->view, sizes, fixture->listed_columns ? MOST_COMPARED_TOTALS : sizes_columns(sizes));
    int64_t *columns = NEW(fixture->arena, int64_t, buffer->sum.count);
    for (int64_t i = 0; fixture->sample.row_count > 0 && i < buffer->sum.count; i++)
      columns[i] = sum_column_at(&buffer->sum, i);
    Address listed;
    if (!upload_list(fixture, columns, buffer->sum.count, &listed, error)) return false;
    probe->listed_columns = listed;
    probe->values = buffer->sum.count;
    probe->span = SPAN_COLUMN;
  }
  buffer->values = probe->values;
  buffer->samples = arena_alloc(fixture->arena, fixture->sample.row_count, row_bytes(buffer));
  return true;
}

static bool allocate_buffer(Fixture *fixture, int index, Error *error) {
  const Scenario *scenario = &fixture->scenario;
  const Operand *operand = routine_operand(fixture->routine, index);
  const Device *device = fixture->rig->device;
  Buffer *buffer = &fixture->buffers[index];
  const bool joins_twin = operand->twin != NO_OPERAND && scenario->arrangement == ARRANGE_AS_TUNED;
  buffer->owner = joins_twin ? operand->twin : operand->overwrites != NO_OPERAND ? operand->overwrites : index;
  const bool arranged = scenario->arranged_operand == EVERY_OPERAND || scenario->arranged_operand == buffer->owner;
  buffer->placement =
      place_operand(operand, &scenario->sizes, arranged ? scenario->arrangement : ARRANGE_CONTIGUOUS, buffer->owner);
  buffer->page_bytes =
      round_up((int64_t)(buffer->placement.lead + buffer->placement.bytes), PAGE_BYTES) + 2 * (size_t)PAGE_BYTES;
  buffer->pages = fixture->buffers[buffer->owner].pages;
  if (!buffer->pages && !device->allocate(fixture->arena, buffer->page_bytes, &buffer->pages, error)) return false;
  buffer->probe = probe_of(operand, &scenario->sizes, buffer->placement.strides,
                           buffer->pages + PAGE_BYTES + buffer->placement.lead);
  // As with PyTorch's empty tensors, no elements means a null address.
  fixture->values[index] = (fnt_value){.address = buffer->placement.bytes ? (void *)buffer->probe.address : NULL,
                                       .strides = buffer->placement.strides,
                                       .scalar = 0};
  if (operand_is_picked(operand) && !(list_own_rows(fixture, index, error) &&
                                      (!operand_is_written(operand) || list_stored_rows(fixture, index, error))))
    return false;
  return choose_elements(fixture, index, error);
}

static bool set_up_operand(Fixture *fixture, int index, Error *error) {
  const Scenario *scenario = &fixture->scenario;
  const Operand *operand = routine_operand(fixture->routine, index);
  if (operand->role == ROLE_SCALAR) {
    const Tensor *given = scenario->given ? tensors_find(scenario->given, operand->name) : NULL;
    fixture->values[index].scalar = given ? (float)dtype_load(given->dtype, given->elements, 0)
                                          : choose_scalar(fixture->task, index, scenario->data, scenario->seed);
    return true;
  }
  if (operand->is_gradient && scenario->null_gradients >> index & 1) return true;
  if (!allocate_buffer(fixture, index, error)) return false;
  Buffer *buffer = &fixture->buffers[index];
  return operand_is_written(operand) ||
         (fixture->rig->device->fill(buffer->pages, UNWRITTEN, buffer->page_bytes, error) &&
          write_input(fixture, index, error) && fixture_collect(fixture, index, error) &&
          rig_survey(fixture->rig, probe_of_pages(buffer->pages, buffer->page_bytes, DTYPE_INT32), UNWRITTEN,
                     &buffer->untouched, error));
}

static bool read_columns(void *context, int operand, int64_t row, const Columns *columns, void *to, Error *error) {
  Fixture *fixture = context;
  if (routine_operand(fixture->routine, operand)->role == ROLE_SCALAR) {
    memcpy(to, &fixture->values[operand].scalar, sizeof(float));
    return true;
  }
  Probe probe = along_samples(fixture, operand, columns);
  for (const int64_t *listed = fixture->sample.rows; *listed != row; listed++) probe.rows += sizeof *listed;
  probe.count = 1;
  return download_listed(fixture, probe, to, error);
}

// Before any kernel runs, since one may overwrite its inputs.
static bool total_long_rows(Fixture *fixture, Error *error) {
  LongRows rows = {.routine = fixture->routine,
                   .sizes = &fixture->scenario.sizes,
                   .source = {.read = read_columns, .context = fixture}};
  for (int i = 0; i < fixture->routine->operands.count; i++) {
    const Operand *operand = routine_operand(fixture->routine, i);
    const Buffer *buffer = &fixture->buffers[i];

    if (operand->role == ROLE_SUM && buffer->pages && buffer->sum.map.span != SPAN_ROW) rows.sums[i] = &buffer->sum;
  }
  const Sample *sample = &fixture->sample;
  fixture->totals = NEW(fixture->arena, RowTotals, sample->row_count);
  // Indexes make the null inputs differ from row to row.
  const int64_t together = routine_picks(fixture->routine) > 0 ? 1 : sample->row_count;
  for (int64_t first = 0; first < sample->row_count; first += together) {
    rows.source.null_inputs = 0;
    for (int i = 0; i < fixture->routine->operands.count; i++) {
      if (routine_operand(fixture->routine, i)->role == ROLE_INPUT && !fixture_sample(fixture, i, first))
        rows.source.null_inputs |= 1ULL << i;
    }
    if (!long_rows_total(fixture->arena, &rows, sample->rows + first, together, fixture->totals + first, error))
      return false;
  }
  return true;
}

bool fixture_new(Arena *arena, const Rig *rig, const Task *task, const Scenario *scenario, Fixture *fixture,
                 Error *error) {
  *fixture = (Fixture){.arena = arena, .rig = rig, .task = task, .routine = task_routine(task), .scenario = *scenario};
  const SampleRequest request = {
      .seed = scenario->seed, .rows = scenario->compared_rows, .is_screening = scenario->is_screening};
  const Sample *sample = &fixture->sample;
  fixture->sample = sample_new(arena, fixture->routine, &scenario->sizes, request);
  const IndexDraw draw = {.kind = scenario->has_hard_indexes ? INDEXES_HARD : INDEXES_MOSTLY_HIT,
                          .seed = scenario->seed};
  fixture->indexes = scenario->given ? *scenario->given : draw_indexes(arena, fixture->routine, &scenario->sizes, draw);
  if (scenario->known_right) *PUSH(arena, &fixture->right_results) = *scenario->known_right;
  if (!upload_list(fixture, sample->rows, sample->row_count, &fixture->listed_rows, error) ||
      (sample->columns.listed &&
       !upload_list(fixture, sample->columns.listed, sample->columns.count, &fixture->listed_columns, error)))
    return false;
  for (int i = 0; i < fixture->routine->operands.count; i++) {
    if (!set_up_operand(fixture, i, error)) return false;
  }
  return !sample->columns.listed || scenario->known_right || total_long_rows(fixture, error);
}

bool fixture_reset(Fixture *fixture, uint8_t filler, Error *error) {
  for (int i = 0; i < fixture->routine->operands.count; i++) {
    const Operand *operand = routine_operand(fixture->routine, i);
    const Buffer *buffer = &fixture->buffers[i];
    if (!operand_is_written(operand) || !buffer->pages) continue;
    if (!fixture->rig->device->fill(buffer->pages, filler, buffer->page_bytes, error)) return false;
    if (operand->overwrites != NO_OPERAND && !write_input(fixture, operand->overwrites, error)) return false;
  }
  return true;
}
