// The files of templates/ and configs/, which the build puts inside the program.
#pragma once

#include "base/error.h"

typedef struct {
  const char *path;  // "templates/row.cuh"
  const char *text;
} EmbeddedFile;

// Sorted by path, and ended by a null one.
extern const EmbeddedFile EMBEDDED_FILES[];

// Lets the files in $FNTUNE_TEMPLATES stand in for the built-in ones. Call it before any thread starts.
bool templates_load_overrides(Error *error);
// The text of templates/NAME, which must exist.
const char *template_text(const char *name);
