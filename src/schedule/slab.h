// What is common to the schedules for spatial rows: how a variant divides a slab, as `SlabVariant` and `Meeting` in
// templates/slabs do, and what follows for the launcher. lower/slab_shape.h has the words.
#pragma once

#include "schedule/launcher.h"
#include "schedule/variant.h"

// The threads of a block, in walkers of `lanes` each.
int slab_walkers(const Variant *variant);
// The elements of a line that a walker takes in one batch.
int slab_strip(const Variant *variant, const Profile *profile);
// How many batches a block would need for one slab at the profile's sizes.
int64_t slab_batches(const Variant *variant, const Profile *profile);
// The runs of a vector's columns that a thread reduces apart.
int slab_slots(const Variant *variant, const Profile *profile);

// The rules that hold under both schedules.
const char *slab_objection(const Variant *variant, const Profile *profile);
int64_t slab_shared_bytes(const Variant *variant, const Profile *profile);
fnt_slabs launcher_slabs(const Variant *variant, const Profile *profile);
