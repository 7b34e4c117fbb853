#include "tune/serve.h"

#include <signal.h>
#include <sys/prctl.h>

#include "spec/spec.h"
#include "tune/protocol.h"

enum { BRIEF_ROUNDS = 3, RACE_ROUNDS = 15, QUICK_RACE_ROUNDS = 5 };
static const int64_t MOST_RETIRED_BYTES = 2LL << 30;
// A variant that takes this many times the best time in its first round gets no more.
static const double HOPELESS_RATIO = 1.1;

// The worker's state. The rig lasts as long as the process, and the rest as long as one task, so that all its variants
// are checked and timed on the same buffers.
typedef struct {
  Arena rig_arena, task_arena, fixture_arena;
  WorkerSettings settings;
  Rig rig;
  Problem problem;
  Task task;
  KernelOp op;
  Fixture *fixture;  // these two are made when first needed
  Stopwatch *stopwatch;
  double best_us;         // of the variants screened; 0 before the first
  LIST(Arena) retired;    // those of earlier tasks, in `rig_arena`
  int64_t retired_bytes;  // of the device's memory
} Server;

static void drop_fixture(Server *server) {
  arena_free(&server->fixture_arena);
  server->fixture = NULL;
}

static void free_retired(Server *server) {
  while (server->retired.count > 0) arena_free(&server->retired.items[--server->retired.count]);
  server->retired_bytes = 0;
}

// Nothing can be timed for a while after memory is freed, so a quick search frees several tasks' buffers at once.
static void retire_task(Server *server) {
  const Stopwatch *stopwatch = server->stopwatch;
  *PUSH(&server->rig_arena, &server->retired) = server->task_arena;
  *PUSH(&server->rig_arena, &server->retired) = server->fixture_arena;
  // The fixture is one more set.
  if (stopwatch) server->retired_bytes += (stopwatch->sets + 1) * stopwatch->set_bytes;
  if (!server->settings.quick || !stopwatch || server->retired_bytes > MOST_RETIRED_BYTES) free_retired(server);
  server->task_arena = server->fixture_arena = (Arena){0};
  server->fixture = NULL;
  server->stopwatch = NULL;
}

static bool begin_task(Server *server, const Request *request, Error *error) {
  Arena *arena = &server->task_arena;
  retire_task(server);
  server->best_us = 0;
  server->settings = request->settings;
  char *text = arena_alloc(arena, request->spec_bytes + 1, 1),
       *directory = arena_alloc(arena, request->directory_bytes + 1, 1);
  if (!receive_all(WORKER_SOCKET, text, request->spec_bytes) ||
      !receive_all(WORKER_SOCKET, directory, request->directory_bytes)) {
    return FAIL(error, STATUS_INTERRUPTED, "the request was cut off");
  }
  server->task = (Task){.problem = &server->problem, .direction = request->direction, .sizes = request->sizes};
  return spec_parse(arena, &(SpecText){.source = "spec", .directory = directory, .text = {text, request->spec_bytes}},
                    (Strings){0}, &server->problem, error) &&
         kernel_op(arena, task_routine(&server->task), &request->sizes, &server->op, error) &&
         (rig_is_open(&server->rig) || rig_open(&server->rig_arena, &request->settings.device,
                                                request->settings.timeout_seconds, &server->rig, error));
}

static bool time_variants(Server *server, Racers racers, double *us, double *copy_us, Error *error) {
  if (!server->stopwatch) {
    Stopwatch *stopwatch = NEW(&server->task_arena, Stopwatch, 1);
    const StopwatchOptions options = {
        .warm = server->settings.warm, .quick = server->settings.quick, .seed = server->settings.seed};
    if (!stopwatch_new(&server->task_arena, &server->rig, &server->task, options, stopwatch, error)) return false;
    server->stopwatch = stopwatch;
  }
  return stopwatch_race(server->stopwatch, racers, us, copy_us, error);
}

static bool time_briefly(Server *server, Kernels *kernels, double *us, Error *error) {
  if (server->best_us > 0) {
    if (!time_variants(server, (Racers){.kernels = kernels, .count = 1, .rounds = 1}, us, NULL, error)) return false;
    if (*us > HOPELESS_RATIO * server->best_us) return true;
  }
  if (!time_variants(server, (Racers){.kernels = kernels, .count = 1, .rounds = BRIEF_ROUNDS}, us, NULL, error))
    return false;
  if (server->best_us == 0 || *us < server->best_us) server->best_us = *us;
  return true;
}

static bool screen(Server *server, Kernels *kernels, Reply *reply) {
  const Scenario scenario = tuned_scenario(&server->task, &server->rig.info, server->settings.seed);
  bool passed = true;
  if (!server->fixture) {
    server->fixture = NEW(&server->fixture_arena, Fixture, 1);
    passed =
        fixture_new(&server->fixture_arena, &server->rig, &server->task, &scenario, server->fixture, &reply->error);
  }
  uint64_t checksum;
  if (!passed || !examine(server->fixture, kernels, &reply->report.coverage, &checksum, &reply->error)) {
    drop_fixture(server);
    return false;
  }
  return !server->rig.device->replay || time_briefly(server, kernels, reply->us, &reply->error);
}

static bool answer(Server *server, Arena *arena, const Request *request, Reply *reply) {
  if (request->kind == REQUEST_TASK) return begin_task(server, request, &reply->error);
  Kernels kernels[MOST_RACERS];
  const KernelOp op =
      request->kind == REQUEST_CHECK ? server->op : op_for_tuned_sizes(&server->op, server->rig.info.limits.arch);
  for (int i = 0; i < request->count; i++) kernels[i] = kernels_new(arena, &server->rig, &op, &request->variants[i]);
  if (request->kind == REQUEST_SCREEN) return screen(server, kernels, reply);
  if (request->kind == REQUEST_RACE) {
    const bool quick = server->settings.quick;
    const Racers racers = {
        .kernels = kernels, .count = request->count, .rounds = quick ? QUICK_RACE_ROUNDS : RACE_ROUNDS};
    return time_variants(server, racers, reply->us, quick ? NULL : &reply->copy_us, &reply->error);
  }
  free_retired(server);
  return check_variant(&server->task, kernels, server->settings.seed, &reply->report, &reply->error);
}

int serve_requests(void) {
  // Ctrl-C is the parent's to handle, and however the parent ends, so does this.
  signal(SIGINT, SIG_IGN);
  signal(SIGALRM, SIG_DFL);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  static Server server;
  for (Request request; receive_all(WORKER_SOCKET, &request, sizeof request);) {
    Arena arena = {0};
    Reply *reply = NEW(&arena, Reply, 1);
    if (!answer(&server, &arena, &request, reply)) {
      // A fault stays with the device, so asking again tells it from a wrong result.
      Error lasting;
      reply->outcome = rig_is_open(&server.rig) && !server.rig.device->finish(&lasting) ? OUTCOME_FAULT : OUTCOME_WRONG;
    }
    send_all(WORKER_SOCKET, reply, sizeof *reply);
    arena_free(&arena);
  }
  retire_task(&server);
  free_retired(&server);
  arena_free(&server.rig_arena);
  return STATUS_OK;
}
