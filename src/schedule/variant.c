#include "schedule/variant.h"

#include <stdlib.h>
#include <string.h>

#include "base/integers.h"
#include "base/text.h"
#include "base/words.h"

const char *variant_text(Arena *arena, const Variant *variant) {
  Text text = {.arena = arena};
  text_put(&text, axis_value_text(arena, AXIS_SCHEDULE, variant->on[AXIS_SCHEDULE]));
  for (Axis axis = AXIS_THREADS; axis < AXIS_COUNT; axis++) {
    if (axis > AXIS_VECTOR && variant->on[axis] == AXES[axis].least) continue;
    text_printf(&text, " %s=%s", AXES[axis].name, axis_value_text(arena, axis, variant->on[axis]));
  }
  return text_string(&text);
}

// "threads=128", or a bare word, which is the schedule.
static bool parse_setting(char *setting, Variant *variant) {
  Axis axis = AXIS_SCHEDULE;
  const char *value = setting;
  char *equals = strchr(setting, '=');
  if (equals) {
    *equals = '\0';
    value = equals + 1;
    while (axis < AXIS_COUNT && strcmp(setting, AXES[axis].name) != 0) axis++;
    if (axis == AXIS_COUNT) return false;
  }
  const AxisInfo *info = &AXES[axis];
  char *end = "";
  const long number = info->words ? word_index(value, info->words, info->most + 1) : strtol(value, &end, 10);
  variant->on[axis] = (int)number;
  return !*end && number >= info->least && number <= info->most;
}

bool variant_parse(const char *text, Variant *variant, Error *error) {
  for (Axis axis = 0; axis < AXIS_COUNT; axis++) variant->on[axis] = AXES[axis].least;
  Arena arena = {0};
  char *rest = arena_copy(&arena, text, strlen(text));
  bool parsed = true;
  for (char *setting; parsed && (setting = strtok_r(rest, " ,", &rest));) parsed = parse_setting(setting, variant);
  arena_free(&arena);
  return parsed || FAIL_INPUT(error, "'%s' is no variant; one looks like 'resident threads=128 rows=1 vector=8'", text);
}

bool variants_equal(const Variant *a, const Variant *b) { return memcmp(a->on, b->on, sizeof a->on) == 0; }

int64_t variant_vectors(const Variant *variant, const Profile *profile) {
  return divide_up(profile->columns, variant->on[AXIS_VECTOR]);
}

int64_t variant_steps(const Variant *variant, const Profile *profile) {
  return divide_up(variant_vectors(variant, profile), (int64_t)variant->on[AXIS_CLUSTER] * variant->on[AXIS_THREADS]);
}

int64_t variant_slice_columns(const Variant *variant, const Profile *profile) {
  const int64_t stepped = variant_steps(variant, profile) * variant->on[AXIS_THREADS];
  return smaller(variant_vectors(variant, profile), stepped) * variant->on[AXIS_VECTOR];
}

bool variants_include(Variants variants, const Variant *variant) {
  for (int i = 0; i < variants.count; i++) {
    if (variants_equal(&variants.items[i], variant)) return true;
  }
  return false;
}
