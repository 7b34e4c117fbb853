#include "compile/cache.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <fnmatch.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/hash.h"
#include "base/process.h"

enum { MOST_BYTES = 1 << 30 };

typedef struct {
  const char *name;
  int64_t bytes, used;
} Entry;

bool cache_directory(Arena *arena, const char **path, Error *error) {
  *path = setting("FNTUNE_CACHE") ? setting("FNTUNE_CACHE")
          : setting("XDG_CACHE_HOME")
              ? arena_printf(arena, "%s/fntune", setting("XDG_CACHE_HOME"))
              : arena_printf(arena, "%s/.cache/fntune", setting("HOME") ? setting("HOME") : ".");
  return (directory_make(*path, error) && access(*path, W_OK) == 0) ||
         FAIL(error, STATUS_MISSING,
              "cannot keep compiled kernels in %s (%s); set FNTUNE_CACHE to a directory that you can write", *path,
              strerror(errno));
}

bool cache_stem(Arena *arena, const char *tool, const char *source, const char **stem, Error *error) {
  const char *directory;
  if (!cache_directory(arena, &directory, error)) return false;
  *stem = arena_printf(arena, "%s/%s", directory, hash_string(arena_printf(arena, "%s\n%s", tool, source)).hex);
  return true;
}

bool cache_has(const char *path) { return utimensat(AT_FDCWD, path, NULL, 0) == 0 || file_exists(path); }

// Drafts of entries count too. The folder may also hold the user's own files.
static bool is_entry(const char *name) {
  return strspn(name, "0123456789abcdef") == sizeof(Hash) - 1 &&
         fnmatch(".@(cubin|report|so)?(.*.tmp)", name + sizeof(Hash) - 1, FNM_EXTMATCH) == 0;
}

static int latest_first(const void *a, const void *b) {
  const int64_t first = ((const Entry *)a)->used, second = ((const Entry *)b)->used;
  return (first < second) - (first > second);
}

static void prune_beside(const char *path) {
  Arena arena = {0};
  LIST(Entry) entries = {0};
  DIR *directory = opendir(path_directory(&arena, path));
  struct stat status;
  for (const struct dirent *file; directory && (file = readdir(directory));) {
    if (is_entry(file->d_name) && fstatat(dirfd(directory), file->d_name, &status, 0) == 0)
      *PUSH(&arena, &entries) = (Entry){arena_printf(&arena, "%s", file->d_name), status.st_size, status.st_mtime};
  }
  if (entries.count > 1) qsort(entries.items, entries.count, sizeof(Entry), latest_first);
  int64_t bytes = 0;
  for (int i = 0; i < entries.count; i++) {
    bytes += entries.items[i].bytes;
    if (bytes > MOST_BYTES) unlinkat(dirfd(directory), entries.items[i].name, 0);
  }
  if (directory) closedir(directory);
  arena_free(&arena);
}

bool cache_add(const char *path, Bytes bytes, Error *error) {
  static atomic_flag pruned = ATOMIC_FLAG_INIT;
  if (!atomic_flag_test_and_set(&pruned)) prune_beside(path);
  if (file_write(path, bytes.data, bytes.size, error)) return true;
  error->status = STATUS_MISSING;
  return FAIL_WITHIN(error, "the cache of compiled kernels, which FNTUNE_CACHE can move");
}
