#include "base/words.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>

#include "base/text.h"

enum { COMPARED_LETTERS = 64, SHORT_LIST = 8, LETTERS_TO_A_SLIP = 3 };

int word_index(const char *word, const char *const *words, int count) {
  for (int i = 0; i < count; i++) {
    if (strcmp(word, words[i]) == 0) return i;
  }
  return -1;
}

static bool same_letter(char a, char b) { return tolower((unsigned char)a) == tolower((unsigned char)b); }

static bool loosely_equal(const char *a, const char *b) {
  for (;; a++, b++) {
    a += strspn(a, "_- ");
    b += strspn(b, "_- ");
    if (!same_letter(*a, *b)) return false;
    if (!*a) return true;
  }
}

int word_index_loosely(const char *word, const char *const *words, int count) {
  for (int i = 0; i < count; i++) {
    if (loosely_equal(word, words[i])) return i;
  }
  return -1;
}

// Insertions, deletions, changes and swaps of neighbours.
static int edit_distance(const char *a, const char *b) {
  const int rows = (int)strnlen(a, COMPARED_LETTERS), columns = (int)strnlen(b, COMPARED_LETTERS);
  int cost[COMPARED_LETTERS + 1][COMPARED_LETTERS + 1] = {{0}};
  for (int i = 0; i <= rows; i++) {
    for (int j = 0; j <= columns; j++) {
      int best = i && j ? cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]) : i + j;
      if (i && cost[i - 1][j] + 1 < best) best = cost[i - 1][j] + 1;
      if (j && cost[i][j - 1] + 1 < best) best = cost[i][j - 1] + 1;
      const bool swapped = i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]);
      if (swapped && cost[i - 2][j - 2] + 1 < best) best = cost[i - 2][j - 2] + 1;
      cost[i][j] = best;
    }
  }
  return cost[rows][columns];
}

static int nearest_word(const char *word, const char *const *words, int count) {
  int nearest = 0;
  for (int i = 1; i < count; i++) {
    if (edit_distance(word, words[i]) < edit_distance(word, words[nearest])) nearest = i;
  }
  return nearest;
}

const char *word_correction(Arena *arena, const char *word, const char *const *words, int count) {
  if (count == 0) return "";
  const char *nearest = words[nearest_word(word, words, count)];
  const bool is_a_slip = edit_distance(word, nearest) <= (int)strlen(word) / LETTERS_TO_A_SLIP;
  return is_a_slip ? arena_printf(arena, "; did you mean '%s'?", nearest) : "";
}

const char *word_suggestion(Arena *arena, const char *word, const char *const *words, int count) {
  if (count == 0) return "";
  const int nearest = nearest_word(word, words, count);
  const bool near = edit_distance(word, words[nearest]) <= (int)strlen(word) / 2;
  if (near) return arena_printf(arena, "; did you mean '%s'?", words[nearest]);
  if (count > SHORT_LIST) return arena_printf(arena, "; the nearest is '%s'", words[nearest]);
  Text text = {.arena = arena};
  for (int i = 0; i < count; i++) text_printf(&text, "%s%s", i ? ", " : "; the choices are ", words[i]);
  return text_string(&text);
}
