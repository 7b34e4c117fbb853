// cJSON made strict: it alone takes repeated keys, text after the value, infinite numbers and 01.
#pragma once

#include <cjson/cJSON.h>

#include "base/file.h"

// The arena owns the tree. Errors name `source` and the line.
bool json_parse(Arena *arena, const char *source, Bytes text, cJSON **root, Error *error);
// The line that a parsed value starts on; 0 for one that was not read from a file.
int json_line(const cJSON *item);
// "check.data.x", "formula[2]"; empty for the root.
const char *json_path(Arena *arena, const cJSON *root, const cJSON *item);

// Makes the arena the owner of a tree.
cJSON *json_own(Arena *arena, cJSON *root);
// A copy that has no lines. The caller owns it.
cJSON *json_copy_unplaced(const cJSON *item);
// Every number exactly, which cJSON's own printing does not promise.
const char *json_text(Arena *arena, const cJSON *root, bool indented);
