// Interval arithmetic. Each step takes the extremes over its arguments' intervals, then allows for its own rounding.

#include "reference/bound.h"

#include <float.h>
#include <math.h>

#include "base/integers.h"

// Half an ulp of fp32, relative to the value: the most that one rounding loses.
static const double UNIT_ROUNDOFF = 0x1p-24;

static Bound anything(double value) { return (Bound){.value = value, .low = -INFINITY, .high = INFINITY}; }
static Bound either_truth(double value) { return (Bound){.value = value, .low = 0, .high = 1}; }
static bool is_anything(Bound bound) { return bound.low == -INFINITY && bound.high == INFINITY; }
static bool is_point(Bound bound) { return !(bound.low < bound.high); }
static bool may_be_zero(Bound bound) { return bound.low <= 0 && bound.high >= 0; }
static double lower(double a, double b) { return b < a ? b : a; }
static double higher(double a, double b) { return b > a ? b : a; }

// Covers both the exact ends, which a fused operation sees, and their roundings. Exact results stay exact.
static Bound with_rounding(Bound bound) {
  return (Bound){
      .value = bound.value, .low = lower(bound.low, (float)bound.low), .high = higher(bound.high, (float)bound.high)};
}

Bound bound_of(double value) { return with_rounding((Bound){.value = value, .low = value, .high = value}); }

// Away from zero or towards it. Functions may flush what is subnormal.
static double stretched(double end, bool outwards, const Operation *function) {
  if (end == 0 || !isfinite(end)) return end;
  if (fabs(end) < 2 * FLT_MIN) return copysign(outwards ? 4 * FLT_MIN : 0, end);
  int units = function->error;
  if (function->error_per_octave > 0 && fabs(end) < 1) units -= function->error_per_octave * ilogb(end);
  return end * (outwards ? 1 + units * UNIT_ROUNDOFF : 1 - units * UNIT_ROUNDOFF);
}

static Bound widened(Bound bound, const Operation *function) {
  return (Bound){.value = bound.value,
                 .low = stretched(bound.low, bound.low < 0, function),
                 .high = stretched(bound.high, bound.high > 0, function)};
}

Bound bound_round(Dtype dtype, Bound bound) {
  const double value = dtype_round(dtype, bound.value);
  if (is_anything(bound) && dtype_has_nan(dtype)) return anything(value);
  if (dtype == DTYPE_E8M0 && bound.low < 0)  // it takes the magnitude
    bound = (Bound){.low = higher(-bound.high, 0), .high = higher(-bound.low, bound.high)};
  return (Bound){.value = value, .low = dtype_round(dtype, bound.low), .high = dtype_round(dtype, bound.high)};
}

// fp64 can round a sum onto an fp32 tie. What it lost decides the tie for a fused multiply-add, so this leans that way.
static inline double sum_past_tie(double a, double b) {
  const double sum = a + b, other_neighbour = 2 * sum - (float)sum;
  if (other_neighbour == sum || other_neighbour != (float)other_neighbour) return sum;
  const double lost = fabs(a) > fabs(b) ? b - (sum - a) : a - (sum - b);
  return lost == 0 ? sum : nextafter(sum, copysign(INFINITY, lost));
}

static double corner_value(Opcode op, double a, double b) {
  if (op == OP_ADD || op == OP_SUB) return sum_past_tie(a, op == OP_ADD ? b : -b);
  return OPERATIONS[op].value((double[]){a, b});
}

static Bound over_corners(Opcode op, const Bound *in, double value) {
  const int firsts = is_point(in[0]) ? 1 : 2, seconds = OPERATIONS[op].arity < 2 || is_point(in[1]) ? 1 : 2;
  Bound result = {.value = value, .low = INFINITY, .high = -INFINITY};
  int undefined = 0;
  for (int i = 0; i < firsts; i++) {
    for (int j = 0; j < seconds; j++) {
      const double corner = corner_value(op, i ? in[0].high : in[0].low, j ? in[1].high : in[1].low);
      undefined += isnan(corner) != 0;
      result.low = lower(result.low, corner);
      result.high = higher(result.high, corner);
    }
  }
  if (undefined == firsts * seconds) return (Bound){.value = value, .low = NAN, .high = NAN};
  return undefined > 0 ? anything(value) : result;
}

static Bound select_between(const Bound *in, double value) {
  if (!may_be_zero(in[0])) return (Bound){.value = value, .low = in[1].low, .high = in[1].high};
  if (is_point(in[0]) || (isnan(in[1].low) && isnan(in[2].low)))
    return (Bound){.value = value, .low = in[2].low, .high = in[2].high};
  if (isnan(in[1].low) || isnan(in[2].low)) return anything(value);
  return (Bound){.value = value, .low = lower(in[1].low, in[2].low), .high = higher(in[1].high, in[2].high)};
}

// Within less than half a period, a slope that changes its sign has passed one crest or one trough.
static Bound with_turning_points(Opcode op, Bound angle, Bound ends) {
  if (is_point(angle) || !bound_is_number(ends)) return ends;
  const bool is_wide = angle.high - angle.low >= M_PI;
  const double first_slope = op == OP_SIN ? cos(angle.low) : -sin(angle.low);
  const double last_slope = op == OP_SIN ? cos(angle.high) : -sin(angle.high);
  if (is_wide || (first_slope >= 0 && last_slope <= 0)) ends.high = 1;
  if (is_wide || (first_slope <= 0 && last_slope >= 0)) ends.low = -1;
  return ends;
}

// Powers of two go through exp2 and log2 exactly.
static bool is_exact_power(Opcode op, Bound argument, Bound result) {
  if ((op != OP_EXP2 && op != OP_LOG2) || !is_point(argument)) return false;
  const double exponent = op == OP_EXP2 ? argument.low : result.low;
  return exponent == floor(exponent);
}

Bound bound_apply(Node node, const Bound *arguments) {
  if (node.op == OP_ROUND) return bound_round(node.index, arguments[0]);
  const Operation *operation = &OPERATIONS[node.op];
  const double value = operation->value((double[]){arguments[0].value, arguments[1].value, arguments[2].value});
  if (node.op == OP_DIV_BY_RECIPROCAL) {
    const Bound product = bound_apply((Node){.op = OP_MUL}, (Bound[MAX_ARITY]){arguments[0], arguments[2]});
    return (Bound){.value = value, .low = lower(product.low, value), .high = higher(product.high, value)};
  }
  if (operation->rule == RULE_SELECT) return select_between(arguments, value);
  const bool unbounded = is_anything(arguments[0]) || (operation->arity > 1 && is_anything(arguments[1]));
  if (unbounded) return operation->syntax == SYNTAX_COMPARISON ? either_truth(value) : anything(value);
  Bound result = over_corners(node.op, arguments, value);
  switch (operation->rule) {
    case RULE_EVEN:
      if (may_be_zero(arguments[0])) result.low = 0;
      break;
    case RULE_QUOTIENT:
      if (may_be_zero(arguments[1]) && !is_point(arguments[1]) && !isnan(result.low)) return anything(value);
      break;
    case RULE_WAVE: result = with_turning_points(node.op, arguments[0], result); break;
    case RULE_EQUALITY: {
      const bool may_be_equal = arguments[0].low <= arguments[1].high && arguments[1].low <= arguments[0].high;
      return may_be_equal && !(is_point(arguments[0]) && is_point(arguments[1])) ? either_truth(value) : result;
    }
    case RULE_SPECIAL:
    case RULE_CORNERS:
    case RULE_SELECT: break;
  }
  if (operation->error > 0 && !is_exact_power(node.op, arguments[0], result)) result = widened(result, operation);
  return with_rounding(result);
}

static bool has_finite_ends(Bound bound) { return bound.high - bound.low < INFINITY; }

// What bound_apply comes to where all ends are finite, for the steps that make up most of a norm.
static inline Bound plain_arithmetic(Opcode op, Bound a, Bound b) {
  if (op == OP_SUB) b = (Bound){.value = -b.value, .low = -b.high, .high = -b.low};
  if (op == OP_ADD || op == OP_SUB)
    return (Bound){.value = a.value + b.value, .low = sum_past_tie(a.low, b.low), .high = sum_past_tie(a.high, b.high)};
  const double lows = a.low * b.low, highs = a.high * b.high;
  if (op == OP_SQUARE)
    return (Bound){
        .value = a.value * a.value, .low = may_be_zero(a) ? 0 : lower(lows, highs), .high = higher(lows, highs)};
  const double one_way = a.low * b.high, other_way = a.high * b.low;
  return (Bound){.value = a.value * b.value,
                 .low = lower(lower(lows, highs), lower(one_way, other_way)),
                 .high = higher(higher(lows, highs), higher(one_way, other_way))};
}

__attribute__((always_inline)) static inline void arithmetic_on_each(Opcode op, Stream a, Stream b, int64_t count,
                                                                     Bound *results) {
  for (int64_t i = 0; i < count; i++, a.values += a.step, b.values += b.step) {
    results[i] = has_finite_ends(*a.values) && has_finite_ends(*b.values)
                     ? with_rounding(plain_arithmetic(op, *a.values, *b.values))
                     : bound_apply((Node){.op = op}, (Bound[MAX_ARITY]){*a.values, *b.values});
  }
}

void bound_apply_each(Node node, const Stream *arguments, int64_t count, Bound *results) {
  // Each case is compiled into a loop of its own.
  switch (node.op) {
    case OP_ADD: arithmetic_on_each(OP_ADD, arguments[0], arguments[1], count, results); return;
    case OP_SUB: arithmetic_on_each(OP_SUB, arguments[0], arguments[1], count, results); return;
    case OP_MUL: arithmetic_on_each(OP_MUL, arguments[0], arguments[1], count, results); return;
    case OP_SQUARE: arithmetic_on_each(OP_SQUARE, arguments[0], arguments[0], count, results); return;
    default: break;
  }
  Bound in[MAX_ARITY] = {0};
  for (int64_t i = 0; i < count; i++) {
    for (int n = 0; n < node_arity(node); n++) in[n] = arguments[n].values[i * arguments[n].step];
    results[i] = bound_apply(node, in);
  }
}

bool bound_allows(Bound bound, double got) {
  return isnan(got) ? isnan(bound.low) || is_anything(bound) : bound.low <= got && got <= bound.high;
}

bool bound_is_number(Bound bound) { return !isnan(bound.low) && !is_anything(bound); }

static inline void add_term(BoundSum *sum, Bound term) {
  sum->sum =
      (Bound){.value = sum->sum.value + term.value, .low = sum->sum.low + term.low, .high = sum->sum.high + term.high};
  sum->terms += term.low != 0 || term.high != 0;
  const double magnitude = higher(fabs(term.low), fabs(term.high));
  if (isfinite(magnitude)) sum->magnitudes += magnitude;
  sum->unbounded |= isinf(magnitude) && !is_point(term);
}

void bound_sum_add(BoundSum *sum, Bound term) { add_term(sum, term); }

void bound_sums_join(BoundSum *sums, const BoundSum *others, int64_t count) {
  for (int64_t i = 0; i < count; i++) {
    BoundSum *sum = &sums[i];
    const Bound other = others[i].sum;
    sum->sum = (Bound){
        .value = sum->sum.value + other.value, .low = sum->sum.low + other.low, .high = sum->sum.high + other.high};
    sum->terms += others[i].terms;
    sum->magnitudes += others[i].magnitudes;
    sum->unbounded |= others[i].unbounded;
  }
}

// The classic bound on a floating-point sum: the depth of its additions, times the roundoff, times the sum of
// magnitudes.
Bound bound_sum_result(const BoundSum *sum, SumOrder order) {
  if (sum->unbounded || sum->magnitudes > FLT_MAX) return anything(sum->sum.value);
  const int64_t chain = order.merges ? order.chain : smaller(order.chain, larger(sum->terms - 1, 0));
  const double error = (double)chain * UNIT_ROUNDOFF * sum->magnitudes;
  return with_rounding((Bound){.value = sum->sum.value, .low = sum->sum.low - error, .high = sum->sum.high + error});
}

static inline Bound term_of(const Reducer *reducer, Bound value) {
  return reducer->term == UNCHANGED ? value : bound_apply((Node){.op = reducer->term}, (Bound[MAX_ARITY]){value});
}

Fold fold_new(const Reducer *reducer) { return (Fold){.reducer = reducer, .selected = bound_of(reducer->identity)}; }

static void select_from(Fold *fold, Bound term) {
  fold->selected = bound_apply((Node){.op = fold->reducer->join}, (Bound[MAX_ARITY]){fold->selected, term});
}

void fold_add(Fold *fold, const Bound *values, int64_t count) {
  const Reducer *reducer = fold->reducer;
  switch (reducer->bound) {
    case REDUCTION_ADDS: {
      BoundSum sum = fold->sum;
      for (int64_t i = 0; i < count; i++) add_term(&sum, term_of(reducer, values[i]));
      fold->sum = sum;
      break;
    }
    case REDUCTION_SELECTS:
      for (int64_t i = 0; i < count; i++) select_from(fold, term_of(reducer, values[i]));
      break;
  }
}

void fold_join(Fold *fold, const Fold *other) {
  bound_sums_join(&fold->sum, &other->sum, 1);
  select_from(fold, other->selected);
}

Bound fold_result(const Fold *fold, SumOrder order) {
  return fold->reducer->bound == REDUCTION_ADDS ? bound_sum_result(&fold->sum, order) : fold->selected;
}
