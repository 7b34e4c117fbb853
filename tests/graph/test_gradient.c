// Derivatives against finite differences of the reference, and against PyTorch's choices where there is no slope.

#include "../reference/tensors.h"
#include "reference/evaluate.h"

// fp32 holds each input plus or minus this exactly.
static const double STEP = 0x1p-20;

// An operation that is missing here fails the first test. formula_spec gives the inputs' layouts.
static const char *const SAMPLES[OP_COUNT][12] = {
    [OP_ADD] = {"a + b", "a + a", "a + w", "r + m", "g + h", "s + k"},
    [OP_SUB] = {"a - b", "r - a", "t - g"},
    [OP_MUL] = {"a * b", "a * a", "a * m", "g * h", "k * r", "s * r", "a * index(T) * index(D) * D"},
    [OP_DIV] = {"a / p", "a / e", "r / p", "g / e", "a / 3", "a / 4", "a / s", "a / D"},
    [OP_NEG] = {"-a", "-g"},
    [OP_POW] = {"a ** 2", "a ** 3", "a ** 6", "a ** 0", "p ** -1", "p ** -3", "p ** 0.5", "p ** -0.5", "p ** 1.5",
                "e ** -0.3"},
    [OP_LT] = {"(a < b) * c"},
    [OP_LE] = {"(a <= b) * c"},
    [OP_GT] = {"(a > w) * a"},
    [OP_GE] = {"(a >= r) * c"},
    [OP_EQ] = {"(floor(a) == floor(b)) * c"},
    [OP_NE] = {"(floor(a) != floor(b)) * c"},
    [OP_ABS] = {"abs(a)"},
    [OP_SQRT] = {"sqrt(p)"},
    [OP_RSQRT] = {"rsqrt(p)"},
    [OP_EXP] = {"exp(a)"},
    [OP_EXP2] = {"exp2(a)"},
    [OP_LOG] = {"log(p)"},
    [OP_LOG2] = {"log2(p)"},
    [OP_LOG1P] = {"log1p(p)"},
    [OP_EXPM1] = {"expm1(a)"},
    [OP_SIN] = {"sin(3 * a)"},
    [OP_COS] = {"cos(3 * a)"},
    [OP_TANH] = {"tanh(a)"},
    [OP_ERF] = {"erf(a)"},
    [OP_SIGMOID] = {"sigmoid(a)"},
    [OP_SILU] = {"silu(a)", "silu(g) * a"},
    [OP_GELU] = {"gelu(a)"},
    [OP_GELU_TANH] = {"gelu_tanh(a)"},
    [OP_RELU] = {"relu(a)"},
    [OP_SOFTPLUS] = {"softplus(a)"},
    [OP_FLOOR] = {"floor(a) * a"},
    [OP_CEIL] = {"ceil(a) * a"},
    [OP_TRUNC] = {"trunc(a) * a"},
    [OP_NEAREST] = {"round(a) * a"},
    [OP_SIGN] = {"sign(a) * a"},
    [OP_DETACH] = {"detach(floor(a)) * a"},
    [OP_MIN] = {"min(a, b)", "min(r, a)", "min(g, h)", "min(a, 0.5)"},
    [OP_MAX] = {"max(a, b)", "max(a, w)", "max(h, r)", "max(0.5, a)"},
    [OP_CLAMP] = {"clamp(a, b, c)", "clamp(a, -e, e)", "clamp(g, -1, p)"},
    [OP_WHERE] = {"where(a > 0, b, c)", "where(a > 0, r, g)", "where(r > 0, a, w)", "where(floor(a), r, s)"},
    [OP_SUM] = {"sum(a)", "sum(a, 4)", "sum(a, D)", "sum(g)", "sum(g, 6)", "sum(w)", "sum(k) * a",
                "sum(a, 2) * sum(b, 3)"},
    [OP_MEAN] = {"mean(a)", "mean(a, 3)", "mean(h)", "mean(g, 4)", "mean(mean(a, 2), 6) * b"},
    [OP_AMAX] = {"amax(a)", "amax(a, 4)", "amax(a, 1)", "amax(g)", "amax(g, 2)", "amax(h, 6)", "amax(r)", "amax(k)"},
    [OP_REDUCE_MIN] = {"min(a)", "min(a, width=4)", "min(g)", "min(h, width=6)", "a - min(a * w)"},
    [OP_REDUCE_MAX] = {"max(a)", "max(a, width=3)", "max(h)", "max(g, width=4)", "max(k)", "exp(a - max(a))"},
    [OP_LOGSUMEXP] = {"logsumexp(a)", "logsumexp(a, 4)", "logsumexp(g)", "logsumexp(r)", "a - logsumexp(a * w)"},
    [OP_SOFTMAX] = {"softmax(a)", "softmax(a * r, width=6)", "softmax(where(index(D) > 2, a, -inf))"},
    [OP_LOG_SOFTMAX] = {"log_softmax(a)", "log_softmax(a, 3)", "sum(where(index(D) == 2, log_softmax(a), 0))"},
    [OP_LAYER_NORM] = {"layer_norm(a, 1e-5)", "layer_norm(a, 0)", "layer_norm(a, e)", "layer_norm(w, s)",
                       "layer_norm(a, e) * r", "sum(layer_norm(a, e) ** 3)", "sum(layer_norm(a, e), 4)",
                       "layer_norm(a, e, width=4)"},
    [OP_RMS_NORM] = {"rms_norm(a, 1e-6)", "rms_norm(a, e)", "rms_norm(k, s)", "rms_norm(a, mean(p))",
                     "sum(rms_norm(a, e))", "rms_norm(a, e, width=6) * w"},
    [OP_ROTATE_PAIRS] = {"rotate_pairs(a)", "rotate_pairs(k) * a", "sum(rotate_pairs(a), 3)"},
    [OP_ROTATE_HALF] = {"rotate_half(a)", "rotate_half(a, 2)", "rotate_half(a, 6)", "sum(rotate_half(a))",
                        "rotate_half(a * g, 4) * h"},
};

typedef struct {
  const Routine *routine;
  const Tensors *tensors;
  int64_t row;
  double total;
} Loss;

static void add_to_loss(void *context, int operand, Bound *bounds, int64_t count) {
  Loss *loss = context;
  const Operand *output = routine_operand(loss->routine, operand);
  if (output->is_statistic) return;
  const Tensor *weights = tensor_named(loss->tensors, gradient_name(arena, output->name));
  for (int64_t i = 0; i < count; i++) loss->total += bounds[i].value * element(weights, loss->row * count + i);
}

// The outputs times their gradients, added up. Nothing in an fp32 spec rounds it.
static double loss_of(const Problem *problem, Evaluator *evaluator, const Tensors *tensors) {
  const Sizes *sizes = problem->points.items;
  Loss loss = {.routine = &problem->routines[FORWARD], .tensors = tensors};
  for (; loss.row < sizes_rows(sizes); loss.row++) {
    RowRequest request = {.row = loss.row, .columns = whole_row(sizes), .on_output = add_to_loss, .context = &loss};
    for (int i = 0; i < loss.routine->operands.count; i++) {
      const Operand *input = routine_operand(loss.routine, i);
      if (operand_is_written(input)) continue;
      const ElementMap map = element_map(&input->view, sizes);
      float *elements = NEW(arena, float, request.columns.count);
      gather_row(&map, sizeof *elements, tensor_named(tensors, input->name)->elements, loss.row, &request.columns,
                 elements);
      request.elements[i] = elements;
    }
    evaluate_row(evaluator, &request);
  }
  return loss.total;
}

static void expect_gradients_match_differences(const Problem *problem, const char *label) {
  Tensors tensors = random_tensors(problem);
  run_each_direction(problem, &tensors);
  Evaluator *evaluator =
      evaluator_new(arena, &problem->routines[FORWARD], problem->points.items, sizes_columns(problem->points.items));
  for (int i = 0; i < problem->written.operands.count; i++) {
    const Operand *operand = routine_operand(&problem->written, i);
    if (operand->role != ROLE_INPUT) continue;
    const Tensor *input = tensor_named(&tensors, operand->name);
    const Tensor *gradient = tensor_named(&tensors, gradient_name(arena, operand->name));
    assert_int_equal(tensor_count(gradient), tensor_count(input));
    for (int64_t n = 0; n < tensor_count(input); n++) {
      const double centre = element(input, n);
      set_element(input, n, centre + STEP);
      const double above = loss_of(problem, evaluator, &tensors);
      set_element(input, n, centre - STEP);
      const double slope = (above - loss_of(problem, evaluator, &tensors)) / (2 * STEP);
      set_element(input, n, centre);
      EXPECT(fabs(element(gradient, n) - slope) <= 2e-6 * (1 + fabs(slope)),
             "%s: %s[%d] is %.9g, but the slope is %.9g", label, gradient->name, (int)n, element(gradient, n), slope);
    }
  }
}

static const Problem *with_backward(const char *formula) { return problem_of(formula_spec(formula), "backward=true"); }

static bool has_operation(const Graph *graph, Opcode op) {
  for (NodeId id = 0; id < graph->nodes.count; id++) {
    if (graph_node(graph, id).op == op) return true;
  }
  return false;
}

TEST(every_operation_has_the_slope_of_its_value) {
  for (Opcode op = 0; op < OP_COUNT; op++) {
    // Dropout is linear, and its own tests hold its gradient to its mask.
    if (OPERATIONS[op].syntax == SYNTAX_NONE || op == OP_DROPOUT) continue;
    EXPECT(SAMPLES[op][0], "%s needs a row in SAMPLES", OPERATIONS[op].name);
    FOR_EACH(sample, SAMPLES[op]) {
      if (!*sample) break;
      const Problem *problem = with_backward(arena_printf(arena, "y = %s", *sample));
      EXPECT(has_operation(&problem->written.graph, op), "%s does not use %s", *sample, OPERATIONS[op].name);
      expect_gradients_match_differences(problem, *sample);
    }
  }
}

TEST(chains_have_the_slope_of_their_values) {
  static const char *const chains[] = {
      "z = b + tanh(m) * rms_norm(a, 1e-5) * w; y = rms_norm(z, 1e-5) * k",
      "n = rms_norm(a, s) * w; y = n * t + rotate_pairs(n) * k",
      "y = rms_norm(a * silu(b), 1e-6) * w",
      "v = exp(a - amax(a)); y = v / sum(v)",
      "d = a - mean(a, 4); y = d * rsqrt(mean(d ** 2, 4) + 0.1) * h + g",
      "z = amax(a * w, 6) / 448; y = a * w / z",
      "y = a + b; z = y",
      "y = exp(a); z = sum(y * y)",
      "y = layer_norm(layer_norm(a, 1e-5) * w + m, e)",
  };
  FOR_EACH(chain, chains) expect_gradients_match_differences(with_backward(*chain), *chain);
}

TEST(flag_specs_have_the_slope_of_their_values) {
  static const char *const changes[] = {
      "norm=rms|weight=true|residual=true",
      "norm=rms|weight=true|weight_offset=1|stats=true|x_scale=[B,T,1]",
      "norm=layer|affine=true|stats=true",
      "norm=layer|residual=true|gate=[B,1,D]|scale=[B,D]|shift=[B,T,D]|stats=true",
      "norm=none|residual=true|gate=[T,D]|bias=[D/4]",
  };
  FOR_EACH(change, changes) {
    expect_gradients_match_differences(problem_of("{'shape': [2, 3, 8], 'dtype': 'fp32', 'backward': true}", *change),
                                       *change);
  }
}

enum { CYCLE = 4 };

// The inputs a, b and c repeat these values along each row, and grad_y is 1.
typedef struct {
  const char *formula;
  double inputs[3][CYCLE], gradients[3][CYCLE];
} ExactCase;

static void expect_exact_gradients(const ExactCase *exact) {
  const Problem *problem = with_backward(exact->formula);
  Tensors tensors = random_tensors(problem);
  const int inputs = tensors.count - 1;
  for (int i = 0; i <= inputs; i++) {
    for (int64_t n = 0; n < tensor_count(&tensors.items[i]); n++)
      set_element(&tensors.items[i], n, i < inputs ? exact->inputs[i][n % CYCLE] : 1);
  }
  run_each_direction(problem, &tensors);
  for (int i = 0; i < inputs; i++) {
    const Tensor *gradient = tensor_named(&tensors, gradient_name(arena, tensors.items[i].name));
    for (int n = 0; n < CYCLE; n++) {
      EXPECT(element(gradient, n) == (float)exact->gradients[i][n], "%s: %s[%d] is %g, not %g", exact->formula,
             gradient->name, n, element(gradient, n), exact->gradients[i][n]);
    }
  }
}

TEST(kinks_and_ties_follow_pytorch) {
  static const ExactCase cases[] = {
      {"y = abs(a)", {{-1, -0.0, 0, 1}}, {{-1, 0, 0, 1}}},
      {"y = relu(a)", {{-1, -0.0, 0, 1}}, {{0, 0, 0, 1}}},
      {"y = min(a, b)", {{1, 2, 3, NAN}, {2, 2, 2, 2}}, {{1, 0.5, 0, 1}, {0, 0.5, 1, 1}}},
      {"y = max(a, b)", {{1, 2, 3, NAN}, {2, 2, 2, 2}}, {{0, 0.5, 1, 1}, {1, 0.5, 0, 1}}},
      {"y = max(a, a)", {{1, 2, 3, 4}}, {{1, 1, 1, 1}}},
      {"y = clamp(a, -1, 1)", {{-1, 1, 2, NAN}}, {{1, 1, 0, 0}}},
      {"y = clamp(a, b, c)", {{1, 2, 0, 0}, {1, 1, 1, 3}, {2, 2, 2, 2}}, {{1, 1, 0, 0}, {0, 0, 1, 0}, {0, 0, 0, 1}}},
      {"y = amax(a, 4)", {{-3, 1, 3, 2}}, {{-0.5, 0, 0.5, 0}}},
      {"y = amax(a)", {{-3, 1, 3, 2}}, {{-1.0 / 6, 0, 1.0 / 6, 0}}},
      {"y = amax(a)", {{0, 0, 0, 0}}, {{0, 0, 0, 0}}},
      {"y = a ** 0", {{0, 1, -1, 2}}, {{0, 0, 0, 0}}},
      {"y = a ** 2", {{0, 1, -1, 2}}, {{0, 2, -2, 4}}},
      {"y = a ** 1.5", {{0, 1, 4, 16}}, {{0, 1.5, 3, 6}}},
      {"y = floor(a) + ceil(a) + trunc(a)", {{0, 1, -1, 0.5}}, {{0, 0, 0, 0}}},
      {"y = round(a) + sign(a)", {{0, 1, -1, 0.5}}, {{0, 0, 0, 0}}},
      {"y = a * detach(a)", {{0, 1, -1, 0.5}}, {{0, 1, -1, 0.5}}},
      {"y = softplus(a)", {{0, 200, -200, -INFINITY}}, {{0.5, 1, 0, 0}}},
      {"y = where(a, b, c)",
       {{0, 1, 0, -2}, {NAN, 1, 1, 1}, {1, INFINITY, 1, 1}},
       {{0, 0, 0, 0}, {0, 1, 0, 1}, {1, 0, 1, 0}}},
  };
  FOR_EACH(exact, cases) expect_exact_gradients(exact);
}

TEST(rounding_passes_gradients_straight_through) {
  static const ExactCase cases[] = {
      {"y = bf16(a) * b", {{1.001, 2, 3, 4}, {1.001, 1, 1, 1}}, {{1.001, 1, 1, 1}, {1, 2, 3, 4}}},
      {"y = fp16(a) * 3", {{0.1, 1e-9, -7.7, 0}}, {{3, 3, 3, 3}}},
      {"y = int8(a) * 3", {{0.4, 2.5, 1000, -1000}}, {{3, 3, 3, 3}}},
      {"y = fp8_e4m3(a) + fp8_e5m2(a)", {{0.3, 1e6, -5, 0}}, {{2, 2, 2, 2}}},
  };
  FOR_EACH(exact, cases) expect_exact_gradients(exact);
}
