// The steps that a full search and a quick one share. Private to src/tune.
#pragma once

#include "tune/search.h"

// Empties its result, and starts its clock.
void search_begin(Search *search);
// They are many, so `arena` should not last.
Variants search_legal_variants(Arena *arena, const Search *search);
// What screening these variants will need, not yet started.
Builds screening_builds(const Worker *worker, const Plan *plan, Variants variants);

// The functions that return a bool give false only for what is no variant's fault.

// Adds an attempt at a variant, once it has compiled. It counts as passed unless its build rules it out.
bool add_attempt(const Search *search, const Builds *builds, int index, Attempt **attempt);
bool screen_attempt(const Search *search, Attempt *attempt);
// Both steps for each variant in turn, while the budget lasts.
bool screen_each(const Search *search, const Builds *builds);
bool out_of_time(const Search *search);
// The fastest that have passed so far or, untimed, the best-ranked.
int leaders(const SearchResult *result, Attempt **best, int room);
// A variant that spills is slow, but better than none.
Attempt *first_spiller(const SearchResult *result);
// Leaves `*best` null if one of them failed, so that the others can race again.
bool run_race(const Search *search, Attempt **racers, int count, Attempt **best);
// Makes it the winner if the reply to its full check says that it passed.
void note_full_check(const Search *search, Attempt *attempt, const Checked *checked);
