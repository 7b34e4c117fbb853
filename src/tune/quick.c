#include "tune/quick.h"

#include "base/integers.h"
#include "base/process.h"
#include "tune/attempts.h"
#include "tune/rounds.h"

enum { RACERS = 3 };

struct QuickSearch {
  Search search;
  Pool *pool;
  Builds candidates, neighbours;
  Attempt *leader;  // null if none is left
  Builds *leader_builds;
};

QuickSearch *quick_begin(Search search, Pool *pool) {
  QuickSearch *quick = NEW(search.arena, QuickSearch, 1);
  search_begin(&search);
  *quick = (QuickSearch){.search = search, .pool = pool};
  const Variants variants = opening_variants(search.arena, search.plan->ranked, search.hints, search.total);
  quick->candidates = (variants.count == 1 ? full_builds : screening_builds)(search.worker, search.plan, variants);
  builds_queue(search.arena, &quick->candidates, pool, false);
  if (search.plan->task.direction == BACKWARD)
    quick->search.total = (int)smaller(search.total + search.options->backward_climb, search.plan->ranked.count);
  return quick;
}

static void take_as_leader(QuickSearch *quick, Attempt *attempt) {
  const Search *search = &quick->search;
  quick->leader = attempt ? attempt : first_spiller(search->result);
  if (!quick->leader) return;
  quick->leader_builds = NEW(search->arena, Builds, 1);
  *quick->leader_builds = full_builds(search->worker, search->plan, LIST_OF_ONE(Variants, &quick->leader->variant));
  builds_queue(search->arena, quick->leader_builds, quick->pool, true);
}

static bool race_leaders(QuickSearch *quick) {
  Attempt *best;
  int count;
  do {
    Attempt *racers[RACERS] = {0};
    count = leaders(quick->search.result, racers, RACERS);
    best = racers[0];
    if (count > 1 && best->us > 0 && !run_race(&quick->search, racers, count, &best)) return false;
  } while (count > 0 && !best);
  take_as_leader(quick, best);
  return true;
}

// The model ranks backward's variants less well than forward's.
static bool climb(QuickSearch *quick) {
  const Search *search = &quick->search;
  const int count = search->total - quick->candidates.variants.count;
  if (count == 0 || out_of_time(search)) return true;
  Arena scratch = {0};
  const Variants legal = search_legal_variants(&scratch, search);
  quick->neighbours =
      screening_builds(search->worker, search->plan, climbing_variants(search->arena, legal, search->result, 0, count));
  arena_free(&scratch);
  builds_queue(search->arena, &quick->neighbours, quick->pool, true);
  const bool screened = screen_each(search, &quick->neighbours);
  builds_stop(&quick->neighbours);
  return screened;
}

bool quick_screen(QuickSearch *quick) {
  Search *search = &quick->search;
  search->start = seconds_now();
  // A lone variant has no rival to be timed against, and its full check does all that screening would.
  const bool screened = quick->candidates.variants.count == 1
                            ? add_attempt(search, &quick->candidates, 0, &(Attempt *){0})
                            : screen_each(search, &quick->candidates);
  builds_stop(&quick->candidates);
  return screened && climb(quick) && race_leaders(quick);
}

bool quick_finish(QuickSearch *quick) {
  const Search *search = &quick->search;
  SearchResult *result = search->result;
  result->us = result->copy_us = 0;
  search->options->on_progress(search->plan, search->total, search->total);
  while (quick->leader) {
    Checked checked;
    if (!check_built(search->worker, quick->leader_builds, 0, &checked, search->error)) return false;
    note_full_check(search, quick->leader, &checked);
    if (result->winner) break;
    Attempt *next = NULL;
    leaders(result, &next, 1);
    take_as_leader(quick, next);
  }
  return true;
}
