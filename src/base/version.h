#pragma once

#define FNTUNE_VERSION "0.2.0"
