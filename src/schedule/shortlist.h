// Ways to choose some of the variants with no regard to their times.
#pragma once

#include "schedule/space.h"

// The best `count`, but with some of each family where there is room: first each schedule, the general one included.
Variants shortlist(Arena *arena, Variants ranked, int count);
// A number that two variants share if they differ only in degree.
int variant_kind(const Variant *variant);
// The best untried variant of each kind that none of those `timed` is of, and then some that are far from all `tried`,
// from the best-ranked to the worst. That makes about `count`, and never more than `room`.
Variants survey(Arena *arena, Variants legal, Variants tried, Variants timed, int count, int room);
// Any `count` of them, each as likely as another, in their order.
Variants sample_variants(Arena *arena, Variants all, int count, uint64_t seed);
