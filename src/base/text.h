// A growing string, owned by an arena. Start one as `Text text = {.arena = arena}`.
#pragma once

#include <stdint.h>

#include "base/arena.h"

typedef struct {
  Arena *arena;
  char *bytes;
  size_t length, capacity;
} Text;

void text_append(Text *text, const char *bytes, size_t length);
void text_put(Text *text, const char *string);
void text_printf(Text *text, const char *format, ...) PRINTF_LIKE(2);
// Appends `string` with each `from` in it changed to `to`.
void text_put_replacing(Text *text, const char *string, const char *from, const char *to);
// Never null.
const char *text_string(const Text *text);

// The shortest decimal that reads back as the same double.
const char *number_text(Arena *arena, double value);
// "[2, 3]"
const char *integers_text(Arena *arena, const int64_t *values, int count);
// One word for a POSIX shell, whatever `string` holds.
const char *shell_quoted(Arena *arena, const char *string);
