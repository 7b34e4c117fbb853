#include "tune/search.h"

#include "device/busy.h"
#include "schedule/shortlist.h"
#include "tune/attempts.h"
#include "tune/rounds.h"

enum { RACERS = 6 };  // in the final race
// A timed search of at least this many variants goes in rounds.
enum { FEWEST_TO_CLIMB = 16 };

Builds full_builds(const Worker *worker, const Plan *plan, Variants variants) {
  Builds builds = screening_builds(worker, plan, variants);
  builds.both_kernels = true;
  builds.for_tuned_sizes = false;
  return builds;
}

bool check_built(Worker *worker, const Builds *builds, int index, Checked *checked, Error *error) {
  Build *build = &checked->build;
  Reply *reply = &checked->reply;
  if (!builds_result(builds, index, build, error)) return false;
  *reply = (Reply){.outcome = build->compiled ? OUTCOME_PASSED : OUTCOME_NO_COMPILE, .error = build->error};
  return !build->compiled || !worker ||
         worker_ask(worker, builds->task, REQUEST_CHECK, LIST_OF_ONE(Variants, &builds->variants.items[index]), reply,
                    error);
}

bool check_in_full(Worker *worker, const Plan *plan, Variant variant, int jobs, Checked *checked, Error *error) {
  Arena arena = {0};
  Builds builds = full_builds(worker, plan, LIST_OF_ONE(Variants, &variant));
  builds_start(&arena, &builds, jobs);
  const bool asked = check_built(worker, &builds, 0, checked, error);
  builds_stop(&builds);
  arena_free(&arena);
  return asked;
}

static bool try_each(const Search *search, Variants variants) {
  if (variants.count == 0 || out_of_time(search)) return true;
  Builds builds = screening_builds(search->worker, search->plan, variants);
  builds_start(search->arena, &builds, search->options->jobs);
  const bool going = screen_each(search, &builds);
  builds_stop(&builds);
  return going;
}

// A race of the leader alone, which tells the later rounds how far it is from the copy.
static bool time_the_copy(const Search *search) {
  Attempt *leader, *survivor;
  if (search->result->copy_us > 0 || leaders(search->result, &leader, 1) == 0 || out_of_time(search)) return true;
  return run_race(search, &leader, 1, &survivor);
}

static bool try_in_rounds(Search search, Variants legal) {
  const SearchOptions *options = search.options;
  Rounds rounds = rounds_new(search.plan->ranked, legal, search.hints, options->max_variants, options->overtime);
  while (!out_of_time(&search)) {
    const Variants next = rounds_next(search.arena, &rounds, search.result);
    if (next.count == 0) break;
    search.total = rounds.planned;
    if (!try_each(&search, next) || !time_the_copy(&search)) return false;
  }
  return true;
}

static bool try_sample(Search search, Variants legal) {
  const Variants sample = sample_variants(search.arena, legal, search.options->sample, search.worker->settings.seed);
  search.total = sample.count;
  return try_each(&search, sample);
}

static bool try_all(const Search *search) {
  const SearchOptions *options = search->options;
  const bool climbs = search->worker->settings.device.kind == DEVICE_CUDA && options->max_variants >= FEWEST_TO_CLIMB;
  if (!climbs && !options->sample)
    return try_each(search, shortlist(search->arena, search->plan->ranked, search->total));
  Arena scratch = {0};
  const bool going = (options->sample ? try_sample : try_in_rounds)(*search, search_legal_variants(&scratch, search));
  arena_free(&scratch);
  return going;
}

// The time to store is from a race with only the copy, as `regress` will run it. Among rivals a winner is a little
// lucky, and if its buffers linger in L2, the rivals keep them there. Leaves `*best` null if it failed.
static bool time_alone(const Search *search, Attempt **best) {
  Attempt *racer = *best;
  const double among_rivals = racer->us;
  if (!run_race(search, &racer, 1, best)) return false;
  if (*best) racer->us = among_rivals;
  return true;
}

// Races the leaders and checks the fastest in full. One that fails is out, and the others race again.
static bool pick_winner(const Search *search) {
  SearchResult *result = search->result;
  while (!result->winner) {
    Attempt *racers[RACERS];
    const int count = leaders(result, racers, RACERS);
    if (count == 0) {
      Attempt *last_resort = first_spiller(result);
      if (!last_resort) return true;
      if (!screen_attempt(search, last_resort)) return false;
      continue;
    }
    Attempt *best = racers[0];
    if (best->us > 0 && !run_race(search, racers, count, &best)) return false;
    if (best && best->us > 0 && count > 1 && !time_alone(search, &best)) return false;
    if (!best) continue;
    Checked checked;
    if (!check_in_full(search->worker, search->plan, best->variant, search->options->jobs, &checked, search->error))
      return false;
    note_full_check(search, best, &checked);
  }
  return true;
}

bool search_run(Search search) {
  device_warn_if_busy(&search.worker->settings.device);
  search_begin(&search);
  return try_all(&search) && pick_winner(&search);
}
