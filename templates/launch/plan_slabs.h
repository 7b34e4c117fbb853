// The launcher's half for spatial rows, whose kernels are those of templates/slabs. Needs launch_tables.h.

// The packed kernel counts in 31 bits, with room to look a chunk past the end.
enum { fnt_most_packed_count = 0x3f000000 };
// A slab whose inputs are larger cannot count on staying in L2 beside its neighbours. Measured on an H100.
enum { fnt_most_cached_bytes = 12 << 20 };
// Of such a slab, about one chunk in this many is still there for the next sweep.
enum { fnt_cached_part = 3 };
// For a slab that the onchip schedule cannot hold: the chained one's turns, and its blocks that run at once.
enum { fnt_spare_turns = 4, fnt_spare_grid = 512 };

static inline int64_t *fnt_slab_operand_words(const fnt_routine *routine, fnt_plan *plan, int operand) {
  return &plan->words[fnt_slab_words + routine->rank * fnt_dim_words + operand * (fnt_word_strides + routine->rank)];
}

// The product of the sizes that `dims` has a bit for, with `of_cut` in place of the cut one's.
static inline int64_t fnt_slab_product(const fnt_slabs *slabs, const int64_t *sizes, unsigned dims, int64_t of_cut) {
  int64_t product = 1;
  for (int dim = 0; dims >> dim; dim++) product *= !(dims >> dim & 1) ? 1 : dim == slabs->cut_dim ? of_cut : sizes[dim];
  return product;
}

// Of the points with the same fixed sizes, the one that is nearest by its number of elements, or -1.
static inline int fnt_nearest_slab_point(const fnt_routine *routine, const int64_t *sizes) {
  int nearest = -1;
  double least = 0, elements = 1;
  for (int dim = 0; dim < routine->rank; dim++) elements *= (double)fnt_larger(sizes[dim], 1);
  for (int i = 0; i < routine->point_count; i++) {
    const fnt_point *point = &routine->points[i];
    const double distance = fnt_ratio_between(elements, (double)point->rows * (double)point->columns);
    int fits = nearest < 0 || distance < least;
    for (int dim = 0; dim < routine->rank; dim++) {
      const int64_t fixed = point->slabs.fixed[dim];
      fits &= fixed ? sizes[dim] == fixed : sizes[dim] > 0 || !(point->slabs.row_dims >> dim & 1);
    }
    if (!fits) continue;
    nearest = i;
    least = distance;
  }
  return nearest;
}

// How the tensor divides into slabs, and those into chunks.
static inline void fnt_count_slabs(const fnt_point *point, const int64_t *sizes, int64_t *words) {
  const fnt_slabs *slabs = &point->slabs;
  const int64_t whole = slabs->cut_dim < 0 ? 1 : sizes[slabs->cut_dim], run = whole / slabs->runs;
  const int64_t length = fnt_slab_product(slabs, sizes, slabs->line_dims, slabs->line_in_row ? run : whole);
  const int64_t lines = fnt_slab_product(slabs, sizes, slabs->stack_dims, run),
                strips = fnt_divide_up(length, slabs->strip);
  const int64_t outer = fnt_slab_product(slabs, sizes, slabs->outer_dims, slabs->runs);
  const int64_t count = slabs->line_in_row ? outer : outer * strips;
  const int64_t batches = fnt_divide_up(slabs->line_in_row ? lines * strips : lines, slabs->batch);
  const int is_held = slabs->turns == 0 && batches <= point->cluster;
  // A small call takes fewer turns, so that it still has work for every block that can run.
  const int64_t grid = slabs->turns ? point->grid : (int)fnt_spare_grid;
  const int64_t most_turns = is_held ? 1 : slabs->turns ? slabs->turns : (int)fnt_spare_turns;
  const int64_t turns = fnt_larger(fnt_smaller(fnt_smaller(most_turns, batches), count * batches / grid), 1);
  const int64_t chunks = fnt_divide_up(batches, turns);
  const double slab_bytes = (double)batches * slabs->batch * slabs->strip * slabs->streamed_bytes;

  words[fnt_slab_length] = length;
  words[fnt_slab_lines] = lines;
  words[fnt_slab_strips] = strips;
  words[fnt_slab_strips_divider] = fnt_divider(strips);
  words[fnt_slab_outer] = outer;
  words[fnt_slab_slabs] = count;
  words[fnt_slab_is_held] = is_held;
  words[fnt_slab_ahead] = point->grid / point->cluster;
  words[fnt_slab_turns] = turns;
  words[fnt_slab_chunks] = chunks;
  words[fnt_slab_chunks_divider] = fnt_divider(chunks);
  // A slab's last chunk has ended once as many blocks as run at once have started after it.
  const int64_t lag = fnt_smaller(chunks + grid / slabs->sweeps, count * chunks);
  words[fnt_slab_lag] = count == 1 || slab_bytes > fnt_most_cached_bytes ? 0 : lag;
  words[fnt_slab_deferred] = slabs->sweeps > 1 ? chunks - chunks / fnt_cached_part : 0;
  words[fnt_slab_nodes] = chunks;
  for (int64_t level = chunks; level > 1;) words[fnt_slab_nodes] += level = fnt_divide_up(level, slabs->fan_in);
}

// A cluster needs the chained kernel too, for a GPU that has none.
static inline int fnt_may_chain(const fnt_point *point, const int64_t *words) {
  return !words[fnt_slab_is_held] || point->cluster > 1;
}

static inline int64_t fnt_partial_sums(const fnt_slabs *slabs, const int64_t *words, int operand) {
  return words[fnt_slab_outer] * words[slabs->folds_lines >> operand & 1 ? fnt_slab_chunks : fnt_slab_lines] *
         words[slabs->folds_lanes >> operand & 1 ? fnt_slab_strips : fnt_slab_length];
}

// Sets aside a part of the workspace, and returns its offset.
static inline int64_t fnt_reserve(fnt_plan *plan, int64_t count, size_t bytes_each) {
  const int64_t offset = plan->workspace_bytes;
  plan->workspace_bytes += fnt_divide_up(count * (int64_t)bytes_each, fnt_piece_bytes) * fnt_piece_bytes;
  return offset;
}

static inline void fnt_lay_out_workspace(const fnt_routine *routine, const fnt_point *point, fnt_plan *plan) {
  const fnt_slabs *slabs = &point->slabs;
  int64_t *words = plan->words;
  const int64_t chained = fnt_may_chain(point, words) ? words[fnt_slab_slabs] : 0, rows = chained * slabs->rows;
  plan->workspace_bytes = 0;
  words[fnt_slab_counters] = chained ? 1 + chained * (words[fnt_slab_nodes] - words[fnt_slab_chunks] + 1) : 0;
  fnt_reserve(plan, words[fnt_slab_counters], sizeof(uint64_t));
  words[fnt_slab_published] = fnt_reserve(plan, rows * slabs->published_words, sizeof(float));
  words[fnt_slab_tree] = fnt_reserve(plan, rows * words[fnt_slab_nodes] * slabs->state_words, sizeof(float));
  for (int i = 0; i < routine->operand_count; i++) {
    int64_t *own = fnt_slab_operand_words(routine, plan, i);
    memset(own, 0, sizeof(int64_t) * (size_t)(fnt_word_strides + routine->rank));
    if (routine->operands[i].role == fnt_role_sum)
      own[fnt_word_partials] = fnt_reserve(plan, fnt_partial_sums(slabs, words, i), sizeof(float));
  }
  fnt_allow_for_alignment(plan);
}

static inline int64_t fnt_slab_tickets(const fnt_point *point, const int64_t *words) {
  return words[fnt_slab_slabs] * words[fnt_slab_chunks] * point->slabs.sweeps;
}

// As fnt_plan_grid, once the point is chosen.
static inline int fnt_plan_slab_grid(const fnt_routine *routine, const int64_t *sizes, fnt_plan *plan) {
  const fnt_point *point = &routine->points[plan->point];
  int64_t *words = plan->words;
  fnt_count_slabs(point, sizes, words);
  fnt_lay_out_workspace(routine, point, plan);

  // The divider of the last of some joined dimensions is for them all.
  fnt_place_sizes(sizes, routine->rank, point->slabs.joined, &words[fnt_slab_words]);
  const int64_t cluster = words[fnt_slab_is_held] ? point->cluster : 1, tickets = fnt_slab_tickets(point, words);
  const int64_t blocks = words[fnt_slab_is_held] ? words[fnt_slab_slabs] : tickets;
  const int64_t units = words[fnt_slab_lines] * (point->slabs.line_in_row ? words[fnt_slab_strips] : 1);
  const int64_t largest = fnt_larger(fnt_larger(tickets, blocks * cluster), fnt_larger(units, words[fnt_slab_length]));
  plan->strided = largest >= fnt_most_packed_count || words[fnt_slab_length] % point->vector != 0;
  plan->blocks = (unsigned)(fnt_smaller(blocks, fnt_most_blocks / cluster) * cluster);
  plan->launch_count = 0;
  return 1;
}

// Fills in an operand's strides, and returns how many elements it has, or -1 for a negative stride.
static inline int64_t fnt_place_slab_strides(const fnt_slabs *slabs, const int64_t *sizes, const fnt_operand *operand,
                                             const int64_t *strides, int64_t *words) {
  int64_t elements = 1;
  for (int entry = operand->rank - 1; entry >= 0; entry--) {
    const int dim = operand->dim[entry];
    if (dim < 0) continue;
    const int64_t size = dim == slabs->cut_dim && operand->span == 0 ? slabs->runs : sizes[dim];
    const int64_t stride = strides ? strides[entry] : elements;
    if (size > 1 && stride < 0) return -1;
    if (size > 1) words[fnt_word_strides + dim] = stride * operand->bytes;
    elements *= size;
  }
  return elements;
}

// Whether the packed kernel can take the operand: joined dimensions step as one, and its vectors are whole and aligned.
// A last one of size 1 takes the stride of those that it stands for, which is the same to the strided kernel.
static inline int fnt_pack_for_slabs(const fnt_routine *routine, const fnt_point *point, const int64_t *sizes,
                                     const fnt_operand *operand, int64_t *words) {
  int64_t *strides = &words[fnt_word_strides], offsets = words[fnt_word_address], inner_size = 1;
  int last = routine->rank - 1, is_packed = 1, moves_by_vectors = 0;
  for (int dim = last; dim >= 0; dim--) {
    if (!(point->slabs.joined >> dim & 1)) last = dim, inner_size = 1;
    if (inner_size == 1) strides[last] = strides[dim];
    is_packed &= sizes[dim] == 1 || strides[dim] == strides[last] * inner_size;
    inner_size *= sizes[dim];
    if (last < routine->rank - 1) offsets |= strides[dim];
  }
  for (int entry = 0; entry < operand->rank; entry++)
    moves_by_vectors |= operand->span == 1 && operand->dim[entry] == routine->rank - 1;
  const int64_t length = fnt_slab_product(&point->slabs, sizes, point->slabs.line_dims, sizes[routine->rank - 1]);
  if (!moves_by_vectors) return is_packed;
  return is_packed && (length == 1 || strides[routine->rank - 1] == operand->bytes) &&
         offsets % fnt_smaller(fnt_piece_bytes, (int64_t)point->vector * operand->bytes) == 0;
}

// Splits each of a sum's `elements` among threads, up to a block's, until they fill a GPU or each has a batch of terms.
// Returns the blocks that the sum kernel wants for it.
static inline int64_t fnt_plan_slab_sum(int64_t terms, int64_t elements, int64_t *words) {
  enum { enough_threads = 1 << 16, most_blocks = 1 << 16 };
  int split_bits = 0;
  while ((1 << split_bits) < fnt_sum_threads && (fnt_slab_sum_batch << split_bits) < terms &&
         (elements << split_bits) < enough_threads)
    split_bits++;
  words[fnt_word_split_bits] = split_bits;
  return fnt_smaller(fnt_divide_up(elements << split_bits, fnt_sum_threads), most_blocks);
}

static inline void fnt_list_slab_launches(const fnt_point *point, fnt_plan *plan) {
  enum { most_clear_blocks = 128 };
  const int64_t *words = plan->words;
  const int has_both = words[fnt_slab_is_held] && point->cluster > 1;
  if (plan->blocks == 0) return;
  if (words[fnt_slab_is_held]) {
    fnt_launch *held = fnt_add_launch(plan, point, fnt_row_kernel, plan->blocks);
    held->cluster = (int)point->cluster;
    held->gpus = has_both ? fnt_with_clusters : fnt_any_gpu;
  }
  if (!fnt_may_chain(point, words)) return;
  const int64_t clear_blocks =
      fnt_smaller(fnt_divide_up(words[fnt_slab_counters], fnt_clear_threads), most_clear_blocks);
  fnt_launch *clear = fnt_add_launch(plan, point, fnt_clear_kernel, clear_blocks);
  clear->threads = fnt_clear_threads;
  clear->shared_bytes = 0;
  fnt_launch *chain =
      fnt_add_launch(plan, point, fnt_chain_kernel, fnt_smaller(fnt_slab_tickets(point, words), fnt_most_blocks));
  chain->dependent = 1;
  clear->gpus = chain->gpus = has_both ? fnt_without_clusters : fnt_any_gpu;
}

// As fnt_plan_call, once the grid is planned and the workspace is known to be sound.
static inline int fnt_plan_slab_call(const fnt_routine *routine, const int64_t *sizes, const fnt_value *values,
                                     fnt_plan *plan) {
  const fnt_point *point = &routine->points[plan->point];
  int64_t blocks_for_each_sum = 0;
  for (int i = 0; i < routine->operand_count; i++) {
    const fnt_operand *operand = &routine->operands[i];
    int64_t *words = fnt_slab_operand_words(routine, plan, i);
    const int64_t elements = fnt_place_slab_strides(&point->slabs, sizes, operand, values[i].strides, words);
    const int64_t *equal = operand->equal_to >= 0 ? fnt_slab_operand_words(routine, plan, operand->equal_to) : 0;
    if (!fnt_place_address(plan, operand, &values[i], elements, equal, words)) return 0;
    if (operand->role == fnt_role_scalar || elements <= 0 || !words[fnt_word_address]) continue;
    if (operand->role != fnt_role_sum) {
      plan->strided |= !fnt_pack_for_slabs(routine, point, sizes, operand, words);
      continue;
    }
    const int64_t terms = fnt_partial_sums(&point->slabs, plan->words, i) / elements;
    blocks_for_each_sum = fnt_larger(blocks_for_each_sum, fnt_plan_slab_sum(terms, elements, words));
  }
  fnt_list_slab_launches(point, plan);
  if (blocks_for_each_sum > 0)
    fnt_add_sum_launch(plan, point, blocks_for_each_sum * fnt_sum_count(routine))->dependent = 1;
  return 1;
}
