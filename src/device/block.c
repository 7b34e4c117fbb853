// Each warp runs as far as it can before the next starts, shared memory begins as NaN, and a copy lands only when
// it is waited for. So a missing barrier or wait gives a wrong answer here every time.

#include "device/block.h"

#include <string.h>

#include "device/fiber.h"

typedef enum { AT_SHUFFLE, AT_BARRIER, ENDED } Stop;

typedef struct {
  int batch, offset, bytes;
  char data[16];
} Copy;

typedef struct {
  Stop stop;
  int shuffles;
  float offered[2];  // by turns, since a lane reaches its next shuffle before later lanes have left this one
  int batches;
  LIST(Copy) copies;
} Thread;

static EmulatorHooks hooks;
static Thread threads[MAX_BLOCK_THREADS];
static const Launch *current;
static Arena arena;  // of the current launch
static const char *fault_cause;

static void stop_at(Stop stop) {
  threads[hooks.thread].stop = stop;
  fiber_yield();
}

static void fault(const char *cause) {
  fault_cause = cause;
  stop_at(ENDED);
}

static void block_sync(void) { stop_at(AT_BARRIER); }

static float shuffle_xor(float value, int lanes) {
  Thread *thread = &threads[hooks.thread];
  const int turn = thread->shuffles++ % 2;
  if (lanes >= WARP_THREADS) fault("a shuffle reaches outside its warp");
  thread->offered[turn] = value;
  stop_at(AT_SHUFFLE);
  return threads[hooks.thread ^ lanes].offered[turn];
}

static void copy_start(int offset, const char *from, int bytes) {
  Thread *thread = &threads[hooks.thread];
  if (offset < 0 || offset + bytes > current->shared_bytes || offset % bytes) fault("a copy misses shared memory");
  Copy *copy = PUSH(&arena, &thread->copies);
  *copy = (Copy){thread->batches, offset, bytes, {0}};
  memcpy(copy->data, from, bytes);
  memset(hooks.shared + offset, 0xff, bytes);
}

static void copy_commit(void) { threads[hooks.thread].batches++; }

static void copy_wait(int pending) {
  Thread *thread = &threads[hooks.thread];
  int left = 0;
  for (int i = 0; i < thread->copies.count; i++) {
    const Copy copy = thread->copies.items[i];
    if (copy.batch < thread->batches - pending) {
      memcpy(hooks.shared + copy.offset, copy.data, copy.bytes);
    } else {
      thread->copies.items[left++] = copy;
    }
  }
  thread->copies.count = left;
}

static EmulatorHooks hooks = {.block_sync = block_sync,
                              .shuffle_xor = shuffle_xor,
                              .copy_start = copy_start,
                              .copy_commit = copy_commit,
                              .copy_wait = copy_wait,
                              .fault = fault};

const EmulatorHooks *block_hooks(void) { return &hooks; }

static void run_thread(void) {
  void (*kernel)(const void *);
  memcpy(&kernel, &current->kernel, sizeof kernel);
  for (;;) {
    kernel(current->argument);
    stop_at(ENDED);
  }
}

// To the warp's next barrier or its end.
static void run_warp(int first) {
  do {
    for (hooks.thread = first; hooks.thread < first + WARP_THREADS && !fault_cause; hooks.thread++) {
      fiber_resume(hooks.thread);
      if (!fault_cause && threads[hooks.thread].stop != threads[first].stop)
        fault_cause = "only some of a warp's lanes reach a shuffle or barrier";
    }
  } while (threads[first].stop == AT_SHUFFLE && !fault_cause);
}

static void run_block(void) {
  memset(hooks.shared, 0xff, current->shared_bytes);
  do {
    for (int first = 0; first < current->threads && !fault_cause; first += WARP_THREADS) {
      run_warp(first);
      if (!fault_cause && threads[first].stop != threads[0].stop)
        fault_cause = "a barrier waits for threads that have left";
    }
  } while (threads[0].stop == AT_BARRIER && !fault_cause);
}

bool block_run_grid(const Launch *launch, Error *error) {
  current = launch;
  fault_cause = NULL;
  hooks.blocks = launch->blocks;
  hooks.shared = arena_alloc(&arena, launch->shared_bytes, 1);
  for (int i = 0; i < launch->threads; i++) {
    threads[i] = (Thread){0};
    fiber_reset(i, run_thread);
  }
  for (hooks.block = 0; hooks.block < launch->blocks && !fault_cause; hooks.block++) run_block();
  arena_free(&arena);
  return !fault_cause || FAIL(error, STATUS_FAILED, "%s while running a kernel", fault_cause);
}
