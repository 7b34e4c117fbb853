// The report: one HTML page that has no script and fetches nothing. The same database gives the same bytes.
#pragma once

#include "report/entries.h"

const char *report_page(Arena *arena, const Report *report, const char *title);
