// How a multiprocessor shares out its registers, as in the toolkit's cuda_occupancy.h.
#pragma once

#include "base/gpu.h"
#include "base/integers.h"

// A warp takes all of its registers from one partition.
enum { REGISTER_PARTITIONS = 4, WARP_REGISTER_UNIT = 256 };

// The most that each thread may have, if so many blocks are to fit on one multiprocessor.
static inline int register_limit(int block_threads, int blocks) {
  const int64_t warps = round_up(blocks * divide_up(block_threads, WARP_THREADS), REGISTER_PARTITIONS);
  const int64_t warp_registers = MULTIPROCESSOR_REGISTERS / warps / WARP_REGISTER_UNIT * WARP_REGISTER_UNIT;
  return (int)smaller(warp_registers / WARP_THREADS, MAX_THREAD_REGISTERS);
}
