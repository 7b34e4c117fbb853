// The suite of sizes at which a variant's division of the work changes.
#pragma once

#include "check/check.h"

bool edge_sizes(Check *check);
