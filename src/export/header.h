// A problem's winners as one header. The same winners give the same bytes.
#pragma once

#include "export/pass.h"

// With no `archs` it is CUDA source; with some it is plain C around a cubin for each. Every choice has a winner.
bool export_header(Arena *arena, const Problem *problem, Choices choices, Archs archs, const char **header,
                   Error *error);
