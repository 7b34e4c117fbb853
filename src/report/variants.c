// Each winner among the variants that were tried with it, on a strip of its own.

#include <math.h>
#include <string.h>

#include "report/figures.h"
#include "schedule/variant.h"

enum { STRIP_HEIGHT = 50, LABEL_HEIGHT = 18, MARGIN = 16, SCATTER = 20, MOST_SHARE = 10 };
enum { LABEL_INSET = 4 };
// A scale covers at least this much, and has a fortieth to spare at each end.
static const Scale LEAST_SHARES = {.low = 0.9, .high = 1}, LEAST_REGISTERS = {.low = 0, .high = 64};
static const double SPARE = 1.0 / 40;
static const double GOLDEN_RATIO = 0.618034, ROUNDING_ERROR = 1e-6;

static bool is_drawn(const Entry *entry, bool timed) { return (share_of_copy(entry->winner) > 0) == timed; }

// 0 for a trial that has no place on the strip.
static double value_of(const Entry *entry, const Trial *trial, bool timed) {
  return !timed ? (double)trial->registers : trial->us > 0 ? entry->winner->copy_us / trial->us : 0;
}

static Trial winner_as_trial(const Winner *winner) {
  return (Trial){.variant = winner->variant, .us = winner->us, .registers = winner->registers};
}

static Scale fitted_scale(const ReportedOp *op, bool timed) {
  Scale scale = timed ? LEAST_SHARES : LEAST_REGISTERS;
  for (const Entry *entry = op->entries.items; entry < entries_end(op); entry++) {
    const Trial winner = winner_as_trial(entry->winner);
    for (int i = -1; is_drawn(entry, timed) && i < entry->trials.count; i++) {
      const double value = value_of(entry, i < 0 ? &winner : &entry->trials.items[i], timed);
      if (value > 0) scale.low = fmin(scale.low, value);
      scale.high = fmax(scale.high, fmin(value, timed ? MOST_SHARE : MAX_THREAD_REGISTERS));
    }
  }
  const double spare = (scale.high - scale.low) * SPARE;
  return (Scale){
      .low = fmax(0, scale.low - spare), .high = scale.high + spare, .from = MARGIN, .to = PLOT_WIDTH - MARGIN};
}

static const char *tip(Arena *arena, const Trial *trial, const char *outcome) {
  const char *time = trial->us > 0 ? arena_printf(arena, ", %.1f µs", trial->us) : "";
  return arena_printf(arena, "%s: %s%s, %d registers", trial->variant, outcome, time, (int)trial->registers);
}

static void put_strip(Text *page, const Entry *entry, Scale scale, bool timed, int top) {
  const double middle = top + (STRIP_HEIGHT + LABEL_HEIGHT) / 2.0;
  text_printf(page, "<text class=\"label\" x=\"%d\" y=\"%d\">%s</text>\n", MARGIN + LABEL_INSET,
              top + LABEL_HEIGHT - LABEL_INSET, entry->label);
  for (int i = 0; i < entry->trials.count; i++) {
    const Trial *trial = &entry->trials.items[i];
    Variant variant;
    if ((timed && trial->us == 0) || strcmp(trial->variant, entry->winner->variant) == 0) continue;
    const char *colour = !trial_passed(trial) ? "rejected"
                         : variant_parse(trial->variant, &variant, &(Error){0})
                             ? colour_class(variant.on[AXIS_SCHEDULE])
                             : "plain";
    // Steps of the golden ratio keep neighbours apart.
    const double y = middle + SCATTER * (fmod(i * GOLDEN_RATIO, 1) - 0.5);
    put_mark(page, trial_passed(trial) ? MARK_DOT : MARK_CROSS, scale_at(scale, value_of(entry, trial, timed)), y,
             arena_printf(page->arena, "trial %s", colour), tip(page->arena, trial, trial->outcome));
  }
  const Trial winner = winner_as_trial(entry->winner);
  put_mark(page, MARK_DIAMOND, scale_at(scale, value_of(entry, &winner, timed)), middle, "winner",
           tip(page->arena, &winner, "the winner"));
}

static bool tried_schedule(const ReportedOp *op, int schedule) {
  for (const Entry *entry = op->entries.items; entry < entries_end(op); entry++) {
    for (int i = 0; i < entry->trials.count; i++) {
      Variant variant;
      if (variant_parse(entry->trials.items[i].variant, &variant, &(Error){0}) && variant.on[AXIS_SCHEDULE] == schedule)
        return true;
    }
  }
  return false;
}

static void put_strips(Text *page, const ReportedOp *op, bool timed) {
  int strips = 0, trials = 0;
  for (const Entry *entry = op->entries.items; entry < entries_end(op); entry++) {
    strips += is_drawn(entry, timed);
    trials += is_drawn(entry, timed) ? entry->trials.count : 0;
  }
  if (strips == 0 || (timed && trials == 0)) return;
  const Scale scale = fitted_scale(op, timed);
  const int bottom = strips * STRIP_HEIGHT;
  figure_begin(page, false, timed ? "Spread of variants" : "Variants, untimed",
               timed ? "Each variant that passed its check; further right is faster."
                     : "The emulator takes the best-ranked variant that passes, and a quick search times no copy.");
  plot_begin(page, PLOT_WIDTH, bottom + X_AXIS_HEIGHT, timed ? "Variants by share of copy" : "Variants by registers");
  const double step = scale_step(scale);
  for (int i = (int)ceil(scale.low / step - ROUNDING_ERROR); i <= scale.high / step + ROUNDING_ERROR; i++)
    put_x_tick(page, scale_at(scale, i * step), 0, bottom, arena_printf(page->arena, "%g", i * step));
  put_x_title(page, scale, bottom, timed ? "share of copy" : "registers a thread");
  if (timed) text_printf(page, "<path class=\"copy\" d=\"M%.1f 0V%d\"/>\n", scale_at(scale, 1), bottom);
  int drawn = 0;
  for (const Entry *entry = op->entries.items; entry < entries_end(op); entry++) {
    if (is_drawn(entry, timed)) put_strip(page, entry, scale, timed, STRIP_HEIGHT * drawn++);
  }
  plot_end(page);
  put_legend_item(page, MARK_DIAMOND, "winner", "winner");
  for (int schedule = 0; schedule <= AXES[AXIS_SCHEDULE].most; schedule++) {
    if (tried_schedule(op, schedule))
      put_legend_item(page, MARK_DOT, colour_class(schedule), AXES[AXIS_SCHEDULE].words[schedule]);
  }
  if (!timed) put_legend_item(page, MARK_CROSS, "rejected", "rejected");
  figure_end(page);
}

void put_variants(Text *page, const ReportedOp *op) {
  put_strips(page, op, true);
  put_strips(page, op, false);
}
