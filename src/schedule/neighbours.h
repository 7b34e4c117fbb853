// Which variants are like which. `ranked` may be any list with the most promising first.
#pragma once

#include "schedule/space.h"

// In steps that a person tuning by hand would take.
double variant_distance(const Variant *first, const Variant *second);
// The `count` that are most like one of the `seeds` and are not among those `tried`. Rank counts too.
Variants nearest_variants(Arena *arena, Variants ranked, Variants seeds, Variants tried, int count);
// The same but for rank, which only breaks ties. Null if `ranked` is empty.
const Variant *nearest_variant(Variants ranked, const Variant *target);
// The nearest variant in each direction of each axis, whatever its rank, with the shortest steps first.
Variants steps_from(Arena *arena, Variants ranked, const Variant *origin);
// `base` with each axis moved as from `from` to `to`. It need not be legal.
Variant variant_moved(Variant base, const Variant *from, const Variant *to);
// What a variant for one width would be for another: the same work for each thread. It need not be legal.
Variant variant_for_width(Variant variant, int64_t from_columns, int64_t to_columns);
