// Which variants a timed search tries next, given how the earlier ones did. It runs nothing itself.
#pragma once

#include "tune/search.h"

// The course of one search. The first round is the cost model's choice, and the later ones go by the times.
typedef struct {
  Variants ranked, hints;
  Variants legal;  // from legal_variants
  int opening;     // variants in the first round
  int each;        // and in a later one
  int planned;     // in all the rounds. It grows where the model proves wrong,
  int most;        // but not past this
  // These start as zero.
  int last_start;  // the attempts before the latest round
  bool has_surveyed;
} Rounds;

// For a search of `planned` variants, or of all those that are ranked and then of some rounds more if that is INT_MAX.
Rounds rounds_new(Variants ranked, Variants legal, Variants hints, int planned, int overtime);
// None once the search is over. `result` has an attempt for each earlier variant, and the copy's time if it is known.
Variants rounds_next(Arena *arena, Rounds *rounds, const SearchResult *result);

// The two kinds of round that a quick search has too. Some like the hints, and then the model's:
Variants opening_variants(Arena *arena, Variants ranked, Variants hints, int count);
// and untried ones around the fastest, where the attempts from `last_start` on are the latest round's.
Variants climbing_variants(Arena *arena, Variants legal, const SearchResult *result, int last_start, int count);
