// `--set KEY=VALUE`, applied to a spec's JSON before it is read.
#pragma once

#include "spec/json.h"

bool apply_override(Arena *arena, cJSON *spec, const char *assignment, Error *error);
