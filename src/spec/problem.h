// A spec that has been read and found sound. From here on nothing knows whether it came as flags or a formula.
#pragma once

#include "base/hash.h"
#include "ir/routine.h"
#include "spec/axes.h"
#include "spec/json.h"

// An entry of `check.tolerance`.
typedef struct {
  const char *operand;
  double rtol, atol;
} Tolerance;

// An entry of `check.data`.
typedef struct {
  const char *operand;
  bool uniform;
  double centre, spread;  // mean and deviation, or the middle and half the width
} Distribution;

typedef struct {
  LIST(Tolerance) tolerances;
  LIST(Distribution) data;
  Strings files;      // with the spec's directory before them
  const cJSON *vary;  // or null
  const char *text;   // the whole of `check`, as JSON
} CheckOptions;

// What to compute, as a routine for each pass; where, as the points to tune; and the options of the search and the
// check. It does not change once it is read, and all that it points to belongs to the arena that it was read into.
typedef struct {
  const char *source;     // how messages name the spec
  const char *directory;  // what its `files` are relative to
  const cJSON *json;      // with its name filled in, so that it reads the same from anywhere
  const char *name, *description;
  Dtype dtype;
  int rank, picked;
  const char *dims[MAX_DIMS];  // those of the shape, and then the picked ones
  Over over;
  bool states_row;  // it has `over`, `free` or `groups`, even if they make the ordinary row
  int weight_dim;   // that weights lie along unless they state a layout; -1 if they must state one
  LIST(Sizes) points;
  Routine written;                    // as the user wrote it, with the operands in the interface's order
  int direction_count;                // 2 with a backward, else 1
  Routine routines[DIRECTION_COUNT];  // canonical and expanded
  bool batch_invariant;
  Pins space[AXIS_COUNT];
  CheckOptions check;
} Problem;

// How many sizes a point or a call has.
static inline int size_count(const Problem *problem) { return problem->rank + problem->picked; }

// One pass at one point: what has a key, is searched, and gets a winner.
typedef struct {
  const Problem *problem;
  Direction direction;
  Sizes sizes;
} Task;

typedef LIST(Task) Tasks;

static inline const Routine *task_routine(const Task *task) { return &task->problem->routines[task->direction]; }
// Each point, forward and then backward.
void problem_add_tasks(Arena *arena, const Problem *problem, Tasks *tasks);
// "B=1 T=4096 D=3072"
const char *sizes_text(Arena *arena, const Problem *problem, const Sizes *sizes);
// A bit for each dimension of the row.
static inline unsigned row_dims(const Problem *problem) {
  return is_spatial(problem->over) ? problem->over.dims : 1U << (problem->rank - 1);
}
// "[C/32,H,W]", as `over` and `free` are written.
const char *dims_text(Arena *arena, const Problem *problem, unsigned dims);
// {"B": 1, "T": 4096, "D": 3072}. The caller owns it.
cJSON *sizes_json(const Problem *problem, const Sizes *sizes);
// "flux backward B=1 T=4096 D=3072"
const char *task_text(Arena *arena, const Task *task);
// The same problem as a spec in formula form, which has the same keys.
cJSON *problem_as_formula(Arena *arena, const Problem *problem);

// Everything in the spec that changes this task's answer, and nothing else.
Hash task_key(const Task *task);
