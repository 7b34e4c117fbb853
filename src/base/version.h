#pragma once

#define FNTUNE_VERSION "0.1.0"
