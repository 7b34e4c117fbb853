#include "base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/text.h"

static atomic_bool interrupted;

double seconds_now(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

int processor_count(void) {
  cpu_set_t allowed;
  return sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : 1;
}

const char *setting(const char *name) {
  const char *value = getenv(name);
  return value && *value ? value : NULL;
}

const char *program_path(Arena *arena) {
  char path[PATH_MAX];
  const ssize_t length = readlink("/proc/self/exe", path, sizeof path);
  return arena_copy(arena, path, length > 0 ? length : 0);
}

static void note_interrupt(int signal_number) {
  (void)signal_number;
  interrupted = true;
}

void interrupts_catch(void) {
  const struct sigaction action = {.sa_handler = note_interrupt, .sa_flags = SA_RESTART};
  sigaction(SIGINT, &action, NULL);
  sigaction(SIGTERM, &action, NULL);
}

bool not_interrupted(Error *error) { return !interrupted || FAIL(error, STATUS_INTERRUPTED, "interrupted"); }

bool process_run(Arena *arena, const char *const *argv, const char **output, Error *error) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return FAIL(error, STATUS_MISSING, "cannot make a pipe: %s", strerror(errno));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
  // Ctrl-C stops the child even where this process ignores it.
  sigset_t interrupt;
  sigemptyset(&interrupt);
  sigaddset(&interrupt, SIGINT);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setsigdefault(&attributes, &interrupt);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);
  pid_t child;
  const int cause = posix_spawnp(&child, argv[0], &actions, &attributes, (char *const *)argv, environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  Text text = {.arena = arena};
  char block[4096];
  for (ssize_t count; (count = read(ends[0], block, sizeof block)) > 0;) text_append(&text, block, count);
  close(ends[0]);
  *output = text_string(&text);
  if (cause) return FAIL(error, STATUS_MISSING, "cannot run %s: %s", argv[0], strerror(cause));
  int status = 0;
  waitpid(child, &status, 0);
  return status == 0 || (not_interrupted(error) && FAIL(error, STATUS_FAILED, "%s failed:\n%s", argv[0], *output));
}
