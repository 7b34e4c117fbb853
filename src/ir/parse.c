// A recursive-descent parser, with precedence climbing for the operators. It builds no tree: each step adds its node.

#include "ir/parse.h"

#include <assert.h>
#include <ctype.h>
#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "base/words.h"

typedef struct {
  Scope *scope;
  Arena *arena;
  const char *line, *at;
  int depth;
  Error *error;
} Parser;

// What an expression came to, and where it began.
typedef struct {
  NodeId node;
  int rounded_to;
  const char *start;
} Value;

// How many characters of a line an error shows on either side of its place.
enum { QUOTED_BEFORE = 60, QUOTED_AFTER = 40 };
enum { NO_NUMBER_YET = -1 };

static void bind(Scope *scope, Binding binding) {
  Binding *slot = (Binding *)scope_find(scope, binding.name);
  *(slot ? slot : PUSH(scope->graph->arena, &scope->bindings)) = binding;
}

void scope_bind(Scope *scope, const char *name, NodeId node) {
  bind(scope, (Binding){.name = name, .node = node, .rounded_to = NOT_ROUNDED});
}

const Binding *scope_find(const Scope *scope, const char *name) {
  for (int i = 0; i < scope->bindings.count; i++) {
    if (strcmp(scope->bindings.items[i].name, name) == 0) return &scope->bindings.items[i];
  }
  return NULL;
}

static int find_dim(const Scope *scope, const char *name) {
  return scope->dims ? word_index(name, scope->dims, scope->graph->column_dim + 1) : -1;
}

static int find_rounding(const char *name) {
  for (Dtype dtype = 0; dtype < DTYPE_COUNT; dtype++) {
    if (strcmp(name, DTYPES[dtype].name) == 0 && !dtype_is_input_only(dtype)) return dtype;
  }
  return NOT_ROUNDED;
}

// The first of that name, or OP_COUNT.
static Opcode find_function(const char *name) {
  if (find_rounding(name) != NOT_ROUNDED) return OP_ROUND;
  for (Opcode op = 0; op < OP_COUNT; op++) {
    const bool is_called = OPERATIONS[op].syntax == SYNTAX_CALL || op == OP_INDEX;
    if (is_called && strcmp(name, OPERATIONS[op].name) == 0) return op;
  }
  return OP_COUNT;
}

// One that only the operation table's formulas may call, or OP_COUNT.
static Opcode find_unwritten(const char *name) {
  for (Opcode op = 0; op < OP_COUNT; op++) {
    if (OPERATIONS[op].syntax == SYNTAX_NONE && strcmp(name, OPERATIONS[op].name) == 0) return op;
  }
  return OP_COUNT;
}

static bool is_function_name(const char *name) { return find_function(name) != OP_COUNT; }

static bool point_at(Parser *parser, const char *place) {
  const int column = (int)(place - parser->line), before = column < QUOTED_BEFORE ? column : QUOTED_BEFORE;
  const Error cause = *parser->error;
  return FAIL_INPUT(parser->error, "column %d: %s\n    %.*s\n    %*s^", column + 1, cause.message,
                    before + QUOTED_AFTER, place - before, before, "");
}

#define REFUSE(parser, place, ...) \
  (error_set((parser)->error, STATUS_INPUT, __VA_ARGS__), point_at(parser, place), false)

// Skips spaces, and a comment to the end of the line.
static char peek(Parser *parser) {
  while (isspace((unsigned char)*parser->at)) parser->at++;
  if (*parser->at == '#') parser->at += strcspn(parser->at, "\n");
  return *parser->at;
}

static bool accept(Parser *parser, char wanted) {
  if (peek(parser) != wanted) return false;
  parser->at++;
  return true;
}

static const char *accept_name(Parser *parser) {
  if (!isalpha((unsigned char)peek(parser)) && *parser->at != '_') return NULL;
  const char *start = parser->at;
  while (isalnum((unsigned char)*parser->at) || *parser->at == '_') parser->at++;
  return arena_copy(parser->arena, start, parser->at - start);
}

// The longest operator that comes next, or OP_COUNT.
static Opcode peek_operator(Parser *parser) {
  peek(parser);
  Opcode found = OP_COUNT;
  for (Opcode op = 0; op < OP_COUNT; op++) {
    const Operation *operation = &OPERATIONS[op];
    const bool infix = operation->arity == 2 && operation->syntax != SYNTAX_CALL && operation->syntax != SYNTAX_NONE;
    if (!infix || strncmp(parser->at, operation->name, strlen(operation->name)) != 0) continue;
    if (found == OP_COUNT || strlen(operation->name) > strlen(OPERATIONS[found].name)) found = op;
  }
  return found;
}

static Node node_of(const Parser *parser, Value value) { return graph_node(parser->scope->graph, value.node); }

static bool has_infinite_argument(const Graph *graph, Node node) {
  for (int i = 0; i < node_arity(node); i++) {
    if (isinf(graph_node(graph, node.args[i]).constant)) return true;
  }
  return false;
}

// Makes `value` this node, within the limits on a user's formula.
static bool add_node(Parser *parser, Node node, const char *place, Value *value) {
  value->node = graph_add(parser->scope->graph, node);
  value->rounded_to = node.op == OP_ROUND ? node.index : NOT_ROUNDED;
  if (parser->scope->internal) return true;
  const Node made = node_of(parser, *value);
  const bool comes_from_inf = isinf(made.constant) && has_infinite_argument(parser->scope->graph, node);
  if (made.op == OP_CONSTANT && !(fabs(made.constant) <= FLT_MAX) && !comes_from_inf) {
    return REFUSE(parser, place, "this comes to %g, which is no finite fp32 number", made.constant);
  }
  if (node_arity(node) > 0 && ++parser->scope->operations > MAX_OPERATIONS) {
    return REFUSE(parser, place, "the formula has more than the limit of %d operations", MAX_OPERATIONS);
  }
  return true;
}

static bool parse_binary(Parser *parser, Syntax loosest, Value *value);

static bool parse_expression(Parser *parser, Value *value) { return parse_binary(parser, SYNTAX_COMPARISON, value); }

static bool read_width(Parser *parser, Opcode op, Value given, Value argument, int *width) {
  if (is_spatial(parser->scope->graph->over) && !parser->scope->internal)
    return REFUSE(parser, given.start, "there are no group widths beside \"over\" or \"free\"");
  const Node node = node_of(parser, given);
  if (node.op == OP_SIZE && node.index == parser->scope->graph->column_dim) return true;
  const double number = node.constant;
  const int least = parser->scope->internal ? SPAN_ROW : 1;
  const bool whole = number == floor(number) && number >= least && number <= MAX_COLUMNS;
  if (node.op != OP_CONSTANT || !whole) {
    return REFUSE(parser, given.start, "a group's width must be a whole number from 1 to %d", MAX_COLUMNS);
  }
  *width = (int)number;
  const int span = node_of(parser, argument).span;
  if (op == OP_ROTATE_HALF) return *width % 2 == 0 || REFUSE(parser, given.start, "rotate_half needs an even width");
  return *width == SPAN_ROW || (span != SPAN_ROW && *width % span == 0) ||
         REFUSE(parser, given.start, "groups of %d columns do not hold a whole number of the values to reduce", *width);
}

static bool parse_index(Parser *parser, Value *value) {
  peek(parser);
  const char *place = parser->at, *name = accept_name(parser);
  const int dim = name ? find_dim(parser->scope, name) : -1;
  if (dim < 0) return REFUSE(parser, place, "index takes the name of a dimension of shape");
  if (!accept(parser, ')')) return REFUSE(parser, parser->at, "expected ')'");
  return add_node(parser, (Node){.op = OP_INDEX, .index = dim}, place, value);
}

// A call is never a user's name, so it matches as loosely as the spec's other words.
static bool read_function_name(Parser *parser, const char **name, const char *place) {
  if (is_function_name(*name)) return true;
  Strings names = {0};
  for (Opcode op = 0; op < OP_COUNT; op++) {
    if (find_function(OPERATIONS[op].name) == op) *PUSH(parser->arena, &names) = OPERATIONS[op].name;
  }
  for (Dtype dtype = 0; dtype < DTYPE_COUNT; dtype++) {
    if (!dtype_is_input_only(dtype)) *PUSH(parser->arena, &names) = DTYPES[dtype].name;
  }
  const int index = word_index_loosely(*name, names.items, names.count);
  if (index < 0) {
    return REFUSE(parser, place, "unknown function '%.80s'%s", *name,
                  strcmp(*name, "pow") == 0 ? "; a power is a ** 2"
                                            : word_correction(parser->arena, *name, names.items, names.count));
  }
  *name = names.items[index];
  return true;
}

// The `name =` that starts an assignment, or null with nothing consumed.
static const char *accept_target(Parser *parser) {
  const char *start = parser->at, *name = accept_name(parser);
  if (name && peek_operator(parser) != OP_EQ && accept(parser, '=')) return name;
  parser->at = start;
  return NULL;
}

// What stands between a call's brackets. It has room for a bare width, and one more shows that there are too many.
typedef struct {
  Value values[MAX_ARITY + 1];
  int count;
  bool has_width;
  Value width;
} CallArguments;

static bool parse_arguments(Parser *parser, CallArguments *given) {
  do {
    if (peek(parser) == ')') break;
    const char *start = parser->at, *keyword = accept_target(parser);
    if (keyword && strcasecmp(keyword, "width") != 0)
      return REFUSE(parser, start, "arguments have no names, except width: write only the value");
    if (given->has_width) return REFUSE(parser, start, "width comes last, and once");
    given->has_width = keyword != NULL;
    if (!parse_expression(parser, keyword ? &given->width : &given->values[given->count++])) return false;
    if (given->count == COUNT_OF(given->values)) return true;
  } while (accept(parser, ','));
  return accept(parser, ')') || REFUSE(parser, parser->at, "expected ',' or ')'");
}

// "2 arguments", or "1 or 2 arguments" where functions share the name.
static const char *arities_text(Arena *arena, const char *name, Opcode op) {
  Text text = {.arena = arena};
  int most = 0;
  for (int arity = 1; arity <= MAX_ARITY; arity++) {
    if (arity != OPERATIONS[op].arity && operation_called(name, arity) == OP_COUNT) continue;
    text_printf(&text, "%s%d", most ? " or " : "", arity);
    most = arity;
  }
  text_printf(&text, " argument%s%s", most > 1 ? "s" : "",
              takes_bare_width(op) ? ", and a group's width if you like" : "");
  return text_string(&text);
}

// Changes `op` to the function of this name that the arguments fit, and takes a bare width out of them.
static bool match_arguments(Parser *parser, const char *name, const char *place, CallArguments *given, Opcode *op) {
  if (operation_called(name, given->count) != OP_COUNT) *op = operation_called(name, given->count);
  const Operation *operation = &OPERATIONS[*op];
  if (!given->has_width && given->count == operation->arity + 1 && takes_bare_width(*op)) {
    given->has_width = true;
    given->width = given->values[--given->count];
  }
  if (given->count != operation->arity)
    return REFUSE(parser, place, "%s takes %s", name, arities_text(parser->arena, name, *op));
  return !given->has_width || operation->takes_width ||
         REFUSE(parser, given->width.start, "this %s has no groups, so it takes no width", name);
}

static bool check_spans(Parser *parser, const Operation *operation, const Value *arguments) {
  const bool needs_columns = operation->reach == REACH_ROTATE || operation->reach == REACH_NORM;
  if (needs_columns && node_of(parser, arguments[0]).span != SPAN_COLUMN)
    return REFUSE(parser, arguments[0].start, "%s needs a value for each column", operation->name);
  if (operation->reach != REACH_NORM || operation->arity == 1) return true;
  const Node eps = node_of(parser, arguments[1]);
  if (eps.span != SPAN_ROW) return REFUSE(parser, arguments[1].start, "eps must be the same along the row");
  return eps.constant >= 0 || REFUSE(parser, arguments[1].start, "eps must not be negative");
}

// The keyword with which `show` keeps a dropout's number, wherever it prints it.
static bool parse_dropout_number(Parser *parser, int *number) {
  const char *start = parser->at, *keyword = accept_target(parser);
  if (!keyword || strcasecmp(keyword, DROPOUT_KEYWORD) != 0)
    return REFUSE(parser, start, "dropout takes a value and a probability");
  Value given;
  if (!parse_expression(parser, &given)) return false;
  const Node node = node_of(parser, given);
  if (node.op != OP_CONSTANT || node.constant != floor(node.constant) || node.constant < 0 ||
      node.constant > MAX_OPERATIONS)
    return REFUSE(parser, given.start, "a dropout's number is a whole one from 0 to %d", MAX_OPERATIONS);
  *number = (int)node.constant;
  return true;
}

static bool check_probability(Parser *parser, Value given) {
  const Node node = node_of(parser, given);
  if (node.op == OP_CONSTANT)
    return (node.constant >= 0 && node.constant <= 1) || REFUSE(parser, given.start, "a probability is from 0 to 1");
  const bool is_scalar = node.op == OP_INPUT && parser->scope->scalars >> node.index & 1;
  return is_scalar || REFUSE(parser, given.start, "the probability must be a constant, or an input of layout []");
}

static bool parse_dropout(Parser *parser, Value *value) {
  Scope *scope = parser->scope;
  // Its place in the text is taken before those of any within it.
  const int place = scope->dropouts.count;
  int number = place;
  *PUSH(parser->arena, &scope->dropouts) = NO_NUMBER_YET;
  Value dropped, probability;
  if (!parse_expression(parser, &dropped)) return false;
  if (!accept(parser, ',')) return REFUSE(parser, parser->at, "dropout takes a value and a probability");
  peek(parser);
  const char *start = parser->at;
  if (accept_target(parser)) return REFUSE(parser, start, "the probability has no name: write only the value");
  if (!parse_expression(parser, &probability) || !check_probability(parser, probability)) return false;
  if (accept(parser, ',') && peek(parser) != ')' && !parse_dropout_number(parser, &number)) return false;
  if (!accept(parser, ')')) return REFUSE(parser, parser->at, "expected ')'");
  for (int i = 0; i < scope->dropouts.count; i++) {
    if (scope->dropouts.items[i] == number)
      return REFUSE(parser, value->start, "another dropout has the number %d", number);
  }
  scope->dropouts.items[place] = number;
  const NodeId made = graph_dropout(scope->graph, dropped.node, probability.node, number);
  return add_node(parser, graph_node(scope->graph, made), value->start, value);
}

static bool parse_call(Parser *parser, const char *name, Value *value) {
  Node node = {.op = parser->scope->internal ? find_unwritten(name) : OP_COUNT};
  if (node.op == OP_COUNT) {
    if (!read_function_name(parser, &name, value->start)) return false;
    node.op = find_function(name);
  }
  if (node.op == OP_INDEX) return parse_index(parser, value);
  if (node.op == OP_DROPOUT) return parse_dropout(parser, value);
  if (node.op == OP_ROUND) node.index = find_rounding(name);
  CallArguments given = {0};
  if (!parse_arguments(parser, &given) || !match_arguments(parser, name, value->start, &given, &node.op) ||
      !check_spans(parser, &OPERATIONS[node.op], given.values))
    return false;
  for (int i = 0; i < given.count; i++) node.args[i] = given.values[i].node;
  if (given.has_width && !read_width(parser, node.op, given.width, given.values[0], &node.width)) return false;
  return add_node(parser, node, value->start, value);
}

static bool look_up(Parser *parser, const char *name, Value *value) {
  const Scope *scope = parser->scope;
  const Binding *binding = scope_find(scope, name);
  if (binding) {
    value->node = binding->node;
    value->rounded_to = binding->rounded_to;
    return true;
  }
  if (find_dim(scope, name) >= 0) {
    return add_node(parser, (Node){.op = OP_SIZE, .index = find_dim(scope, name)}, value->start, value);
  }
  if (strcasecmp(name, INFINITY_NAME) == 0) {
    value->node = graph_constant(scope->graph, INFINITY);
    value->rounded_to = NOT_ROUNDED;
    return true;
  }
  if (is_function_name(name)) return REFUSE(parser, value->start, "%s is a function: write %s(...)", name, name);
  Strings names = {0};
  for (int i = 0; i < scope->bindings.count; i++) *PUSH(parser->arena, &names) = scope->bindings.items[i].name;
  return REFUSE(parser, value->start, "'%.80s' is no input and has not been assigned%s", name,
                word_suggestion(parser->arena, name, names.items, names.count));
}

// As in Python, a _ may stand between two digits, and a whole number has no zero before it.
static bool parse_number(Parser *parser, Value *value) {
  const char *start = parser->at;
  Text digits = {.arena = parser->arena};
  for (const char *at = start;; parser->at = ++at) {
    const bool in_exponent = (*at == '+' || *at == '-') && (at[-1] == 'e' || at[-1] == 'E') && !strchr("xX", start[1]);
    if (!isalnum((unsigned char)*at) && *at != '_' && *at != '.' && !in_exponent) break;
    if (*at != '_' || !isdigit((unsigned char)at[-1]) || !isdigit((unsigned char)at[1])) text_append(&digits, at, 1);
  }
  const char *text = text_string(&digits);
  char *end;
  const double number = strtod(text, &end);
  if (*end || strpbrk(text, "pP")) return REFUSE(parser, start, "this is not a number");
  if (*text == '0' && number != 0 && !text[strspn(text, "0123456789")])
    return REFUSE(parser, start, "a whole number has no zero before it");
  return add_node(parser, (Node){.op = OP_CONSTANT, .constant = number}, start, value);
}

static bool parse_primary(Parser *parser, Value *value) {
  const char first = peek(parser);
  const char *start = value->start = parser->at;
  if (accept(parser, '(')) {
    if (!parse_expression(parser, value)) return false;
    value->start = start;
    return accept(parser, ')') || REFUSE(parser, parser->at, "expected ')'");
  }
  if (isdigit((unsigned char)first) || (first == '.' && isdigit((unsigned char)start[1])))
    return parse_number(parser, value);
  const char *name = accept_name(parser);
  if (!name) return REFUSE(parser, start, "expected a name, a number or '('");
  if (*parser->at == '.')
    return REFUSE(parser, parser->at, "a formula has no attributes or methods: write f(x), not x.f() or torch.f(x)");
  return accept(parser, '(') ? parse_call(parser, name, value) : look_up(parser, name, value);
}

// Signs and powers: `-a ** -b` is `-(a ** (-b))`.
static bool parse_signed(Parser *parser, Value *value) {
  const char sign = peek(parser);
  const char *start = parser->at;
  if (accept(parser, '-') || accept(parser, '+')) {
    if (!parse_binary(parser, SYNTAX_PREFIX, value)) return false;
    value->start = start;
    return sign == '+' || add_node(parser, (Node){.op = OP_NEG, .args = {value->node}}, start, value);
  }
  if (!parse_primary(parser, value)) return false;
  if (peek_operator(parser) != OP_POW) return true;
  parser->at += strlen(OPERATIONS[OP_POW].name);
  Value exponent;
  if (!parse_binary(parser, SYNTAX_PREFIX, &exponent)) return false;
  if (node_of(parser, exponent).op != OP_CONSTANT) {
    return REFUSE(parser, exponent.start, "the exponent must be a constant; for 2 ** v write exp2(v)");
  }
  return add_node(parser, (Node){.op = OP_POW, .args = {value->node, exponent.node}}, start, value);
}

// Operators that bind at least as tightly as `loosest`.
static bool parse_binary(Parser *parser, Syntax loosest, Value *value) {
  const bool nests = loosest == SYNTAX_COMPARISON || loosest == SYNTAX_PREFIX;
  if (nests && parser->depth++ > MAX_NESTING) {
    return REFUSE(parser, parser->at, "nested deeper than the limit of %d levels", MAX_NESTING);
  }
  if (!parse_signed(parser, value)) return false;
  bool compared = false;
  for (Opcode op; (op = peek_operator(parser)) != OP_COUNT && OPERATIONS[op].syntax >= loosest;) {
    const char *place = parser->at;
    const Syntax syntax = OPERATIONS[op].syntax;
    if (compared && syntax == SYNTAX_COMPARISON)
      return REFUSE(parser, place, "comparisons do not chain: write (a < b) * (b < c)");
    if (strncmp(place, "//", 2) == 0) return REFUSE(parser, place, "there is no //: write floor(a / b)");
    compared |= syntax == SYNTAX_COMPARISON;
    parser->at += strlen(OPERATIONS[op].name);
    Value right;
    if (!(syntax == SYNTAX_FACTOR ? parse_signed(parser, &right) : parse_binary(parser, syntax + 1, &right)))
      return false;
    if (!add_node(parser, (Node){.op = op, .args = {value->node, right.node}}, place, value)) return false;
  }
  parser->depth -= nests;
  return true;
}

bool parse_assignment(Scope *scope, const char *line, const char **assigned, Error *error) {
  Parser parser = {.scope = scope, .arena = scope->graph->arena, .line = line, .at = line, .error = error};
  *assigned = NULL;
  if (!peek(&parser)) return true;
  const char *start = parser.at, *name = accept_target(&parser);
  if (!name) return REFUSE(&parser, start, "each line is one assignment, such as y = x * 2");
  if (find_dim(scope, name) >= 0) return REFUSE(&parser, start, "'%s' is a dimension, and cannot be assigned", name);
  Value value;
  if (!parse_expression(&parser, &value)) return false;
  const char rest = peek(&parser);
  if (rest == '^') return REFUSE(&parser, parser.at, "there is no ^: a power is a ** 2");
  if (rest) return REFUSE(&parser, parser.at, "expected an operator or the end of the line");
  bind(scope, (Binding){.name = name, .node = value.node, .rounded_to = value.rounded_to});
  *assigned = name;
  return true;
}

// A product of sizes, which rounds like any other.
static NodeId row_length(Graph *graph) {
  NodeId length = NO_NODE;
  for (int dim = 0; dim <= graph->column_dim; dim++) {
    if (!row_has_dim(graph->over, graph->column_dim + 1, dim)) continue;
    NodeId size = graph_add(graph, (Node){.op = OP_SIZE, .index = dim});
    if (over_cuts(graph->over, dim)) size = graph_binary(graph, OP_DIV, size, graph_constant(graph, graph->over.runs));
    length = length == NO_NODE ? size : graph_binary(graph, OP_MUL, length, size);
  }
  return length;
}

// How many of its argument's values a reduction takes in.
static NodeId reduced_count(Graph *graph, Node node) {
  const int span = graph_node(graph, node.args[0]).span;
  if (span == SPAN_ROW) return graph_constant(graph, 1);
  const NodeId columns = node.width == SPAN_ROW ? row_length(graph) : graph_constant(graph, node.width);
  return span == SPAN_COLUMN ? columns : graph_binary(graph, OP_DIV, columns, graph_constant(graph, span));
}

NodeId apply_table_formula(Graph *graph, const char *formula, Node node, NodeId result, NodeId gradient) {
  static const char *const argument_names[] = {"a", "b", "c"};
  Scope scope = {.graph = graph, .internal = true};
  for (int i = 0; i < node_arity(node) && i < COUNT_OF(argument_names); i++)
    scope_bind(&scope, argument_names[i], node.args[i]);
  scope_bind(&scope, "r", result);
  scope_bind(&scope, "g", gradient);
  if (OPERATIONS[node.op].takes_width) scope_bind(&scope, "w", graph_constant(graph, node.width));
  if (OPERATIONS[node.op].reach == REACH_REDUCE) scope_bind(&scope, "n", reduced_count(graph, node));
  Error error;
  Parser parser = {.scope = &scope, .arena = graph->arena, .line = formula, .at = formula, .error = &error};
  Value value = {.node = NO_NODE};
  do {
    const char *name = accept_target(&parser);
    const bool parsed = parse_expression(&parser, &value);
    assert(parsed);
    (void)parsed;
    if (name) scope_bind(&scope, name, value.node);
  } while (accept(&parser, ';'));
  return value.node;
}
