// A problem's winners as a Python package that needs only PyTorch: the files of templates/torch_op, which are the same
// for every op, with its cubins and a description of it.
#pragma once

#include "export/pass.h"

// Writes DIRECTORY/fntune_NAME. With no choices it has no kernels, and computes only on the CPU.
bool export_torch(Arena *arena, const Problem *problem, Choices choices, Archs archs, const char *directory,
                  Error *error);
