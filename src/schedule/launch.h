// The tables that the launcher in templates/launch/launcher.h plans a call from.
#pragma once

#include "schedule/launcher.h"
#include "schedule/variant.h"

fnt_operand launcher_operand(const Operand *operand);
fnt_point launcher_point(const Variant *variant, const Profile *profile, int64_t rows);
// A routine with this one variant, for any row count.
fnt_routine launcher_routine(Arena *arena, const Profile *profile, const Variant *variant);
// Which of a variant's two kernels serves the strides that the spec tunes for, at aligned addresses.
Access tuned_access(const Profile *profile, const Variant *variant, const Sizes *sizes);
