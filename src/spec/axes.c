#include "spec/axes.h"

const AxisInfo AXES[AXIS_COUNT] = {
    [AXIS_SCHEDULE] =
        {"schedule", "how rows reach the threads", 0, SCHEDULE_STREAMING, {"resident", "persistent", "streaming"}},
    [AXIS_THREADS] = {"threads", "threads a row: a power of two, or a multiple of 32", 1, MAX_BLOCK_THREADS, {0}},
    [AXIS_ROWS] = {"rows", "rows a block", 1, MAX_BLOCK_THREADS, {0}},
    [AXIS_VECTOR] = {"vector", "columns a load: a power of two", 1, MAX_VECTOR, {0}},
    [AXIS_LOADS] = {"loads", "when broadcast operands are read", 0, LOADS_EARLY, {"late", "early"}},
    [AXIS_GRID] = {"grid", "blocks that share out the rows; 0 gives each block its rows once", 0, 1 << 16, {0}},
    [AXIS_STAGES] = {"stages", "rows fetched ahead into shared memory", 0, MAX_STAGES, {0}},
    [AXIS_CLUSTER] = {"cluster", "blocks that share a row, each with its own threads", 1, MAX_CLUSTER_BLOCKS, {0}},
    [AXIS_COPY] =
        {"copy", "whether rows pass through shared memory, and how", 0, COPY_REALIGN, {"plain", "bulk", "realign"}},
    [AXIS_LAUNCH] = {"launch",
                     "whether a kernel starts before the one ahead ends; never searched unless pinned",
                     0,
                     LAUNCH_DEPENDENT,
                     {"ordinary", "dependent"}},
};

const char *axis_value_text(Arena *arena, Axis axis, int value) {
  return AXES[axis].words[0] ? AXES[axis].words[value] : arena_printf(arena, "%d", value);
}
