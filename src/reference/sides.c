#include "reference/sides.h"

#include <math.h>

// Relative to the limit. A value that is scaled to peak at 127 comes this near to a limit of -128, and no nearer.
static const double NEAR_LIMIT = 0.01;

Sides sides_of(Node node) {
  if (node.op == OP_ROUND) return DTYPES[node.index].exponent_bits == 0 ? FIRST_SIDE : 0;
  if (OPERATIONS[node.op].wants_positive) return FIRST_SIDE;
  const bool chooses = node.op == OP_WHERE || node.op == OP_MIN || node.op == OP_MAX || node.op == OP_ABS;
  return chooses || OPERATIONS[node.op].syntax == SYNTAX_COMPARISON ? FIRST_SIDE | SECOND_SIDE : 0;
}

static bool is_finite(Bound bound) { return isfinite(bound.low) && isfinite(bound.high); }

static Sides by_truth(Bound condition) {
  if (condition.low > 0 || condition.high < 0) return FIRST_SIDE;
  return condition.low == 0 && condition.high == 0 ? SECOND_SIDE : 0;
}

// The first side is that of `a` being the greater.
static Sides by_order(Bound a, Bound b) {
  const double gap = fabs(a.value - b.value);
  const Sides near = gap <= NEAR_LIMIT * fmin(fabs(a.value), fabs(b.value)) ? NEARS_FIRST | NEARS_SECOND : 0;
  return near | (a.low > b.high ? FIRST_SIDE : b.low > a.high ? SECOND_SIDE : 0);
}

Sides sides_taken(Node node, const Bound *arguments, Bound result) {
  const bool masks = node.op == OP_WHERE && result.high == -INFINITY;  // as ahead of a softmax
  if (!is_finite(result) && !masks) return 0;
  if (sides_of(node) == FIRST_SIDE) return is_finite(arguments[0]) ? FIRST_SIDE : 0;
  switch (node.op) {
    case OP_WHERE: return by_truth(arguments[0]);
    case OP_MAX: return by_order(arguments[0], arguments[1]);
    case OP_MIN: return by_order(arguments[1], arguments[0]);
    case OP_ABS: return arguments[0].low > 0 ? FIRST_SIDE : arguments[0].high < 0 ? SECOND_SIDE : 0;
    default: return by_truth(result);
  }
}
