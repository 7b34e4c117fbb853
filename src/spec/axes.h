// The axes of the search, as `space` and a variant's text name them.
#pragma once

#include "base/arena.h"

typedef enum {
  AXIS_SCHEDULE,
  AXIS_THREADS,
  AXIS_ROWS,
  AXIS_VECTOR,
  AXIS_LOADS,
  AXIS_GRID,
  AXIS_STAGES,
  AXIS_CLUSTER,
  AXIS_COPY,
  AXIS_LAUNCH,
  AXIS_COUNT
} Axis;

enum { SCHEDULE_RESIDENT, SCHEDULE_PERSISTENT, SCHEDULE_STREAMING };
enum { LOADS_LATE, LOADS_EARLY };
enum { COPY_PLAIN, COPY_BULK, COPY_REALIGN };
enum { LAUNCH_ORDINARY, LAUNCH_DEPENDENT };
enum { MAX_VECTOR = 16, MAX_STAGES = 4 };

typedef struct {
  const char *name;
  const char *meaning;
  int least, most;
  const char *words[3];  // for the values from 0 to `most`, if they are not numbers
} AxisInfo;

extern const AxisInfo AXES[AXIS_COUNT];

// The values that a spec allows on one axis; all of them if there are none.
typedef LIST(int) Pins;

const char *axis_value_text(Arena *arena, Axis axis, int value);
