#include "tune/build.h"

// A job compiles one part of a variant: one of its two kernels, for one target.
typedef struct {
  bool is_tuned_kernel;  // the one that the tuned strides use
  Target target;
} Part;

enum { MOST_PARTS = 4 };

typedef struct {
  Part items[MOST_PARTS];
  int count;
} Parts;

// The first is the one that is timed, so its registers and its hash stand for the variant.
static Parts parts_of(const Builds *builds) {
  static const Part all[MOST_PARTS] = {{.is_tuned_kernel = true, .target = TARGET_GPU},
                                       {.is_tuned_kernel = true, .target = TARGET_EMULATOR},
                                       {.is_tuned_kernel = false, .target = TARGET_GPU},
                                       {.is_tuned_kernel = false, .target = TARGET_EMULATOR}};
  Parts parts = {0};
  for (int i = 0; i < MOST_PARTS; i++) {
    if ((all[i].is_tuned_kernel || builds->both_kernels) && (all[i].target == TARGET_GPU || builds->for_emulator))
      parts.items[parts.count++] = all[i];
  }
  return parts;
}

static int jobs_each(const Builds *builds) { return parts_of(builds).count; }

static void compile_job(void *context, int job) {
  const Builds *builds = context;
  const Parts parts = parts_of(builds);
  const Variant *variant = &builds->variants.items[job / parts.count];
  const Part part = parts.items[job % parts.count];
  const Access tuned = tuned_access(&builds->op->profile, variant, &builds->task->sizes);
  const Access other = tuned == ACCESS_PACKED ? ACCESS_STRIDED : ACCESS_PACKED;
  const Access access = part.is_tuned_kernel ? tuned : other;
  const Target target = part.target;
  Arena arena = {0};
  const KernelOp op = builds->for_tuned_sizes ? op_for_tuned_sizes(builds->op, builds->arch) : *builds->op;
  const char *source = module_source(&arena, &op, variant, access, target);
  Build *build = &builds->results[job];
  Cubin cubin = {0};
  build->compiled = target == TARGET_GPU ? compile_cubin(&arena, source, builds->arch, &cubin, &build->error)
                                         : compile_for_host(&arena, source, &cubin.path, &build->error);
  build->hash = cubin.code_hash;
  build->registers = cubin.registers;
  build->spilled_bytes = cubin.spilled_bytes;
  arena_free(&arena);
}

void builds_queue(Arena *arena, Builds *builds, Pool *pool, bool urgent) {
  const int count = builds->variants.count * jobs_each(builds);
  builds->results = NEW(arena, Build, count);
  builds->batch = pool_add(pool, count, compile_job, builds, urgent);
}

void builds_start(Arena *arena, Builds *builds, int jobs) {
  builds->own_pool = pool_new(arena, jobs);
  builds_queue(arena, builds, builds->own_pool, false);
}

bool builds_result(const Builds *builds, int index, Build *build, Error *error) {
  for (int part = 0; part < jobs_each(builds); part++) {
    const int job = index * jobs_each(builds) + part;
    batch_wait_for(builds->batch, job);
    if (part == 0 || !builds->results[job].compiled) *build = builds->results[job];
    if (!build->compiled) break;
  }
  if (!build->compiled) *error = build->error;
  return build->compiled || build->error.status == STATUS_FAILED;
}

void builds_stop(Builds *builds) {
  batch_cancel(builds->batch);
  if (builds->own_pool) pool_stop(builds->own_pool);
}

Hash variant_source_hash(const KernelOp *op, const Variant *variant) {
  Arena arena = {0};
  Text text = {.arena = &arena};
  text_put(&text, module_source(&arena, op, variant, ACCESS_PACKED, TARGET_GPU));
  put_launcher(&text);
  const Hash hash = hash_string(text_string(&text));
  arena_free(&arena);
  return hash;
}
