#include "kernel/variant.h"

#include <stdlib.h>
#include <string.h>

#include "base/integers.h"
#include "base/text.h"
#include "base/words.h"

// Past this, registers spill and chains of additions outgrow the error bound.
enum { MOST_HELD_COLUMNS = 128 };
enum { PIECE_BYTES = 16, MAILBOX_BYTES = 8, LINE_BYTES = 128 };

const char *variant_text(Arena *arena, const Variant *variant) {
  Text text = {.arena = arena};
  text_put(&text, axis_value_text(arena, AXIS_SCHEDULE, variant->on[AXIS_SCHEDULE]));
  for (Axis axis = AXIS_THREADS; axis < AXIS_COUNT; axis++) {
    if (axis > AXIS_VECTOR && variant->on[axis] == AXES[axis].least) continue;
    text_printf(&text, " %s=%s", AXES[axis].name, axis_value_text(arena, axis, variant->on[axis]));
  }
  return text_string(&text);
}

static bool parse_setting(char *setting, Variant *variant) {
  char *value = strchr(setting, '=');
  if (value) *value++ = '\0';
  Axis axis = AXIS_SCHEDULE;
  while (value && axis < AXIS_COUNT && strcmp(setting, AXES[axis].name) != 0) axis++;
  if (axis == AXIS_COUNT) return false;
  const AxisInfo *info = &AXES[axis];
  if (!value) value = setting;
  char *end = "";
  const long number = info->words[0] ? word_index(value, info->words, info->most + 1) : strtol(value, &end, 10);
  variant->on[axis] = (int)number;
  return !*end && number >= info->least && number <= info->most;
}

bool variant_parse(const char *text, Variant *variant, Error *error) {
  for (Axis axis = 0; axis < AXIS_COUNT; axis++) variant->on[axis] = AXES[axis].least;
  Arena arena = {0};
  char *rest = arena_copy(&arena, text, strlen(text));
  bool parsed = true;
  for (char *setting; parsed && (setting = strtok_r(rest, " ,", &rest));) parsed = parse_setting(setting, variant);
  arena_free(&arena);
  return parsed || FAIL_INPUT(error, "'%s' is no variant; one looks like 'resident threads=128 rows=1 vector=8'", text);
}

bool variants_equal(const Variant *a, const Variant *b) { return memcmp(a->on, b->on, sizeof a->on) == 0; }

bool variants_give_same_bits(const Variant *a, const Variant *b) {
  return a->on[AXIS_THREADS] == b->on[AXIS_THREADS] && a->on[AXIS_VECTOR] == b->on[AXIS_VECTOR] &&
         a->on[AXIS_CLUSTER] == b->on[AXIS_CLUSTER] &&
         (a->on[AXIS_SCHEDULE] == SCHEDULE_STREAMING) == (b->on[AXIS_SCHEDULE] == SCHEDULE_STREAMING);
}

bool operand_is_streamed(const Routine *routine, const Operand *operand) {
  const int rank = routine_rank(routine);
  return operand->role == ROLE_INPUT && operand->layout.span == SPAN_COLUMN && !operand->layout.period &&
         layout_dims(&operand->layout, rank) == all_leading_dims(rank);
}

static bool reaches_across(Node node) {
  return node.op == OP_ROTATE_HALF || (OPERATIONS[node.op].reach == REACH_REDUCE && node.span != SPAN_ROW);
}

// A vector lies within one group, and either holds whole rotations or lies within one half.
static bool vector_fits(const Routine *routine, int64_t columns, int vector) {
  for (int i = 0; i < routine->operands.count; i++) {
    const Layout *layout = &routine_operand(routine, i)->layout;
    if (layout->period % vector != 0 || (layout->span > SPAN_COLUMN && layout->span % vector != 0)) return false;
  }
  for (NodeId id = 0; id < routine->graph.nodes.count; id++) {
    const Node node = graph_node(&routine->graph, id);
    const int64_t width = width_in(node.width, columns);
    if (node.span > SPAN_COLUMN && node.span % vector != 0) return false;
    if (node.op == OP_ROTATE_HALF && vector % width != 0 && width / 2 % vector != 0) return false;
  }
  return vector <= columns;
}

static bool reads_overwritten_across(const Routine *routine) {
  const Graph *graph = &routine->graph;
  Arena arena = {0};
  bool *tainted = NEW(&arena, bool, graph->nodes.count), found = false;
  for (NodeId id = 0; id < graph->nodes.count; id++) {
    const Node node = graph_node(graph, id);
    tainted[id] = node.op == OP_INPUT && routine_overwrites(routine, node.index);
    for (int i = 0; node.span != SPAN_ROW && i < node_arity(node); i++) tainted[id] |= tainted[node.args[i]];
    found |= tainted[id] && (reaches_across(node) || (node.op == OP_INPUT && node.span != SPAN_COLUMN));
  }
  arena_free(&arena);
  return found;
}

Profile routine_profile(const Routine *routine, int64_t columns) {
  Profile profile = {routine, columns, .widest_realigned = MAX_VECTOR, .sums = routine_sum_count(routine),
                     .defers_stores = reads_overwritten_across(routine)};
  while (!vector_fits(routine, columns, profile.widest_realigned)) profile.widest_realigned /= 2;
  profile.widest_vector = (int)smaller(profile.widest_realigned, columns & -columns);
  Arena arena = {0};
  const int *uses = routine_count_uses(&arena, routine);
  for (NodeId id = 0; id < routine->graph.nodes.count; id++) {
    const Node node = graph_node(&routine->graph, id);
    profile.reductions += uses[id] && node_reduces_row(node);
  }
  arena_free(&arena);
  for (int i = 0; i < routine->operands.count; i++) {
    const Operand *operand = routine_operand(routine, i);
    const int bytes = DTYPES[operand->dtype].bytes;
    if (operand->layout.span != SPAN_COLUMN) continue;
    if (operand_is_streamed(routine, operand)) {
      profile.streamed_bytes += bytes;
      if (!profile.narrowest_streamed || bytes < profile.narrowest_streamed) profile.narrowest_streamed = bytes;
    } else if (operand->role == ROLE_INPUT) {
      profile.reused_bytes += bytes;
      profile.reused_dims |= layout_dims(&operand->layout, routine_rank(routine));
    } else if (operand->role == ROLE_OUTPUT && operand->twin == NO_OPERAND) {
      profile.written_bytes += bytes;
      if (!profile.narrowest_written || bytes < profile.narrowest_written) profile.narrowest_written = bytes;
    }
  }
  return profile;
}

unsigned variant_schedules(const Variant *variant) {
  return 1U << variant->on[AXIS_SCHEDULE] | (variant->on[AXIS_CLUSTER] > 1) << SCHEDULE_STREAMING;
}

static int64_t row_vectors(const Variant *variant, const Profile *profile) {
  return divide_up(profile->columns, variant->on[AXIS_VECTOR]);
}

int64_t variant_steps(const Variant *variant, const Profile *profile) {
  return divide_up(row_vectors(variant, profile), (int64_t)variant->on[AXIS_CLUSTER] * variant->on[AXIS_THREADS]);
}

unsigned variant_outer_dims(const Variant *variant, const Profile *profile) {
  const bool holds_reused = variant->on[AXIS_SCHEDULE] == SCHEDULE_PERSISTENT && variant->on[AXIS_LOADS] == LOADS_EARLY;
  return routine_sum_dims(profile->routine) | (holds_reused ? profile->reused_dims : 0);
}

// Of one stage of the tile in templates/tile.cuh.
static int64_t tile_bytes(const Variant *variant, const Profile *profile) {
  const int *on = variant->on;
  const bool realigns = on[AXIS_COPY] == COPY_REALIGN;
  const int64_t columns =
      smaller(row_vectors(variant, profile), variant_steps(variant, profile) * on[AXIS_THREADS]) * on[AXIS_VECTOR];
  int64_t bytes = 0;
  for (int i = 0; i < profile->routine->operands.count; i++) {
    const Operand *operand = routine_operand(profile->routine, i);
    const bool leaves_by_tile = realigns && operand->role == ROLE_OUTPUT && operand->layout.span == SPAN_COLUMN;
    if (leaves_by_tile || operand_is_streamed(profile->routine, operand))
      bytes += round_up(columns * DTYPES[operand->dtype].bytes, PIECE_BYTES) + (realigns ? PIECE_BYTES : 0);
  }
  return bytes * on[AXIS_ROWS];
}

// The schedules assert that this is enough. It covers the plain ring, which older GPUs run in place of bulk copies.
int64_t variant_shared_bytes(const Variant *variant, const Profile *profile) {
  const int *on = variant->on;
  const int64_t block = variant_block_threads(variant), vector = on[AXIS_VECTOR], fp32 = sizeof(float);
  const int64_t shares =
      (on[AXIS_THREADS] > WARP_THREADS ? block / WARP_THREADS : 0) + (on[AXIS_CLUSTER] > 1 ? on[AXIS_CLUSTER] : 0);
  const int64_t stages = larger(on[AXIS_STAGES], 1),
                reducer = round_up(2 * fp32 * profile->reductions * shares, PIECE_BYTES);
  const int64_t start = on[AXIS_COPY] == COPY_BULK ? round_up(reducer + stages * MAILBOX_BYTES, LINE_BYTES) : reducer;
  const int64_t ring = on[AXIS_STAGES] * block * variant_steps(variant, profile) * vector * profile->streamed_bytes;
  const int64_t tile = on[AXIS_COPY] == COPY_PLAIN ? 0 : stages * tile_bytes(variant, profile);
  const bool exchanges = on[AXIS_SCHEDULE] == SCHEDULE_PERSISTENT && profile->sums > 0;
  return start + larger(larger(ring, tile), exchanges ? block * vector * fp32 : 0);
}

static const char *cluster_objection(const Variant *variant, const Profile *profile) {
  const int *on = variant->on;
  if (on[AXIS_CLUSTER] == 1) return NULL;
  if (on[AXIS_ROWS] > 1) return "a cluster takes one row at a time";
  if (profile->defers_stores) return "a cluster's blocks would overwrite columns that the others have yet to read";
  const int64_t slice = variant_steps(variant, profile) * on[AXIS_THREADS];
  return (on[AXIS_CLUSTER] - 1) * slice < row_vectors(variant, profile) ? NULL
                                                                        : "the row is too narrow for this cluster";
}

static const char *copy_objection(const Variant *variant, const Profile *profile) {
  const int *on = variant->on;
  if (on[AXIS_COPY] == COPY_REALIGN) {
    if (on[AXIS_SCHEDULE] == SCHEDULE_STREAMING || on[AXIS_STAGES] > 0)
      return "rows are realigned only without streaming or stages";
    return on[AXIS_VECTOR] >= 4 ? NULL : "realigning needs vectors of 4 or more";
  }
  if (on[AXIS_COPY] != COPY_BULK) return NULL;
  const int64_t row_bytes = profile->columns * profile->narrowest_streamed;
  if (row_bytes == 0 || row_bytes % PIECE_BYTES != 0) return "bulk copies need rows of a multiple of 16 bytes";
  const bool suits = on[AXIS_SCHEDULE] == SCHEDULE_STREAMING ? profile->sums == 0 : on[AXIS_STAGES] > 0;
  return suits ? NULL : "bulk copies need stages, or streaming with no sums over rows";
}

static const char *schedule_objection(const Variant *variant, const Profile *profile) {
  const int *on = variant->on;
  if (on[AXIS_SCHEDULE] != SCHEDULE_PERSISTENT && on[AXIS_STAGES] > 0) return "only the persistent schedule has stages";
  if (on[AXIS_SCHEDULE] == SCHEDULE_STREAMING) {
    if (profile->defers_stores) return "streaming would overwrite columns that it has yet to read";
    if (on[AXIS_ROWS] > 1 || on[AXIS_LOADS] == LOADS_EARLY) return "streaming takes one row a block, and loads late";
    return (profile->sums > 0) == (on[AXIS_GRID] > 0) ? NULL : "streaming has a grid just when it adds up over rows";
  }
  if (on[AXIS_SCHEDULE] == SCHEDULE_RESIDENT && profile->sums > 0)
    return "the resident schedule cannot add up over rows";
  if (variant_steps(variant, profile) * on[AXIS_VECTOR] > MOST_HELD_COLUMNS)
    return "the row is too wide for these threads' registers";
  if (on[AXIS_SCHEDULE] == SCHEDULE_RESIDENT)
    return on[AXIS_GRID] > 0 ? "the resident schedule has no fixed grid" : NULL;
  if (on[AXIS_STAGES] > 0 && on[AXIS_VECTOR] * profile->narrowest_streamed < 4)
    return "stages need loads of 4 bytes or more";
  return on[AXIS_GRID] > 0 ? NULL : "the persistent schedule needs a grid";
}

const char *variant_objection(const Variant *variant, const Profile *profile) {
  const int threads = variant->on[AXIS_THREADS], vector = variant->on[AXIS_VECTOR],
            block = variant_block_threads(variant);
  if (!is_power_of_two(vector) ||
      vector > (variant->on[AXIS_COPY] == COPY_REALIGN ? profile->widest_realigned : profile->widest_vector))
    return "the vector does not divide the row and its groups";
  if (!is_power_of_two(threads) && threads % WARP_THREADS != 0)
    return "threads is neither a power of two nor a multiple of 32";
  if (block % WARP_THREADS != 0 || block > MAX_BLOCK_THREADS)
    return "threads times rows is not a multiple of 32 up to 1024";
  const char *objection = schedule_objection(variant, profile);
  if (!objection) objection = cluster_objection(variant, profile);
  if (!objection) objection = copy_objection(variant, profile);
  if (objection) return objection;
  return variant_shared_bytes(variant, profile) > PORTABLE_SHARED_BYTES
             ? "it needs more shared memory than some GPUs have"
             : NULL;
}
