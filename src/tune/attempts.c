#include "tune/attempts.h"

#include "base/integers.h"
#include "base/process.h"

// A spatial row's kernels may gain a block on each multiprocessor by spilling a few words, so timing decides.
enum { SPARED_SPILL_BYTES = 96 };

void search_begin(Search *search) {
  *search->result = (SearchResult){0};
  search->start = seconds_now();
  search->total = (int)smaller(search->options->max_variants, search->plan->ranked.count);
}

Variants search_legal_variants(Arena *arena, const Search *search) {
  const Plan *plan = search->plan;
  return legal_variants(arena, &plan->task, &plan->op.profile, &search->worker->settings.device.limits);
}

Builds screening_builds(const Worker *worker, const Plan *plan, Variants variants) {
  const DeviceInfo *device = &worker->settings.device;
  return (Builds){.task = &plan->task,
                  .op = &plan->op,
                  .variants = variants,
                  .arch = device->limits.arch,
                  .for_tuned_sizes = true,
                  .for_emulator = device->kind == DEVICE_EMULATOR};
}

static void note_outcome(const Search *search, Attempt *attempt, Outcome outcome, const char *detail) {
  attempt->outcome = outcome;
  attempt->detail = outcome == OUTCOME_PASSED ? "" : arena_printf(search->arena, "%s", detail);
  if (outcome != OUTCOME_PASSED) attempt->us = 0;
}

bool screen_attempt(const Search *search, Attempt *attempt) {
  Reply reply;
  if (!worker_ask(search->worker, &search->plan->task, REQUEST_SCREEN, LIST_OF_ONE(Variants, &attempt->variant), &reply,
                  search->error))
    return false;
  attempt->us = reply.us[0];
  note_outcome(search, attempt, reply.outcome, reply.error.message);
  return true;
}

// Any axis but `loads` changes the launch, which makes the same code another variant.
static const Attempt *earlier_duplicate(const SearchResult *result, const Attempt *attempt) {
  for (const Attempt *other = result->attempts.items; other < attempt; other++) {
    Variant same_loads = other->variant;
    same_loads.on[AXIS_LOADS] = attempt->variant.on[AXIS_LOADS];
    if (variants_equal(&same_loads, &attempt->variant) && strcmp(other->cubin_hash.hex, attempt->cubin_hash.hex) == 0)
      return other;
  }
  return NULL;
}

bool add_attempt(const Search *search, const Builds *builds, int index, Attempt **added) {
  Build build;
  if (!builds_result(builds, index, &build, search->error) || !not_interrupted(search->error)) return false;
  Attempt *attempt = *added = PUSH(search->arena, &search->result->attempts);
  *attempt = (Attempt){.variant = builds->variants.items[index],
                       .registers = build.registers,
                       .spilled_bytes = build.spilled_bytes,
                       .cubin_hash = build.hash};
  const Attempt *original = earlier_duplicate(search->result, attempt);
  if (!build.compiled) {
    note_outcome(search, attempt, OUTCOME_NO_COMPILE, build.error.message);
  } else if (build.spilled_bytes > (is_spatial(search->plan->task.sizes.over) ? SPARED_SPILL_BYTES : 0)) {
    note_outcome(search, attempt, OUTCOME_SPILLS,
                 arena_printf(search->arena, "%d bytes do not fit in registers", build.spilled_bytes));
  } else if (original) {
    note_outcome(search, attempt, OUTCOME_DUPLICATE,
                 arena_printf(search->arena, "the same code as %s", variant_text(search->arena, &original->variant)));
  } else {
    note_outcome(search, attempt, OUTCOME_PASSED, "");
  }
  return true;
}

int leaders(const SearchResult *result, Attempt **best, int room) {
  int count = 0;
  for (int i = 0; i < result->attempts.count; i++) {
    Attempt *attempt = &result->attempts.items[i];
    if (attempt->outcome != OUTCOME_PASSED) continue;
    // An insertion sort, in which whatever lands at `room` drops off the end.
    int place = count;
    if (count < room) count++;
    for (; place > 0 && attempt->us < best[place - 1]->us; place--) {
      if (place < room) best[place] = best[place - 1];
    }
    if (place < room) best[place] = attempt;
  }
  return count;
}

bool out_of_time(const Search *search) {
  const double budget = search->options->budget;
  Attempt *leader;
  const bool any_passed = leaders(search->result, &leader, 1) > 0;
  return budget > 0 && seconds_now() - search->start > budget && any_passed;
}

bool screen_each(const Search *search, const Builds *builds) {
  for (int i = 0; i < builds->variants.count && !out_of_time(search); i++) {
    Attempt *attempt;
    search->options->on_progress(search->plan, search->result->attempts.count, search->total);
    if (!add_attempt(search, builds, i, &attempt) ||
        (attempt->outcome == OUTCOME_PASSED && !screen_attempt(search, attempt)))
      return false;
  }
  return true;
}

bool run_race(const Search *search, Attempt **racers, int count, Attempt **best) {
  Variant variants[MOST_RACERS];
  for (int i = 0; i < count; i++) variants[i] = racers[i]->variant;
  Reply reply;
  if (!worker_ask(search->worker, &search->plan->task, REQUEST_RACE, (Variants){.items = variants, .count = count},
                  &reply, search->error))
    return false;
  *best = NULL;
  if (reply.outcome != OUTCOME_PASSED) {
    // The reply does not say whose fault it was, so the first racer tries alone.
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

Attempt *first_spiller(const SearchResult *result) {
  for (int i = 0; i < result->attempts.count; i++) {
    if (result->attempts.items[i].outcome == OUTCOME_SPILLS) return &result->attempts.items[i];
  }
  return NULL;
}

void note_full_check(const Search *search, Attempt *attempt, const Checked *checked) {
  const Reply *reply = &checked->reply;
  note_outcome(search, attempt, reply->outcome, reply->error.message);
  search->result->coverage = reply->report.coverage;
  if (reply->outcome != OUTCOME_PASSED) return;
  // What is stored is of the whole module, which may have more kernels than the one that was screened.
  attempt->cubin_hash = checked->build.hash;
  attempt->registers = checked->build.registers;
  attempt->spilled_bytes = checked->build.spilled_bytes;
  search->result->winner = attempt;
}
