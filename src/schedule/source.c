#include "schedule/source.h"

#include <inttypes.h>

#include "base/embedded.h"
#include "schedule/launch.h"
#include "schedule/schedules.h"
#include "schedule/slab.h"

static const char *boolean(bool value) { return value ? "true" : "false"; }

static void put_template(Text *text, const char *name) { text_printf(text, "%s\n", template_text(name)); }

static void put_foundation(Text *text, Target target) {
  if (target == TARGET_EMULATOR) put_template(text, "emulator_hooks.h");
  put_template(text, target == TARGET_EMULATOR ? "emulator.h" : "primitives.cuh");
  put_template(text, "vector.cuh");
  put_template(text, "convert.cuh");
}

void put_templates(Text *text, Target target, unsigned schedules, bool with_sums) {
  static const char *const common[] = {"arguments.h", "math.cuh",     "trigonometry.cuh", "random.cuh",
                                       "operand.cuh", "reducers.cuh", "inboxes.cuh"};
  static const char *const for_rows[] = {"variant.cuh", "scale_tiles.cuh", "memory.cuh",  "nibbles.cuh",
                                         "indexes.cuh", "reduce.cuh",      "tile.cuh",    "io.cuh",
                                         "stash.cuh",   "bulk.cuh",        "realign.cuh", "prefetch.cuh",
                                         "groups.cuh",  "held_row.cuh",    "grid.cuh",    "block_sums.cuh"};
  static const char *const for_slabs[] = {"slab.cuh",  "line_access.cuh", "states.cuh",
                                          "batch.cuh", "meeting.cuh",     "partial_sums.cuh"};
  const bool spatial = SCHEDULES[__builtin_ctz(schedules)]->is_spatial;
  put_foundation(text, target);
  for (int i = 0; i < COUNT_OF(common); i++) put_template(text, common[i]);
  for (int i = 0; i < (spatial ? COUNT_OF(for_slabs) : COUNT_OF(for_rows)); i++)
    put_template(text, (spatial ? for_slabs : for_rows)[i]);
  for (int i = 0; i < SCHEDULE_COUNT; i++) {
    if (schedules & 1U << i) put_template(text, arena_printf(text->arena, "%s.cuh", AXES[AXIS_SCHEDULE].words[i]));
  }
  if (with_sums && !spatial) put_template(text, "sums.cuh");
}

void put_launcher(Text *text) {
  static const char *const parts[] = {"launch_tables.h", "plan_rows.h", "plan_slabs.h", "launcher.h"};
  for (int i = 0; i < COUNT_OF(parts); i++) put_template(text, parts[i]);
}

// The members of `DefaultSettings` in templates/core/variant.cuh.
static void put_settings(Text *text, const KernelSource *source, const char *kernel_name) {
  static const char *const holds[] = {
      [HOLD_OVERWRITTEN] = "HOLD_OVERWRITTEN", [HOLD_STREAMED] = "HOLD_STREAMED", [HOLD_ALL] = "HOLD_ALL"};
  static const char *const copies[] = {
      [COPY_PLAIN] = "COPY_PLAIN", [COPY_BULK] = "COPY_BULK", [COPY_REALIGN] = "COPY_REALIGN"};
  const Variant *variant = source->variant;
  const Profile *profile = &source->op->profile;
  const int *on = variant->on;
  text_printf(text, "struct %s_settings {\n", kernel_name);
  text_printf(text, "  static constexpr int THREADS = %d, ROWS = %d, VECTOR = %d, STAGES = %d, CLUSTER = %d;\n",
              on[AXIS_THREADS], on[AXIS_ROWS], on[AXIS_VECTOR], on[AXIS_STAGES], on[AXIS_CLUSTER]);
  text_printf(text, "  static constexpr int KEEP = %d, PREFETCH = %d, OUTER = %u, SHARED_BYTES = %" PRId64 ";\n",
              on[AXIS_KEEP], on[AXIS_PREFETCH], variant_outer_dims(variant, profile),
              variant_shared_bytes(variant, profile));
  text_printf(text, "  static constexpr Hold HOLD = %s;\n", holds[variant_schedule(variant)->hold(variant)]);
  text_printf(text, "  static constexpr Copy COPY = %s;\n", copies[on[AXIS_COPY]]);
  text_printf(text, "  static constexpr bool FIXED_GRID = %s, LOADS_AHEAD = %s, OVERLAPS_SUMS = %s;\n",
              boolean(on[AXIS_GRID] > 0), boolean(on[AXIS_LOADS] == LOADS_AHEAD),
              boolean(variant_overlaps_sums(variant, profile)));
  text_printf(text, "  static constexpr bool PACKED = %s, DEPENDENT = %s;\n};\n\n",
              boolean(source->access == ACCESS_PACKED), boolean(on[AXIS_LAUNCH] == LAUNCH_DEPENDENT));
}

// Those that `SlabVariant` in templates/slabs/slab.cuh takes.
static void put_slab_settings(Text *text, const KernelSource *source, const char *kernel_name) {
  const int *on = source->variant->on;
  const fnt_slabs slabs = launcher_slabs(source->variant, &source->op->profile);
  text_printf(text, "struct %s_settings {\n", kernel_name);
  text_printf(text, "  static constexpr int THREADS = %d, LANES = %d, VECTOR = %d, STEPS = %d, CLUSTER = %d;\n",
              on[AXIS_THREADS], on[AXIS_LANES], on[AXIS_VECTOR], on[AXIS_STEPS], on[AXIS_CLUSTER]);
  text_printf(text, "  static constexpr int SHARED_BYTES = %" PRId64 ";\n",
              variant_shared_bytes(source->variant, &source->op->profile));
  text_printf(text, "  static constexpr u64 FOLDS_LINES = %" PRIu64 "U, FOLDS_LANES = %" PRIu64 "U;\n",
              slabs.folds_lines, slabs.folds_lanes);
  text_printf(text, "  static constexpr bool PACKED = %s, DEPENDENT = %s;\n};\n\n",
              boolean(source->access == ACCESS_PACKED), boolean(on[AXIS_LAUNCH] == LAUNCH_DEPENDENT));
}

bool has_kernel(const KernelOp *op, const Variant *variant, int kernel) {
  const bool is_chained = variant->on[AXIS_TURNS] > 0;
  if (kernel == fnt_sum_kernel) return op->profile.sums > 0;
  if (kernel == fnt_row_kernel) return !is_chained;
  if (!variant_schedule(variant)->is_spatial) return false;
  if (is_chained || slab_batches(variant, &op->profile) > variant->on[AXIS_CLUSTER]) return true;
  return !op->is_for_tuned_sizes && (op->profile.sizes.over.free || variant->on[AXIS_CLUSTER] > 1);
}

static const char *row_kernel_body(Arena *arena, const KernelSource *source, int kernel, const char *name) {
  const Variant *variant = source->variant;
  if (kernel == fnt_row_kernel)
    return arena_printf(arena, "run_grid<%s, %s, %s_settings>", variant_schedule(variant)->device_struct,
                        source->op_name, name);
  return arena_printf(arena, "add_up_sums<%s, /*OUTER=*/%u, /*DEPENDENT=*/%s, /*OVERLAPPED=*/%s>", source->op_name,
                      variant_outer_dims(variant, &source->op->profile),
                      boolean(variant->on[AXIS_LAUNCH] == LAUNCH_DEPENDENT),
                      boolean(variant_overlaps_sums(variant, &source->op->profile)));
}

static const char *slab_kernel_body(Arena *arena, const KernelSource *source, int kernel, const char *name) {
  if (kernel == fnt_clear_kernel) return "clear_counters";
  if (kernel == fnt_sum_kernel) return arena_printf(arena, "add_up_slab_sums<%s, %s_settings>", source->op_name, name);
  const char *schedule = kernel == fnt_chain_kernel ? "Chained" : variant_schedule(source->variant)->device_struct;
  return arena_printf(arena, "run_slabs<%s, %s, %s_settings>", schedule, source->op_name, name);
}

// Left alone, the assembler fits the sum kernel in 32 registers, by waiting for each load of a batch before the next.
enum { OVERLAPPED_SUM_BLOCKS = 4 };

// That a multiprocessor must have registers for; 0 leaves it to the compiler.
static int least_blocks(const KernelSource *source, int kernel) {
  const Variant *variant = source->variant;
  if (kernel == fnt_sum_kernel) return variant_overlaps_sums(variant, &source->op->profile) ? OVERLAPPED_SUM_BLOCKS : 0;
  const int own_kernel = variant->on[AXIS_TURNS] ? fnt_chain_kernel : fnt_row_kernel;
  return kernel == own_kernel ? variant->on[AXIS_BLOCKS] : 0;
}

void put_kernel(Text *text, const KernelSource *source, int kernel, const char *name) {
  const Variant *variant = source->variant;
  const bool spatial = variant_schedule(variant)->is_spatial;
  if (spatial && kernel != fnt_clear_kernel) put_slab_settings(text, source, name);
  if (!spatial && kernel == fnt_row_kernel) put_settings(text, source, name);
  text_printf(text, "%s __global__ void ", source->linkage);
  if (kernel == fnt_row_kernel && variant_blocks_meet(variant, &source->op->profile)) {
    text_printf(text, "\n#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900\n__cluster_dims__(%d, 1, 1)\n#endif\n",
                variant->on[AXIS_CLUSTER]);
  }
  const int threads = kernel == fnt_sum_kernel     ? fnt_sum_threads
                      : kernel == fnt_clear_kernel ? fnt_clear_threads
                                                   : variant_block_threads(variant);
  const int blocks = least_blocks(source, kernel);
  text_printf(text, blocks ? "__launch_bounds__(%d, %d) " : "__launch_bounds__(%d) ", threads, blocks);
  text_printf(text, "%s(const %s<%s> __grid_constant__ arguments) {\n", name, spatial ? "SlabArguments" : "Arguments",
              source->op_name);
  text_printf(text, "  %s(arguments);\n}\n\n",
              (spatial ? slab_kernel_body : row_kernel_body)(text->arena, source, kernel, name));
}

const char *module_source(Arena *arena, const KernelOp *op, const Variant *variant, Access access, Target target) {
  const KernelSource source = {
      .op = op, .op_name = "Op", .variant = variant, .access = access, .linkage = "extern \"C\""};
  Text text = {.arena = arena};
  text_put(&text, "namespace fntune {\n\n");
  put_templates(&text, target, variant_schedules(variant), op->profile.sums > 0);
  put_op(&text, op, source.op_name);
  for (int kernel = 0; kernel < fnt_kernel_count; kernel++) {
    if (has_kernel(op, variant, kernel)) put_kernel(&text, &source, kernel, fnt_kernel_name(kernel));
  }
  text_put(&text, "}  // namespace fntune\n");
  return text_string(&text);
}

const char *probe_source(Arena *arena, Target target) {
  Text text = {.arena = arena};
  text_put(&text, "namespace fntune {\n\n");
  put_foundation(&text, target);
  put_template(&text, "probe.h");
  put_template(&text, "probe.cuh");
  text_put(&text, "}  // namespace fntune\n");
  return text_string(&text);
}
