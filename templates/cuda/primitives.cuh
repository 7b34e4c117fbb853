// Everything that touches the hardware. Arithmetic is PTX, which no compiler flag changes, so that results are the
// same under NVRTC, nvcc and --use_fast_math. emulator.h has the same functions for the CPU.
// Kernels always lie in a namespace, where `fma`, `sqrt` and the like hide CUDA's own.

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
#error "fntune's kernels need sm_80 or later: give nvcc -arch=sm_80 or your GPU's, and no older architecture"
#endif

using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;

__device__ __forceinline__ int thread_index() { return threadIdx.x; }
__device__ __forceinline__ u32 block_index() { return blockIdx.x; }
__device__ __forceinline__ u32 block_count() { return gridDim.x; }
__device__ __forceinline__ void block_sync() { __syncthreads(); }
__device__ __forceinline__ void assume(bool fact) { __builtin_assume(fact); }
// Every lane of the warp must call it.
__device__ __forceinline__ float shuffle_xor(float value, int lanes) { return __shfl_xor_sync(~0U, value, lanes); }
__device__ __forceinline__ void atomic_add(u64 *total, u64 term) { atomicAdd(total, term); }

__device__ __forceinline__ char *shared_memory() {
  extern __shared__ uint4 fnt_shared[];
  return reinterpret_cast<char *>(fnt_shared);
}

__device__ __forceinline__ u32 bits_of(float value) { return __float_as_uint(value); }
__device__ __forceinline__ float float_of(u32 bits) { return __uint_as_float(bits); }
__device__ __forceinline__ u32 mul_hi(u32 a, u32 b) { return __umulhi(a, b); }
// The word that starts `bits` into a pair, for `bits` below 32.
__device__ __forceinline__ u32 funnel_shift_right(u32 low, u32 high, u32 bits) {
  return __funnelshift_r(low, high, bits);
}

// clang-format off
__device__ __forceinline__ float add(float a, float b) { float r; asm("add.rn.f32 %0, %1, %2;" : "=f"(r) : "f"(a), "f"(b)); return r; }
__device__ __forceinline__ float sub(float a, float b) { float r; asm("sub.rn.f32 %0, %1, %2;" : "=f"(r) : "f"(a), "f"(b)); return r; }
__device__ __forceinline__ float mul(float a, float b) { float r; asm("mul.rn.f32 %0, %1, %2;" : "=f"(r) : "f"(a), "f"(b)); return r; }
__device__ __forceinline__ float divide(float a, float b) { float r; asm("div.rn.f32 %0, %1, %2;" : "=f"(r) : "f"(a), "f"(b)); return r; }
__device__ __forceinline__ float fma(float a, float b, float c) { float r; asm("fma.rn.f32 %0, %1, %2, %3;" : "=f"(r) : "f"(a), "f"(b), "f"(c)); return r; }
__device__ __forceinline__ float minimum(float a, float b) { float r; asm("min.NaN.f32 %0, %1, %2;" : "=f"(r) : "f"(a), "f"(b)); return r; }
// These two give the other argument, if one is NaN.
__device__ __forceinline__ float minimum_number(float a, float b) { float r; asm("min.f32 %0, %1, %2;" : "=f"(r) : "f"(a), "f"(b)); return r; }
__device__ __forceinline__ float maximum_number(float a, float b) { float r; asm("max.f32 %0, %1, %2;" : "=f"(r) : "f"(a), "f"(b)); return r; }
__device__ __forceinline__ float maximum(float a, float b) { float r; asm("max.NaN.f32 %0, %1, %2;" : "=f"(r) : "f"(a), "f"(b)); return r; }
__device__ __forceinline__ float less(float a, float b) { float r; asm("set.lt.f32.f32 %0, %1, %2;" : "=f"(r) : "f"(a), "f"(b)); return r; }
__device__ __forceinline__ float less_equal(float a, float b) { float r; asm("set.le.f32.f32 %0, %1, %2;" : "=f"(r) : "f"(a), "f"(b)); return r; }
__device__ __forceinline__ float equal(float a, float b) { float r; asm("set.eq.f32.f32 %0, %1, %2;" : "=f"(r) : "f"(a), "f"(b)); return r; }
__device__ __forceinline__ float negate(float a) { float r; asm("neg.f32 %0, %1;" : "=f"(r) : "f"(a)); return r; }
__device__ __forceinline__ float abs(float a) { float r; asm("abs.f32 %0, %1;" : "=f"(r) : "f"(a)); return r; }
__device__ __forceinline__ float sqrt(float a) { float r; asm("sqrt.rn.f32 %0, %1;" : "=f"(r) : "f"(a)); return r; }
__device__ __forceinline__ float rsqrt(float a) { float r; asm("rsqrt.approx.f32 %0, %1;" : "=f"(r) : "f"(a)); return r; }
__device__ __forceinline__ float exp2_approx(float a) { float r; asm("ex2.approx.f32 %0, %1;" : "=f"(r) : "f"(a)); return r; }
// A result below 2^-126 becomes zero, which saves three instructions.
__device__ __forceinline__ float exp2_approx_flushing(float a) { float r; asm("ex2.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(a)); return r; }
// For 1 and above. A result below 2^-126 becomes zero.
__device__ __forceinline__ float rcp_approx(float a) { float r; asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(r) : "f"(a)); return r; }
__device__ __forceinline__ float floor(float a) { float r; asm("cvt.rmi.f32.f32 %0, %1;" : "=f"(r) : "f"(a)); return r; }
__device__ __forceinline__ float ceil(float a) { float r; asm("cvt.rpi.f32.f32 %0, %1;" : "=f"(r) : "f"(a)); return r; }
__device__ __forceinline__ float trunc(float a) { float r; asm("cvt.rzi.f32.f32 %0, %1;" : "=f"(r) : "f"(a)); return r; }
__device__ __forceinline__ float round(float a) { float r; asm("cvt.rni.f32.f32 %0, %1;" : "=f"(r) : "f"(a)); return r; }
__device__ __forceinline__ double widen(float a) { double r; asm("cvt.f64.f32 %0, %1;" : "=d"(r) : "f"(a)); return r; }
__device__ __forceinline__ float narrow(double a) { float r; asm("cvt.rn.f32.f64 %0, %1;" : "=f"(r) : "d"(a)); return r; }

// To nearest even, saturating, and NaN to 0.
__device__ __forceinline__ int to_int32(float a) { int r; asm("cvt.rni.s32.f32 %0, %1;" : "=r"(r) : "f"(a)); return r; }
// The first argument goes in the low bits.
__device__ __forceinline__ u32 to_fp16x2(float a, float b) { u32 r; asm("cvt.rn.f16x2.f32 %0, %2, %1;" : "=r"(r) : "f"(a), "f"(b)); return r; }
__device__ __forceinline__ u32 to_bf16x2(float a, float b) { u32 r; asm("cvt.rn.bf16x2.f32 %0, %2, %1;" : "=r"(r) : "f"(a), "f"(b)); return r; }
// clang-format on

__device__ __forceinline__ float erf(float a) { return erff(a); }

template <int HALF>
__device__ __forceinline__ float from_fp16(u32 pair) {
  float low, high;
  asm("{.reg .b16 l, h; mov.b32 {l, h}, %2; cvt.f32.f16 %0, l; cvt.f32.f16 %1, h;}"
      : "=f"(low), "=f"(high)
      : "r"(pair));
  return HALF ? high : low;
}

__device__ __forceinline__ u32 to_int8x4(int a, int b, int c, int d) {
  u32 r;
  asm("{.reg .b32 t; cvt.pack.sat.s8.s32.b32 t, %4, %3, 0; cvt.pack.sat.s8.s32.b32 %0, %2, %1, t;}"
      : "=r"(r)
      : "r"(a), "r"(b), "r"(c), "r"(d));
  return r;
}

__device__ __forceinline__ u32 to_uint8x4(int a, int b, int c, int d) {
  u32 r;
  asm("{.reg .b32 t; cvt.pack.sat.u8.s32.b32 t, %4, %3, 0; cvt.pack.sat.u8.s32.b32 %0, %2, %1, t;}"
      : "=r"(r)
      : "r"(a), "r"(b), "r"(c), "r"(d));
  return r;
}

// Blackwell converts to four bits, but only under a target such as sm_100f or sm_100a.
#if (defined(__CUDA_ARCH_FAMILY_SPECIFIC__) && __CUDA_ARCH__ >= 1000) || defined(__CUDA_ARCH_FEAT_SM100_ALL) || \
    defined(__CUDA_ARCH_FEAT_SM120_ALL)
[[maybe_unused]] constexpr bool HAS_FP4 = true;
#else
[[maybe_unused]] constexpr bool HAS_FP4 = false;
#endif

// Eight values, with the first in the lowest nibble. The instruction puts its first source in the high one.
template <bool AVAILABLE>
__device__ __forceinline__ u32 to_e2m1x8(const float *v) {
  u32 r;
  asm("{.reg .b8 a, b, c, d;"
      " cvt.rn.satfinite.e2m1x2.f32 a, %2, %1; cvt.rn.satfinite.e2m1x2.f32 b, %4, %3;"
      " cvt.rn.satfinite.e2m1x2.f32 c, %6, %5; cvt.rn.satfinite.e2m1x2.f32 d, %8, %7;"
      " mov.b32 %0, {a, b, c, d};}"
      : "=r"(r)
      : "f"(v[0]), "f"(v[1]), "f"(v[2]), "f"(v[3]), "f"(v[4]), "f"(v[5]), "f"(v[6]), "f"(v[7]));
  return r;
}

// CUDA 12.0 assembles these conversions only for sm_90.
#if defined(__CUDA_ARCH__) && \
    (__CUDA_ARCH__ >= 900 || (__CUDA_ARCH__ >= 890 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201))
constexpr bool HAS_FP8 = true;
#else
constexpr bool HAS_FP8 = false;
#endif

// These two only where HAS_FP8.
template <bool E4M3>
__device__ __forceinline__ u32 to_fp8x2(float a, float b) {
  unsigned short r;
  if constexpr (E4M3) {
    asm("cvt.rn.satfinite.e4m3x2.f32 %0, %2, %1;" : "=h"(r) : "f"(a), "f"(b));
  } else {
    asm("cvt.rn.satfinite.e5m2x2.f32 %0, %2, %1;" : "=h"(r) : "f"(a), "f"(b));
  }
  return r;
}

template <bool AVAILABLE>
__device__ __forceinline__ u32 e4m3x2_to_fp16x2(u32 pair) {
  u32 r;
  asm("cvt.rn.f16x2.e4m3x2 %0, %1;" : "=r"(r) : "h"(static_cast<unsigned short>(pair)));
  return r;
}

// One aligned access of 1, 2, 4, 8 or 16 bytes. This load stays where it is written, and sees the kernel's own stores.
template <int BYTES>
__device__ __forceinline__ void load_global(const char *at, u32 *w) {
  if constexpr (BYTES == 16)
    asm volatile("ld.global.v4.b32 {%0, %1, %2, %3}, [%4];" : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3]) : "l"(at));
  if constexpr (BYTES == 8) asm volatile("ld.global.v2.b32 {%0, %1}, [%2];" : "=r"(w[0]), "=r"(w[1]) : "l"(at));
  if constexpr (BYTES == 4) asm volatile("ld.global.b32 %0, [%1];" : "=r"(w[0]) : "l"(at));
  if constexpr (BYTES == 2) asm volatile("ld.global.u16 %0, [%1];" : "=r"(w[0]) : "l"(at));
  if constexpr (BYTES == 1) asm volatile("ld.global.u8 %0, [%1];" : "=r"(w[0]) : "l"(at));
}

// For memory that the kernel never writes, so the assembler may move this load past stores, or drop it. It is volatile,
// as every load here must be: NVRTC and nvcc otherwise lift it out of the branch that makes its address valid, which
// the emulator cannot show.
template <int BYTES>
__device__ __forceinline__ void load_global_nc(const char *at, u32 *w) {
  if constexpr (BYTES == 16)
    asm volatile("ld.global.nc.v4.b32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
                 : "l"(at));
  if constexpr (BYTES == 8) asm volatile("ld.global.nc.v2.b32 {%0, %1}, [%2];" : "=r"(w[0]), "=r"(w[1]) : "l"(at));
  if constexpr (BYTES == 4) asm volatile("ld.global.nc.b32 %0, [%1];" : "=r"(w[0]) : "l"(at));
  if constexpr (BYTES == 2) asm volatile("ld.global.nc.u16 %0, [%1];" : "=r"(w[0]) : "l"(at));
  if constexpr (BYTES == 1) asm volatile("ld.global.nc.u8 %0, [%1];" : "=r"(w[0]) : "l"(at));
}

template <int BYTES>
__device__ __forceinline__ void store_global(char *at, const u32 *w) {
  if constexpr (BYTES == 16)
    asm volatile("st.global.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(at), "r"(w[0]), "r"(w[1]), "r"(w[2]), "r"(w[3]));
  if constexpr (BYTES == 8) asm volatile("st.global.v2.b32 [%0], {%1, %2};" ::"l"(at), "r"(w[0]), "r"(w[1]));
  if constexpr (BYTES == 4) asm volatile("st.global.b32 [%0], %1;" ::"l"(at), "r"(w[0]));
  if constexpr (BYTES == 2) asm volatile("st.global.u16 [%0], %1;" ::"l"(at), "r"(w[0]));
  if constexpr (BYTES == 1) asm volatile("st.global.u8 [%0], %1;" ::"l"(at), "r"(w[0]));
}

// The same for bytes that will not be used again soon, which the caches then give up first.
template <int BYTES>
__device__ __forceinline__ void load_global_evicting(const char *at, u32 *w) {
  if constexpr (BYTES == 16) {
    asm volatile("ld.global.cs.v4.b32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3])
                 : "l"(at));
  } else if constexpr (BYTES == 8) {
    asm volatile("ld.global.cs.v2.b32 {%0, %1}, [%2];" : "=r"(w[0]), "=r"(w[1]) : "l"(at));
  } else {
    load_global<BYTES>(at, w);
  }
}

template <int BYTES>
__device__ __forceinline__ void store_global_evicting(char *at, const u32 *w) {
  if constexpr (BYTES == 16) {
    asm volatile("st.global.cs.v4.b32 [%0], {%1, %2, %3, %4};" ::"l"(at), "r"(w[0]), "r"(w[1]), "r"(w[2]), "r"(w[3]));
  } else if constexpr (BYTES == 8) {
    asm volatile("st.global.cs.v2.b32 [%0], {%1, %2};" ::"l"(at), "r"(w[0]), "r"(w[1]));
  } else {
    store_global<BYTES>(at, w);
  }
}

__device__ __forceinline__ void prefetch_to_l2(const char *at) { asm volatile("prefetch.global.L2 [%0];" ::"l"(at)); }

// Counters in global memory, by which blocks work together. The first two add 1 and return the count before.
__device__ __forceinline__ u64 take_ticket(u64 *counter) { return atomicAdd(counter, 1ULL); }

// With a barrier on either side, a block sees all that those wrote which arrived before it.
__device__ __forceinline__ u64 count_arrival(u64 *counter) {
  u64 before;
  asm volatile("atom.acq_rel.gpu.global.add.u64 %0, [%1], 1;" : "=l"(before) : "l"(counter) : "memory");
  return before;
}

// And likewise one that has awaited a count sees all that was written before it was announced.
__device__ __forceinline__ void announce_count(u64 *counter, u64 count) {
  asm volatile("st.release.gpu.global.u64 [%0], %1;" ::"l"(counter), "l"(count) : "memory");
}

__device__ __forceinline__ void await_count(const u64 *counter, u64 count) {
  for (u64 seen = 0; seen < count;)
    asm volatile("ld.acquire.gpu.global.u64 %0, [%1];" : "=l"(seen) : "l"(counter) : "memory");
}

__device__ __forceinline__ u32 shared_address(int offset) {
  return static_cast<u32>(__cvta_generic_to_shared(shared_memory())) + offset;
}

// Starts a copy of 4, 8 or 16 bytes to an offset in shared memory.
template <int BYTES>
__device__ __forceinline__ void cp_async(int offset, const char *from) {
  if constexpr (BYTES == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(shared_address(offset)), "l"(from));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(shared_address(offset)), "l"(from), "n"(BYTES));
  }
}

// Closes a batch of this thread's copies.
__device__ __forceinline__ void cp_async_commit() { asm volatile("cp.async.commit_group;"); }

// Waits for all but the newest PENDING batches.
template <int PENDING>
__device__ __forceinline__ void cp_async_wait() {
  asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}

template <int BYTES>
__device__ __forceinline__ void load_shared(int offset, u32 *w) {
  const u32 at = shared_address(offset);
  if constexpr (BYTES == 16)
    asm volatile("ld.shared.v4.b32 {%0, %1, %2, %3}, [%4];" : "=r"(w[0]), "=r"(w[1]), "=r"(w[2]), "=r"(w[3]) : "r"(at));
  if constexpr (BYTES == 8) asm volatile("ld.shared.v2.b32 {%0, %1}, [%2];" : "=r"(w[0]), "=r"(w[1]) : "r"(at));
  if constexpr (BYTES == 4) asm volatile("ld.shared.b32 %0, [%1];" : "=r"(w[0]) : "r"(at));
  if constexpr (BYTES == 2) asm volatile("ld.shared.u16 %0, [%1];" : "=r"(w[0]) : "r"(at));
  if constexpr (BYTES == 1) asm volatile("ld.shared.u8 %0, [%1];" : "=r"(w[0]) : "r"(at));
}

template <int BYTES>
__device__ __forceinline__ void store_shared(int offset, const u32 *w) {
  const u32 at = shared_address(offset);
  if constexpr (BYTES == 16)
    asm volatile("st.shared.v4.b32 [%0], {%1, %2, %3, %4};" ::"r"(at), "r"(w[0]), "r"(w[1]), "r"(w[2]), "r"(w[3]));
  if constexpr (BYTES == 8) asm volatile("st.shared.v2.b32 [%0], {%1, %2};" ::"r"(at), "r"(w[0]), "r"(w[1]));
  if constexpr (BYTES == 4) asm volatile("st.shared.b32 [%0], %1;" ::"r"(at), "r"(w[0]));
  if constexpr (BYTES == 2) asm volatile("st.shared.u16 [%0], %1;" ::"r"(at), "r"(w[0]));
  if constexpr (BYTES == 1) asm volatile("st.shared.u8 [%0], %1;" ::"r"(at), "r"(w[0]));
}

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 900
constexpr bool SINCE_SM90 = true;
#else
constexpr bool SINCE_SM90 = false;
#endif

// The rest only where SINCE_SM90.

// Programmatic dependent launch (PDL). Waits until the kernel before this one has ended, then lets the one after it
// start.
__device__ __forceinline__ void griddep_wait_then_launch_dependents() {
  asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
}

// Once it returns, every block of the cluster is running. It orders no memory.
__device__ __forceinline__ void cluster_sync_relaxed() {
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

__device__ __forceinline__ void cluster_sync() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// Distributed shared memory: to an offset in that of a block of this cluster.
__device__ __forceinline__ void store_to_peer(int rank, int offset, float value) {
  asm volatile("{.reg .b32 a; mapa.shared::cluster.u32 a, %0, %1; st.shared::cluster.f32 [a], %2;}" ::"r"(
                   shared_address(offset)),
               "r"(rank), "f"(value)
               : "memory");
}

// An mbarrier is 8 bytes of shared memory, named here by their offset. A phase is complete when so many threads have
// arrived, each saying how many bytes to expect, and those bytes have all come.
__device__ __forceinline__ void mbarrier_init(int mbarrier, int arrivals) {
  asm volatile("mbarrier.init.shared::cta.b64 [%0], %1; fence.proxy.async.shared::cta;" ::"r"(shared_address(mbarrier)),
               "r"(arrivals)
               : "memory");
}

__device__ __forceinline__ void mbarrier_arrive_expect_tx(int mbarrier, int bytes) {
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(mbarrier)), "r"(bytes)
               : "memory");
}

// A barrier alone does not keep a bulk copy from overtaking loads of its destination that are still queued. So
// its readers call this first. Neither the emulator nor compute-sanitizer's racecheck shows its absence.
__device__ __forceinline__ void fence_proxy_async() { asm volatile("fence.proxy.async.shared::cta;" ::: "memory"); }

// A bulk copy by the Tensor Memory Accelerator (TMA), in one dimension. Both addresses and the size are multiples
// of 16.
__device__ __forceinline__ void tma_load(int offset, const char *from, int bytes, int mbarrier) {
  // On sm_120 a copy to the cluster's memory is a call into the driver. One to the block's own needs CUDA 12.8.
#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1208
  asm volatile("cp.async.bulk.shared::cta.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                   shared_address(offset)),
               "l"(from), "r"(bytes), "r"(shared_address(mbarrier))
               : "memory");
#else
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], %2, [%3];" ::"r"(
                   shared_address(offset)),
               "l"(from), "r"(bytes), "r"(shared_address(mbarrier))
               : "memory");
#endif
}

// `parity` is that of the phase's number, from 0.
__device__ __forceinline__ void mbarrier_wait(int mbarrier, int parity) {
  for (u32 complete = 0; !complete;) {
    asm volatile("{.reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.b32 %0, 1, 0, p;}"
                 : "=r"(complete)
                 : "r"(shared_address(mbarrier)), "r"(parity)
                 : "memory");
  }
}

// The two halves of cluster_sync_relaxed.
__device__ __forceinline__ void cluster_arrive() { asm volatile("barrier.cluster.arrive.relaxed;" ::: "memory"); }
__device__ __forceinline__ void cluster_wait() { asm volatile("barrier.cluster.wait;" ::: "memory"); }

#if __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201
// An inbox is an mbarrier that counts the bytes which a cluster's blocks send to this one. Unlike cluster_sync, it
// does not first wait for the thread's stores to global memory.
__device__ __forceinline__ void inbox_init(int mbarrier) {
  asm volatile(
      "mbarrier.init.shared::cta.b64 [%0], 1; fence.mbarrier_init.release.cluster;" ::"r"(shared_address(mbarrier))
      : "memory");
}

__device__ __forceinline__ void inbox_expect(int mbarrier, int bytes) { mbarrier_arrive_expect_tx(mbarrier, bytes); }

__device__ __forceinline__ void send_to_peer(int rank, int offset, float value, int mbarrier) {
  asm volatile(
      "{.reg .b32 a, m; mapa.shared::cluster.u32 a, %0, %1; mapa.shared::cluster.u32 m, %3, %1;"
      " st.async.shared::cluster.mbarrier::complete_tx::bytes.b32 [a], %2, [m];}" ::"r"(shared_address(offset)),
      "r"(rank), "r"(bits_of(value)), "r"(shared_address(mbarrier))
      : "memory");
}

// Every thread calls it, and those that read the inbox wait.
__device__ __forceinline__ void inbox_wait(int mbarrier, int parity, bool reads) {
  if (reads) mbarrier_wait(mbarrier, parity);
}
#else
// CUDA 12.0 has no st.async, so there the cluster's barrier serves.
__device__ __forceinline__ void inbox_init(int /*mbarrier*/) {}
__device__ __forceinline__ void inbox_expect(int /*mbarrier*/, int /*bytes*/) {}
__device__ __forceinline__ void send_to_peer(int rank, int offset, float value, int /*mbarrier*/) {
  store_to_peer(rank, offset, value);
}
__device__ __forceinline__ void inbox_wait(int /*mbarrier*/, int /*parity*/, bool /*reads*/) { cluster_sync(); }
#endif
