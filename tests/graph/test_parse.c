// The formula parser, and the printer that must undo it.

#include "../spec/specs.h"
#include "ir/parse.h"

// With a, b and c along the row, and r the same all along it.
static Scope *new_scope(void) {
  static const char *const dims[] = {"M", "D"}, *const inputs[] = {"a", "b", "c", "r"};
  Scope *scope = NEW(arena, Scope, 1);
  *scope = (Scope){.graph = NEW(arena, Graph, 1), .dims = dims};
  *scope->graph = graph_new(arena, 1);
  for (int i = 0; i < COUNT_OF(inputs); i++)
    scope_bind(scope, inputs[i], graph_input(scope->graph, i, i < 3 ? SPAN_COLUMN : SPAN_ROW));
  return scope;
}

static bool parses(Scope *scope, const char *line) { return parse_assignment(scope, line, &(const char *){0}, error); }

static NodeId node_of(Scope *scope, const char *expression) {
  EXPECT_OK(parses(scope, arena_printf(arena, "y = %s", expression)));
  return scope_find(scope, "y")->node;
}

TEST(operators_group_as_in_python) {
  static const struct {
    const char *plain, *meant, *not_meant;
  } cases[] = {
      {"a + b * c", "a + (b * c)", "(a + b) * c"},
      {"a - b - c", "(a - b) - c", "a - (b - c)"},
      {"a / b * c", "(a / b) * c", "a / (b * c)"},
      {"a / b / c", "(a / b) / c", "a / (b / c)"},
      {"-a ** 2", "-(a ** 2)", "(-a) ** 2"},
      {"-a * b", "(-a) * b", "-(a * b)"},
      {"a ** 3 ** 2", "a ** 9", "(a ** 3) ** 2"},
      {"a ** -2 * b", "(a ** (-2)) * b", "a ** 2 * b"},
      {"a * b ** 2", "a * (b ** 2)", "(a * b) ** 2"},
      {"a * -b + c", "(a * (-b)) + c", "a * -(b + c)"},
      {"a + b < c * a", "(a + b) < (c * a)", "a + (b < c) * a"},
      {"a<=-b", "a <= (-b)", "a < (-b)"},
      {"a == b - c", "a == (b - c)", "(a == b) - c"},
      {"a - +b # - c", "a - b", "a - b - c"},
      {"RMSNorm(BF16(a), 0)", "rms_norm(bf16(a), 0)", "layer_norm(bf16(a), 0)"},
      {"sum(a, D)", "sum(a,)", "sum(a, 4)"},
      {"sum(a, width=4)", "sum(a, 4)", "sum(a)"},
      {"mean(a, WIDTH = D,)", "mean(a)", "mean(a, 4)"},
      {"max(a, width=D)", "max(a)", "max(a, D)"},
      {"min(a, 4)", "min(a, 2 + 2)", "min(a, width=4)"},
      {"rotate_half(a, width=2 * 2)", "rotate_half(a, 4)", "rotate_half(a)"},
  };
  Scope *scope = new_scope();
  FOR_EACH(sample, cases) {
    const NodeId plain = node_of(scope, sample->plain);
    EXPECT(plain == node_of(scope, sample->meant) && plain != node_of(scope, sample->not_meant), "%s is not %s",
           sample->plain, sample->meant);
  }
}

TEST(constants_come_to_what_python_gives) {
  static const struct {
    const char *text;
    double value;
  } cases[] = {{"-2 ** 2", -4},
               {"2 ** -1", 0.5},
               {"2 ** 3 ** 2", 512},
               {"7 / 2", 3.5},
               {"1 - 2 - 3", -4},
               {".5 + 5. + 1E+1", 15.5},
               {"--3", 3},
               {"1e-5", 1e-5},
               {"2 < 2", 0},
               {"2 <= 2", 1},
               {"2 > 2", 0},
               {"2 >= 2", 1},
               {"2 == 2", 1},
               {"2 != 2", 0},
               {"1 < 2", 1},
               {"1 > 2", 0},
               {"1_000", 1000},
               {"-inf", -INFINITY},
               {"2 * Inf + 1", INFINITY},
               {"round(2.5) + round(-3.5)", -2},
               {"1_0.2_5e-0_1", 1.025},
               {"00 + 01.5 + 0x1e+1", 32.5}};
  Scope *scope = new_scope();
  FOR_EACH(sample, cases) {
    const NodeId id = node_of(scope, sample->text);
    EXPECT(id == graph_constant(scope->graph, sample->value), "%s is not %g", sample->text, sample->value);
  }
}

TEST(a_name_means_its_latest_assignment) {
  Scope *scope = new_scope();
  const NodeId wanted = node_of(scope, "(a + b) * (a + b)");
  EXPECT_OK(parses(scope, "a = a + b") && parses(scope, "  # a = c") && parses(scope, ""));
  assert_int_equal(node_of(scope, "a * a"), wanted);
}

TEST(errors_point_at_their_column) {
  // The @ is not part of the line: it stands before the character at fault.
  static const char *const cases[][2] = {
      {"@a + b", "one assignment"},
      {"@y == a", "one assignment"},
      {"@y += a", "one assignment"},
      {"@D = a", "is a dimension"},
      {"y = a + @", "expected a name"},
      {"y = (a + b@", "expected ')'"},
      {"y = a @b", "expected an operator"},
      {"y = a * @bb", "did you mean 'b'?"},
      {"y = @sqr(a)", "did you mean 'sqrt'?"},
      {"y = @softmx(a)", "did you mean 'softmax'?"},
      {"y = @acosh(a)", "unknown function 'acosh'\n"},
      {"y = @fmax(a, b)", "unknown function"},
      {"y = a + (inf @- inf)", "no finite fp32"},
      {"y = softmax(@r)", "each column"},
      {"y = @tanh", "is a function"},
      {"y = @clamp(a, b)", "takes 3 arguments"},
      {"y = @min(a, b, c)", "takes 1 or 2 arguments"},
      {"y = @abs(a, b, c, a, b)", "takes 1 argument"},
      {"y = min(a @b)", "expected ',' or ')'"},
      {"y = a < b @< c", "do not chain"},
      {"y = a @// b", "floor(a / b)"},
      {"y = a @^ 2", "a ** 2"},
      {"y = a ** @b", "must be a constant"},
      {"y = torch@.tanh(a)", "no attributes"},
      {"y = @1.5f * a", "not a number"},
      {"y = @010 * a", "no zero before it"},
      {"y = @1__0 * a", "not a number"},
      {"y = @1_.5 * a", "not a number"},
      {"y = @0x1p3 * a", "not a number"},
      {"y = @pow(a, 2)", "a ** 2"},
      {"y = rms_norm(a, @eps=0)", "no names"},
      {"y = sum(width=4, @a)", "comes last"},
      {"y = sum(a, width=4, @width=2)", "once"},
      {"y = @sum(a, 4, width=4)", "takes 1 argument"},
      {"y = sum(a, width=@0)", "whole number"},
      {"y = max(a, b, width=@4)", "takes no width"},
      {"y = a + @1e39", "no finite fp32"},
      {"y = a + 1 @/ 0", "no finite fp32"},
      {"y = sum(a, @0)", "whole number"},
      {"y = sum(a, @2.5)", "whole number"},
      {"y = sum(a, @b)", "whole number"},
      {"y = sum(sum(a, 4), @6)", "do not hold"},
      {"y = rotate_half(a, @3)", "even width"},
      {"y = rms_norm(@r, 0)", "each column"},
      {"y = layer_norm(a, @b)", "same along the row"},
      {"y = rms_norm(a, @-1)", "negative"},
      {"y = index(@a)", "a dimension"},
  };
  FOR_EACH(sample, cases) {
    const char *marked = (*sample)[0], *line = replaced(marked, "@", "");
    const int offset = (int)strcspn(marked, "@");
    const bool parsed = parses(new_scope(), line);
    expect_refusal(parsed, (*sample)[1]);
    expect_refusal(parsed, arena_printf(arena, "column %d: ", offset + 1));
    expect_refusal(parsed, arena_printf(arena, "\n    %s\n    %*s^", line, offset, ""));
  }
}

static const char *wrapped(const char *before, const char *after, int times) {
  Text text = {.arena = arena};
  text_put(&text, "y = ");
  for (int i = 0; i <= 2 * times; i++) text_put(&text, i < times ? before : i == times ? "a" : after);
  return text_string(&text);
}

TEST(nesting_stops_at_its_limit) {
  static const char *const levels[][2] = {{"(", ")"}, {"tanh(", ")"}, {"-", ""}, {"(a + b * ", ")"}};
  FOR_EACH(level, levels) {
    EXPECT_OK(parses(new_scope(), wrapped((*level)[0], (*level)[1], 64)));
    expect_refusal(parses(new_scope(), wrapped((*level)[0], (*level)[1], 65)), "limit of 64 levels");
    expect_refusal(parses(new_scope(), wrapped((*level)[0], (*level)[1], 100000)), "limit of 64 levels");
  }
}

TEST(operations_stop_at_their_limit_across_lines) {
  Scope *scope = new_scope();
  EXPECT_OK(parses(scope, wrapped("", " + b", 2047)) && parses(scope, "y = y * 2"));
  expect_refusal(parses(scope, "y = -y"), "limit of 2048 operations");
}

static void expect_prints_back(const Problem *problem) {
  const char *printed = as_formula(problem);
  EXPECT(!strcmp(key_of(problem_of(printed, ""), FORWARD), key_of(problem, FORWARD)), "%s\nprints as %s",
         json_text(arena, problem->json, false), printed);
}

TEST(formulas_at_the_limits_print_back) {
  expect_prints_back(problem_of(formula_spec(wrapped("", " + b", MAX_OPERATIONS)), ""));
  expect_prints_back(problem_of(formula_spec(wrapped("", "; y = -y", 200)), ""));
}

// Fully bracketed, so that the printer alone decides which brackets matter.
static const char *random_expression(int depth) {
  static const char *const leaves[] = {"a", "a",    "b",   "w",    "r",      "g", "k",
                                       "2", "(-3)", "0.1", "1e-7", "(-0.0)", "D", "index(T)"};
  static const char *const exponents[] = {"2", "-1", "0.5", "0", "1"};
  static const char *const widths[] = {"", "", ", 6", ", D", ", width=6"};
  if (depth == 0) return RANDOM_ITEM(leaves);
  const Opcode op = random_below(2) ? OP_ADD + random_below(OP_LT - OP_ADD + 1) : random_below(OP_COUNT);
  const Operation *operation = &OPERATIONS[op];
  const char *first = random_expression(depth - 1);
  if (operation->syntax == SYNTAX_NONE)
    return arena_printf(arena, "%s(%s)", random_below(2) ? "bf16" : "fp8_e4m3", first);
  if (op == OP_NEG) return arena_printf(arena, "(-%s)", first);
  if (operation->syntax != SYNTAX_CALL) {
    return arena_printf(arena, "(%s %s %s)", first, operation->name,
                        op == OP_POW ? RANDOM_ITEM(exponents) : random_expression(random_below(depth)));
  }
  Text text = {.arena = arena};
  text_printf(&text, "%s(%s", operation->name, first);
  for (int i = 1; i < operation->arity; i++)
    text_printf(&text, ", %s", operation->reach == REACH_NORM ? "1e-5" : random_expression(random_below(depth)));
  text_printf(&text, "%s)", operation->takes_width ? RANDOM_ITEM(widths) : "");
  return text_string(&text);
}

TEST(random_formulas_print_back_to_the_same_key) {
  enum { TRIES = 300 };
  int accepted = 0;
  for (int i = 0; i < TRIES; i++) {
    const char *z = random_expression(3), *y = random_expression(4);
    const Problem *problem = try_problem(formula_spec(arena_printf(arena, "z = %s; y = z - %s", z, y)), "");
    if (problem) expect_prints_back(problem);
    accepted += problem != NULL;
    arena_free(arena);
  }
  assert_in_range(accepted, TRIES / 2, TRIES);
}
