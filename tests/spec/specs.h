// Specs inside C strings. A ' stands for ", and `changes` are --set assignments with | between them.
#pragma once

#include <ctype.h>

#include "../base/unit.h"
#include "spec/spec.h"

#define RMS "{'shape': '[B,T,D]', 'sizes': {'B': 2, 'T': 8, 'D': 256}, 'dtype': 'bf16', 'norm': 'rms', 'weight': true}"

static inline char *replaced(const char *string, const char *from, const char *to) {
  Text text = {.arena = arena};
  text_put_replacing(&text, string, from, to);
  return arena_copy(arena, text_string(&text), text.length);
}

static inline Bytes json_bytes(const char *json) { return (Bytes){replaced(json, "'", "\""), strlen(json)}; }

// Null if it is refused.
static inline const Problem *try_problem(const char *json, const char *changes) {
  Strings overrides = {0};
  char *rest = replaced(changes, "'", "\"");
  for (char *change; (change = strtok_r(rest, "|", &rest));) *PUSH(arena, &overrides) = change;
  Problem *problem = NEW(arena, Problem, 1);
  return spec_parse(arena, &(SpecText){"op.json", ".", json_bytes(json)}, overrides, problem, error) ? problem : NULL;
}

static inline const Problem *problem_of(const char *json, const char *changes) {
  const Problem *problem = try_problem(json, changes);
  EXPECT(problem, "%s with '%s': %s", json, changes, error->message);
  return problem;
}

static inline Task first_task(const Problem *problem, Direction direction) {
  assert_true((int)direction < problem->direction_count);
  return (Task){problem, direction, problem->points.items[0]};
}

static inline const char *key_of(const Problem *problem, Direction direction) {
  const Task task = first_task(problem, direction);
  return arena_printf(arena, "%s", task_key(&task).hex);
}

static inline const char *as_formula(const Problem *problem) {
  return json_text(arena, problem_as_formula(arena, problem), false);
}

static inline bool mentions(const char *formula, char letter) {
  for (const char *at = formula; (at = strchr(at, letter)); at++) {
    if ((at == formula || !isalnum(at[-1])) && !isalnum(at[1]) && at[1] != '_') return true;
  }
  return false;
}

// An fp32 spec at B=2 T=2 D=12, from assignments with ; between them. Its outputs are y, and z if there is one.
// Its inputs are those of these that it mentions.
static inline const char *formula_spec(const char *formula) {
  static const char *const inputs[] = {"a[B,T,D]",   "b[B,T,D]", "c[B,T,D]", "p[B,T,D]", "w[D]",
                                       "m[B,1,D]",   "r[B,T,1]", "e[B,T,1]", "s[1]",     "g[B,T,D/2]",
                                       "h[B,T,D/3]", "k[D%4]",   "t[T,D]"};
  Text declared = {.arena = arena};
  FOR_EACH(input, inputs) {
    if (mentions(formula, **input))
      text_printf(&declared, "%s'%c': '%s'", declared.length ? "," : "", **input, *input + 1);
  }
  return arena_printf(
      arena, "{'shape': [2, 2, 12], 'dtype': 'fp32', 'inputs': {%s}, 'formula': ['%s'], 'outputs': {'y': true%s}}",
      text_string(&declared), replaced(formula, ";", "', '"), mentions(formula, 'z') ? ", 'z': true" : "");
}
