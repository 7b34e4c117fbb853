// What both schedules for spatial rows go by, in choosing their usual values and in adding up their costs.
#pragma once

#include "schedule/cost.h"

// As a schedule's `is_usual`.
bool slab_is_usual(const Workload *workload, const Variant *so_far, Axis axis, int value);
// Of the narrowest input that is streamed.
int slab_element_bytes(const Profile *profile);
// A guess at those of a thread.
double slab_registers(const Variant *variant, const Profile *profile);
// The most blocks that a multiprocessor has registers for, if the compiler is held to that.
int slab_most_blocks(const Variant *variant, const Profile *profile);
// Whether a walker's loads are of whole cache lines.
bool slab_loads_whole_lines(const Estimate *estimate);
// The slabs that there are at the tuned sizes.
double slab_count(const Estimate *estimate);
