#include "store/shipped.h"

#include "base/embedded.h"
#include "base/process.h"

bool shipped_open(Arena *arena, Stores *stores, Error *error) {
  const char *other = setting("FNTUNE_SHIPPED");
  if (other) return store_open_source(arena, other, PUSH(arena, stores), error) || FAIL_WITHIN(error, "FNTUNE_SHIPPED");
  for (const EmbeddedFile *file = EMBEDDED_FILES; file->path; file++) {
    if (embedded_name(file, "tuning-db/") &&
        !store_open_text(arena, file->path, (Bytes){file->text, file->size}, PUSH(arena, stores), error))
      return false;
  }
  return true;
}
