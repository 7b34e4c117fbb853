// The parts of `struct Op` that only a spatial row has. templates/slabs reads them.
#pragma once

#include "base/text.h"
#include "lower/program.h"

void put_spatial_constants(Text *text, const Program *program);
void put_spatial_reductions(Text *text, const Program *program);
// `share`, which lists the row's values that the sweeps use.
void put_sharing(Text *text, const Program *program);
// `resume`, which brings back from the outputs what earlier sweeps kept.
void put_resuming(Text *text, const Program *program);
