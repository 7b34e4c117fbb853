// The stored winners that a command's OPs stand for.
#pragma once

#include "cli/options.h"

typedef struct {
  const Winner *winner;
  const Problem *problem;  // the OP that has its key; null if none has
} Selected;

typedef LIST(Selected) Selection;

// In their given order: those with the key of an OP's point, and those stored under an OP that is a bare name. With no
// OP it is all of them. An OP that stands for none is bad input.
bool select_winners(Arena *arena, const Options *options, Winners winners, Selection *selection, Error *error);
// Refuses a file to write that is the database or one of the OPs.
bool spares_inputs(const Options *options, const char *path, Error *error);
