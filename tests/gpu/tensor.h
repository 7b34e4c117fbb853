// bf16 tensors of three dimensions on the GPU, between guards, with a copy on the host to judge them by.
#pragma once

#include <math.h>

#include "harness.h"

enum {
  GUARD = 2048,            // elements either side
  UNWRITTEN = 0xffff,      // a NaN
  PERIOD = 1000003,        // of the random values: a prime, so that an offset that has wrapped finds other ones
  MOST_FETCHED = 1 << 26,  // elements of a tensor that is fetched whole
  END_ROWS = 4,            // of a larger one, this many rows at each end
};

typedef struct {
  const char *name;
  int64_t sizes[3], strides[3];
  int64_t first, capacity;  // in elements from the start of the allocation
  CUdeviceptr device;
  uint16_t *host;  // of a large tensor, few pages are ever touched
} Tensor;

static inline int64_t row_count(const Tensor *tensor) { return tensor->sizes[0] * tensor->sizes[1]; }
static inline size_t bytes_of(int64_t elements) { return (size_t)elements * sizeof(uint16_t); }

// A size of 1 broadcasts.
static inline int64_t offset_of(const Tensor *tensor, int64_t batch, int64_t token, int64_t column) {
  return tensor->first + batch % tensor->sizes[0] * tensor->strides[0] + token % tensor->sizes[1] * tensor->strides[1] +
         column * tensor->strides[2];
}

// Null for an empty tensor, as in PyTorch.
static inline void *address_of(const Tensor *tensor) {
  return row_count(tensor) ? (void *)(uintptr_t)(tensor->device + bytes_of(tensor->first)) : NULL;
}

static inline void fill(const Tensor *tensor, uint16_t bits) {
  MUST(cuMemsetD16(tensor->device, bits, (size_t)tensor->capacity));
  finish();
}

// Rows lie `row_stride` apart, from `misalignment` elements past an aligned address. It starts out as NaN.
static inline Tensor strided_tensor(const char *name, int64_t batches, int64_t tokens, int64_t columns,
                                    int64_t row_stride, int64_t column_stride, int misalignment) {
  Tensor tensor = {name, {batches, tokens, columns}, {tokens * row_stride, row_stride, column_stride}, 0, 0, 0, NULL};
  tensor.first = GUARD + misalignment;
  tensor.capacity =
      GUARD + (row_count(&tensor) ? offset_of(&tensor, batches - 1, tokens - 1, columns - 1) + 1 : tensor.first);
  tensor.host = (uint16_t *)malloc(bytes_of(tensor.capacity));
  REQUIRE(tensor.host, "no host memory for %s", name);
  MUST(cuMemAlloc(&tensor.device, bytes_of(tensor.capacity)));
  fill(&tensor, UNWRITTEN);
  return tensor;
}

static inline Tensor new_tensor(const char *name, int64_t batches, int64_t tokens, int64_t columns) {
  return strided_tensor(name, batches, tokens, columns, columns, 1, 0);
}

// About normal, and different on each call.
static inline uint16_t random_element(void) {
  static uint64_t state = 1;
  float value = -3;
  for (int term = 0; term < 3; term++) {
    state = state * 6364136223846793005U + 1442695040888963407U;
    value += (float)(state >> 40) / (1 << 23);
  }
  uint32_t bits;
  memcpy(&bits, &value, sizeof bits);
  return (uint16_t)(bits >> 16);
}

// One period comes from the host, and the GPU repeats it.
static inline void randomise_span(const Tensor *tensor, int64_t start, int64_t count) {
  const CUdeviceptr to = tensor->device + bytes_of(start);
  int64_t filled = count < PERIOD ? count : (int64_t)PERIOD;
  for (int64_t i = 0; i < filled; i++) tensor->host[start + i] = random_element();
  MUST(cuMemcpyHtoD(to, tensor->host + start, bytes_of(filled)));
  for (; filled < count; filled *= 2)
    MUST(cuMemcpyDtoD(to + bytes_of(filled), to, bytes_of(filled < count - filled ? filled : count - filled)));
  finish();
}

static inline void randomise(const Tensor *tensor) { randomise_span(tensor, GUARD, tensor->capacity - 2 * GUARD); }

static inline bool is_fetched_whole(const Tensor *tensor) { return tensor->capacity <= MOST_FETCHED; }

// Steps through the rows that `fetch` brings.
static inline int64_t next_row(const Tensor *tensor, int64_t row) {
  const bool skips = !is_fetched_whole(tensor) && row + 1 == END_ROWS && row_count(tensor) > 2 * END_ROWS;
  return skips ? row_count(tensor) - END_ROWS : row + 1;
}

static inline int64_t row_offset(const Tensor *tensor, int64_t row) {
  return offset_of(tensor, row / tensor->sizes[1], row % tensor->sizes[1], 0);
}

static inline void fetch_span(const Tensor *tensor, int64_t start, int64_t count) {
  MUST(cuMemcpyDtoH(tensor->host + start, tensor->device + bytes_of(start), bytes_of(count)));
}

static inline void fetch(const Tensor *tensor) {
  finish();
  if (is_fetched_whole(tensor)) fetch_span(tensor, 0, tensor->capacity);
  for (int64_t row = 0; !is_fetched_whole(tensor) && row < row_count(tensor); row = next_row(tensor, row))
    fetch_span(tensor, row_offset(tensor, row), (tensor->sizes[2] - 1) * tensor->strides[2] + 1);
}

// As it was last fetched.
static inline double element(const Tensor *tensor, int64_t row, int64_t column) {
  const uint32_t bits = (uint32_t)tensor->host[row_offset(tensor, row) + column * tensor->strides[2]] << 16;
  float value;
  memcpy(&value, &bits, sizeof value);
  return value;
}

// Of the whole allocation.
static inline uint64_t checksum(const Tensor *tensor) {
  uint64_t sum = 0;
  fetch(tensor);
  for (int64_t i = 0; i < tensor->capacity; i++) sum = sum * 1099511628211U + tensor->host[i];
  return sum;
}

// Within one rounding to bf16, and fp32's error on terms that add up to `magnitude`.
static inline void expect_element(const Tensor *tensor, int64_t row, int64_t column, double wanted, double magnitude) {
  const double got = element(tensor, row, column);
  REQUIRE(fabs(got - wanted) <= fabs(wanted) / 256 + 1e-5 * magnitude,
          "%s of %lld x %lld rows: row %lld, column %lld is %.9g and not %.9g", tensor->name,
          (long long)tensor->sizes[0], (long long)tensor->sizes[1], (long long)row, (long long)column, got, wanted);
}

// Counts the gaps and the guards too.
static inline void expect_written(const Tensor *tensor, int64_t wanted) {
  int64_t written = 0;
  for (int64_t i = 0; i < tensor->capacity; i++) written += tensor->host[i] != UNWRITTEN;
  REQUIRE(written == wanted, "%s: %lld elements were written, and not %lld", tensor->name, (long long)written,
          (long long)wanted);
}

static inline void fetch_output(const Tensor *tensor) {
  fetch(tensor);
  if (is_fetched_whole(tensor)) expect_written(tensor, row_count(tensor) * tensor->sizes[2]);
}
