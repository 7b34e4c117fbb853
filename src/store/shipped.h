// The winners that come with the program: the dumps in tuning-db/, one for each GPU model.
#pragma once

#include "store/store.h"

typedef LIST(Store *) Stores;

// $FNTUNE_SHIPPED names a database or a dump to take their place.
bool shipped_open(Arena *arena, Stores *stores, Error *error);
