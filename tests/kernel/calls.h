// Calls to plan with the launcher. It never follows an address, so these point at nothing.
#pragma once

#include "../spec/specs.h"
#include "schedule/launch.h"
#include "schedule/legality.h"

typedef struct {
  const Routine *routine;
  fnt_routine table;
  int64_t sizes[MAX_DIMS];
  fnt_value values[MAX_ROUTINE_OPERANDS];
  void *workspace;
  fnt_plan plan;
} Call;

// Of the last direction that the spec has. It starts out contiguous, aligned and at the sizes of the first point.
static inline Call call_of(const char *spec, const char *changes, const char *variant_name) {
  static _Alignas(16) char memory[MAX_ROUTINE_OPERANDS + 1][32];
  const Problem *problem = problem_of(spec, changes);
  const Sizes *sizes = &problem->points.items[0];
  Call call = {.routine = &problem->routines[problem->direction_count - 1], .workspace = memory[MAX_ROUTINE_OPERANDS]};
  memcpy(call.sizes, sizes->of, sizeof call.sizes);
  const Profile profile = routine_profile(call.routine, sizes);
  Variant variant;
  EXPECT_OK(variant_parse(variant_name, &variant, error));
  assert_null(variant_objection(&variant, &profile));
  call.table = launcher_routine(arena, &profile, &variant);
  for (int i = 0; i < call.table.operand_count; i++) call.values[i].address = memory[i];
  return call;
}

static inline bool served(Call *call) {
  return fnt_plan_call(&call->table, call->sizes, call->values, call->workspace, &call->plan);
}
