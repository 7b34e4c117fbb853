// The launcher of templates/launch, compiled into the program.
#pragma once

#include <stdint.h>
#include <string.h>

#include "../templates/launch/arguments.h"
#include "../templates/launch/launch_tables.h"
#include "../templates/launch/plan_rows.h"
#include "../templates/launch/plan_slabs.h"

#include "../templates/launch/launcher.h"
