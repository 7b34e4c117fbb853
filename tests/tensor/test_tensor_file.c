// Tensor files, and the sizes that they imply.

#include "../base/scratch.h"
#include "../reference/tensors.h"
#include "tensor/tensor_file.h"

static bool reads(const char *name, Bytes file, const Problem *problem, Tensors *tensors) {
  *tensors = (Tensors){0};
  return tensors_read(arena, scratch_file(name, file.data, file.size), problem, tensors, error);
}

static Bytes safetensors_file(const char *header, const void *data, size_t size) {
  Text file = {.arena = arena};
  text_append(&file, (const char *)&(uint64_t){strlen(header)}, sizeof(uint64_t));
  text_put(&file, json_bytes(header).data);
  text_append(&file, data, size);
  return (Bytes){file.bytes, file.length};
}

static const double INT64_LIMIT_OF_JSON = 0x1p53;

// Random bits, after the values that text is most likely to lose.
static Tensor awkward_tensor(const Problem *problem, const char *name) {
  static const double first[] = {-0.0, NAN, INFINITY, -INFINITY};
  const Tensor tensor = tensor_for(arena, routine_operand(&problem->written, routine_find(&problem->written, name)),
                                   problem->points.items);
  for (int64_t n = 0; n < tensor_count(&tensor); n++) {
    const double value = n < COUNT_OF(first) ? first[n] : dtype_decode(tensor.dtype, random_next(&random_state));
    set_element(&tensor, n, tensor.dtype == DTYPE_INT64 ? fmod(value, INT64_LIMIT_OF_JSON) : value);
  }
  return tensor;
}

TEST(every_dtype_comes_back_exactly_from_both_formats) {
  static const char *const files[] = {"data.json", "data.safetensors"};
  for (Dtype dtype = 0; dtype < DTYPE_COUNT; dtype++) {
    const Problem *problem = problem_of(
        RMS, arena_printf(arena, "sizes.D=%d|eps=[]|x.dtype=%s", dtype_is_4_bit(dtype) ? 6 : 7, DTYPES[dtype].name));
    Tensor items[] = {awkward_tensor(problem, "x"), awkward_tensor(problem, "weight"), awkward_tensor(problem, "eps")};
    FOR_EACH(file, files) {
      const char *path = scratch_path(*file);
      Tensors back = {0};
      EXPECT_OK(tensors_write(arena, path, &(Tensors){items, COUNT_OF(items), 0}, error) &&
                tensors_read(arena, path, problem, &back, error));
      FOR_EACH(written, items) {
        const Tensor *read = tensor_named(&back, written->name);
        assert_string_equal(integers_text(arena, read->shape, read->rank),
                            integers_text(arena, written->shape, written->rank));
        assert_memory_equal(read->elements, written->elements, tensor_bytes(written));
      }
    }
  }
}

TEST(another_programs_file_is_rounded_to_the_operands_dtype) {
  const struct {
    double x[2];
    uint16_t weight[2];
  } data = {{1.001, -257}, {0x3c01, 0xc000}};
  const char *header =
      "{'__metadata__': {'format': 'pt'}, 'mask': {'dtype': 'BOOL', 'shape': [0], 'data_offsets': [0, 0]},"
      " 'weight': {'dtype': 'F16', 'shape': [2], 'data_offsets': [16, 20]}, 'x': {'dtype': 'F64', 'shape': [1, 1, 2], "
      "'data_offsets': [0, 16]}}";
  Tensors tensors;
  EXPECT_OK(reads("in.safetensors", safetensors_file(header, &data, 20), problem_of(RMS, ""), &tensors));
  assert_memory_equal(tensor_named(&tensors, "x")->elements, ((uint16_t[]){0x3f80, 0xc380}), 4);
  assert_memory_equal(tensor_named(&tensors, "weight")->elements, ((uint16_t[]){0x3f80, 0xc000}), 4);
}

TEST(a_safetensors_file_cut_off_anywhere_is_refused) {
  const Problem *problem = problem_of(RMS, "");
  const Bytes whole = safetensors_file("{'x':{'dtype':'F32','shape':[2],'data_offsets':[0,8]}}", (float[]){1, 2}, 8);
  EXPECT_OK(reads("in.safetensors", whole, problem, &(Tensors){0}));
  for (size_t size = 0; size < whole.size; size++)
    expect_refusal(reads("in.safetensors", (Bytes){whole.data, size}, problem, &(Tensors){0}), "cut off");
}

TEST(a_header_that_does_not_fit_its_data_is_refused) {
  static const char *const cases[][2] = {
      {"[]", "expected an object"},
      {"{'x': 1}", "x: its dtype, missing"},
      {"{'x': {'dtype': 'C64', 'shape': [1], 'data_offsets': [0, 8]}}", "x: its dtype, C64"},
      {"{'x': {'dtype': 'F32', 'shape': [3], 'data_offsets': [0, 8]}}", "x: its data_offsets"},
      {"{'x': {'dtype': 'F32', 'shape': [2], 'data_offsets': [-4, 4]}}", "x: its data_offsets"},
      {"{'x': {'dtype': 'F32', 'shape': [2]}}", "x: its data_offsets"},
      {"{'x': {'dtype': 'F32', 'shape': [-1, -2], 'data_offsets': [0, 8]}}", "x: its shape"},
      {"{'x': {'dtype': 'F32', 'shape': [4294967296, 4294967296], 'data_offsets': [0, 0]}}", "x: its shape"},
      {"{'x': {'dtype': 'F32', 'shape': [1, 1, 1, 1, 1, 1, 1, 1, 2], 'data_offsets': [0, 8]}}", "x: its shape"},
  };
  FOR_EACH(sample, cases) {
    expect_refusal(
        reads("in.safetensors", safetensors_file((*sample)[0], (float[]){1, 2}, 8), problem_of(RMS, ""), &(Tensors){0}),
        (*sample)[1]);
  }
}

static bool finds_sizes(const char *json, Sizes *sizes) {
  const Problem *problem = problem_of(RMS, "weight=[B,1,D/2]");
  Tensors tensors;
  return reads("in.json", json_bytes(json), problem, &tensors) &&
         sizes_from_tensors(arena, problem, &tensors, "in.json", sizes, error);
}

TEST(sizes_come_from_the_tensors_whose_ones_may_be_absent) {
  Sizes sizes;
  EXPECT_OK(finds_sizes("{'x': {'shape': [1, 3, 4], 'repeat': [1, 2]}, 'weight': [[1, 2]]}", &sizes));
  assert_string_equal(integers_text(arena, sizes.of, sizes.rank), "[1, 3, 4]");
}

TEST(json_tensors_that_are_unsound_or_disagree_are_refused_by_name) {
  static const char *const cases[][2] = {
      {"{'x': [[1, 2],\n [3]]}", "x: line 2: its rows differ"},
      {"{'x': [1, [2]]}", "x: line 1: its rows differ"},
      {"{'x': [1, 'two']}", "x: line 1: expected a number"},
      {"{'x': [1, null]}", "x: line 1: expected a number"},
      {"{'x': [[[[[[[[[1]]]]]]]]]}", "limit of 8 dimensions"},
      {"{'x': {'shape': [1e6, 1e6], 'repeat': [1]}}", "has a limit"},
      {"{'x': [[[1, 2]]]}", "no tensor named 'weight'"},
      {"{'x': [[[1, 2]]], 'weight': [[1, 2]]}",
       "weight has shape [1, 2], which does not fit [B,1,D/2] with B=1 T=1 D=2"},
      {"{'x': [[[1, 2]]], 'weight': [[1]], 'grad_y': [1, 2]}", "grad_y has shape [2]"},
      {"{'x': [[[]]], 'weight': [[]]}", "D is 0"},
  };
  FOR_EACH(sample, cases) expect_refusal(finds_sizes((*sample)[0], &(Sizes){0}), (*sample)[1]);
  expect_refusal(tensors_check_path("in.npy", error), ".safetensors or .json");
}

TEST(an_empty_tensor_of_vast_sizes_is_not_written_as_json) {
  Tensor empty = {.name = "y", .rank = 3, .shape = {1LL << 40, 0, 4}, .elements = ""};
  expect_refusal(tensors_write(arena, scratch_path("out.json"), &(Tensors){&empty, 1, 1}, error), ".safetensors");
  EXPECT_OK(tensors_write(arena, scratch_path("out.safetensors"), &(Tensors){&empty, 1, 1}, error));
}
