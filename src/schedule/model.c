// The terms of the cost that hold under every schedule, each with its constants above it.

#include "schedule/model.h"

#include <string.h>

#include "base/integers.h"
#include "schedule/grid_model.h"
#include "schedule/launch.h"
#include "schedule/occupancy.h"
#include "schedule/prefetch.h"
#include "schedule/registers.h"
#include "schedule/schedules.h"
#include "schedule/slab_model.h"
#include "schedule/thread_effort.h"

// For a routine that streams nothing.
enum { USUAL_ELEMENT_BYTES = 2 };

int best_vector(const Profile *profile) {
  const int element_bytes = profile->narrowest_streamed ? profile->narrowest_streamed : USUAL_ELEMENT_BYTES;
  return (int)smaller(PIECE_BYTES / element_bytes, profile->widest_realigned);
}

Workload workload_of(const Profile *profile, const Sizes *sizes, const GpuLimits *gpu) {
  Workload workload = {.profile = profile, .gpu = gpu, .sizes = *sizes, .rows = sizes_rows(sizes)};
  if (is_spatial(sizes->over)) {
    workload.aligned_vector = slab_aligned_vector(profile, sizes);
    return workload;
  }
  Variant plain = {
      {[AXIS_THREADS] = WARP_THREADS, [AXIS_ROWS] = 1, [AXIS_VECTOR] = profile->widest_vector, [AXIS_CLUSTER] = 1}};
  while (plain.on[AXIS_VECTOR] > 1 && tuned_access(profile, &plain, sizes) == ACCESS_STRIDED)
    plain.on[AXIS_VECTOR] /= 2;
  workload.aligned_vector = plain.on[AXIS_VECTOR];
  return workload;
}

// Short of registers, the compiler makes do with this share of what it would take, before it spills.
static const double NEEDED_SHARE_OF_REGISTERS = 0.96;

static Estimate estimate_of(const Variant *variant, const Workload *workload) {
  const int *on = variant->on;
  const Profile *profile = workload->profile;
  const double columns = (double)profile->columns;
  const double held_columns = (double)(variant_schedule(variant)->held_vectors(variant, profile) * on[AXIS_VECTOR]);
  const double registers = thread_registers(variant, profile),
               most_registers = register_limit(variant_block_threads(variant), 1);
  const double share_that_fits = most_registers / (NEEDED_SHARE_OF_REGISTERS * registers);
  const int64_t stepped_columns =
      variant_steps(variant, profile) * on[AXIS_CLUSTER] * on[AXIS_THREADS] * on[AXIS_VECTOR];
  const double input_bytes = (double)workload->rows * columns * fmax(profile->streamed_bytes, 1);
  return (Estimate){
      .variant = variant,
      .workload = workload,
      .held_columns = held_columns,
      .blocks_per_sm =
          share_that_fits < 1
              ? share_that_fits
              : fmax(blocks_per_sm(variant, profile, workload->gpu, (int)fmin(registers, most_registers)), 1),
      .grid = grid_shape(variant, workload),
      .busy_share = columns / (double)stepped_columns,
      .latency_bound = input_bytes / workload->gpu->multiprocessors < BYTES_IN_FLIGHT,
  };
}

// Threads past the row's end take time and move nothing. This is for as many of them as there are busy ones.
static const double IDLE_THREADS_COST = 0.7;

static double idle_threads_cost(const Estimate *estimate) { return IDLE_THREADS_COST * (1 / estimate->busy_share - 1); }

// For each octave from best_vector. A wider one splits its loads, but may be what makes a narrow output's stores whole.
static const double WIDE_VECTOR_COST = 0.12, WIDE_VECTOR_FOR_NARROW_STORES_COST = 0.03;
// A narrower one takes more loads. With sums, half the width saves registers and does best.
static const double NARROW_VECTOR_COST = 0.08, WHOLE_VECTOR_WITH_SUMS_COST = 0.035, NARROW_VECTOR_WITH_SUMS_COST = 0.15;

static double vector_width_cost(const Variant *variant, const Profile *profile) {
  const int vector = variant->on[AXIS_VECTOR];
  const double best = best_vector(profile), octaves = fabs(log2(vector / best));
  if (vector <= best && profile->sums > 0)
    return octaves < 1 ? WHOLE_VECTOR_WITH_SUMS_COST : NARROW_VECTOR_WITH_SUMS_COST * (octaves - 1);
  if (vector <= best) return NARROW_VECTOR_COST * octaves;
  const bool fills_narrow_stores =
      variant->on[AXIS_COPY] != COPY_REALIGN && profile->narrowest_written * vector <= PIECE_BYTES;
  return (fills_narrow_stores ? WIDE_VECTOR_FOR_NARROW_STORES_COST : WIDE_VECTOR_COST) * octaves;
}

// A trip through shared memory; and the strided kernel, which rows take if they are not aligned for their loads.
static const double REALIGNING_COST = 0.1, MISALIGNED_COST = 0.6;

static double alignment_cost(const Variant *variant, const Workload *workload) {
  const int copy = variant->on[AXIS_COPY];
  if (copy == COPY_REALIGN) return REALIGNING_COST;
  const int needed = copy == COPY_BULK ? best_vector(workload->profile) : variant->on[AXIS_VECTOR];
  return needed > workload->aligned_vector ? MISALIGNED_COST : 0;
}

// For spilling at all, and in proportion to the share of the registers that spill.
static const double SPILLING_COST = 0.2, SPILLED_SHARE_COST = 2;

static double spill_cost(const Estimate *estimate) {
  return estimate->blocks_per_sm < 1 ? SPILLED_SHARE_COST * (1 - estimate->blocks_per_sm) + SPILLING_COST : 0;
}

// A row's threads waste requests if one step of theirs covers less than a cache line, which is this many 16-bit
// columns.
static const double CACHE_LINE_COLUMNS = 64, UNCOALESCED_COST_PER_OCTAVE = 0.1;

static double coalescing_cost(const Variant *variant, const Profile *profile) {
  const SweetSpot step_columns = {.least = fmin(CACHE_LINE_COLUMNS, (double)profile->columns),
                                  .most = INFINITY,
                                  .per_octave = UNCOALESCED_COST_PER_OCTAVE};
  return cost_outside(step_columns, (double)variant->on[AXIS_THREADS] * variant->on[AXIS_VECTOR]);
}

// Up to INSTRUCTIONS_A_BYTE they hide behind memory almost wholly, as winners with three bytes a column show. Past it
// they set the time.
static const double HIDDEN_ARITHMETIC_COST = 0.02, EXPOSED_ARITHMETIC_COST = 0.5;

static double arithmetic_cost(const Variant *variant, const Workload *workload) {
  const double threads = (double)workload->rows * variant->on[AXIS_THREADS] * variant->on[AXIS_CLUSTER];
  const double issuable = INSTRUCTIONS_A_BYTE * multiprocessor_bytes(workload) * workload->gpu->multiprocessors;
  const double share = threads * thread_instructions(variant, workload->profile) / issuable;
  return HIDDEN_ARITHMETIC_COST * share + EXPOSED_ARITHMETIC_COST * fmax(share - 1, 0);
}

// A cluster's barrier costs about as much as loading a short row, so each block's slice must be long.
static const SweetSpot CLUSTER_BLOCKS = {.most = 1, .per_octave = 0.01};
static const SweetSpot SLICE_COLUMNS = {.least = 8192, .most = INFINITY, .per_octave = 0.1};
// With few rows a cluster brings in multiprocessors that would be idle, and shorter slices pay.
static const double LATENCY_CLUSTER_COST = 0.03;
static const SweetSpot LATENCY_ROW_COLUMNS = {.least = 16384, .most = INFINITY, .per_octave = 0.1};
static const SweetSpot LATENCY_SLICE_COLUMNS = {.least = 2048, .most = INFINITY, .per_octave = 0.05};

// Where each block takes one row, idle multiprocessors take over arithmetic at the price of a wait for their totals.
// Times here are in the instructions that an H100's multiprocessor could issue: a launch is 1.1 µs, and that wait 0.3.
static const double SHORTEST_LAUNCH = 2.5e5, MEETING_BY_INBOX = 6e4;

static double busiest_instructions(const Variant *variant, const Workload *workload) {
  const double blocks = ceil((double)workload->rows * variant->on[AXIS_CLUSTER] / workload->gpu->multiprocessors);
  return blocks * variant->on[AXIS_THREADS] * thread_instructions(variant, workload->profile);
}

static double shared_row_cost(const Variant *variant, const Workload *workload) {
  // The yardstick has two warps, the fewest that meet through the block's barrier.
  const Variant whole_row = {
      {[AXIS_THREADS] = 2 * WARP_THREADS, [AXIS_VECTOR] = best_vector(workload->profile), [AXIS_CLUSTER] = 1}};
  const double meeting = variant_blocks_meet(variant, workload->profile) ? MEETING_BY_INBOX : 0;
  const double shared = SHORTEST_LAUNCH + busiest_instructions(variant, workload) + meeting;
  return shared / (SHORTEST_LAUNCH + busiest_instructions(&whole_row, workload)) - 1;
}

static double cluster_cost(const Estimate *estimate) {
  const int cluster = estimate->variant->on[AXIS_CLUSTER];
  const double columns = (double)estimate->workload->profile->columns;
  if (estimate->latency_bound && estimate->variant->on[AXIS_GRID] == 0)
    return shared_row_cost(estimate->variant, estimate->workload);
  if (!variant_blocks_meet(estimate->variant, estimate->workload->profile))
    return cost_outside(CLUSTER_BLOCKS, cluster);
  if (estimate->latency_bound) {
    return LATENCY_CLUSTER_COST + cost_outside(LATENCY_ROW_COLUMNS, columns) +
           cost_outside(LATENCY_SLICE_COLUMNS, columns / cluster);
  }
  return (relies_on_prefetch(estimate->variant) ? 0 : variant_schedule(estimate->variant)->cluster_cost) +
         cost_outside(CLUSTER_BLOCKS, cluster) +
         cost_outside(SLICE_COLUMNS, estimate->variant->on[AXIS_ROWS] * columns / cluster);
}

// With little to do, several rows in a block leave idle the multiprocessors that could each have had one.
static const double IDLE_MULTIPROCESSORS_COST_PER_OCTAVE = 0.1;

static double idle_multiprocessors_cost(const Variant *variant, const Workload *workload) {
  const double rows = (double)workload->rows, multiprocessors = workload->gpu->multiprocessors;
  const double could_work = fmin(rows, multiprocessors);
  const double working = fmin(ceil(rows / variant->on[AXIS_ROWS]), multiprocessors);
  return IDLE_MULTIPROCESSORS_COST_PER_OCTAVE * log2(could_work / working);
}

const char *const TERM_NAMES[TERM_COUNT] = {[TERM_IDLE_THREADS] = "idle_threads",
                                            [TERM_VECTOR] = "vector",
                                            [TERM_ALIGNMENT] = "alignment",
                                            [TERM_SPILLS] = "spills",
                                            [TERM_COALESCING] = "coalescing",
                                            [TERM_ARITHMETIC] = "arithmetic",
                                            [TERM_PREFETCH] = "prefetch",
                                            [TERM_CLUSTER] = "cluster",
                                            [TERM_GRID] = "grid",
                                            [TERM_BALANCE] = "balance",
                                            [TERM_TURNS] = "turns",
                                            [TERM_RESTARTS] = "restarts",
                                            [TERM_WORKSPACE] = "workspace",
                                            [TERM_SUM_KERNEL] = "sum_kernel",
                                            [TERM_IDLE_MULTIPROCESSORS] = "idle_multiprocessors",
                                            [TERM_SCHEDULE] = "schedule"};

// With sums over rows, the time of the turns stands for a part of these terms. Fitted to seed 1 of the sweep.
static const struct {
  Term term;
  double factor;
} FACTORS_WITH_SUMS[] = {{TERM_IDLE_THREADS, 0.55}, {TERM_COALESCING, 0.7}, {TERM_CLUSTER, 0.63}, {TERM_GRID, 0.32},
                         {TERM_BALANCE, 0.85},      {TERM_WORKSPACE, 0.42}, {TERM_SCHEDULE, 0.76}};

void variant_terms(const Variant *variant, const Workload *workload, double terms[TERM_COUNT]) {
  memset(terms, 0, TERM_COUNT * sizeof *terms);
  if (variant_schedule(variant)->is_spatial) {
    terms[TERM_SCHEDULE] = slab_cost(variant, workload) - 1;
    return;
  }
  const Estimate estimate = estimate_of(variant, workload);
  terms[TERM_IDLE_THREADS] = idle_threads_cost(&estimate);
  terms[TERM_VECTOR] = vector_width_cost(variant, workload->profile);
  terms[TERM_ALIGNMENT] = alignment_cost(variant, workload);
  terms[TERM_SPILLS] = spill_cost(&estimate);
  terms[TERM_COALESCING] = coalescing_cost(variant, workload->profile);
  terms[TERM_PREFETCH] = prefetch_cost(variant, workload);
  if (variant->on[AXIS_CLUSTER] > 1) terms[TERM_CLUSTER] = cluster_cost(&estimate);
  if (variant->on[AXIS_GRID] > 0) grid_terms(&estimate, terms);
  if (estimate.latency_bound) {
    terms[TERM_IDLE_MULTIPROCESSORS] = idle_multiprocessors_cost(variant, workload);
  } else {
    terms[TERM_ARITHMETIC] = arithmetic_cost(variant, workload);
  }
  variant_schedule(variant)->add_cost(&estimate, &terms[TERM_SCHEDULE]);
  for (int i = 0; workload->profile->sums > 0 && i < COUNT_OF(FACTORS_WITH_SUMS); i++)
    terms[FACTORS_WITH_SUMS[i].term] *= FACTORS_WITH_SUMS[i].factor;
}

double variant_cost(const Variant *variant, const Workload *workload) {
  if (variant_schedule(variant)->is_spatial != is_spatial(workload->profile->sizes.over)) return INFINITY;
  double terms[TERM_COUNT], cost = 1;
  variant_terms(variant, workload, terms);
  for (Term term = 0; term < TERM_COUNT; term++) cost += terms[term];
  return cost;
}
