// Rows over any dimensions: `over`, `free`, group norms and `activation`.

#include "specs.h"

#define IMAGE "'shape': '[N,C,H,W]', 'sizes': {'N': 2, 'C': 12, 'H': 5, 'W': 7}, 'dtype': 'bf16'"
#define GROUP "{" IMAGE ", 'norm': 'group', 'groups': 4, 'affine': true}"
#define PRODUCT "'inputs': {'x': true, 'w': '[C]'}, 'formula': 'y = x * w', 'outputs': {'y': true}"
#define BY_FORMULA "{" IMAGE ", 'over': '[C/4,H,W]', " PRODUCT "}"
#define AS_LAYER "norm=layer|groups=null|"

static const char *group_key(const char *changes) { return key_of(problem_of(GROUP, changes), FORWARD); }

TEST(usual_spellings_mean_the_plain_ones) {
  static const char *const pairs[][2] = {
      {"norm=GroupNorm", ""},
      {"norm=group_norm", ""},
      {"groups='4'", ""},
      {"eps=1e-5|weight=[C]|bias=[1,C,1,1]", ""},
      {AS_LAYER "over=[C/4,H,W]", ""},
      {AS_LAYER "over=[W,C/4,H]", ""},
      {AS_LAYER "over=(C / 4, H, W)", ""},
      {AS_LAYER "over=['C/4', 'H', 'W']", ""},
      {AS_LAYER "Over=C/4 H W", ""},
      {AS_LAYER "over=[C,H,W]", "groups=1"},
      {AS_LAYER "over=C", AS_LAYER "over=[C]"},
      {"over=null|free=null|activation=null", ""},
      {"free=[]|activation=none", ""},
      {"free=['W', 'H']", "free=[H,W]"},
      {"free=[N,H,W]", "free=[H,W]"},
      {"activation=SiLU", "activation=silu"},
      {"activation=swish", "activation=silu"},
      {"activation=gelu_pytorch_tanh", "activation=gelu_tanh"},
  };
  FOR_EACH(pair, pairs)
  EXPECT(!strcmp(group_key((*pair)[0]), group_key((*pair)[1])), "'%s' is not '%s'", (*pair)[0], (*pair)[1]);
}

TEST(the_default_row_written_out_leaves_the_key_alone) {
  assert_string_equal(key_of(problem_of(RMS, "over=[D]"), FORWARD), key_of(problem_of(RMS, ""), FORWARD));
  assert_string_not_equal(key_of(problem_of(RMS, "free=[D]"), FORWARD), key_of(problem_of(RMS, ""), FORWARD));
}

static const char *const DIFFERENT[] = {
    "",
    "groups=2",
    "groups=1",
    "groups=12",
    "free=[H]",
    "free=[W]",
    "free=[H,W]",
    "shape=[N,H,W,C]",
    "weight=[N,C]",
    "weight=[H,W]",
    "weight=[W]",
    "stats=true",
    "activation=silu",
    "activation=gelu",
    "activation=gelu_tanh",
    "activation=relu",
    "activation=silu|round=all|residual=true|scale=[N,C]",
    "quant={'dtype': 'int8', 'per': 'token', 'smooth': true, 'sum': true}",
    AS_LAYER "over=[C]",
    AS_LAYER "over=[H,W]",
    AS_LAYER "over=[N,H,W]",
    AS_LAYER "over=[N,C,H,W]",
    AS_LAYER "over=[C,H/5,W]",
    AS_LAYER "over=[W]",
    AS_LAYER "free=[W]",
};

TEST(whatever_changes_the_row_changes_the_key) {
  for (int i = 0; i < COUNT_OF(DIFFERENT); i++) {
    for (int j = 0; j < i; j++) {
      EXPECT(strcmp(group_key(DIFFERENT[i]), group_key(DIFFERENT[j])) != 0, "'%s' and '%s' share a key", DIFFERENT[i],
             DIFFERENT[j]);
    }
  }
}

TEST(the_spec_that_is_shown_has_the_same_keys) {
  FOR_EACH(change, DIFFERENT) {
    const Problem *flags =
        problem_of(GROUP, arena_printf(arena, "%s|backward=%s", *change, strstr(*change, "quant") ? "false" : "true"));
    const Problem *formula = problem_of(as_formula(flags), "");
    for (int direction = 0; direction < flags->direction_count; direction++)
      EXPECT(!strcmp(key_of(formula, direction), key_of(flags, direction)), "%s", as_formula(flags));
  }
}

// If this fails, every user's database has just lost its winners. Change the code back, not these.
TEST(keys_are_those_that_databases_hold) {
  const Problem *problem = problem_of(GROUP, "free=[H,W]|activation=silu|stats=true|backward=true");
  assert_string_equal(key_of(problem, FORWARD), "484ccd8c028de412d1c378cb476ee29a");
  assert_string_equal(key_of(problem, BACKWARD), "3de0f5951f57291064e14ae01c95366c");
}

TEST(operands_have_the_layouts_of_the_row) {
  static const char *const cases[][3] = {
      {"", "weight", "[C]"},
      {"gate=true", "gate", "[C]"},
      {"quant={'dtype': 'int8', 'per': 'token', 'smooth': true}", "smooth", "[C]"},
      {"quant={'dtype': 'int8', 'per': 'token'}", "y_scale", "[N,4,1,1]"},
      {"stats=true", "rstd", "[N,4,1,1]"},
      {"stats=true|shape=[N,H,W,C]", "mean", "[N,1,1,4]"},
      {AS_LAYER "stats=true|over=[N,H,W]", "rstd", "[1,C,1,1]"},
      {AS_LAYER "over=[W]", "weight", "[C]"},
      {AS_LAYER "free=[W]", "weight", "[W]"},
  };
  FOR_EACH(item, cases) {
    const Problem *problem = problem_of(GROUP, (*item)[0]);
    const Operand *operand = routine_operand(&problem->written, routine_find(&problem->written, (*item)[1]));
    assert_string_equal(view_text(arena, &operand->view, problem->dims), (*item)[2]);
  }
}

TEST(the_activation_comes_after_shift_and_ahead_of_quant) {
  const char *shown = as_formula(problem_of(RMS, "shift=true|activation=relu|quant={'dtype': 'int8', 'per': 'token'}"));
  EXPECT(strstr(shown, " = relu(rms_norm(x, 1e-06) * weight + shift)") && strstr(shown, "amax("), "%s", shown);
}

static void expect_refused(const char *json, const char *changes, const char *cause) {
  EXPECT(!try_problem(json, changes), "'%s' is accepted", changes);
  EXPECT(error->status == STATUS_INPUT && strstr(error->message, cause), "'%s': %s", changes, error->message);
}

TEST(a_bad_row_is_refused_with_its_cause) {
  static const char *const cases[][2] = {
      {"groups=5", "C is 12, which does not divide into 5"},
      {"sizes.C=[12,14]", "C is 14"},
      {"groups=0", "groups: 0 is below 1"},
      {"groups=1.5", "whole number"},
      {"groups=null", "needs \"groups\""},
      {"norm=layer", "without \"norm\": \"group\""},
      {"over=[H,W]", "a group norm has its own row"},
      {"shape=[C,N,H,W]", "named C after the first"},
      {"shape=[2,12,5,7]|sizes=null", "named C"},
      {"free=[C]", "cut cannot be free"},
      {"free=[Z]", "'Z' is no dimension"},
      {"free=[H,H]", "H twice"},
      {"free=true", "expected a list of dimensions"},
      {"activation=tanh", "unknown word 'tanh'"},
      {"sizes.H=1048576|sizes.W=1048576", "2^40"},
      {AS_LAYER "over=[]", "at least one dimension"},
      {AS_LAYER "over=[c]", "'c' is no dimension"},
      {AS_LAYER "over=[1,2]", "'1' is no dimension"},
      {AS_LAYER "over=1", "expected a list of dimensions"},
      {AS_LAYER "over=[C,C/2]", "C twice"},
      {AS_LAYER "over=[C/2,H/5]", "only one dimension can be cut"},
      {AS_LAYER "over=[C/0]", "cut as in C/32"},
      {AS_LAYER "over=[C%4]", "cut as in C/32"},
      {AS_LAYER "over=[C/G]", "cut as in C/32"},
      {AS_LAYER "over=[H/2]", "H is 5"},
      {AS_LAYER "over=[H,W]|shape=[N,K,H,W]|sizes.C=null|sizes.K=3", "weight needs a layout"},
  };
  FOR_EACH(item, cases) expect_refused(GROUP, (*item)[0], (*item)[1]);
  assert_non_null(try_problem(GROUP, "groups=12|sizes.H=1048576|sizes.W=1048576"));
}

TEST(what_a_spatial_row_rules_out_is_refused_with_its_cause) {
  static const char *const cases[][2] = {
      {"formula=y = x * w * sum(x, 7)", "group widths"},
      {"quant={'dtype': 'int8', 'per': 7}", "group widths"},
      {"formula=y = rotate_half(x) * w", "rotations"},
      {"formula=y = rotate_pairs(x) * w", "rotations"},
      {"inputs.w=[W/7]", "'/'"},
      {"inputs.w=[W%7]", "'%'"},
      {"batch_invariant=true", "batch_invariant"},
      {"formula=y = x * sum(w)", "does not vary along H"},
      {"formula=y = x * layer_norm(w * index(H), 1)", "does not vary along W"},
      {"formula=['y = x', 'z = w * 2']|outputs.z=true", "the output z varies over only part of the row"},
      {"groups=4", "beside \"formula\""},
      {"activation=silu", "beside \"formula\""},
  };
  FOR_EACH(item, cases) expect_refused(BY_FORMULA, (*item)[0], (*item)[1]);
  expect_refused(RMS, "free=[D]|gate=[D/128]", "'/'");
  expect_refused(RMS, "free=[D]|batch_invariant=true", "batch_invariant");
  assert_non_null(try_problem(RMS, "over=[D]|gate=[D/128]|batch_invariant=true"));
}
