// What one thread of a variant takes for an ordinary row, from the counts of its program. The constants are fitted to
// what NVRTC 13.0 makes for sm_90, and need no GPU.
#pragma once

#include "schedule/variant.h"

// That the compiler takes if there is room.
double thread_registers(const Variant *variant, const Profile *profile);
// For its share of one row.
double thread_instructions(const Variant *variant, const Profile *profile);
