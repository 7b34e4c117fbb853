// JSON to a checked problem. Every error is STATUS_INPUT, and names the file, the place and the cause.
#pragma once

#include "spec/problem.h"

typedef struct {
  const char *source;     // for messages; its stem is the default name
  const char *directory;  // what `check.files` are relative to
  Bytes text;
} SpecText;

bool spec_read_file(Arena *arena, const char *path, SpecText *spec, Error *error);
// Each of `overrides` is KEY=VALUE, where KEY may have dots in it and VALUE is JSON or else a bare string.
bool spec_parse(Arena *arena, const SpecText *spec, Strings overrides, Problem *problem, Error *error);
// A text that parses to the same problem from anywhere.
SpecText problem_spec(Arena *arena, const Problem *problem);

// The overrides for each combination of `check.vary`; one empty list if there is no such key.
typedef LIST(Strings) Variations;
Variations problem_variations(Arena *arena, const Problem *problem);
