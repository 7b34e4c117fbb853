// What must hold of each parser on any bytes: a refusal is bad input and names the file, and what is accepted can be
// used, and reads the same when it is written back. A breach aborts.
#pragma once

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/words.h"
#include "reference/run.h"
#include "schedule/source.h"
#include "spec/spec.h"
#include "store/dump.h"
#include "tensor/safetensors.h"
#include "tensor/tensor_file.h"
#include "tensor/tensor_json.h"

#define REQUIRE(condition, ...) \
  do {                          \
    if (condition) break;       \
    notify(__VA_ARGS__);        \
    abort();                    \
  } while (0)

// Larger inputs would only make the fuzzer slow.
enum { MOST_FUZZED_ELEMENTS = 4096 };

static bool accepted(bool done, const char *path, const Error *error) {
  REQUIRE(done || (error->status == STATUS_INPUT && strncmp(error->message, path, strlen(path)) == 0),
          "a refusal with status %d: %s", error->status, error->message);
  return done;
}

static bool parse_spec(Arena *arena, Bytes text, Strings overrides, Problem *problem, Error *error) {
  return spec_parse(arena, &(SpecText){"op.json", ".", text}, overrides, problem, error);
}

static Problem parse_good_spec(Arena *arena, const char *text) {
  Problem problem;
  Error error;
  REQUIRE(parse_spec(arena, (Bytes){text, strlen(text)}, (Strings){0}, &problem, &error), "%s\n%s", error.message,
          text);
  return problem;
}

static void require_same_keys(Arena *arena, const Problem *problem, const char *text) {
  const Problem again = parse_good_spec(arena, text);
  for (Direction direction = 0; (int)direction < problem->direction_count; direction++) {
    const Hash key = task_key(&(Task){problem, direction, problem->points.items[0]});
    const Hash other = task_key(&(Task){&again, direction, again.points.items[0]});
    REQUIRE(strcmp(key.hex, other.hex) == 0, "this reads as another op: %s", text);
  }
}

static void use_problem(Arena *arena, const Problem *problem) {
  require_same_keys(arena, problem, problem_spec(arena, problem).text.data);
  require_same_keys(arena, problem, json_text(arena, problem_as_formula(arena, problem), false));
  for (int direction = 0; direction < problem->direction_count; direction++) {
    KernelOp op;
    Error error;
    accepted(kernel_op(arena, &problem->routines[direction], problem->points.items, &op, &error), "", &error);
  }
}

static void try_spec(Arena *arena, Bytes text, Strings overrides) {
  Problem problem, varied;
  Error error;
  if (!accepted(parse_spec(arena, text, overrides, &problem, &error), overrides.count ? "" : "op.json:", &error))
    return;
  use_problem(arena, &problem);
  const Variations variations = problem_variations(arena, &problem);
  accepted(parse_spec(arena, text, variations.items[variations.count - 1], &varied, &error), "", &error);
}

// After the JSON come `--set` assignments, each after a form feed. Mutating those seldom breaks the syntax.
static void fuzz_spec(Arena *arena, Bytes input) {
  char *json = arena_copy(arena, input.data, input.size), *rest = json;
  Strings overrides = {0};
  for (strsep(&rest, "\f"); rest;) *PUSH(arena, &overrides) = strsep(&rest, "\f");
  try_spec(arena, (Bytes){json, overrides.count ? strlen(json) : input.size}, overrides);
}

// The input is the lines of a formula over the names that the shipped configs use, and assigns `y`.
static void fuzz_formula(Arena *arena, Bytes input) {
  static const char *const inputs[][2] = {{"x", "[B,T,D]"},    {"residual", "[B,T,D]"}, {"weight", "[D]"},
                                          {"gate", "[B,1,D]"}, {"scale", "[B,T,1]"},    {"shift", "[B,T,D/4]"},
                                          {"cos", "[T,D%8]"},  {"sin", "[1]"},          {"eps", "[]"}};
  cJSON *spec = json_own(arena, cJSON_Parse("{\"shape\": [2, 2, 256], \"dtype\": \"bf16\", \"outputs\": {\"y\": {}}}"));
  cJSON *declared = cJSON_AddObjectToObject(spec, "inputs");
  for (int i = 0; i < COUNT_OF(inputs); i++) {
    if (strstr(input.data, inputs[i][0])) cJSON_AddStringToObject(declared, inputs[i][0], inputs[i][1]);
  }
  cJSON_AddStringToObject(spec, "formula", input.data);
  cJSON_AddBoolToObject(spec, "backward", input.size % 2 == 1);
  const char *text = json_text(arena, spec, false);
  try_spec(arena, (Bytes){text, strlen(text)}, (Strings){0});
}

static bool same_tensor(const Tensor *a, const Tensor *b) {
  bool same = b && tensor_count(a) == tensor_count(b);
  for (int64_t i = 0; same && i < tensor_count(a); i++) {
    const double value = dtype_load(a->dtype, a->elements, i), other = dtype_load(b->dtype, b->elements, i);
    same = value == other || (isnan(value) && isnan(other));
  }
  return same;
}

static void fuzz_tensors(Arena *arena, const char *path, Bytes input, Bytes (*write)(Arena *, const Tensors *)) {
  static Arena lasting;
  static Problem problem;
  if (!problem.json)
    problem = parse_good_spec(
        &lasting,
        "{\"shape\": [2, 4], \"dtype\": \"bf16\", \"norm\": \"rms\", \"eps\": \"[]\", \"backward\": true,"
        " \"weight\": {\"dtype\": \"fp8_e4m3\", \"shape\": \"[D/2]\"}, \"gate\": {\"dtype\": \"int8\", "
        "\"shape\": \"[M,1]\"}}");
  Tensors tensors = {0}, again = {0};
  Sizes sizes;
  Error error;
  if (!accepted(tensors_parse(arena, path, input, &problem, &tensors, &error), path, &error) ||
      !accepted(sizes_from_tensors(arena, &problem, &tensors, path, &sizes, &error), path, &error) ||
      sizes_rows(&sizes) * sizes_columns(&sizes) > MOST_FUZZED_ELEMENTS || sizes_columns(&sizes) > MOST_FUZZED_ELEMENTS)
    return;
  REQUIRE(tensors_parse(arena, path, write(arena, &tensors), &problem, &again, &error), "%s", error.message);
  for (const Tensor *tensor = tensors.items; tensor < tensors.items + tensors.count; tensor++)
    REQUIRE(same_tensor(tensor, tensors_find(&again, tensor->name)), "%s reads back changed", tensor->name);
  for (int direction = 0; direction < DIRECTION_COUNT; direction++)
    reference_run(arena, &problem.routines[direction], &sizes, &tensors);
}

// An input that starts as JSON is a header, a NUL and the data. It gets the right length, so that it can grow.
static void fuzz_safetensors(Arena *arena, Bytes input) {
  const uint64_t length = strlen(input.data);
  if (*input.data == '{' && length < input.size) {
    Text file = {.arena = arena};
    text_append(&file, (const char *)&length, sizeof length);
    text_put(&file, input.data);
    text_append(&file, input.data + length + 1, input.size - length - 1);
    input = (Bytes){file.bytes, file.length};
  }
  fuzz_tensors(arena, "in.safetensors", input, tensors_to_safetensors);
}

static void fuzz_json_tensors(Arena *arena, Bytes input) { fuzz_tensors(arena, "in.json", input, tensors_to_json); }

static bool dump_again(Arena *arena, Bytes text, Bytes *printed, Error *error) {
  Store *store;
  Contents contents = {0};
  if (!store_open_text(arena, "winners.txt", text, &store, error) ||
      !contents_read(store, arena, true, &contents, error))
    return false;
  *printed = dump_print(arena, &(Dump){.folder = dump_folder(arena, "winners.txt"), .full = true}, &contents);
  return true;
}

static void fuzz_dump(Arena *arena, Bytes input) {
  Bytes first, second;
  Error error;
  if (!accepted(dump_again(arena, input, &first, &error), "winners.txt", &error)) return;
  REQUIRE(dump_again(arena, first, &second, &error), "%s\n%s", error.message, first.data);
  REQUIRE(strcmp(first.data, second.data) == 0, "%s\nreads back as\n%s", first.data, second.data);
}

static void fuzz(const char *target, const void *data, size_t size) {
  static const char *const names[] = {"spec", "formula", "safetensors", "json_tensors", "dump"};
  static void (*const targets[])(Arena *, Bytes) = {fuzz_spec, fuzz_formula, fuzz_safetensors, fuzz_json_tensors,
                                                    fuzz_dump};
  const int index = word_index(target, names, COUNT_OF(names));
  REQUIRE(index >= 0, "there is no target named %s", target);
  Arena arena = {0};
  targets[index](&arena, (Bytes){arena_copy(&arena, data, size), size});
  arena_free(&arena);
}
