#include "tune/search.h"

#include "base/integers.h"
#include "base/process.h"
#include "device/busy.h"
#include "kernel/shortlist.h"

enum { RACERS = 6, SEEDS = 3 };
// A timed search of at least this many variants spends half of them around the fastest so far, in two rounds.
enum { FEWEST_TO_CLIMB = 16, CLIMBS = 2 };

typedef struct {
  Arena *arena;
  Worker *worker;
  const Plan *plan;
  const SearchOptions *options;
  SearchResult *result;
  Error *error;
  double start;
  int total;  // variants to try
} Search;

static Builds builds_for(const Worker *worker, const Plan *plan, Variants variants) {
  const DeviceInfo *device = &worker->settings.device;
  return (Builds){&plan->task, &plan->op, variants, device->limits.arch,
                  .for_emulator = device->kind == DEVICE_EMULATOR};
}

Builds full_builds(const Worker *worker, const Plan *plan, Variants variants) {
  Builds builds = builds_for(worker, plan, variants);
  builds.both_kernels = true;
  return builds;
}

bool check_built(Worker *worker, const Builds *builds, int index, Build *build, Reply *reply, Error *error) {
  if (!builds_result(builds, index, build, error)) return false;
  *reply = (Reply){.outcome = build->compiled ? OUTCOME_PASSED : OUTCOME_NO_COMPILE, .error = build->error};
  return !build->compiled || !worker ||
         worker_ask(worker, builds->task, REQUEST_CHECK, &builds->variants.items[index], 1, reply, error);
}

bool check_in_full(Worker *worker, const Plan *plan, Variant variant, int jobs, Build *build, Reply *reply,
                   Error *error) {
  Arena arena = {0};
  Builds builds = full_builds(worker, plan, (Variants){&variant, 1, 1});
  builds_start(&arena, &builds, jobs);
  const bool asked = check_built(worker, &builds, 0, build, reply, error);
  builds_stop(&builds);
  arena_free(&arena);
  return asked;
}

static void note_outcome(const Search *search, Attempt *attempt, Outcome outcome, const char *detail) {
  attempt->outcome = outcome;
  attempt->detail = outcome == OUTCOME_PASSED ? "" : arena_printf(search->arena, "%s", detail);
  if (outcome != OUTCOME_PASSED) attempt->us = 0;
}

static bool screen(const Search *search, Attempt *attempt) {
  Reply reply;
  if (!worker_ask(search->worker, &search->plan->task, REQUEST_SCREEN, &attempt->variant, 1, &reply, search->error))
    return false;
  attempt->us = reply.us[0];
  note_outcome(search, attempt, reply.outcome, reply.error.message);
  return true;
}

// Any axis but `loads` changes the launch, which makes the same code another variant.
static const Attempt *earlier_twin(const SearchResult *result, const Attempt *attempt) {
  for (const Attempt *other = result->attempts.items; other < attempt; other++) {
    Variant twin = other->variant;
    twin.on[AXIS_LOADS] = attempt->variant.on[AXIS_LOADS];
    if (variants_equal(&twin, &attempt->variant) && strcmp(other->cubin_hash.hex, attempt->cubin_hash.hex) == 0)
      return other;
  }
  return NULL;
}

static bool try_variant(const Search *search, const Builds *builds, int index) {
  Build build;
  if (!builds_result(builds, index, &build, search->error) || !not_interrupted(search->error)) return false;
  Attempt *attempt = PUSH(search->arena, &search->result->attempts);
  *attempt = (Attempt){builds->variants.items[index], .registers = build.registers,
                       .spilled_bytes = build.spilled_bytes, .cubin_hash = build.hash};
  const Attempt *twin = earlier_twin(search->result, attempt);
  if (!build.compiled) {
    note_outcome(search, attempt, OUTCOME_NO_COMPILE, build.error.message);
  } else if (build.spilled_bytes > 0) {
    note_outcome(search, attempt, OUTCOME_SPILLS,
                 arena_printf(search->arena, "%d bytes do not fit in registers", build.spilled_bytes));
  } else if (twin) {
    note_outcome(search, attempt, OUTCOME_DUPLICATE,
                 arena_printf(search->arena, "the same code as %s", variant_text(search->arena, &twin->variant)));
  } else {
    return screen(search, attempt);
  }
  return true;
}

// The fastest that have passed so far or, untimed, the best-ranked.
static int leaders(const SearchResult *result, Attempt **best, int room) {
  int count = 0;
  for (int i = 0; i < result->attempts.count; i++) {
    Attempt *attempt = &result->attempts.items[i];
    if (attempt->outcome != OUTCOME_PASSED) continue;
    int place = count < room ? count++ : room;
    for (; place > 0 && attempt->us < best[place - 1]->us; place--) {
      if (place < room) best[place] = best[place - 1];
    }
    if (place < room) best[place] = attempt;
  }
  return count;
}

static bool out_of_time(const Search *search) {
  const double budget = search->options->budget;
  return budget > 0 && seconds_now() - search->start > budget && leaders(search->result, &(Attempt *){0}, 1);
}

static bool try_each(const Search *search, Variants variants) {
  if (variants.count == 0 || out_of_time(search)) return true;
  const SearchOptions *options = search->options;
  Builds builds = builds_for(search->worker, search->plan, variants);
  builds_start(search->arena, &builds, options->jobs);
  bool going = true;
  for (int i = 0; going && i < variants.count && !out_of_time(search); i++) {
    if (options->on_progress) options->on_progress(&search->plan->task, search->result->attempts.count, search->total);
    going = try_variant(search, &builds, i);
  }
  builds_stop(&builds);
  return going;
}

// What won nearby comes first, since a budget may leave time for little else.
static Variants opening(const Search *search, Variants hints, int count) {
  const Variants ranked = search->plan->ranked;
  Variants list = nearest_variants(search->arena, ranked, hints, (Variants){0}, count / 4);
  const Variants hinted = list, modelled = shortlist(search->arena, ranked, count - list.count);
  for (int i = 0; i < modelled.count; i++) {
    if (!variants_include(hinted, &modelled.items[i])) *PUSH(search->arena, &list) = modelled.items[i];
  }
  return list;
}

static Variants around_leaders(const Search *search, int count) {
  Attempt *best[SEEDS];
  Variants seeds = {0}, tried = {0};
  const int found = leaders(search->result, best, SEEDS);
  for (int i = 0; i < found; i++) *PUSH(search->arena, &seeds) = best[i]->variant;
  if (found == 0) *PUSH(search->arena, &seeds) = search->plan->ranked.items[0];
  for (int i = 0; i < search->result->attempts.count; i++)
    *PUSH(search->arena, &tried) = search->result->attempts.items[i].variant;
  return nearest_variants(search->arena, search->plan->ranked, seeds, tried, count);
}

static bool try_all(const Search *search, Variants hints) {
  const bool climbs = search->worker->settings.device.kind == DEVICE_CUDA && search->total >= FEWEST_TO_CLIMB &&
                      search->total < search->plan->ranked.count;
  if (!climbs) return try_each(search, shortlist(search->arena, search->plan->ranked, search->total));
  bool going = try_each(search, opening(search, hints, search->total / 2));
  for (int left = CLIMBS; going && left > 0; left--)
    going = try_each(search, around_leaders(search, (search->total - search->result->attempts.count) / left));
  return going;
}

// Leaves `*best` null if one of them failed, so that the others can race again.
static bool run_race(const Search *search, Attempt **racers, int count, Attempt **best) {
  Variant variants[RACERS];
  for (int i = 0; i < count; i++) variants[i] = racers[i]->variant;
  Reply reply;
  if (!worker_ask(search->worker, &search->plan->task, REQUEST_RACE, variants, count, &reply, search->error))
    return false;
  *best = NULL;
  if (reply.outcome != OUTCOME_PASSED) {
    if (count > 1) return run_race(search, racers, 1, best);
    note_outcome(search, racers[0], reply.outcome, reply.error.message);
    return true;
  }
  search->result->us = reply.us[0];
  search->result->copy_us = reply.copy_us;
  for (int i = 0; i < count; i++) {
    racers[i]->us = reply.us[i];
    if (!*best || racers[i]->us < (*best)->us) *best = racers[i];
  }
  return true;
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

// A variant that spills is slow, but better than none.
static Attempt *first_spiller(const SearchResult *result) {
  for (int i = 0; i < result->attempts.count; i++) {
    if (result->attempts.items[i].outcome == OUTCOME_SPILLS) return &result->attempts.items[i];
  }
  return NULL;
}

static bool pick_winner(const Search *search) {
  SearchResult *result = search->result;
  while (!result->winner) {
    Attempt *racers[RACERS], *best = first_spiller(result);
    const int count = leaders(result, racers, RACERS);
    if (count == 0 && !best) return true;
    if (count == 0) {
      if (!screen(search, best)) return false;
      continue;
    }
    best = racers[0];
    if (best->us > 0 && !run_race(search, racers, count, &best)) return false;
    if (best && best->us > 0 && count > 1 && !time_alone(search, &best)) return false;
    if (!best) continue;
    Build build;
    Reply reply;
    if (!check_in_full(search->worker, search->plan, best->variant, search->options->jobs, &build, &reply,
                       search->error))
      return false;
    note_outcome(search, best, reply.outcome, reply.error.message);
    result->coverage = reply.report.coverage;
    if (reply.outcome == OUTCOME_PASSED) result->winner = best;
  }
  return true;
}

bool search(Arena *arena, Worker *worker, const Plan *plan, const SearchOptions *options, Variants hints,
            SearchResult *result, Error *error) {
  *result = (SearchResult){0};
  device_warn_if_busy(&worker->settings.device);
  const Search state = {arena,  worker, plan,          options,
                        result, error,  seconds_now(), (int)smaller(options->max_variants, plan->ranked.count)};
  return try_all(&state, hints) && pick_winner(&state);
}
