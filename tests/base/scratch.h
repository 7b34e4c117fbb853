// Files that last as long as one test.
#pragma once

#include <ftw.h>
#include <stdio.h>

#include "base/file.h"
#include "unit.h"

static inline int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place) {
  (void)status, (void)type, (void)place;
  return remove(path);
}

static inline void remove_tree(void *directory) { nftw(directory, remove_entry, 4, FTW_DEPTH | FTW_PHYS); }

// A file that does not exist yet, in a new directory.
static inline const char *scratch_path(const char *name) {
  char *directory = arena_printf(arena, "%s/fntune-unit-XXXXXX", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
  assert_non_null(mkdtemp(directory));
  arena_adopt(arena, directory, remove_tree);
  return arena_printf(arena, "%s/%s", directory, name);
}

static inline const char *scratch_file(const char *name, const void *data, size_t size) {
  const char *path = scratch_path(name);
  EXPECT_OK(file_write(path, data, size, error));
  return path;
}

static inline Bytes contents_of(const char *path) {
  Bytes bytes;
  EXPECT_OK(file_read(arena, path, ANY_SIZE, &bytes, error));
  return bytes;
}
