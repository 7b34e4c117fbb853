#include "tune/stopwatch.h"

#include <math.h>

#include "base/integers.h"
#include "check/data.h"
#include "check/indexes.h"
#include "check/placement.h"
#include "tune/race.h"

enum { MOST_SETS = 256, ALIGNMENT = 512, COPY_VECTOR_BYTES = 16 };

static const int64_t ROTATED_BYTES = 1LL << 30;   // far more than any L2
static const int64_t RECORDED_BYTES = 4LL << 30;  // so that starting a graph is lost in the time
static const int64_t QUICK_DIVISOR = 4;           // of both, which still leaves twice any L2
static const int64_t MOST_SLAB_BYTES = 8LL << 30;

static bool lay_out_sets(Stopwatch *stopwatch, StopwatchOptions options, Error *error) {
  const Task *task = stopwatch->task;
  const uint64_t seed = options.seed;
  const int64_t divisor = options.quick ? QUICK_DIVISOR : 1;
  const int64_t rotated = ROTATED_BYTES / divisor, recorded = RECORDED_BYTES / divisor;
  const Routine *routine = task_routine(task);
  Placement *placements = NEW(stopwatch->arena, Placement, routine->operands.count);
  int64_t offsets[MAX_ROUTINE_OPERANDS], set_bytes = 0;
  for (int i = 0; i < routine->operands.count; i++) {
    const Operand *operand = routine_operand(routine, i);
    const int owner = operand->twin != NO_OPERAND ? operand->twin : operand->overwrites;
    placements[i] = place_operand(operand, &task->sizes, ARRANGE_AS_TUNED, 0);
    offsets[i] = owner == NO_OPERAND ? set_bytes : offsets[owner];
    if (owner == NO_OPERAND) set_bytes += round_up((int64_t)placements[i].bytes, ALIGNMENT);
  }
  const int64_t bytes = routine_bytes(routine, &task->sizes);
  const int64_t sets =
      smaller(smaller(divide_up(rotated, bytes), MOST_SETS), larger(MOST_SLAB_BYTES / larger(set_bytes, 1), 1));
  stopwatch->sets = options.warm ? 1 : (int)sets;
  stopwatch->lingers = stopwatch->sets * bytes < rotated;
  stopwatch->set_bytes = set_bytes;
  stopwatch->calls = (int)round_up(smaller(divide_up(recorded, bytes), MOST_SETS), stopwatch->sets);
  stopwatch->values = arena_alloc(stopwatch->arena, stopwatch->sets, sizeof *stopwatch->values);
  Address slab;
  if (!stopwatch->rig->device->allocate(stopwatch->arena, set_bytes * stopwatch->sets, &slab, error)) return false;
  for (int set = 0; set < stopwatch->sets; set++) {
    const Tensors indexes =
        draw_indexes(stopwatch->arena, routine, &task->sizes, (IndexDraw){.kind = INDEXES_HIT, .seed = seed + set});
    for (int i = 0; i < routine->operands.count; i++) {
      const Operand *operand = routine_operand(routine, i);
      Probe probe = probe_of(operand, &task->sizes, placements[i].strides, slab + set * set_bytes + offsets[i]);
      stopwatch->values[set][i] = (fnt_value){.address = (void *)probe.address,
                                              .strides = placements[i].strides,
                                              .scalar = operand->role == ROLE_SCALAR ? drawn_scalar(task, i, seed) : 0};
      if (operand->role != ROLE_INPUT) continue;
      choose_data(task, i, DATA_PLAIN, seed + set, &probe);
      const Tensor *index = tensors_find(&indexes, operand->name);
      if (!(index ? upload_index(stopwatch->rig, index, &operand->view, &task->sizes, &placements[i], probe.address,
                                 error)
                  : rig_probe(stopwatch->rig, PROBE_DRAW, &probe, error)))
        return false;
    }
  }
  return true;
}

// Half of the bytes are read, and half written.
static bool record_copies(Stopwatch *stopwatch, Error *error) {
  static const int threads[COPY_BLOCK_SIZES] = {128, 512};
  const Rig *rig = stopwatch->rig;
  const int64_t vectors =
      divide_up(routine_bytes(task_routine(stopwatch->task), &stopwatch->task->sizes), 2LL * COPY_VECTOR_BYTES);
  const int64_t half = round_up(vectors * COPY_VECTOR_BYTES, ALIGNMENT),
                slab_bytes = round_up(2 * half * stopwatch->sets, PAGE_BYTES);
  Address slab;
  if (!rig->device->allocate(stopwatch->arena, slab_bytes, &slab, error)) return false;
  Probe noise = probe_of_pages(slab, slab_bytes, DTYPE_BF16);
  noise.spread = 1;
  if (!rig_probe(rig, PROBE_DRAW, &noise, error)) return false;
  Probe *arguments = NEW(stopwatch->arena, Probe, stopwatch->calls);
  Launch *launches = NEW(stopwatch->arena, Launch, stopwatch->calls);
  for (int kind = 0; kind < COUNT_OF(threads); kind++) {
    for (int call = 0; call < stopwatch->calls; call++) {
      const Address from = slab + 2 * half * (call % stopwatch->sets);
      arguments[call] = (Probe){.address = from, .result = from + half, .count = vectors, .columns = threads[kind]};
      launches[call] = (Launch){.kernel = rig->probes[PROBE_COPY],
                                .blocks = (unsigned)divide_up(vectors, threads[kind]),
                                .threads = threads[kind],
                                .shared_bytes = 0,
                                .argument = &arguments[call]};
    }
    if (!rig->device->record(stopwatch->arena, launches, stopwatch->calls, &stopwatch->copies[kind], error))
      return false;
  }
  return true;
}

bool stopwatch_new(Arena *arena, const Rig *rig, const Task *task, StopwatchOptions options, Stopwatch *stopwatch,
                   Error *error) {
  *stopwatch = (Stopwatch){.arena = arena, .rig = rig, .task = task};
  return lay_out_sets(stopwatch, options, error) && (options.quick || record_copies(stopwatch, error));
}

static bool record_variant(Stopwatch *stopwatch, Arena *arena, Kernels *kernels, void **recording, Error *error) {
  const Device *device = stopwatch->rig->device;
  const Sizes *sizes = &stopwatch->task->sizes;
  const size_t workspace_bytes = kernels_workspace_bytes(kernels, sizes);
  if (workspace_bytes > stopwatch->workspace_bytes) {
    if (!device->allocate(stopwatch->arena, workspace_bytes, &stopwatch->workspace, error)) return false;
    stopwatch->workspace_bytes = workspace_bytes;
  }
  Call *calls = NEW(arena, Call, stopwatch->sets);
  LIST(Launch) launches = {0};
  for (int i = 0; i < stopwatch->calls; i++) {
    Call *call = &calls[i % stopwatch->sets];
    if (i < stopwatch->sets &&
        !kernels_prepare(kernels, sizes, stopwatch->values[i], stopwatch->workspace, call, error))
      return false;
    for (int n = 0; n < call->count; n++) *PUSH(arena, &launches) = call->launches[n];
  }
  return device->record(arena, launches.items, launches.count, recording, error);
}

bool stopwatch_race(Stopwatch *stopwatch, Racers racers, double *us, double *copy_us, Error *error) {
  const int count = racers.count;
  Arena arena = {0};
  void *recordings[MOST_RACERS + COPY_BLOCK_SIZES];
  double medians[COUNT_OF(recordings)] = {0};
  bool timed = true;
  for (int i = 0; timed && i < count; i++)
    timed = record_variant(stopwatch, &arena, &racers.kernels[i], &recordings[i], error);
  memcpy(&recordings[count], stopwatch->copies, sizeof stopwatch->copies);
  const Race race = {.replay = stopwatch->rig->device->replay,
                     .recordings = recordings,
                     .count = count + (copy_us ? COPY_BLOCK_SIZES : 0),
                     .rounds = racers.rounds,
                     .primed = stopwatch->lingers};
  timed = timed && race_run(race, medians, error);
  for (int i = 0; i < count; i++) us[i] = medians[i] / stopwatch->calls;
  if (copy_us) *copy_us = fmin(medians[count], medians[count + 1]) / stopwatch->calls;
  arena_free(&arena);
  return timed;
}
