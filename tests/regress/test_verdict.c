// Verdicts on a made-up machine, whose noise is known.

#include "../base/unit.h"
#include "tune/verdict.h"

enum { WINNERS = 2, RUNS = 500 };
static const double THRESHOLD = 0.05;

typedef struct {
  double us;         // of each winner, when it was stored beside a copy of 0.9 times that
  double slowdown;   // of the first winner since
  double drift;      // of the whole machine, each race
  double jitter;     // of each race's ratio, either way
  double offset_us;  // the most that a process adds to each of its launches
  int spike_odds;    // one race in this many takes far longer
  int busy_races;    // from the start, in which a neighbour slows the kernel and not the copy
  int failing_race;  // counted from 1
  int races;         // so far
  double process_us;
} Machine;

static bool race(void *context, int index, Timing *timing, Error *unused) {
  (void)unused;
  Machine *machine = context;
  if (++machine->races == machine->failing_race) return true;
  const double clock = 1 + machine->drift * machine->races;
  double us = machine->us * (1 + (index == 0) * machine->slowdown) + machine->process_us;
  us *= 1 + random_between(-machine->jitter, machine->jitter);
  if (machine->spike_odds && !random_below(machine->spike_odds)) us *= 3;
  if (machine->races <= machine->busy_races) us *= 1.3;
  *timing = (Timing){us * clock, 0.9 * machine->us * clock};
  return true;
}

static void start_afresh(void *context) {
  Machine *machine = context;
  machine->process_us = random_between(machine->offset_us / 2, machine->offset_us);
}

static Speed *judge(Machine machine, double threshold) {
  Speed *speeds = NEW(arena, Speed, WINNERS);
  for (int i = 0; i < WINNERS; i++) speeds[i].stored = (Timing){machine.us, 0.9 * machine.us};
  start_afresh(&machine);
  EXPECT_OK(judge_speeds(speeds, WINNERS, threshold, &(Timer){race, start_afresh, &machine}, error));
  return speeds;
}

// Of the first winner, in many runs.
static int count_verdicts(Machine machine, Verdict verdict) {
  int count = 0;
  for (int run = 0; run < RUNS; run++) count += judge(machine, THRESHOLD)->verdict == verdict;
  return count;
}

TEST(a_quiet_machine_gives_the_exact_change) {
  static const struct {
    double slowdown;
    Verdict verdict;
    int measurements;
  } cases[] = {{0, VERDICT_OK, 1},     {0.049, VERDICT_OK, 1},  {0.051, VERDICT_SLOWER, 2},
               {2, VERDICT_SLOWER, 2}, {-0.049, VERDICT_OK, 1}, {-0.051, VERDICT_FASTER, 2}};
  FOR_EACH(wanted, cases) {
    const Speed *speeds = judge((Machine){100, .slowdown = wanted->slowdown}, THRESHOLD);
    EXPECT(speeds[0].verdict == wanted->verdict && speeds[0].measurements == wanted->measurements &&
               fabs(speeds[0].change - wanted->slowdown) < 1e-9,
           "%g: %s by %g, after %d", wanted->slowdown, VERDICT_NAMES[speeds->verdict], speeds->change,
           speeds->measurements);
    assert_true(speeds[1].verdict == VERDICT_OK && speeds[1].measurements == 1);
  }
}

TEST(the_threshold_moves_but_not_below_the_stored_ratios_error) {
  assert_int_equal(judge((Machine){100, .slowdown = 0.1}, 0.15)->verdict, VERDICT_OK);
  assert_int_equal(judge((Machine){100, .slowdown = 0.03}, 0.02)->verdict, VERDICT_SLOWER);
  assert_int_equal(judge((Machine){100, .slowdown = 0.008}, 0.001)->verdict, VERDICT_OK);
}

TEST(drift_that_slows_the_copy_too_changes_nothing) {
  assert_int_equal(count_verdicts((Machine){100, .drift = 0.05, .jitter = 0.005}, VERDICT_OK), RUNS);
  assert_int_equal(count_verdicts((Machine){100, 0.1, .drift = -0.02, .jitter = 0.005}, VERDICT_SLOWER), RUNS);
}

TEST(spikes_raise_no_alarm_and_seldom_hide_a_slowdown) {
  assert_int_equal(count_verdicts((Machine){100, .jitter = 0.01, .spike_odds = 8}, VERDICT_OK), RUNS);
  assert_in_range(count_verdicts((Machine){100, 0.1, .jitter = 0.01, .spike_odds = 30}, VERDICT_SLOWER), RUNS - 2,
                  RUNS);
}

TEST(jitter_far_past_the_threshold_raises_no_alarm) {
  assert_int_equal(count_verdicts((Machine){100, .jitter = 0.1}, VERDICT_SLOWER), 0);
  assert_int_equal(count_verdicts((Machine){100, 1, .jitter = 0.1}, VERDICT_SLOWER), RUNS);
}

TEST(a_neighbour_that_is_busy_for_one_whole_measurement_raises_no_alarm) {
  const Speed *speeds = judge((Machine){100, .busy_races = 10}, THRESHOLD);
  for (int i = 0; i < WINNERS; i++)
    assert_true(speeds[i].verdict == VERDICT_OK && speeds[i].measurements == 2 && fabs(speeds[i].change) < 1e-9);
}

TEST(a_short_kernel_is_allowed_the_jitter_of_a_launch) {
  assert_int_equal(count_verdicts((Machine){1.2, .offset_us = 0.1}, VERDICT_OK), RUNS);
  assert_int_equal(count_verdicts((Machine){2, 0.1, .jitter = 0.003}, VERDICT_SLOWER), RUNS);
}

TEST(a_winner_that_fails_in_a_race_is_broken_and_the_rest_go_on) {
  static const int failing_races[] = {1, 5, 12};
  FOR_EACH(failing, failing_races) {
    const Speed *speeds = judge((Machine){100, 0.2, .failing_race = *failing}, THRESHOLD);
    assert_true(speeds[0].verdict == VERDICT_BROKEN && speeds[0].timing.us == 0);
    assert_true(speeds[1].verdict == VERDICT_OK && speeds[1].timing.us == 100);
  }
}

TEST(a_second_measurement_has_a_fresh_start_and_an_untimed_winner_no_race) {
  // The first process alone is slow.
  Machine machine = {100, .process_us = 20};
  Speed speeds[] = {{.stored = {100, 90}}, {.stored = {0, 0}}};
  EXPECT_OK(judge_speeds(speeds, 2, THRESHOLD, &(Timer){race, start_afresh, &machine}, error));
  assert_true(speeds[0].verdict == VERDICT_OK && speeds[0].measurements == 2);
  assert_true(speeds[1].measurements == 0 && machine.races == 10);
}

static bool interrupted_race(void *context, int index, Timing *timing, Error *cause) {
  (void)context, (void)index, (void)timing;
  return FAIL(cause, STATUS_INTERRUPTED, "interrupted");
}

TEST(an_error_ends_the_judging) {
  Speed speed = {.stored = {100, 90}};
  assert_false(judge_speeds(&speed, 1, THRESHOLD, &(Timer){interrupted_race, start_afresh, &(Machine){0}}, error));
  assert_int_equal(error->status, STATUS_INTERRUPTED);
}
