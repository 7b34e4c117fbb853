// The checker's own kernels, which spare it moving large tensors to the host; and the copy that times are held against.
// They share no addressing with the kernels under test. Needs probe.h.

constexpr int LOADS_IN_FLIGHT = 8;

// SplitMix64's increment and finaliser.
constexpr u64 GOLDEN_GAMMA = 0x9e3779b97f4a7c15;

__device__ __forceinline__ u64 scramble(u64 z) {
  z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
  z = (z ^ z >> 27) * 0x94d049bb133111eb;
  return z ^ z >> 31;
}

// An element, and the row and column of the shape that it belongs to.
struct Spot {
  char *at;
  i64 row, column;

  __device__ __forceinline__ void move(const ProbeDim &dim, i64 by) {
    at += by * dim.stride;
    row += by * dim.row_step;
    column += by * dim.column_step;
  }
};

// Takes the lowest digit off a number.
__device__ __forceinline__ i64 take_digit(i64 &rest, i64 base) {
  const i64 above = rest / base, digit = rest - above * base;
  rest = above;
  return digit;
}

// The elements that a thread visits after dividing once. Neighbouring threads are neighbours in memory.
struct Walk {
  Spot spot;
  int steps;

  __device__ __forceinline__ void step(const Probe &probe) { spot.move(probe.dims[probe.walked], probe.lanes); }
};

__device__ __forceinline__ Walk nth_walk(const Probe &probe, i64 nth) {
  Spot spot = {reinterpret_cast<char *>(probe.address), 0, 0};
  i64 left = 0;
#pragma unroll 1
  for (int dim = 0; dim < probe.rank; dim++) {
    const bool is_walked = dim == probe.walked;
    i64 start = take_digit(nth, is_walked ? probe.lanes : probe.dims[dim].size);
    if (is_walked) {
      start += take_digit(nth, probe.stretches) * probe.lanes * WALK_STEPS;
      left = (probe.dims[dim].size - start + probe.lanes - 1) / probe.lanes;
    }
    spot.move(probe.dims[dim], start);
  }
  return {spot, static_cast<int>(left < WALK_STEPS ? left : WALK_STEPS)};
}

// One of the elements of the listed rows.
__device__ __forceinline__ Spot nth_listed(const Probe &probe, i64 nth) {
  const i64 place = take_digit(nth, probe.values) * probe.span;
  const auto *columns = reinterpret_cast<const i64 *>(probe.listed_columns);
  Spot spot = {reinterpret_cast<char *>(probe.address), reinterpret_cast<const i64 *>(probe.rows)[nth],
               columns ? columns[place] : probe.first_column + place};
#pragma unroll 1
  for (int i = 0; i < probe.rank; i++) {
    const ProbeDim &dim = probe.dims[i];
    spot.at += (dim.row_step ? spot.row : spot.column) / (dim.row_step + dim.column_step) % dim.size * dim.stride;
  }
  return spot;
}

// Shares the walks, or else the listed elements, among the threads, and calls `take(its number)` for each.
template <class Take>
__device__ __forceinline__ void share_out(const Probe &probe, const Take &take) {
  const i64 count = probe.rows ? probe.count * probe.values : probe.count;
  const i64 threads = static_cast<i64>(block_count()) * PROBE_THREADS;
#pragma unroll 1
  for (i64 nth = static_cast<i64>(block_index()) * PROBE_THREADS + thread_index(); nth < count; nth += threads)
    take(nth);
}

// Calls `act` with the size of an element as a constant, which keeps the choice out of its loops.
template <class Act>
__device__ __forceinline__ void with_element_bytes(const Probe &probe, const Act &act) {
  static_for<3>([&](auto power) {
    if (probe.element_bytes == 1 << decltype(power)::value) act(Constant<1 << decltype(power)::value>());
  });
}

// The sum of three uniform numbers is near enough to a normal one. Rows differ in mean and size, so that one row's
// statistics cannot pass for another's. The rows that are drawn take the kinds in turn.
__device__ __forceinline__ float drawn_value(const Probe &probe, i64 row, i64 column, i64 turn) {
  const u64 of_row = scramble(probe.seed + scramble(row + 1)), bits = scramble(of_row + column * GOLDEN_GAMMA);
  if (probe.boundary_count > 0) {
    const u32 pick =
        row == 0 && column == 0 ? probe.first_boundary : static_cast<u32>(scramble(bits)) % (2 * probe.boundary_count);
    if (pick < static_cast<u32>(probe.boundary_count)) return probe.boundary_values[pick];
  }
  // Each is 21 of the bits, spread over -1 to 1.
  const float a = (bits & 0x1fffff) * 0x1p-20F - 1, b = (bits >> 21 & 0x1fffff) * 0x1p-20F - 1,
              c = (bits >> 43) * 0x1p-20F - 1;
  float value = probe.centre + probe.spread * (probe.uniform ? a : a + b + c);
  if (probe.channel_spread != 0) {
    const u64 of_channel = scramble(~of_row + column / probe.channel_columns % probe.channels);
    value += probe.channel_spread * ((of_channel >> 43) * 0x1p-20F - 1);
  }
  if (probe.row_kinds == 0) return value;
  // Plain rows are spared the divisions.
  const bool is_hard = probe.row_kinds > 1;
  const bool chosen = is_hard && column == static_cast<i64>((of_row >> 8) % probe.columns);
  switch (is_hard ? (turn + 1 + probe.skipped_kinds) % probe.row_kinds : ROW_PLAIN) {
    case ROW_TINY: return value * 1e-4F;
    case ROW_FAR_FROM_ZERO: return value + 1000;
    case ROW_LARGE: return value * 1000;
    case ROW_ZERO: return 0;
    case ROW_CONSTANT: return 0.5F;
    case ROW_ONE_PEAK: return chosen ? -300 : value;
    case ROW_MIXED_SIZES: return value * (scramble(bits) & 1 ? 1e3F : 1e-3F);
    case ROW_NEGATIVE: return value - 1000;
    case ROW_WITH_NAN: return chosen ? float_of(0x7fffffff) : value;
    case ROW_WITH_INFINITY: return chosen ? float_of(0x7f800000) : value;
    case ROW_HALF_MASKED: return column < probe.columns / 2 ? float_of(0xff800000) : value;
    // Scaled by 0.75 to 1.25, and moved by up to a quarter of the spread.
    default: return value * (0.75F + (of_row & 15) / 30.0F) + ((of_row >> 4 & 15) - 7.5F) / 30 * probe.spread;
  }
}

// To a probe, a 4-bit operand's element is a byte, which has two columns.
__device__ __forceinline__ void draw_pair(const Probe &probe, const Spot &spot, i64 turn) {
  u32 pair = 0;
#pragma unroll 1
  for (int i = 0; i < 2; i++)
    pair |= pack<FP4_E2M1>(drawn_value(probe, spot.row, spot.column / 2 * 2 + i, turn)).word[0] << i * NIBBLE_BITS;
  store_global<1>(spot.at, &pair);
}

__device__ __forceinline__ void draw_element(const Probe &probe, const Spot &spot, i64 turn) {
  if (probe.dtype == FP4_E2M1) return draw_pair(probe, spot, turn);
  const float value = drawn_value(probe, spot.row, spot.column, turn);
  if (probe.dtype == INT64) {
    const int whole = to_int32(value);
    const u32 words[] = {static_cast<u32>(whole), whole < 0 ? ~0U : 0};
    return store_global<BYTES_OF<INT64>>(spot.at, words);
  }
  static_for<FP4_E2M1>([&](auto dtype) {
    constexpr Dtype T = static_cast<Dtype>(decltype(dtype)::value);
    if (probe.dtype == T) store_global<BYTES_OF<T>>(spot.at, pack<T>(value).word);
  });
}

// Fills the tensor with random values, each of which depends only on the seed and its place.
extern "C" __global__ void draw(const Probe __grid_constant__ probe) {
  share_out(probe, [&](i64 nth) {
    Walk walk = probe.rows ? Walk{nth_listed(probe, nth), 1} : nth_walk(probe, nth);
    const i64 place_in_list = probe.rows ? nth / probe.values : 0;
#pragma unroll 1
    for (int i = 0; i < walk.steps; i++, walk.step(probe))
      draw_element(probe, walk.spot, probe.rows ? place_in_list : walk.spot.row);
  });
}

// Adds to result[0] a checksum of the elements and their places, and to result[1] how many are not the filler.
extern "C" __global__ void survey(const Probe __grid_constant__ probe) {
  u64 checksum = 0, changed = 0;
  share_out(probe, [&](i64 nth) {
    Walk walk = probe.rows ? Walk{nth_listed(probe, nth), 1} : nth_walk(probe, nth);
    const ProbeDim &walked = probe.dims[probe.walked];
    const i64 stride = walked.stride * probe.lanes;
    const u64 place_step = (walked.row_step * probe.columns + walked.column_step) * probe.lanes * GOLDEN_GAMMA;
    u64 place = (walk.spot.row * probe.columns + walk.spot.column) * GOLDEN_GAMMA;
#pragma unroll 1
    for (int first = 0; first < walk.steps; first += LOADS_IN_FLIGHT) {
      u32 bits[LOADS_IN_FLIGHT] = {};
      with_element_bytes(probe, [&](auto bytes) {
#pragma unroll
        for (int i = 0; i < LOADS_IN_FLIGHT; i++) {
          if (first + i < walk.steps)
            load_global_nc<decltype(bytes)::value>(walk.spot.at + (first + i) * stride, &bits[i]);
        }
      });
#pragma unroll
      for (int i = 0; i < LOADS_IN_FLIGHT; i++, place += place_step) {
        if (first + i >= walk.steps) continue;
        checksum += scramble(place + bits[i]);
        changed += bits[i] != probe.filler;
      }
    }
  });
  u64 *shares = reinterpret_cast<u64 *>(shared_memory());
  shares[thread_index()] = checksum;
  shares[PROBE_THREADS + thread_index()] = changed;
  block_sync();
  if (thread_index() >= 2) return;
  u64 total = 0;
#pragma unroll 1
  for (int i = 0; i < PROBE_THREADS; i++) total += shares[thread_index() * PROBE_THREADS + i];
  atomic_add(reinterpret_cast<u64 *>(probe.result) + thread_index(), total);
}

// Packs the listed rows together at `result`, where a 4-bit element has a byte to itself.
extern "C" __global__ void collect(const Probe __grid_constant__ probe) {
  share_out(probe, [&](i64 nth) {
    const Spot spot = nth_listed(probe, nth);
    if (probe.dtype == INT64) {
      u32 words[2];
      load_global_nc<sizeof words>(spot.at, words);
      return store_global<sizeof words>(reinterpret_cast<char *>(probe.result) + nth * sizeof words, words);
    }
    with_element_bytes(probe, [&](auto bytes) {
      constexpr int BYTES = decltype(bytes)::value;
      u32 bits = 0;
      load_global_nc<BYTES>(spot.at, &bits);
      if (probe.dtype == FP4_E2M1) bits = bits >> spot.column % 2 * NIBBLE_BITS & NIBBLE_MASK;
      store_global<BYTES>(reinterpret_cast<char *>(probe.result) + nth * BYTES, &bits);
    });
  });
}

// `count` vectors of 16 bytes from `address` to `result`: one a thread, with `columns` threads a block.
extern "C" __global__ void copy(const Probe __grid_constant__ probe) {
  const i64 vector = block_index() * probe.columns + thread_index();
  if (vector >= probe.count) return;
  u32 words[4];
  load_global<16>(reinterpret_cast<const char *>(probe.address) + 16 * vector, words);
  store_global<16>(reinterpret_cast<char *>(probe.result) + 16 * vector, words);
}
