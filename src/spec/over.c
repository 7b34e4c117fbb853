// `over`, `free` and the row of `"norm": "group"`, and what such a row rules out.
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "base/words.h"
#include "spec/sections.h"

static const char CHANNELS[] = "C";

static int channel_dim(const Problem *problem) { return word_index(CHANNELS, problem->dims, problem->rank); }

// Adds the dimension of one entry, such as `H` or `C/32`, to `dims`.
static bool read_dim(const Reader *reader, const cJSON *item, const char *entry, unsigned *dims, int *dim) {
  const Problem *problem = reader->problem;
  const char *name = arena_copy(reader->arena, entry, strcspn(entry, "/%"));
  *dim = word_index(name, problem->dims, problem->rank);
  if (*dim < 0) {
    return REFUSE(reader, item, "'%.80s' is no dimension of shape%s", name,
                  word_suggestion(reader->arena, name, problem->dims, problem->rank));
  }
  if (*dims >> *dim & 1) return REFUSE(reader, item, "it names %s twice", name);
  *dims |= 1U << *dim;
  return true;
}

// One run is the whole dimension.
static void cut(Over *over, int dim, int runs) {
  if (runs == 1) return;
  over->cut_dim = dim;
  over->runs = runs;
}

static bool read_dim_list(const Reader *reader, const cJSON *item, Strings *entries) {
  if (!cJSON_IsString(item) && !cJSON_IsArray(item))
    return REFUSE(reader, item, "expected a list of dimensions by name, such as \"[H,W]\"");
  return read_entries(reader, item, entries);
}

static bool read_row_dims(const Reader *reader, const cJSON *item, Over *over) {
  Strings entries = {0};
  if (!read_dim_list(reader, item, &entries)) return false;
  if (entries.count == 0) return REFUSE(reader, item, "a row has at least one dimension");
  bool has_cut = false;
  for (int i = 0; i < entries.count; i++) {
    const char *suffix = entries.items[i] + strcspn(entries.items[i], "/%");
    int dim;
    if (!read_dim(reader, item, entries.items[i], &over->dims, &dim)) return false;
    if (!*suffix) continue;
    char *end;
    const double runs = strtod(suffix + 1, &end);
    if (*suffix != '/' || *end || runs != floor(runs) || runs < 1 || runs > MAX_RUNS)
      return REFUSE(reader, item, "a dimension is cut as in C/32, into a whole number of runs from 1 to %d", MAX_RUNS);
    if (has_cut) return REFUSE(reader, item, "only one dimension can be cut");
    has_cut = true;
    cut(over, dim, (int)runs);
  }
  return true;
}

static bool read_groups(const Reader *reader, const cJSON *const *keys, Over *over) {
  const Problem *problem = reader->problem;
  const int channels = channel_dim(problem);
  if (is_given(keys[KEY_OVER]))
    return REFUSE(reader, keys[KEY_OVER], "this cannot take effect: a group norm has its own row; use \"layer\"");
  if (!keys[KEY_GROUPS]) return REFUSE(reader, keys[KEY_NORM], "a group norm needs \"groups\", such as 32");
  if (channels < 1) {
    return REFUSE(reader, keys[KEY_SHAPE], "a group norm needs a dimension named C after the first, as in [N,C,H,W]");
  }
  int64_t groups = 0;
  if (!read_integer(reader, keys[KEY_GROUPS], 1, MAX_RUNS, &groups)) return false;
  over->dims = (1U << problem->rank) - 2;
  cut(over, channels, (int)groups);
  return true;
}

static bool read_free(const Reader *reader, const cJSON *item, Over *over) {
  Strings entries = {0};
  if (!read_dim_list(reader, item, &entries)) return false;
  unsigned named = 0;
  for (int i = 0; i < entries.count; i++) {
    int dim;
    if (!read_dim(reader, item, entries.items[i], &named, &dim)) return false;
    if (over_cuts(*over, dim) || strpbrk(entries.items[i], "/%"))
      return REFUSE(reader, item, "a dimension that is cut cannot be free, and %s is", reader->problem->dims[dim]);
  }
  // Those outside the row are free already.
  over->free = named & over->dims;
  return true;
}

bool states_row(const cJSON *const *keys) {
  return is_given(keys[KEY_OVER]) || is_given(keys[KEY_FREE]) || is_given(keys[KEY_GROUPS]);
}

bool read_over(const Reader *reader, const cJSON *const *keys) {
  Problem *problem = reader->problem;
  const unsigned last = 1U << (problem->rank - 1);
  Norm norm = NORM_NONE;
  Over over = {0};
  if (!keys[KEY_FORMULA] && !read_norm(reader, keys[KEY_NORM], &norm)) return false;
  if (norm == NORM_GROUP) {
    if (!read_groups(reader, keys, &over)) return false;
  } else if (keys[KEY_GROUPS] && !keys[KEY_FORMULA]) {
    return REFUSE(reader, keys[KEY_GROUPS], "this cannot take effect without \"norm\": \"group\"");
  } else if (is_given(keys[KEY_OVER]) && !read_row_dims(reader, keys[KEY_OVER], &over)) {
    return false;
  }
  problem->weight_dim = over.dims ? channel_dim(problem) : problem->rank - 1;
  // Spelling out the default row changes nothing, unless there are channels to go by.
  if (problem->weight_dim < 0 && over.dims == last && !over.runs) problem->weight_dim = problem->rank - 1;
  if (!over.dims) over.dims = last;
  if (is_given(keys[KEY_FREE]) && !read_free(reader, keys[KEY_FREE], &over)) return false;
  if (over.dims != last || over.free || over.runs) problem->over = over;
  for (int i = 0; i < problem->points.count; i++) problem->points.items[i].over = problem->over;
  return true;
}

// For each node, the row's dimensions that its value changes along.
static const unsigned *varying_dims(Arena *arena, const Routine *routine) {
  const Graph *graph = &routine->graph;
  unsigned *dims = NEW(arena, unsigned, graph->nodes.count);
  for (NodeId id = 0; id < graph->nodes.count; id++) {
    const Node node = graph_node(graph, id);
    if (node.span == SPAN_ROW) continue;
    if (node.op == OP_INPUT) dims[id] = view_dims(&routine_operand(routine, node.index)->view) & graph->over.dims;
    if (node.op == OP_INDEX) dims[id] = 1U << node.index;
    if (node.op == OP_RANDOM) dims[id] = graph->over.dims;
    for (int i = 0; i < node_arity(node); i++) dims[id] |= dims[node.args[i]];
  }
  return dims;
}

static const char *first_missing(const Problem *problem, unsigned dims) {
  return problem->dims[__builtin_ctz(problem->over.dims & ~dims)];
}

bool check_spatial(const Reader *reader, const cJSON *const *keys) {
  const Problem *problem = reader->problem;
  const Routine *written = &problem->written;
  if (!is_spatial(problem->over)) return true;
  if (cJSON_IsTrue(keys[KEY_BATCH_INVARIANT]))
    return REFUSE(reader, keys[KEY_BATCH_INVARIANT], "there is no batch_invariant " BESIDE_SPATIAL);
  const cJSON *place = keys[KEY_FORMULA] ? keys[KEY_FORMULA] : problem->json;
  const int *uses = routine_count_uses(reader->arena, written);
  const unsigned *dims = varying_dims(reader->arena, written);
  for (NodeId id = 0; id < written->graph.nodes.count; id++) {
    const Node node = graph_node(&written->graph, id);
    const Reach reach = OPERATIONS[node.op].reach;
    if (!uses[id] || reach == REACH_ELEMENT) continue;
    if (reach == REACH_ROTATE) return REFUSE(reader, place, "there are no rotations " BESIDE_SPATIAL);
    if (node.width != SPAN_ROW) return REFUSE(reader, place, "there are no group widths " BESIDE_SPATIAL);
    const unsigned varying = dims[node.args[0]];
    if (varying && varying != problem->over.dims) {
      return REFUSE(reader, place, "%s needs a value for the whole row, and its argument does not vary along %s",
                    node_name(node), first_missing(problem, varying));
    }
  }
  for (int i = 0; i < written->operands.count; i++) {
    const Operand *output = routine_operand(written, i);
    if (!operand_is_written(output) || !dims[output->value] || dims[output->value] == problem->over.dims) continue;
    return REFUSE(reader, place, "the output %s varies over only part of the row: it does not vary along %s",
                  output->name, first_missing(problem, dims[output->value]));
  }
  return true;
}
