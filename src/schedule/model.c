// The terms of the cost that hold under every schedule, each with its constants above it.

#include "schedule/model.h"

#include "base/integers.h"
#include "schedule/launch.h"
#include "schedule/occupancy.h"
#include "schedule/schedules.h"
#include "schedule/slab_model.h"

// For a routine that streams nothing.
enum { USUAL_ELEMENT_BYTES = 2 };

int best_vector(const Profile *profile) {
  const int element_bytes = profile->narrowest_streamed ? profile->narrowest_streamed : USUAL_ELEMENT_BYTES;
  return (int)smaller(PIECE_BYTES / element_bytes, profile->widest_realigned);
}

// Clusters of more than a pair are taken to use 120 of every 132 multiprocessors, which is an H100's count.
enum { LARGEST_CLUSTER_WITHOUT_WASTE = 2, USED_BY_CLUSTERS = 120, OF_MULTIPROCESSORS = 132 };

int usable_multiprocessors(const GpuLimits *gpu, int cluster) {
  int usable = gpu->multiprocessors;
  if (cluster > LARGEST_CLUSTER_WITHOUT_WASTE) usable = usable * USED_BY_CLUSTERS / OF_MULTIPROCESSORS;
  return (int)larger(usable / cluster, 1) * cluster;
}

Workload workload_of(const Profile *profile, const Sizes *sizes, const GpuLimits *gpu) {
  Workload workload = {.profile = profile, .gpu = gpu, .rows = sizes_rows(sizes)};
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

// A guess from the operands alone. Addresses, counters and row values take the first; backward keeps a normalised value
// and a gradient for each column across its reductions.
static const double REGISTERS_OF_ANY_THREAD = 24, REGISTERS_KEPT_BY_BACKWARD = 2;
static const double REGISTER_BYTES = 4;

static double thread_registers(const Variant *variant, const Profile *profile, double held_columns) {
  const double streamed = fmax(1, (profile->streamed_bytes + profile->direct_bytes) / REGISTER_BYTES);
  const double reused = variant->on[AXIS_LOADS] == LOADS_EARLY ? profile->reused_bytes / REGISTER_BYTES : 0;
  // It unpacks what rows share only once, so that counts again.
  const double for_backward = profile->sums ? REGISTERS_KEPT_BY_BACKWARD + profile->sums + reused : 0;
  return REGISTERS_OF_ANY_THREAD + held_columns * (streamed + reused + for_backward);
}

static Estimate estimate_of(const Variant *variant, const Workload *workload) {
  const int *on = variant->on;
  const Profile *profile = workload->profile;
  const double columns = (double)profile->columns;
  const double held_columns = (double)(variant_schedule(variant)->held_vectors(variant, profile) * on[AXIS_VECTOR]);
  const double wanted_registers = thread_registers(variant, profile, held_columns);
  const double most_registers =
      fmin(MAX_THREAD_REGISTERS, (double)MULTIPROCESSOR_REGISTERS / variant_block_threads(variant));
  const int64_t stepped_columns =
      variant_steps(variant, profile) * on[AXIS_CLUSTER] * on[AXIS_THREADS] * on[AXIS_VECTOR];
  const double input_bytes = (double)workload->rows * columns * fmax(profile->streamed_bytes, 1);
  return (Estimate){
      .variant = variant,
      .workload = workload,
      .held_columns = held_columns,
      .blocks_per_sm = wanted_registers > most_registers
                           ? most_registers / wanted_registers
                           : fmax(blocks_per_sm(variant, profile, workload->gpu, (int)wanted_registers), 1),
      .busy_share = columns / (double)stepped_columns,
      .latency_bound = input_bytes / workload->gpu->multiprocessors < BYTES_IN_FLIGHT,
  };
}

// Threads past the row's end take time and move nothing. This is for as many of them as there are busy ones.
static const double IDLE_THREADS_COST = 0.7;

static double idle_threads_cost(const Estimate *estimate) { return IDLE_THREADS_COST * (1 / estimate->busy_share - 1); }

// For each octave from best_vector. A wider one splits its loads, but may be what makes a narrow output's stores whole.
static const double WIDE_VECTOR_COST = 0.12, WIDE_VECTOR_FOR_NARROW_STORES_COST = 0.03;
// A narrower one takes more loads. With sums it also saves registers, so the first octave is cheap: this is by the
// square.
static const double NARROW_VECTOR_COST = 0.08, NARROW_VECTOR_WITH_SUMS_COST = 0.03;

static double vector_width_cost(const Variant *variant, const Profile *profile) {
  const int vector = variant->on[AXIS_VECTOR];
  const double best = best_vector(profile), octaves = fabs(log2(vector / best));
  if (vector <= best)
    return profile->sums ? NARROW_VECTOR_WITH_SUMS_COST * octaves * octaves : NARROW_VECTOR_COST * octaves;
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

// A cluster's barrier costs about as much as loading a short row, so each block's slice must be long.
static const SweetSpot CLUSTER_BLOCKS = {.most = 1, .per_octave = 0.01};
static const SweetSpot SLICE_COLUMNS = {.least = 8192, .most = INFINITY, .per_octave = 0.1};
// With few rows a cluster brings in multiprocessors that would be idle, and shorter slices pay.
static const double LATENCY_CLUSTER_COST = 0.03;
static const SweetSpot LATENCY_ROW_COLUMNS = {.least = 16384, .most = INFINITY, .per_octave = 0.1};
static const SweetSpot LATENCY_SLICE_COLUMNS = {.least = 2048, .most = INFINITY, .per_octave = 0.05};

static double cluster_cost(const Estimate *estimate) {
  const int cluster = estimate->variant->on[AXIS_CLUSTER];
  const double columns = (double)estimate->workload->profile->columns;
  if (estimate->latency_bound) {
    return LATENCY_CLUSTER_COST + cost_outside(LATENCY_ROW_COLUMNS, columns) +
           cost_outside(LATENCY_SLICE_COLUMNS, columns / cluster);
  }
  return variant_schedule(estimate->variant)->cluster_cost + cost_outside(CLUSTER_BLOCKS, cluster) +
         cost_outside(SLICE_COLUMNS, columns / cluster);
}

// In proportion to the workspace's size, as a share of the bytes that the routine moves: it is written, then read.
static const double WORKSPACE_SHARE_COST = 2;
// Not fitted, but a rule: a workspace of this share or more puts a variant behind every other.
static const double LARGEST_WORKSPACE_SHARE = 0.05, LARGE_WORKSPACE_COST = 3;
// With fewer rows than this for each multiprocessor, filling the GPU comes first and the workspace is not counted.
static const double ROWS_TO_SPARE = 4;

static double workspace_cost(const Variant *variant, const Workload *workload) {
  const int *on = variant->on;
  const Profile *profile = workload->profile;
  const double rows = (double)workload->rows, clusters = (double)on[AXIS_GRID] / on[AXIS_CLUSTER];
  if (rows < ROWS_TO_SPARE * workload->gpu->multiprocessors) return 0;
  const double workspace_bytes_a_column = fmin(clusters, rows / on[AXIS_ROWS]) * profile->sums * sizeof(float);
  const double moved_bytes_a_column = rows * fmax(1, profile->streamed_bytes + profile->written_bytes);
  const double share = workspace_bytes_a_column / moved_bytes_a_column;
  return WORKSPACE_SHARE_COST * share + (share >= LARGEST_WORKSPACE_SHARE ? LARGE_WORKSPACE_COST : 0);
}

// A fixed grid should be one wave: under a block each leaves multiprocessors idle, and more than fit wait their turn.
static const double NOT_ONE_WAVE_COST_PER_OCTAVE = 0.3;
static const SweetSpot MULTIPROCESSOR_THREADS = {.least = 384, .most = 1024, .per_octave = 0.05};
// With sums, each block leaves partial sums for the second kernel.
static const SweetSpot MULTIPROCESSOR_BLOCKS_WITH_SUMS = {.most = 1, .per_octave = 0.04};
// Without, a fixed grid is not needed, and its loop must have a few turns to gain anything.
static const double NEEDLESS_GRID_COST = 0.1;
static const SweetSpot TURNS_WITHOUT_SUMS = {.least = 3, .most = INFINITY, .per_octave = 0.1};

static double grid_cost(const Estimate *estimate) {
  const Variant *variant = estimate->variant;
  const Workload *workload = estimate->workload;
  const int *on = variant->on;
  const double blocks_each = (double)on[AXIS_GRID] / usable_multiprocessors(workload->gpu, on[AXIS_CLUSTER]);
  const double running_threads = fmin(blocks_each, estimate->blocks_per_sm) * variant_block_threads(variant);
  const double turns = (double)workload->rows / ((double)on[AXIS_GRID] / on[AXIS_CLUSTER]) / on[AXIS_ROWS];
  const SweetSpot one_wave = {
      .least = 1, .most = fmax(estimate->blocks_per_sm, 1), .per_octave = NOT_ONE_WAVE_COST_PER_OCTAVE};
  const double cost = cost_outside(one_wave, blocks_each) + cost_outside(MULTIPROCESSOR_THREADS, running_threads) +
                      workspace_cost(variant, workload);
  if (workload->profile->sums > 0) return cost + cost_outside(MULTIPROCESSOR_BLOCKS_WITH_SUMS, blocks_each);
  return cost + (NEEDLESS_GRID_COST + cost_outside(TURNS_WITHOUT_SUMS, turns));
}

// With little to do, several rows in a block leave idle the multiprocessors that could each have had one.
static const double IDLE_MULTIPROCESSORS_COST_PER_OCTAVE = 0.1;

static double idle_multiprocessors_cost(const Variant *variant, const Workload *workload) {
  const double rows = (double)workload->rows, multiprocessors = workload->gpu->multiprocessors;
  const double could_work = fmin(rows, multiprocessors);
  const double working = fmin(ceil(rows / variant->on[AXIS_ROWS]), multiprocessors);
  return IDLE_MULTIPROCESSORS_COST_PER_OCTAVE * log2(could_work / working);
}

double variant_cost(const Variant *variant, const Workload *workload) {
  const bool spatial = is_spatial(workload->profile->sizes.over);
  if (variant_schedule(variant)->is_spatial != spatial) return INFINITY;
  if (spatial) return slab_cost(variant, workload);
  const Estimate estimate = estimate_of(variant, workload);
  double cost = 1;
  cost += idle_threads_cost(&estimate);
  cost += vector_width_cost(variant, workload->profile) + alignment_cost(variant, workload);
  cost += spill_cost(&estimate);
  cost += coalescing_cost(variant, workload->profile);
  if (variant->on[AXIS_CLUSTER] > 1) cost += cluster_cost(&estimate);
  if (variant->on[AXIS_GRID] > 0) cost += grid_cost(&estimate);
  if (estimate.latency_bound) cost += idle_multiprocessors_cost(variant, workload);
  variant_schedule(variant)->add_cost(&estimate, &cost);
  return cost;
}
