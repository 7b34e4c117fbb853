// Everything fntune knows about an operation is one row of OPERATIONS.
#pragma once

#include <stdbool.h>

typedef enum {
  OP_CONSTANT,
  OP_INPUT,
  OP_SIZE,
  OP_INDEX,
  OP_GIVEN,   // 1 if the call has this operand, and 0 if it is null
  OP_RANDOM,  // for each element, a whole number below 2^16 from the seed
  OP_ADD,
  OP_SUB,
  OP_MUL,
  OP_DIV,
  OP_NEG,
  OP_POW,
  OP_LT,
  OP_LE,
  OP_GT,
  OP_GE,
  OP_EQ,
  OP_NE,
  OP_ABS,
  OP_SQRT,
  OP_RSQRT,
  OP_EXP,
  OP_EXP2,
  OP_LOG,
  OP_LOG2,
  OP_LOG1P,
  OP_EXPM1,
  OP_SIN,
  OP_COS,
  OP_TANH,
  OP_ERF,
  OP_SIGMOID,
  OP_SILU,
  OP_GELU,
  OP_GELU_TANH,
  OP_RELU,
  OP_SOFTPLUS,
  OP_FLOOR,
  OP_CEIL,
  OP_TRUNC,
  OP_NEAREST,
  OP_SIGN,
  OP_MIN,
  OP_MAX,
  OP_CLAMP,
  OP_WHERE,
  OP_DETACH,
  OP_DROPOUT,  // its third argument is its OP_RANDOM, which a formula does not write
  OP_SUM,
  OP_MEAN,
  OP_AMAX,
  OP_REDUCE_MIN,
  OP_REDUCE_MAX,
  OP_LOGSUMEXP,
  OP_LAYER_NORM,
  OP_RMS_NORM,
  OP_SOFTMAX,
  OP_LOG_SOFTMAX,
  OP_ROTATE_PAIRS,
  OP_ROTATE_HALF,
  OP_ROUND,  // to a dtype, whose name it is written as
  OP_SQUARE,
  OP_DIV_BY_RECIPROCAL,  // a / b, computed as a * c, where c is 1 / b
  OP_SPREAD,             // the same value, repeated to a finer span
  OP_EXP_BELOW,          // exp(a - b), where b is the max of a
  OP_FMAX,               // the larger, or the one that is not NaN
  OP_COUNT
} Opcode;

enum { MAX_ARITY = 3 };

// The one constant that has a name. A user's own name comes first.
#define INFINITY_NAME "inf"
#define DROPOUT_KEYWORD "number"

// How a formula writes it. Operators come in order of Python's precedence, loosest first.
typedef enum {
  SYNTAX_NONE,
  SYNTAX_COMPARISON,
  SYNTAX_TERM,
  SYNTAX_FACTOR,
  SYNTAX_PREFIX,
  SYNTAX_POWER,
  SYNTAX_CALL,
} Syntax;

// Which columns of its first argument a value depends on.
typedef enum {
  REACH_ELEMENT,
  REACH_REDUCE,  // those of its row or group; one value comes out for each
  REACH_ROTATE,  // a partner in its row or group
  REACH_NORM,    // those of its row or group; one value comes out a column
} Reach;

// How the reference turns intervals of arguments into an interval of results.
typedef enum {
  RULE_SPECIAL,   // it has code of its own there, or is expanded first
  RULE_CORNERS,   // monotonic in each argument, so the extremes are at the corners
  RULE_EVEN,      // the same, but for a minimum of zero at zero
  RULE_QUOTIENT,  // the same, away from a divisor of zero
  RULE_WAVE,      // the same, between a crest of 1 and a trough of -1
  RULE_EQUALITY,
  RULE_SELECT,
} Rule;

// How far a reduction in fp32 can be from the exact one.
typedef enum {
  REDUCTION_ADDS = 1,  // each join rounds, so the bound allows for any order of additions
  REDUCTION_SELECTS,   // the result is one of the terms, in any order
} ReductionBound;

// A reduction is a fold. Its state is one fp32 number, which starts as `identity` and takes in each value v as
// `join(state, term(v))`. A kernel splits the row among threads and joins their states, so `join` is associative and
// commutative; it pads with `identity`, so `term` leaves that alone. Whatever finishes the state is an expansion around
// the reduction, as `mean` divides a `sum`. The reference and the signs follow from these fields.
typedef struct {
  const char *cuda;  // the struct in templates/core/reduce.cuh that does the same
  double identity;
  Opcode term, join;
  ReductionBound bound;
} Reducer;

// The `term` of a reducer that takes its values as they are.
#define UNCHANGED OP_SPREAD

// An operation is computed in one of three ways: element by element, by `cuda`, `value` and `rule`; by a `reducer`; or
// by an `expansion` into others, which happens before a kernel or the reference sees it.
//
// Expansions and derivatives are formulas, with `;` between their steps. They call the arguments a, b and c, the
// result r, its gradient g, the group width w and the number of values reduced n. They may also call the operations
// that a user cannot write.
typedef struct {
  const char *name;  // keys are hashed from it, so it never changes
  Syntax syntax;
  int arity;
  Reach reach;
  bool takes_width;

  const char *cuda;                   // a device function in templates/
  int error;                          // of `cuda`, in units of 2^-24; 0 if it rounds correctly
  int error_per_octave;               // more of those units for each halving of a result below 1
  int instructions;                   // that one value takes on its usual path, if that is more than one
  double (*value)(const double *in);  // in fp64
  Rule rule;
  const Reducer *reducer;
  const char *expansion;
  bool wants_positive;  // it has no finite value, or no finite slope, for some arguments that are not positive

  // For Python, which sees only expanded graphs.
  const char *torch;  // the function of `torch` that does the same or, for a reducer, joins its terms along an axis
  bool has_kink;      // its value or its slope jumps somewhere

  const char *derivative[MAX_ARITY];  // the gradient of each argument; null where none flows
  bool keeps_zero;                    // a gradient of zero stays zero through it, even if its arguments are not finite
} Operation;

extern const Operation OPERATIONS[OP_COUNT];

// How many arguments a formula gives it.
static inline int written_arity(Opcode op) { return OPERATIONS[op].arity - (op == OP_DROPOUT); }
// The function that a formula calls by this name, or OP_COUNT. Functions of different arities may share a name.
Opcode operation_called(const char *name, int arity);
// Whether its group width may be written without `width=`, which is so unless that would be another function's call.
bool takes_bare_width(Opcode op);
