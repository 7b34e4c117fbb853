#include "ir/operation.h"

#include <math.h>
#include <stddef.h>
#include <string.h>

// NaN passes through, and -0 is below 0, as on the GPU.
static double minimum(double a, double b) { return isnan(a) || a < b || (a == b && signbit(a)) ? a : b; }
static double maximum(double a, double b) { return -minimum(-a, -b); }

// Each operation's `value`.
static double add_fp64(const double *in) { return in[0] + in[1]; }
static double sub_fp64(const double *in) { return in[0] - in[1]; }
static double mul_fp64(const double *in) { return in[0] * in[1]; }
static double div_fp64(const double *in) { return in[0] / in[1]; }
static double neg_fp64(const double *in) { return -in[0]; }
static double pow_fp64(const double *in) { return pow(in[0], in[1]); }
static double square_fp64(const double *in) { return in[0] * in[0]; }
static double lt_fp64(const double *in) { return in[0] < in[1]; }
static double le_fp64(const double *in) { return in[0] <= in[1]; }
static double gt_fp64(const double *in) { return in[0] > in[1]; }
static double ge_fp64(const double *in) { return in[0] >= in[1]; }
static double eq_fp64(const double *in) { return in[0] == in[1]; }
static double ne_fp64(const double *in) { return in[0] != in[1]; }
static double abs_fp64(const double *in) { return fabs(in[0]); }
static double sqrt_fp64(const double *in) { return sqrt(in[0]); }
static double rsqrt_fp64(const double *in) { return 1 / sqrt(in[0]); }
static double exp_fp64(const double *in) { return exp(in[0]); }
static double exp2_fp64(const double *in) { return exp2(in[0]); }
static double log_fp64(const double *in) { return log(in[0]); }
static double log2_fp64(const double *in) { return log2(in[0]); }
static double log1p_fp64(const double *in) { return log1p(in[0]); }
static double expm1_fp64(const double *in) { return expm1(in[0]); }
static double exp_below_fp64(const double *in) { return exp(in[0] - in[1]); }
static double sin_fp64(const double *in) { return sin(in[0]); }
static double cos_fp64(const double *in) { return cos(in[0]); }
static double tanh_fp64(const double *in) { return tanh(in[0]); }
static double erf_fp64(const double *in) { return erf(in[0]); }
static double sigmoid_fp64(const double *in) { return 1 / (1 + exp(-in[0])); }
static double floor_fp64(const double *in) { return floor(in[0]); }
static double ceil_fp64(const double *in) { return ceil(in[0]); }
static double trunc_fp64(const double *in) { return trunc(in[0]); }
static double round_fp64(const double *in) { return nearbyint(in[0]); }
static double fmax_fp64(const double *in) { return fmax(in[0], in[1]); }
static double min_fp64(const double *in) { return minimum(in[0], in[1]); }
static double max_fp64(const double *in) { return maximum(in[0], in[1]); }
static double where_fp64(const double *in) { return in[0] != 0 ? in[1] : in[2]; }
static double same_fp64(const double *in) { return in[0]; }

// Parts of formulas.
#define LN_2 "0.6931471805599453"
#define SQRT_HALF "0.7071067811865476"
#define TWO_OVER_SQRT_PI "1.1283791670955126"
#define SQRT_TWO_OVER_PI "0.7978845608028654"
#define ONE_OVER_SQRT_TWO_PI "0.3989422804014327"
#define SIGN "((a > 0) - (a < 0))"
#define HALF_IF_TIED "where(a == b, 0.5 * g, g)"
#define SHARE_OF_PEAK "g / max(sum(peak, w), 1)"  // ties share it; a group with a NaN has no peak
#define CENTRED "d = a - mean(a, w); s = rsqrt(mean(d ** 2, w) + b); "
#define UNCENTRED "s = rsqrt(mean(a ** 2, w) + b); "
#define EXPONENTIALS "m = max(a, width=w); e = exp(a - m); s = sum(e, w); "
#define DROPPED(v) "where(c >= 65536 * b - 0.5, " v " * (1 / (1 - b)), 0)"  // rounds b to the nearest 2^-16
#define BY_EPS "-0.5 * g * r * (s * s)"
#define GELU_TANH "t = tanh(" SQRT_TWO_OVER_PI " * (a + 0.044715 * a ** 3)); "
#define GELU_TANH_SLOPE "slope = " SQRT_TWO_OVER_PI " * (1 + 0.134145 * a ** 2); "  // of the argument of that tanh
#define NORMAL_CDF "(0.5 + 0.5 * erf(a * " SQRT_HALF "))"
#define NORMAL_DENSITY "(" ONE_OVER_SQRT_TWO_PI " * exp(-0.5 * a ** 2))"

// How a row begins: the way that a formula writes the operation.
#define INFIX(symbol, precedence) .name = (symbol), .syntax = (precedence), .arity = 2
#define FUNCTION(word, arguments) .name = (word), .syntax = SYNTAX_CALL, .arity = (arguments)
#define REDUCTION(word) FUNCTION(word, 1), .reach = REACH_REDUCE, .takes_width = true, .keeps_zero = true
#define NORM(word, arguments) FUNCTION(word, arguments), .reach = REACH_NORM, .takes_width = true
#define UNWRITTEN(word, arguments) .name = (word), .syntax = SYNTAX_NONE, .arity = (arguments)

// Kinks and ties follow PyTorch.
// clang-format off
const Operation OPERATIONS[OP_COUNT] = {
    [OP_CONSTANT] = {UNWRITTEN("constant", 0)},
    [OP_INPUT] = {UNWRITTEN("input", 0)},
    [OP_SIZE] = {UNWRITTEN("size", 0)},
    [OP_INDEX] = {UNWRITTEN("index", 0)},
    [OP_GIVEN] = {UNWRITTEN("given", 0)},
    [OP_RANDOM] = {UNWRITTEN("random", 0), .instructions = 7},

    [OP_ADD] = {INFIX("+", SYNTAX_TERM), .cuda = "add", .value = add_fp64, .rule = RULE_CORNERS,
        .torch = "add", .derivative = {"g", "g"}, .keeps_zero = true},
    [OP_SUB] = {INFIX("-", SYNTAX_TERM), .cuda = "sub", .value = sub_fp64, .rule = RULE_CORNERS,
        .torch = "sub", .derivative = {"g", "-g"}, .keeps_zero = true},
    [OP_MUL] = {INFIX("*", SYNTAX_FACTOR), .cuda = "mul", .value = mul_fp64, .rule = RULE_CORNERS,
        .torch = "mul", .derivative = {"g * b", "g * a"}},
    [OP_DIV] = {INFIX("/", SYNTAX_FACTOR), .cuda = "divide", .value = div_fp64, .rule = RULE_QUOTIENT,
        .instructions = 10, .torch = "div", .derivative = {"g / b", "-(g / b * r)"}},
    [OP_NEG] = {.name = "-", .syntax = SYNTAX_PREFIX, .arity = 1, .cuda = "negate", .value = neg_fp64,
        .rule = RULE_CORNERS, .torch = "neg", .derivative = {"-g"}, .keeps_zero = true},
    // Its expansion depends on the exponent, and is in expand.c.
    [OP_POW] = {INFIX("**", SYNTAX_POWER), .value = pow_fp64, .derivative = {"g * (b * a ** (b - 1))"}},

    [OP_LT] = {INFIX("<", SYNTAX_COMPARISON), .cuda = "less", .value = lt_fp64, .rule = RULE_CORNERS,
        .torch = "lt", .has_kink = true},
    [OP_LE] = {INFIX("<=", SYNTAX_COMPARISON), .cuda = "less_equal", .value = le_fp64, .rule = RULE_CORNERS,
        .torch = "le", .has_kink = true},
    [OP_GT] = {INFIX(">", SYNTAX_COMPARISON), .cuda = "greater", .value = gt_fp64, .rule = RULE_CORNERS,
        .torch = "gt", .has_kink = true},
    [OP_GE] = {INFIX(">=", SYNTAX_COMPARISON), .cuda = "greater_equal", .value = ge_fp64, .rule = RULE_CORNERS,
        .torch = "ge", .has_kink = true},
    [OP_EQ] = {INFIX("==", SYNTAX_COMPARISON), .cuda = "equal", .value = eq_fp64, .rule = RULE_EQUALITY,
        .torch = "eq", .has_kink = true},
    [OP_NE] = {INFIX("!=", SYNTAX_COMPARISON), .cuda = "not_equal", .value = ne_fp64, .rule = RULE_EQUALITY,
        .instructions = 2, .torch = "ne", .has_kink = true},

    [OP_ABS] = {FUNCTION("abs", 1), .cuda = "abs", .value = abs_fp64, .rule = RULE_EVEN,
        .torch = "abs", .has_kink = true, .derivative = {"g * " SIGN}, .keeps_zero = true},
    [OP_SQRT] = {FUNCTION("sqrt", 1), .cuda = "sqrt", .value = sqrt_fp64, .rule = RULE_CORNERS,
        .instructions = 10, .torch = "sqrt", .wants_positive = true, .derivative = {"g / (2 * r)"}},
    [OP_RSQRT] = {FUNCTION("rsqrt", 1), .cuda = "rsqrt", .error = 4, .value = rsqrt_fp64, .rule = RULE_CORNERS,
        .instructions = 4, .torch = "rsqrt", .wants_positive = true, .derivative = {"g * (-0.5 * r ** 3)"}},
    [OP_EXP] = {FUNCTION("exp", 1), .cuda = "exp", .error = 8, .value = exp_fp64, .rule = RULE_CORNERS,
        .instructions = 11, .torch = "exp", .derivative = {"g * r"}},
    [OP_EXP2] = {FUNCTION("exp2", 1), .cuda = "exp2", .error = 6, .value = exp2_fp64, .rule = RULE_CORNERS,
        .instructions = 16, .torch = "exp2", .derivative = {"g * r * " LN_2}},
    [OP_LOG] = {FUNCTION("log", 1), .cuda = "log", .error = 8, .value = log_fp64, .rule = RULE_CORNERS,
        .instructions = 38, .torch = "log", .wants_positive = true, .derivative = {"g / a"}},
    [OP_LOG2] = {FUNCTION("log2", 1), .cuda = "log2", .error = 8, .value = log2_fp64, .rule = RULE_CORNERS,
        .instructions = 38, .torch = "log2", .wants_positive = true, .derivative = {"g / (a * " LN_2 ")"}},
    [OP_LOG1P] = {FUNCTION("log1p", 1), .cuda = "log1p", .error = 12, .value = log1p_fp64, .rule = RULE_CORNERS,
        .instructions = 58, .torch = "log1p", .wants_positive = true, .derivative = {"g / (1 + a)"}},
    [OP_EXPM1] = {FUNCTION("expm1", 1), .cuda = "expm1", .error = 16, .value = expm1_fp64, .rule = RULE_CORNERS,
        .instructions = 16, .torch = "expm1", .derivative = {"g * exp(a)"}},
    [OP_SIN] = {FUNCTION("sin", 1), .cuda = "sin", .error = 8, .value = sin_fp64, .rule = RULE_WAVE,
        .instructions = 28, .torch = "sin", .derivative = {"g * cos(a)"}},
    [OP_COS] = {FUNCTION("cos", 1), .cuda = "cos", .error = 8, .value = cos_fp64, .rule = RULE_WAVE,
        .instructions = 28, .torch = "cos", .derivative = {"-(g * sin(a))"}},
    [OP_TANH] = {FUNCTION("tanh", 1), .cuda = "tanh", .error = 8, .value = tanh_fp64, .rule = RULE_CORNERS,
        .instructions = 15, .torch = "tanh", .derivative = {"g * (1 - r ** 2)"}},
    [OP_ERF] = {FUNCTION("erf", 1), .cuda = "erf", .error = 8, .value = erf_fp64, .rule = RULE_CORNERS,
        .instructions = 22, .torch = "erf", .derivative = {"g * (" TWO_OVER_SQRT_PI " * exp(-a ** 2))"}},
    [OP_SIGMOID] = {FUNCTION("sigmoid", 1), .cuda = "sigmoid", .error = 14, .value = sigmoid_fp64, .rule = RULE_CORNERS,
        .instructions = 8, .torch = "sigmoid", .derivative = {"g * (r * (1 - r))"}},
    [OP_SILU] = {FUNCTION("silu", 1), .expansion = "a * sigmoid(a)",
        .derivative = {"s = sigmoid(a); g * (s * (1 + a * (1 - s)))"}},
    [OP_GELU] = {FUNCTION("gelu", 1), .expansion = "a * " NORMAL_CDF,
        .derivative = {"g * (" NORMAL_CDF " + a * " NORMAL_DENSITY ")"}},
    [OP_GELU_TANH] = {FUNCTION("gelu_tanh", 1), .expansion = GELU_TANH "a * (0.5 + 0.5 * t)",
        .derivative = {GELU_TANH GELU_TANH_SLOPE "g * (0.5 + 0.5 * t + 0.5 * a * (1 - t ** 2) * slope)"}},
    [OP_RELU] = {FUNCTION("relu", 1), .expansion = "max(a, 0)",
        .derivative = {"where(a <= 0, 0, g)"}, .keeps_zero = true},
    [OP_SOFTPLUS] = {FUNCTION("softplus", 1), .expansion = "max(a, 0) + log1p(exp(-abs(a)))",
        .derivative = {"g * sigmoid(a)"}},
    [OP_FLOOR] = {FUNCTION("floor", 1), .cuda = "floor", .value = floor_fp64, .rule = RULE_CORNERS,
        .torch = "floor", .has_kink = true},
    [OP_CEIL] = {FUNCTION("ceil", 1), .cuda = "ceil", .value = ceil_fp64, .rule = RULE_CORNERS,
        .torch = "ceil", .has_kink = true},
    [OP_TRUNC] = {FUNCTION("trunc", 1), .cuda = "trunc", .value = trunc_fp64, .rule = RULE_CORNERS,
        .torch = "trunc", .has_kink = true},
    [OP_NEAREST] = {FUNCTION("round", 1), .cuda = "round", .value = round_fp64, .rule = RULE_CORNERS,
        .torch = "round", .has_kink = true},
    [OP_SIGN] = {FUNCTION("sign", 1), .expansion = SIGN},
    [OP_MIN] = {FUNCTION("min", 2), .cuda = "minimum", .value = min_fp64, .rule = RULE_CORNERS,
        .torch = "minimum", .has_kink = true,
        .derivative = {"where(a > b, 0, " HALF_IF_TIED ")", "where(a < b, 0, " HALF_IF_TIED ")"}, .keeps_zero = true},
    [OP_MAX] = {FUNCTION("max", 2), .cuda = "maximum", .value = max_fp64, .rule = RULE_CORNERS,
        .torch = "maximum", .has_kink = true,
        .derivative = {"where(a < b, 0, " HALF_IF_TIED ")", "where(a > b, 0, " HALF_IF_TIED ")"}, .keeps_zero = true},
    [OP_CLAMP] = {FUNCTION("clamp", 3), .expansion = "min(max(a, b), c)",
        .derivative = {"where((a >= b) * (a <= c), g, 0)", "where((a < b) * (b < c), g, 0)",
                       "where(max(a > c, c < b), g, 0)"}, .keeps_zero = true},
    [OP_WHERE] = {FUNCTION("where", 3), .cuda = "where", .value = where_fp64, .rule = RULE_SELECT, .has_kink = true,
        .instructions = 2, .derivative = {NULL, "where(a, g, 0)", "where(a, 0, g)"}, .keeps_zero = true},
    // It outlasts expansion, since PyTorch may differentiate the expanded graph.
    [OP_DETACH] = {FUNCTION("detach", 1), .cuda = "same", .value = same_fp64, .rule = RULE_CORNERS, .torch = "detach"},
    [OP_DROPOUT] = {FUNCTION("dropout", 3), .expansion = DROPPED("a"), .derivative = {DROPPED("g")}, .keeps_zero = true},

    // The reducers.
    [OP_SUM] = {REDUCTION("sum"), .torch = "sum", .derivative = {"g"},
        .reducer = &(const Reducer){.cuda = "Sum", .identity = 0, .term = UNCHANGED, .join = OP_ADD,
                                    .bound = REDUCTION_ADDS}},
    [OP_AMAX] = {REDUCTION("amax"), .torch = "amax", .has_kink = true,
        .derivative = {"peak = abs(a) == r; " SHARE_OF_PEAK " * (peak * " SIGN ")"},
        .reducer = &(const Reducer){.cuda = "Amax", .identity = 0, .term = OP_ABS, .join = OP_MAX,
                                    .bound = REDUCTION_SELECTS}},
    [OP_REDUCE_MIN] = {REDUCTION("min"), .torch = "amin", .has_kink = true,
        .derivative = {"peak = a == r; " SHARE_OF_PEAK " * peak"},
        .reducer = &(const Reducer){.cuda = "Min", .identity = INFINITY, .term = UNCHANGED, .join = OP_MIN,
                                    .bound = REDUCTION_SELECTS}},
    [OP_REDUCE_MAX] = {REDUCTION("max"), .torch = "amax", .has_kink = true,
        .derivative = {"peak = a == r; " SHARE_OF_PEAK " * peak"},
        .reducer = &(const Reducer){.cuda = "Max", .identity = -INFINITY, .term = UNCHANGED, .join = OP_MAX,
                                    .bound = REDUCTION_SELECTS}},

    [OP_MEAN] = {REDUCTION("mean"), .expansion = "sum(a, w) / n", .derivative = {"g / n"}},
    // An infinite maximum makes the sum NaN, and is itself the result.
    [OP_LOGSUMEXP] = {FUNCTION("logsumexp", 1), .reach = REACH_REDUCE, .takes_width = true,
        .expansion = EXPONENTIALS "fmax(m + log(s), m)", .derivative = {"g * exp(a - r)"}},
    // Differentiating the parts of a norm would chain twice as many reductions.
    [OP_LAYER_NORM] = {NORM("layer_norm", 2), .expansion = CENTRED "d * s",
        .derivative = {CENTRED "(g - mean(g, w) - d * (mean(g * d, w) * s * s)) * s", CENTRED BY_EPS}},
    [OP_RMS_NORM] = {NORM("rms_norm", 2), .expansion = UNCENTRED "a * s",
        .derivative = {UNCENTRED "(g - a * (mean(g * a, w) * s * s)) * s", UNCENTRED BY_EPS}},
    [OP_SOFTMAX] = {NORM("softmax", 1), .expansion = EXPONENTIALS "e / s", .derivative = {"r * (g - sum(g * r, w))"}},
    [OP_LOG_SOFTMAX] = {NORM("log_softmax", 1), .expansion = EXPONENTIALS "a - m - log(s)",
        .derivative = {"g - softmax(a, w) * sum(g, w)"}},
    [OP_ROTATE_PAIRS] = {FUNCTION("rotate_pairs", 1), .reach = REACH_ROTATE, .expansion = "rotate_half(a, 2)",
        .derivative = {"-rotate_pairs(g)"}, .keeps_zero = true},
    [OP_ROTATE_HALF] = {FUNCTION("rotate_half", 1), .reach = REACH_ROTATE, .takes_width = true,
        .derivative = {"-rotate_half(g, w)"}, .keeps_zero = true},

    [OP_ROUND] = {UNWRITTEN("convert", 1), .derivative = {"g"}, .keeps_zero = true},
    // What expansion and differentiation make.
    [OP_SQUARE] = {UNWRITTEN("square", 1), .cuda = "square", .value = square_fp64, .rule = RULE_EVEN, .torch = "square"},
    [OP_DIV_BY_RECIPROCAL] = {UNWRITTEN("divide_by_reciprocal", 3), .cuda = "times_reciprocal",
        .value = div_fp64},
    [OP_SPREAD] = {UNWRITTEN("spread", 1), .cuda = "same", .value = same_fp64, .rule = RULE_CORNERS},
    // Its error also covers each rescaling of a sum that is gathered before the maximum is known.
    [OP_EXP_BELOW] = {UNWRITTEN("exp_below", 2), .cuda = "exp_below", .error = 40, .error_per_octave = 4,
        .instructions = 3, .value = exp_below_fp64, .rule = RULE_CORNERS},
    [OP_FMAX] = {UNWRITTEN("fmax", 2), .cuda = "maximum_number", .value = fmax_fp64, .rule = RULE_CORNERS,
        .torch = "fmax"},
};
// clang-format on

Opcode operation_called(const char *name, int arity) {
  for (Opcode op = 0; op < OP_COUNT; op++) {
    const Operation *operation = &OPERATIONS[op];
    if (operation->syntax == SYNTAX_CALL && written_arity(op) == arity && strcmp(operation->name, name) == 0) return op;
  }
  return OP_COUNT;
}

bool takes_bare_width(Opcode op) {
  return OPERATIONS[op].takes_width && operation_called(OPERATIONS[op].name, written_arity(op) + 1) == OP_COUNT;
}
