// An operand's layout, dtype and strides.

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/words.h"
#include "spec/sections.h"

static const int64_t LARGEST_EXTENT = (int64_t)1 << 48;

// The `/128` or `%128` that ends an entry.
static bool read_grouping(const Reader *reader, const cJSON *item, const char *suffix, ViewEntry *entry) {
  char *end;
  const double width = strtod(suffix + 1, &end);
  if (*end || width != floor(width) || width < 1 || width > MAX_COLUMNS) {
    return REFUSE(reader, item, "after '%c' comes a whole number from 1 to %d", *suffix, MAX_COLUMNS);
  }
  if (*suffix == '/') entry->divisor = (int)width;
  if (*suffix == '%') entry->modulus = (int)width;
  return true;
}

// An entry such as `P=positions`. Its index need not have been read yet: settle_picks finds it.
static bool read_pick(const Reader *reader, const cJSON *item, const char *text, View *view) {
  const Problem *problem = reader->problem;
  const char *index = strchr(text, '=') + 1, *suffix = index + strcspn(index, "/%");
  const char *name = arena_copy(reader->arena, text, index - 1 - text);
  const int dim = word_index(name, problem->dims, size_count(problem));
  if (!is_given(cJSON_GetObjectItem(problem->json, SPEC_KEYS[KEY_FORMULA])))
    return REFUSE(reader, item, "only a spec with a \"formula\" can pick by an index");
  if (is_spatial(problem->over)) return REFUSE(reader, item, "there are no index operands " BESIDE_SPATIAL);
  if (dim < 0) return REFUSE(reader, item, "'%.80s' needs a size in \"sizes\", beside a shape with names", name);
  if (dim < problem->rank)
    return REFUSE(reader, item, "%s is in shape, and an index picks along a dimension that is not", name);
  ViewEntry *entry = view_append(view, dim);
  entry->index = arena_copy(reader->arena, index, suffix - index);
  return !*suffix || read_grouping(reader, item, suffix, entry);
}

static bool read_layout(const Reader *reader, const cJSON *item, View *view) {
  const Problem *problem = reader->problem;
  Strings entries = {0};
  if (!read_entries(reader, item, &entries)) return false;
  *view = view_new(&problem->written.graph);
  int previous = -1;
  for (int i = 0; i < entries.count; i++) {
    const char *text = entries.items[i], *suffix = text + strcspn(text, "/%");
    if (strcmp(text, "1") == 0 || strcmp(text, "1.0") == 0) {
      view_append(view, DIM_ONE);
      continue;
    }
    if (strchr(text, '=')) {
      if (!read_pick(reader, item, text, view)) return false;
      continue;
    }
    const char *name = arena_copy(reader->arena, text, suffix - text);
    const int dim = word_index(name, problem->dims, problem->rank);
    if (dim < 0) {
      return REFUSE(reader, item, "'%.80s' is neither 1 nor a dimension of shape%s", name,
                    word_suggestion(reader->arena, name, problem->dims, problem->rank));
    }
    if (dim <= previous)
      return REFUSE(reader, item,
                    "the names must come once each, in the order of shape; say a transpose with \"strides\"");
    previous = dim;
    ViewEntry *entry = view_append(view, dim);
    if (*suffix && is_spatial(problem->over))
      return REFUSE(reader, item, "a layout takes no '%c' beside \"over\", \"free\" or a group norm", *suffix);
    if (*suffix && dim != view->column_dim)
      return REFUSE(reader, item, "only the last dimension can take '%c'", *suffix);
    if (*suffix && !read_grouping(reader, item, suffix, entry)) return false;
  }
  return true;
}

// Sufficient, and what PyTorch asks too: each stride clears all that the smaller ones cover.
static bool may_overlap(const int64_t *shape, const int64_t *strides, int rank) {
  for (int i = 0; i < rank; i++) {
    int64_t covered = 0;
    for (int j = 0; j < rank; j++) {
      if (j != i && strides[j] <= strides[i]) covered += (shape[j] - 1) * strides[j];
    }
    if (shape[i] > 1 && strides[i] <= covered) return true;
  }
  return false;
}

bool check_strides(const Reader *reader, const cJSON *place, const Operand *operand) {
  const Problem *problem = reader->problem;
  for (int point = 0; operand->has_strides && point < problem->points.count; point++) {
    const Sizes *sizes = &problem->points.items[point];
    int64_t shape[MAX_DIMS];
    view_shape(&operand->view, sizes, shape);
    for (int i = 0; i < operand->view.rank; i++) {
      if (shape[i] > 1 && operand->strides[i] > LARGEST_EXTENT / shape[i]) {
        return REFUSE(reader, place, "these strides reach past the limit of 2^48 elements");
      }
    }
    if (operand_is_written(operand) && may_overlap(shape, operand->strides, operand->view.rank)) {
      return REFUSE(reader, place, "with these strides %s overlaps itself at %s", operand->name,
                    sizes_text(reader->arena, problem, sizes));
    }
  }
  return true;
}

bool read_strides(const Reader *reader, const cJSON *item, Operand *operand) {
  if (!item) return true;
  const Problem *problem = reader->problem;
  if (!cJSON_IsArray(item) || cJSON_GetArraySize(item) != operand->view.rank) {
    return REFUSE(reader, item, "expected a list with one stride for each entry of %s",
                  view_text(reader->arena, &operand->view, problem->dims));
  }
  int entry = 0;
  for (const cJSON *stride = item->child; stride; stride = stride->next) {
    if (!read_integer(reader, stride, 0, LARGEST_EXTENT, &operand->strides[entry++])) return false;
  }
  operand->has_strides = true;
  return check_strides(reader, item, operand);
}

bool check_room_for(const Reader *reader, const cJSON *place, const char *name) {
  const Problem *problem = reader->problem;
  if (word_index(name, problem->dims, size_count(problem)) >= 0)
    return REFUSE(reader, place, "'%s' names a dimension already", name);
  if (routine_find(&problem->written, name) != NO_OPERAND)
    return REFUSE(reader, place, "'%s' names another operand already", name);
  return problem->written.operands.count < MAX_OPERANDS ||
         REFUSE(reader, place, "there are more than the limit of %d operands", MAX_OPERANDS);
}

enum { NO_LAYOUT = -1 };  // as a view's rank

View weight_view(const Problem *problem) {
  return problem->weight_dim < 0 ? (View){.rank = NO_LAYOUT} : view_along(&problem->written.graph, problem->weight_dim);
}

bool read_input(const Reader *reader, const cJSON *item, Operand input, NodeId *node) {
  enum { SHAPE, DTYPE, STRIDES, TILES, COUNT };
  static const char *const keys[COUNT] = {"shape", "dtype", "strides", "tiles"};
  const cJSON *found[COUNT] = {[SHAPE] = cJSON_IsTrue(item) ? NULL : item};
  if (cJSON_IsNumber(item)) return REFUSE(reader, item, "expected true, false, a layout such as \"[D]\", or an object");
  if (cJSON_IsObject(item) && !read_members(reader, item, keys, COUNT, found)) return false;
  if (found[SHAPE] && !read_layout(reader, found[SHAPE], &input.view)) return false;
  if (input.view.rank == NO_LAYOUT) {
    return REFUSE(reader, item ? item : reader->problem->json,
                  "%s needs a layout: beside \"over\" the default is [C], and shape has no C", input.name);
  }
  if (input.view.rank == 0) input = operand_new(input.name, ROLE_SCALAR, DTYPE_FP32, input.view);
  if (!read_dtype(reader, found[DTYPE], &input.dtype) || !read_strides(reader, found[STRIDES], &input)) return false;
  if (input.role == ROLE_SCALAR && input.dtype != DTYPE_FP32) {
    return REFUSE(reader, found[DTYPE], "a value passed with the call is fp32; \"[1]\" is one value in device memory");
  }
  if (!read_tiles(reader, found[TILES], &input) || !check_4_bit(reader, item, &input) ||
      !check_room_for(reader, item, input.name))
    return false;
  *node = routine_add_input(&reader->problem->written, input);
  return true;
}

Operand output_for(const Reader *reader, const char *name, Dtype dtype, NodeId value) {
  const int span = graph_node(&reader->problem->written.graph, value).span;
  Operand output = operand_new(name, ROLE_OUTPUT, dtype, view_at_span(&reader->problem->written.graph, span));
  output.value = value;
  output.is_statistic = strcmp(name, "mean") == 0 || strcmp(name, "rstd") == 0;
  return output;
}

static bool read_picked_shape(const Reader *reader, const cJSON *item, Operand *output) {
  if (!item) return true;
  const View of_value = output->view;
  if (!read_layout(reader, item, &output->view)) return false;
  if (!operand_is_picked(output))
    return REFUSE(reader, item,
                  "an output's shape follows from its value, unless an index picks its rows, as in [S=slots,D]");
  return (view_span(&output->view) == view_span(&of_value) && view_period(&output->view) == NO_MODULUS) ||
         REFUSE(reader, item, "along a row it must be like the value of %s, which is %s", output->name,
                view_text(reader->arena, &of_value, reader->problem->dims));
}

bool read_output(const Reader *reader, const cJSON *item, Operand *output) {
  enum { DTYPE, STRIDES, TILES, SHAPE, COUNT };
  static const char *const keys[COUNT] = {"dtype", "strides", "tiles", "shape"};
  const cJSON *found[COUNT];
  if (!item || cJSON_IsTrue(item)) return true;
  if (!check_unquoted(reader, item)) return false;
  if (!cJSON_IsObject(item)) return REFUSE(reader, item, "expected true, or an object with \"dtype\" or \"strides\"");
  if (!read_members(reader, item, keys, COUNT, found) || !read_dtype(reader, found[DTYPE], &output->dtype))
    return false;
  if (dtype_is_input_only(output->dtype))
    return REFUSE(reader, found[DTYPE], "only an input can be %s", DTYPES[output->dtype].name);
  return read_picked_shape(reader, found[SHAPE], output) && read_strides(reader, found[STRIDES], output) &&
         read_tiles(reader, found[TILES], output);
}

bool add_outputs(const Reader *reader, const cJSON *place, Operands outputs) {
  for (int i = 0; i < outputs.count; i++) {
    if (!check_room_for(reader, place, outputs.items[i].name) || !check_4_bit(reader, place, &outputs.items[i]))
      return false;
    routine_add_output(&reader->problem->written, outputs.items[i], outputs.items[i].value);
  }
  return true;
}
