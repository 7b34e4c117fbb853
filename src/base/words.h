// Finding a word in a list, and the nearest one when it is not there.
#pragma once

#include "base/arena.h"

// The position of `word`, or -1.
int word_index(const char *word, const char *const *words, int count);
// The same, but letter case, `_`, `-` and spaces do not count.
int word_index_loosely(const char *word, const char *const *words, int count);
// "; did you mean 'x'?" for what looks like a slip of the keys, and otherwise nothing. For the end of a message.
const char *word_correction(Arena *arena, const char *word, const char *const *words, int count);
// "; did you mean 'x'?", or the whole of a short list when nothing is near. For the end of a message.
const char *word_suggestion(Arena *arena, const char *word, const char *const *words, int count);
