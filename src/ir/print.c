#include "ir/print.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "base/words.h"

// A longer expression gets a line of its own, which also keeps nesting within what the parser takes.
enum { LONGEST_EXPRESSION = 80 };
enum { LONGEST_OUTLINED_PART = 60 };

typedef struct {
  const char *text;
  Syntax syntax;
} Expression;

// One that never needs brackets.
static Expression atom(const char *text) { return (Expression){.text = text, .syntax = SYNTAX_CALL}; }

static const char *bracketed_if_looser(Arena *arena, Expression expression, Syntax loosest) {
  return expression.syntax < loosest ? arena_printf(arena, "(%s)", expression.text) : expression.text;
}

static Expression call(Arena *arena, Node node, const Expression *printed) {
  Text text = {.arena = arena};
  text_printf(&text, "%s(", node_name(node));
  for (int i = 0; i < node_arity(node); i++) text_printf(&text, "%s%s", i ? ", " : "", printed[node.args[i]].text);
  if (node.width != SPAN_ROW) text_printf(&text, takes_bare_width(node.op) ? ", %d" : ", width=%d", node.width);
  text_put(&text, ")");
  return atom(text_string(&text));
}

// Lines may be printed in another order than they were written in, so each of several says its number.
static Expression dropout(Arena *arena, const Graph *graph, Node node, const Expression *printed) {
  bool says_number = false;
  for (NodeId id = 0; id < graph->nodes.count; id++)
    says_number |= graph_node(graph, id).op == OP_RANDOM && graph_node(graph, id).index > 0;
  const char *number = arena_printf(arena, ", " DROPOUT_KEYWORD "=%d", graph_node(graph, node.args[2]).index);
  return atom(arena_printf(arena, "%s(%s, %s%s)", node_name(node), printed[node.args[0]].text,
                           printed[node.args[1]].text, says_number ? number : ""));
}

static Expression express(Arena *arena, const Graph *graph, Node node, const Expression *printed,
                          const FormulaNames *names) {
  const Operation *operation = &OPERATIONS[node.op];
  switch (node.op) {
    case OP_CONSTANT:
      return (Expression){.text = number_text(arena, node.constant),
                          .syntax = signbit(node.constant) ? SYNTAX_PREFIX : SYNTAX_CALL};
    case OP_INPUT: return atom(names->operands[node.index]);
    case OP_GIVEN: return atom(arena_printf(arena, "given(%s)", names->operands[node.index]));
    case OP_RANDOM: return atom(arena_printf(arena, "%s(%d)", node_name(node), node.index));
    case OP_DROPOUT: return dropout(arena, graph, node, printed);
    case OP_SIZE: return atom(names->dims[node.index]);
    case OP_INDEX: return atom(arena_printf(arena, "index(%s)", names->dims[node.index]));
    case OP_NEG:
      return (Expression){
          .text = arena_printf(arena, "-%s", bracketed_if_looser(arena, printed[node.args[0]], SYNTAX_POWER)),
          .syntax = SYNTAX_PREFIX};
    default: break;
  }
  if (operation->syntax == SYNTAX_CALL || operation->syntax == SYNTAX_NONE) return call(arena, node, printed);
  const bool left_associative = operation->syntax == SYNTAX_TERM || operation->syntax == SYNTAX_FACTOR;
  const Syntax tighter = operation->syntax + 1;
  const char *left = bracketed_if_looser(arena, printed[node.args[0]], left_associative ? operation->syntax : tighter);
  const char *right = bracketed_if_looser(arena, printed[node.args[1]], tighter);
  return (Expression){.text = arena_printf(arena, "%s %s %s", left, operation->name, right),
                      .syntax = operation->syntax};
}

static const char *temporary(Arena *arena, const Graph *graph, const FormulaNames *names, int *made) {
  for (;;) {
    const char *name = arena_printf(arena, "t%d", ++*made);
    const bool taken = word_index(name, names->operands, names->operand_count) >= 0 ||
                       word_index(name, names->dims, graph->column_dim + 1) >= 0;
    if (!taken) return name;
  }
}

Strings print_formula(Arena *arena, const Graph *graph, const FormulaNames *names) {
  LIST(NodeId) roots = {0};
  for (int i = 0; i < names->operand_count; i++) {
    if (names->outputs[i] != NO_NODE) *PUSH(arena, &roots) = names->outputs[i];
  }
  const int *uses = graph_count_uses(arena, graph, roots.items, roots.count);
  Expression *printed = NEW(arena, Expression, graph->nodes.count);
  Strings lines = {0};
  int temporaries = 0;
  // An output may take infinity's name, so that constant is then saved before any is assigned.
  const bool hides_infinity = word_index(INFINITY_NAME, names->operands, names->operand_count) >= 0;
  for (NodeId id = 0; hides_infinity && id < graph->nodes.count; id++) {
    const Node node = graph_node(graph, id);
    if (!uses[id] || !isinf(node.constant)) continue;
    printed[id] = atom(temporary(arena, graph, names, &temporaries));
    *PUSH(arena, &lines) = arena_printf(arena, "%s = %s", printed[id].text, number_text(arena, node.constant));
  }
  for (NodeId id = 0; id < graph->nodes.count; id++) {
    if (!uses[id]) continue;
    const Node node = graph_node(graph, id);
    if (!printed[id].text) printed[id] = express(arena, graph, node, printed, names);
    bool named = node_arity(node) == 0;
    for (int i = 0; i < names->operand_count; i++) {
      if (names->outputs[i] != id) continue;
      *PUSH(arena, &lines) = arena_printf(arena, "%s = %s", names->operands[i], printed[id].text);
      if (!named) printed[id] = atom(names->operands[i]);
      named = true;
    }
    if (!named && (uses[id] > 1 || strlen(printed[id].text) > LONGEST_EXPRESSION)) {
      const char *name = temporary(arena, graph, names, &temporaries);
      *PUSH(arena, &lines) = arena_printf(arena, "%s = %s", name, printed[id].text);
      printed[id] = atom(name);
    }
  }
  return lines;
}

const char *print_outline(Arena *arena, const Graph *graph, const FormulaNames *names, NodeId root) {
  Expression *printed = NEW(arena, Expression, root + 1);
  for (NodeId id = 0; id <= root; id++) {
    Node node = graph_node(graph, id);
    if (node.op == OP_DIV_BY_RECIPROCAL) node.op = OP_DIV;
    printed[id] = express(arena, graph, node, printed, names);
    if (id == root || node_arity(node) == 0) continue;
    if (strlen(printed[id].text) > LONGEST_OUTLINED_PART) printed[id] = atom("...");
    for (int i = 0; i < names->operand_count; i++) {
      if (names->outputs[i] == id) printed[id] = atom(names->operands[i]);
    }
  }
  return printed[root].text;
}
