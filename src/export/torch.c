// Writes a PyTorch module: the Python of templates/torch_op, the cubins, and description.json, which that Python reads.

#include "export/torch.h"

#include "base/embedded.h"
#include "compile/compile.h"

typedef struct {
  const char *name;
  Bytes bytes;
} File;
typedef LIST(File) Files;

static cJSON *append(cJSON *list, cJSON *item) {
  cJSON_AddItemToArray(list, item);
  return item;
}

// Empty for none. Given a null string, cJSON would leave the key out.
static void add_name(cJSON *object, const char *key, const char *name) {
  cJSON_AddStringToObject(object, key, name ? name : "");
}

static const char *name_of(const Routine *routine, int operand) {
  return operand == NO_OPERAND ? NULL : routine_operand(routine, operand)->name;
}

// The keys of these objects are the fields of the classes in templates/torch_op/_description.py.
static void describe_picks(cJSON *parent, const View *view) {
  cJSON *list = cJSON_AddArrayToObject(parent, "picks");
  for (int i = 0; i < view->rank; i++) {
    if (!view->entries[i].index) continue;
    cJSON *object = append(list, cJSON_CreateObject());
    cJSON_AddNumberToObject(object, "entry", i);
    cJSON_AddStringToObject(object, "index", view->entries[i].index);
    cJSON_AddNumberToObject(object, "divisor", view->entries[i].divisor);
    cJSON_AddNumberToObject(object, "modulus", view->entries[i].modulus);
  }
}

static void describe_operands(cJSON *parent, const Routine *routine) {
  cJSON *list = cJSON_AddArrayToObject(parent, "operands");
  for (int i = 0; i < routine->operands.count; i++) {
    const Operand *operand = routine_operand(routine, i);
    const fnt_operand entry = launcher_operand(operand);
    cJSON *object = append(list, cJSON_CreateObject());
    cJSON_AddStringToObject(object, "name", operand->name);
    cJSON_AddStringToObject(object, "dtype", DTYPES[operand->dtype].torch);
    cJSON_AddItemToObject(object, "layout", cJSON_CreateIntArray(entry.dim, entry.rank));
    cJSON_AddNumberToObject(object, "span", entry.span);
    cJSON_AddNumberToObject(object, "period", entry.period);
    describe_picks(object, &operand->view);
    cJSON_AddBoolToObject(object, "is_4_bit", dtype_is_4_bit(operand->dtype));
    cJSON_AddBoolToObject(object, "is_tiled", operand->view.is_tiled);
    cJSON_AddBoolToObject(object, "is_scalar", operand->role == ROLE_SCALAR);
    cJSON_AddBoolToObject(object, "is_written", operand_is_written(operand));
    cJSON_AddBoolToObject(object, "is_gradient", operand->is_gradient);
    cJSON_AddBoolToObject(object, "is_statistic", operand->is_statistic);
    cJSON_AddNumberToObject(object, "node", operand->value);
    add_name(object, "twin", name_of(routine, operand->twin));
    add_name(object, "overwrites", name_of(routine, operand->overwrites));
    cJSON *strides = cJSON_AddArrayToObject(object, "tuned_strides");
    for (int n = 0; operand->has_strides && n < entry.rank; n++)
      append(strides, cJSON_CreateNumber((double)operand->strides[n]));
  }
}

static void describe_nodes(Arena *arena, cJSON *parent, const Graph *graph) {
  cJSON *list = cJSON_AddArrayToObject(parent, "nodes");
  for (NodeId id = 0; id < graph->nodes.count; id++) {
    const Node node = graph_node(graph, id);
    const Operation *operation = &OPERATIONS[node.op];
    cJSON *object = append(list, cJSON_CreateObject());
    const Reducer *reducer = operation->reducer;
    cJSON_AddStringToObject(object, "op", node_name(node));
    add_name(object, "function", operation->torch);
    add_name(object, "term", reducer && reducer->term != UNCHANGED ? OPERATIONS[reducer->term].torch : NULL);
    add_name(object, "rounds_to", node.op == OP_ROUND ? DTYPES[node.index].torch : NULL);
    cJSON_AddBoolToObject(object, "reduces", reducer != NULL);
    cJSON_AddItemToObject(object, "args", cJSON_CreateIntArray(node.args, operation->arity));
    cJSON_AddNumberToObject(object, "index", node.index);
    cJSON_AddNumberToObject(object, "width", node.width);
    cJSON_AddNumberToObject(object, "span", node.span);
    // As text, since JSON has no infinity or NaN.
    cJSON_AddStringToObject(object, "constant", number_text(arena, node.constant));
  }
}

static void add_dims(cJSON *object, const char *key, unsigned dims) {
  cJSON *list = cJSON_AddArrayToObject(object, key);
  for (int dim = 0; dim < MAX_DIMS; dim++) {
    if (dims >> dim & 1) append(list, cJSON_CreateNumber(dim));
  }
}

static void describe_over(cJSON *parent, Over over) {
  cJSON *object = cJSON_AddObjectToObject(parent, "over");
  add_dims(object, "dims", over.dims);
  add_dims(object, "free", over.free);
  cJSON_AddNumberToObject(object, "cut_dim", over.cut_dim);
  cJSON_AddNumberToObject(object, "runs", over.runs);
}

// The launcher's own structs, which launch.so takes as they are.
static void add_hex(Arena *arena, cJSON *parent, const char *key, const void *bytes, size_t size) {
  Text hex = {.arena = arena};
  for (size_t i = 0; i < size; i++) text_printf(&hex, "%02x", ((const unsigned char *)bytes)[i]);
  cJSON_AddStringToObject(parent, key, text_string(&hex));
}

static bool describe_kernels(Arena *arena, cJSON *parent, const Pass *pass, Archs archs, Files *files, Error *error) {
  fnt_operand *operands = NEW(arena, fnt_operand, pass->routine->operands.count);
  fnt_point *points = NEW(arena, fnt_point, pass->points.count);
  cJSON *names = cJSON_AddArrayToObject(parent, "cubins");
  for (int i = 0; i < pass->routine->operands.count; i++)
    operands[i] = launcher_operand(routine_operand(pass->routine, i));
  for (int i = 0; i < pass->points.count; i++) {
    const Choice *choice = &pass->points.items[i];
    points[i] = launcher_point(&choice->variant, &pass->ops[i].profile, sizes_rows(&choice->task.sizes));
    for (int n = 0; n < ACCESS_COUNT * archs.count; n++) {
      Cubin cubin;
      const char *source = module_source(arena, &pass->ops[i], &choice->variant, n / archs.count, TARGET_GPU);
      if (!compile_cubin(arena, source, archs.items[n % archs.count], &cubin, error)) return false;
      const char *name = arena_printf(arena, "%s.cubin", cubin.hash.hex);
      *PUSH(arena, files) = (File){.name = name, .bytes = cubin.bytes};
      append(names, cJSON_CreateString(name));
    }
  }
  add_hex(arena, parent, "launcher_operands", operands, pass->routine->operands.count * sizeof *operands);
  add_hex(arena, parent, "launcher_points", points, pass->points.count * sizeof *points);
  cJSON_AddNumberToObject(parent, "point_count", pass->points.count);
  return true;
}

static bool describe(Arena *arena, const Problem *problem, Choices choices, Archs archs, Files *files, Error *error) {
  int cuda_version = 0;
  if (choices.count > 0 && !least_driver(archs, &cuda_version, error)) return false;
  cJSON *root = json_own(arena, cJSON_CreateObject());
  cJSON_AddStringToObject(root, "name", problem->name);
  cJSON_AddItemToObject(root, "spec", json_copy_unplaced(problem->json));
  cJSON_AddItemToObject(root, "dims", cJSON_CreateStringArray(problem->dims, problem->rank));
  cJSON_AddItemToObject(root, "picked_dims", cJSON_CreateStringArray(problem->dims + problem->rank, problem->picked));
  describe_over(root, problem->over);
  cJSON_AddItemToObject(root, "archs", cJSON_CreateIntArray(archs.items, archs.count));
  cJSON_AddNumberToObject(root, "cuda_version", cuda_version);
  cJSON *points = cJSON_AddArrayToObject(root, "points"), *passes = cJSON_AddArrayToObject(root, "passes");
  for (int i = 0; i < problem->points.count; i++) append(points, sizes_json(problem, &problem->points.items[i]));
  describe_operands(root, &problem->written);
  for (int direction = 0; direction < problem->direction_count; direction++) {
    Pass pass;
    cJSON *object = append(passes, cJSON_CreateObject());
    if (!pass_from_choices(arena, problem, direction, choices, &pass, error) ||
        !describe_kernels(arena, object, &pass, archs, files, error))
      return false;
    describe_operands(object, pass.routine);
    describe_nodes(arena, object, &pass.routine->graph);
  }
  const char *text = json_text(arena, root, false);
  *PUSH(arena, files) = (File){.name = "description.json", .bytes = {text, strlen(text)}};
  return true;
}

bool export_torch(Arena *arena, const Problem *problem, Choices choices, Archs archs, const char *directory,
                  Error *error) {
  Files files = {0};
  for (const EmbeddedFile *file = EMBEDDED_FILES; file->path; file++) {
    const char *name = embedded_name(file, "templates/torch_op/");
    if (name) *PUSH(arena, &files) = (File){.name = name, .bytes = {file->text, file->size}};
  }
  // The description comes last, so that it never names a file that is not there.
  const char *package = arena_printf(arena, "%s/fntune_%s", directory, problem->name);
  if (!describe(arena, problem, choices, archs, &files, error) || !directory_make(package, error)) return false;
  for (const File *file = files.items; file < files.items + files.count; file++) {
    if (!file_write(arena_printf(arena, "%s/%s", package, file->name), file->bytes.data, file->bytes.size, error))
      return false;
  }
  return true;
}
