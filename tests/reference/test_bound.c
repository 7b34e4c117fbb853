// The error bound must hold whatever fp32 arithmetic can give, and little else.

#include <float.h>

#include "../base/unit.h"
#include "reference/bound.h"

enum { TRIES = 3000 };

static Bound unary(Opcode op, Bound a) { return bound_apply((Node){.op = op}, (Bound[3]){a}); }
static Bound binary(Opcode op, Bound a, Bound b) { return bound_apply((Node){.op = op}, (Bound[3]){a, b}); }
static Bound between(double low, double high) { return (Bound){(low + high) / 2, low, high}; }
static bool is_exactly(Bound bound, double value) { return bound.low == value && bound.high == value; }
static float random_float(int octaves) {
  return (float)ldexp(random_between(-1, 1), random_below(2 * octaves + 1) - octaves);
}

static void expect_allowed(const char *what, Bound bound, double got) {
  EXPECT(bound_allows(bound, got), "%s gives %a, outside [%a, %a]", what, got, bound.low, bound.high);
}

TEST(a_product_and_sum_pass_fused_or_not) {
  for (int i = 0; i < TRIES; i++) {
    const float a = random_float(70), b = random_float(50), c = i % 2 ? -a * b : random_float(60);
    const Bound bound = binary(OP_ADD, binary(OP_MUL, bound_of(a), bound_of(b)), bound_of(c));
    expect_allowed("unfused", bound, a * b + c);
    expect_allowed("fused", bound, fmaf(a, b, c));
    assert_true(bound.high - bound.low <= 0x1p-22 * (fabsf(a * b) + fabsf(c)) + FLT_MIN);
  }
}

TEST(a_tiny_addend_may_break_a_products_tie) {
  for (int i = 0; i < TRIES; i++) {
    // Odd numbers whose product has 25 bits.
    const float a = (float)(4097 + 2 * random_below(800)), b = (float)(4097 + 2 * random_below(800));
    const float tiny = ldexpf(random_float(10), -45);
    const Bound product = binary(OP_MUL, bound_of(a), bound_of(b));
    expect_allowed("adding", bound_round(DTYPE_FP32, binary(OP_ADD, product, bound_of(tiny))), fmaf(a, b, tiny));
    expect_allowed("subtracting", bound_round(DTYPE_FP32, binary(OP_SUB, bound_of(tiny), product)), fmaf(-a, b, tiny));
    assert_true(is_exactly(bound_round(DTYPE_FP32, binary(OP_ADD, product, bound_of(0))), a * b));
  }
}

static float inverse_root(float v) { return 1 / sqrtf(v); }
static float sigmoid(float v) { return 1 / (1 + expf(-v)); }

TEST(the_c_librarys_functions_pass_but_not_an_answer_further_off) {
  static const struct {
    Opcode op;
    float (*in_fp32)(float);
  } functions[] = {{OP_SQRT, sqrtf}, {OP_RSQRT, inverse_root}, {OP_EXP, expf}, {OP_EXP2, exp2f},     {OP_LOG, logf},
                   {OP_LOG2, log2f}, {OP_TANH, tanhf},         {OP_ERF, erff}, {OP_SIGMOID, sigmoid}};
  FOR_EACH(function, functions) {
    for (int i = 0; i < TRIES; i++) {
      const float argument = random_float(8), got = function->in_fp32(argument);
      const Bound bound = unary(function->op, bound_of(argument));
      expect_allowed(OPERATIONS[function->op].name, bound, got);
      if (isnormal(got / 16))
        assert_false(bound_allows(bound, got * (1 + 0x1p-19)) || bound_allows(bound, got * (1 - 0x1p-19)));
    }
  }
}

TEST(every_rule_covers_the_inside_of_its_arguments_intervals) {
  for (Opcode op = 0; op < OP_COUNT; op++) {
    if (OPERATIONS[op].rule == RULE_SPECIAL) continue;
    for (int i = 0; i < TRIES; i++) {
      Bound arguments[3];
      double inside[3];
      // Halves, so that zeros and ties are common.
      for (int j = 0; j < 3; j++) {
        inside[j] = random_below(9) / 2.0 - 2;
        const double low = inside[j] - random_below(3) / 2.0;
        arguments[j] = between(low, inside[j] + random_below(3) / 2.0);
      }
      const Bound bound = bound_apply((Node){.op = op}, arguments);
      EXPECT(bound_allows(bound, OPERATIONS[op].value(inside)),
             "%s of %g in [%g, %g] and %g in [%g, %g] is outside [%g, %g]", OPERATIONS[op].name, inside[0],
             arguments[0].low, arguments[0].high, inside[1], arguments[1].low, arguments[1].high, bound.low,
             bound.high);
    }
  }
}

TEST(a_shared_divisor_passes_divided_or_multiplied) {
  for (int i = 0; i < TRIES; i++) {
    const float a = random_float(20), b = random_float(20);
    const Bound bound = bound_apply((Node){.op = OP_DIV_BY_RECIPROCAL},
                                    (Bound[3]){bound_of(a), bound_of(b), binary(OP_DIV, bound_of(1), bound_of(b))});
    expect_allowed("multiplying", bound, a * (1 / b));
    expect_allowed("dividing", bound_round(DTYPE_BF16, bound), dtype_round(DTYPE_BF16, a / b));
  }
}

TEST(exact_results_stay_exact) {
  assert_true(is_exactly(binary(OP_ADD, binary(OP_MUL, bound_of(1.5), bound_of(3)), bound_of(0.25)), 4.75));
  assert_true(is_exactly(binary(OP_DIV, bound_of(6), bound_of(3)), 2));
  assert_true(is_exactly(unary(OP_EXP2, bound_of(-20)), 0x1p-20));
  assert_true(is_exactly(unary(OP_LOG2, bound_of(1024)), 10));
  assert_true(is_exactly(unary(OP_TANH, bound_of(0)), 0));
  assert_true(is_exactly(binary(OP_EQ, bound_of(2), bound_of(2)), 1));
  assert_true(is_exactly(bound_round(DTYPE_INT8, bound_of(2.5)), 2));
}

TEST(either_side_passes_only_where_the_error_could_tip_it) {
  const Bound tipping = bound_round(DTYPE_INT8, between(2.4999, 2.5001));
  assert_true(tipping.low == 2 && tipping.high == 3);
  assert_true(is_exactly(bound_round(DTYPE_INT8, between(2.5001, 3.4999)), 3));
  assert_true(is_exactly(binary(OP_LT, between(0, 1), between(2, 3)), 1));
  assert_true(is_exactly(binary(OP_EQ, between(0, 1), between(2, 3)), 0));
  assert_true(unary(OP_SQUARE, between(-1, 2)).low == 0);
}

TEST(nan_passes_only_where_it_could_arise) {
  const Bound must_be_nan = unary(OP_SQRT, bound_of(-1)), may_be_nan = unary(OP_SQRT, between(-1e-9, 1e-9));
  assert_false(bound_allows(between(-1, 1), NAN) || bound_allows(between(-1, 1), INFINITY) ||
               bound_allows(bound_of(INFINITY), NAN));
  assert_true(bound_allows(must_be_nan, NAN) && !bound_allows(must_be_nan, 0) && !bound_allows(must_be_nan, INFINITY));
  assert_true(bound_allows(may_be_nan, NAN) && bound_allows(may_be_nan, 0));
  assert_false(bound_allows(binary(OP_MAX, must_be_nan, bound_of(1)), 1));
  assert_true(is_exactly(bound_round(DTYPE_INT8, must_be_nan), 0));
  assert_true(bound_allows(bound_round(DTYPE_FP8_E4M3, may_be_nan), NAN));
  assert_true(is_exactly(bound_apply((Node){.op = OP_WHERE}, (Bound[3]){bound_of(0), must_be_nan, bound_of(5)}), 5));
}

static Bound random_bound(void) {
  static const double specials[] = {0, -0.0, INFINITY, -INFINITY, NAN, FLT_MAX};
  const double middle = random_below(8) ? random_float(40) : specials[random_below(COUNT_OF(specials))];
  if (isinf(middle) && random_below(2)) return (Bound){1, -INFINITY, INFINITY};
  if (!isfinite(middle) || random_below(2)) return bound_of(middle);
  return (Bound){middle, middle - fabsf(random_float(40)), middle + fabsf(random_float(40))};
}

static bool is_same(double a, double b) { return a == b || (isnan(a) && isnan(b)); }

TEST(a_step_over_many_values_gives_what_it_gives_each) {
  static const Opcode ops[] = {OP_ADD, OP_SUB, OP_MUL, OP_SQUARE, OP_DIV};
  FOR_EACH(op, ops) {
    for (int i = 0; i < TRIES; i++) {
      const Bound each[] = {random_bound(), random_bound()}, shared = random_bound();
      Bound got[COUNT_OF(each)];
      bound_apply_each((Node){.op = *op}, (Stream[]){{each, 1}, {&shared, 0}}, COUNT_OF(each), got);
      for (int n = 0; n < COUNT_OF(each); n++) {
        const Bound want = binary(*op, each[n], shared);
        EXPECT(is_same(got[n].value, want.value) && is_same(got[n].low, want.low) && is_same(got[n].high, want.high),
               "%s gives [%a, %a], not [%a, %a]", OPERATIONS[*op].name, got[n].low, got[n].high, want.low, want.high);
      }
    }
  }
}

TEST(merged_moments_may_round_a_lone_term_but_not_zeros) {
  BoundSum sum = {0};
  bound_sum_add(&sum, bound_of(0));
  assert_true(is_exactly(bound_sum_result(&sum, MERGED_ROW_SUM), 0));
  bound_sum_add(&sum, bound_of(1));
  assert_true(bound_allows(bound_sum_result(&sum, MERGED_ROW_SUM), 1 + 0x1p-17));
  assert_false(bound_allows(bound_sum_result(&sum, MERGED_ROW_SUM), 1 + 0x1p-16));
}

static Bound bound_of_sum(const float *terms, int count) {
  BoundSum sum = {0};
  for (int i = 0; i < count; i++) bound_sum_add(&sum, bound_of(terms[i]));
  return bound_sum_result(&sum, ROW_SUM);
}

// As a block does: each thread adds every `threads`-th term, and then a tree adds the threads.
static float sum_by_threads(const float *terms, int count, int threads) {
  float totals[MAX_BLOCK_THREADS] = {0};
  for (int i = 0; i < count; i++) totals[i % threads] += terms[i];
  for (int half = threads / 2; half > 0; half /= 2) {
    for (int i = 0; i < half; i++) totals[i] += totals[i + half];
  }
  return totals[0];
}

TEST(a_sum_passes_in_any_blocks_order_but_not_with_a_term_dropped) {
  float terms[4096];
  for (int i = 0; i < 30; i++) {
    FOR_EACH(term, terms) *term = (float)random_between(0.5, 2) * (i % 2 && random_below(2) ? -1.0F : 1.0F);
    const Bound bound = bound_of_sum(terms, COUNT_OF(terms));
    for (int threads = 128; threads <= MAX_BLOCK_THREADS; threads *= 2)
      expect_allowed("the sum", bound, sum_by_threads(terms, COUNT_OF(terms), threads));
    assert_false(bound_allows(bound, sum_by_threads(terms, COUNT_OF(terms) - 1, 128)));
  }
}

TEST(sums_of_zeros_and_infinities_are_exact) {
  assert_true(is_exactly(bound_of_sum((float[]){0, 0.1F, 0}, 3), 0.1F));
  assert_true(is_exactly(bound_of_sum((float[]){1, INFINITY, 2}, 3), INFINITY));
  const Bound cancelled = bound_of_sum((float[]){-INFINITY, INFINITY, 2}, 3);
  assert_true(bound_allows(cancelled, NAN) && !bound_allows(cancelled, 2));
}
