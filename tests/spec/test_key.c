// A key holds everything that changes the answer, and nothing else.

#include "schedule/source.h"
#include "specs.h"

#define ADALN                                                                                                      \
  "{'shape': '[B,T,D]', 'sizes': {'B': 2, 'T': 8, 'D': 256}, 'dtype': 'bf16', 'norm': 'layer', 'residual': true, " \
  "'gate': '[B,1,D]', 'weight': true}"

TEST(whatever_changes_the_answer_changes_the_key) {
  static const char *const changes[] = {
      "",
      "dtype=fp16",
      "weight.dtype=fp32",
      "y.dtype=fp32",
      "updated.dtype=fp32",
      "updated=false",
      "gate=[B,T,D]",
      "gate=[T,D]",
      "gate=[D]",
      "gate=[B,1,1]",
      "gate=[B,1,D/128]",
      "gate=[B,1,D%128]",
      "gate=[B,1,D/64]",
      "gate=[]",
      "gate={'shape': '[1]', 'dtype': 'fp32'}",
      "x.strides=[6144,768,1]",
      "residual.strides=[6144,768,1]",
      "y.strides=[6144,768,1]",
      "gate.strides=[1536,0,1]",
      "weight.strides=[2]",
      "eps=1e-6",
      "eps=1.0000001e-5",
      "eps=[]",
      "norm=rms|eps=1e-5",
      "weight_offset=1",
      "stats=true",
      "round=[]",
      "round=all",
      "round=['updated', 'normalized']",
      "in_place.y=x",
      "in_place.y=residual",
      "in_place.updated=residual",
      "batch_invariant=true",
      "space.threads=128",
      "space.threads=[128,256]",
      "space.rows=128",
      "space.schedule=streaming",
      "sizes.D=512",
      "sizes.T=16",
      "sizes.B=8|sizes.T=2",
      "quant={'dtype': 'int8', 'per': 'token'}",
      "quant={'dtype': 'int8', 'per': 128}",
      "quant={'dtype': 'fp8_e4m3', 'per': 128}",
  };
  const char *keys[COUNT_OF(changes)];
  for (int i = 0; i < COUNT_OF(changes); i++) {
    keys[i] = key_of(problem_of(ADALN, changes[i]), FORWARD);
    for (int j = 0; j < i; j++)
      EXPECT(strcmp(keys[i], keys[j]) != 0, "'%s' and '%s' share a key", changes[i], changes[j]);
  }
}

TEST(labels_checks_and_defaults_written_out_leave_the_key_alone) {
  static const char *const changes[] = {
      "name=other",
      "description=text",
      "$schema=fntune.json",
      "check.data.x.std=3",
      "backward=true",
      "gate=[B,D]",
      "weight=[1,1,D]",
      "eps=0.00001",
      "round=updated",
      "weight_offset=0",
      "x.strides=[2048,256,1]",
      "gate.strides=[256,999,1]",
      "y.dtype=bf16",
      "space={}",
      "sizes.T=[8,4096]",
      "shape=[2,8,256]|sizes=null",
      "shape=[N,S,C]|sizes={'C': 256, 'S': 8, 'N': 2}|gate=[N,1,C]",
  };
  const char *key = key_of(problem_of(ADALN, ""), FORWARD);
  FOR_EACH(change, changes)
  EXPECT(!strcmp(key_of(problem_of(ADALN, *change), FORWARD), key), "'%s' changes the key", *change);
}

TEST(order_and_temporaries_leave_the_key_alone) {
  const Problem *first = problem_of(formula_spec("u = a * w; v = tanh(b); z = u + v; y = rms_norm(z, 1e-5)"),
                                    "backward=true|space.rows=[1,2]");
  const Problem *second = problem_of(
      "{'outputs': {'z': true, 'y': true}, 'space': {'rows': [2, 1, 2]}, 'backward': ['w', 'b', 'a'], 'dtype': 'fp32', "
      "'shape': [2, 2, 12],"
      " 'formula': ['unused = exp(a)', 'late = tanh(b)', 'z = (a*w) + late', 'y = rms_norm(a * w + late, 0.00001)'],"
      " 'inputs': {'w': '[D]', 'b': true, 'a': true}}",
      "");
  assert_string_equal(key_of(first, FORWARD), key_of(second, FORWARD));
  assert_string_equal(key_of(first, BACKWARD), key_of(second, BACKWARD));
}

TEST(a_backward_key_holds_the_wanted_gradients_but_not_batch_invariance) {
  const Problem *all = problem_of(RMS, "backward=true");
  assert_string_not_equal(key_of(all, BACKWARD), key_of(all, FORWARD));
  assert_string_not_equal(key_of(all, BACKWARD), key_of(problem_of(RMS, "backward=x"), BACKWARD));
  assert_string_equal(key_of(all, BACKWARD), key_of(problem_of(RMS, "backward=true|batch_invariant=true"), BACKWARD));
}

// If this fails, every user's database has just lost its winners. Change the code back, not these.
TEST(keys_are_those_that_databases_hold) {
  assert_string_equal(key_of(problem_of(RMS, ""), FORWARD), "b56a59f48b931aeb83f9f3fb07037e23");
  assert_string_equal(key_of(problem_of(ADALN, "backward=true|stats=true"), BACKWARD),
                      "446653136f6b1e0ea5f8c3f5d526230c");
  assert_string_equal(key_of(problem_of(ADALN,
                                        "quant={'dtype': 'fp8_e4m3', 'per': "
                                        "128}|in_place.updated=residual|space.loads=early|batch_invariant=true"),
                             FORWARD),
                      "4d4fd804a26a66c624ac225fbc4b700d");
  assert_string_equal(key_of(problem_of(formula_spec("y = gelu(rotate_half(a, 4)) * k + index(T) ** 2"), ""), FORWARD),
                      "c2dfb86c28c9f4f01b9e8200112a808f");
}

static const char *random_flags(void) {
  static const char *const dtypes[] = {"fp16", "bf16", "fp32"}, *const norms[] = {"layer", "rms", "none"};
  static const char *const operands[] = {"x_scale", "gate", "residual", "weight", "bias", "scale", "shift"};
  static const char *const layouts[] = {"[D]", "[B,1,D]", "[B,T,D]", "[T,D]", "[B,T,1]", "[1]", "[B,T,D/32]", "[D%64]"};
  static const char *const extras[] = {
      "round=all",
      "round=[]",
      "round=['normalized', 'y']",
      "y.dtype=fp32",
      "x.strides=[8192,512,1]",
      "batch_invariant=true",
      "weight_offset=1",
      "eps=[]",
      "stats=true",
      "stats=true",
      "in_place.y=x",
      "updated=false",
      "space.vector=[4,8]",
      "x_scale=[]",
      "quant={'dtype': 'int8', 'per': 'token', 'sum': true, 'smooth': true, 'scale_dtype': 'fp16'}",
      "quant={'dtype': 'fp8_e4m3', 'per': 128, 'scale_strides': [8, 1, 16]}",
      "quant={'dtype': 'fp8_e5m2', 'per': 'tensor'}"};
  Text changes = {.arena = arena};
  text_printf(&changes, "dtype=%s", RANDOM_ITEM(dtypes));
  text_printf(&changes, "|norm=%s", RANDOM_ITEM(norms));
  FOR_EACH(operand, operands) {
    if (random_below(2)) text_printf(&changes, "|%s.shape=%s", *operand, RANDOM_ITEM(layouts));
    if (!random_below(8)) text_printf(&changes, "|%s.dtype=%s", *operand, RANDOM_ITEM(dtypes));
  }
  for (int i = 0; i < 2; i++) text_printf(&changes, "|%s", RANDOM_ITEM(extras));
  if (!strstr(text_string(&changes), "quant") && !strstr(text_string(&changes), "in_place"))
    text_put(&changes, "|backward=true");
  return text_string(&changes);
}

static const char *source_of(const Problem *problem, Direction direction) {
  KernelOp op;
  Variant variant;
  EXPECT_OK(kernel_op(arena, &problem->routines[direction], problem->points.items, &op, error));
  EXPECT_OK(variant_parse("persistent threads=32 rows=2 vector=4 grid=8", &variant, error));
  return module_source(arena, &op, &variant, ACCESS_PACKED, TARGET_GPU);
}

TEST(flags_and_their_printed_formula_have_the_same_keys_and_kernels) {
  enum { TRIES = 120 };
  int accepted = 0;
  for (int i = 0; i < TRIES; i++, arena_free(arena)) {
    const char *changes = random_flags();
    const Problem *flags = try_problem(RMS, changes);
    if (!flags) continue;
    accepted++;
    const Problem *formula = problem_of(as_formula(flags), "");
    for (int direction = 0; direction < flags->direction_count; direction++) {
      EXPECT(!strcmp(key_of(flags, direction), key_of(formula, direction)), "%s keys differ for %s",
             DIRECTION_NAMES[direction], changes);
      EXPECT(!strcmp(source_of(flags, direction), source_of(formula, direction)), "%s kernels differ for %s",
             DIRECTION_NAMES[direction], changes);
    }
  }
  assert_in_range(accepted, TRIES / 2, TRIES);
}
