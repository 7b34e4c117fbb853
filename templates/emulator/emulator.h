// primitives.cuh for the CPU, so that the same kernels build with the host's C++ compiler. It includes no header, to
// compile quickly. Needs emulator_hooks.h.

// NOLINTBEGIN(bugprone-reserved-identifier,bugprone-macro-parentheses)
#define __device__
#define __global__
#define __forceinline__ inline
#define __noinline__ __attribute__((noinline))
#define __launch_bounds__(...)
#define __grid_constant__ &  // the emulator passes a kernel's argument by address
// NOLINTEND(bugprone-reserved-identifier,bugprone-macro-parentheses)

using u32 = unsigned;
using u64 = unsigned long long;
using i64 = long long;

extern "C" {
const EmulatorHooks *fnt_emulator;
}

inline int thread_index() { return fnt_emulator->thread; }
inline u32 block_index() { return fnt_emulator->block; }
inline u32 block_count() { return fnt_emulator->blocks; }
inline void block_sync() { fnt_emulator->block_sync(); }
inline void assume(bool fact) {
  if (!fact) fnt_emulator->fault("an assumption fails");
}
inline float shuffle_xor(float value, int lanes) { return fnt_emulator->shuffle_xor(value, lanes); }
inline void atomic_add(u64 *total, u64 term) { *total += term; }
inline char *shared_memory() { return fnt_emulator->shared; }

inline u32 bits_of(float value) { return __builtin_bit_cast(u32, value); }
inline float float_of(u32 bits) { return __builtin_bit_cast(float, bits); }
inline u32 mul_hi(u32 a, u32 b) { return static_cast<u64>(a) * b >> 32; }
inline u32 funnel_shift_right(u32 low, u32 high, u32 bits) { return (static_cast<u64>(high) << 32 | low) >> bits; }

inline float add(float a, float b) { return a + b; }
inline float sub(float a, float b) { return a - b; }
inline float mul(float a, float b) { return a * b; }
inline float divide(float a, float b) { return a / b; }
inline float fma(float a, float b, float c) { return __builtin_fmaf(a, b, c); }
inline float minimum(float a, float b) { return a != a || a < b || (a == b && bits_of(a) >> 31) ? a : b; }
inline float minimum_number(float a, float b) { return a != a ? b : b != b ? a : minimum(a, b); }
inline float maximum(float a, float b) { return -minimum(-a, -b); }
inline float maximum_number(float a, float b) { return -minimum_number(-a, -b); }
inline float less(float a, float b) { return a < b ? 1 : 0; }
inline float less_equal(float a, float b) { return a <= b ? 1 : 0; }
inline float equal(float a, float b) { return a == b ? 1 : 0; }
inline float negate(float a) { return -a; }
inline float abs(float a) { return __builtin_fabsf(a); }
inline float sqrt(float a) { return __builtin_sqrtf(a); }
inline float rsqrt(float a) { return 1 / __builtin_sqrtf(a); }
inline float exp2_approx(float a) { return __builtin_exp2f(a); }
inline float exp2_approx_flushing(float a) { return a < -126 ? 0 : exp2_approx(a); }
inline float rcp_approx(float a) { return a > 0x1p126F ? 0 : 1 / a; }
inline float floor(float a) { return __builtin_floorf(a); }
inline float ceil(float a) { return __builtin_ceilf(a); }
inline float trunc(float a) { return __builtin_truncf(a); }
inline float round(float a) { return __builtin_rintf(a); }
inline float erf(float a) { return __builtin_erff(a); }
inline double widen(float a) { return a; }
inline float narrow(double a) { return static_cast<float>(a); }

inline int to_int32(float a) {
  if (a != a) return 0;
  return a >= 0x1p31F ? 0x7fffffff : static_cast<int>(__builtin_rintf(maximum(a, -0x1p31F)));
}

template <int FRACTION, int BIAS>
u32 small_float_code(u32 magnitude);  // in convert.cuh

// A float with FRACTION bits after the point, an exponent with this BIAS, and this code for infinity.
template <int FRACTION, int BIAS, u32 INFINITE>
inline u32 to_16_bits(float a) {
  if (a != a) return 0x7fff;
  const u32 code = small_float_code<FRACTION, BIAS>(bits_of(a) & 0x7fffffff);
  return (bits_of(a) >> 16 & 0x8000) | (code < INFINITE ? code : INFINITE);
}

inline u32 to_fp16x2(float a, float b) { return to_16_bits<10, 15, 0x7c00>(a) | to_16_bits<10, 15, 0x7c00>(b) << 16; }
inline u32 to_bf16x2(float a, float b) { return to_16_bits<7, 127, 0x7f80>(a) | to_16_bits<7, 127, 0x7f80>(b) << 16; }

template <int HALF>
inline float from_fp16(u32 pair) {
  // The shift puts fp16's exponent and fraction where fp32 has them, and 2^112 makes up the difference in their biases.
  const u32 code = pair >> 16 * HALF, shifted = (code & 0x7fff) << 13;
  const float value = (code & 0x7c00) == 0x7c00 ? float_of(shifted | 0x7f800000) : float_of(shifted) * 0x1p112F;
  return code & 0x8000 ? -value : value;
}

inline u32 to_int8(int a) { return (a < -128 ? -128 : a > 127 ? 127 : a) & 0xff; }
inline u32 to_int8x4(int a, int b, int c, int d) {
  return to_int8(a) | to_int8(b) << 8 | to_int8(c) << 16 | to_int8(d) << 24;
}

inline u32 to_uint8(int a) { return a < 0 ? 0 : a > 255 ? 255 : a; }
inline u32 to_uint8x4(int a, int b, int c, int d) {
  return to_uint8(a) | to_uint8(b) << 8 | to_uint8(c) << 16 | to_uint8(d) << 24;
}

constexpr bool HAS_FP4 = false;
template <bool AVAILABLE>
u32 to_e2m1x8(const float *v);

constexpr bool HAS_FP8 = false;
template <bool E4M3>
u32 to_fp8x2(float a, float b);
template <bool AVAILABLE>
u32 e4m3x2_to_fp16x2(u32 pair);

template <int BYTES, class Byte>
inline Byte *aligned(Byte *at) {
  if (reinterpret_cast<u64>(at) % BYTES) fnt_emulator->fault("misaligned address");
  return at;
}

template <int BYTES>
inline void load_global(const char *at, u32 *w) {
  w[0] = 0;
  __builtin_memcpy(w, aligned<BYTES>(at), BYTES);
}

template <int BYTES>
inline void load_global_nc(const char *at, u32 *w) {
  load_global<BYTES>(at, w);
}

template <int BYTES>
inline void store_global(char *at, const u32 *w) {
  __builtin_memcpy(aligned<BYTES>(at), w, BYTES);
}

template <int BYTES>
inline void load_global_evicting(const char *at, u32 *w) {
  load_global<BYTES>(at, w);
}

template <int BYTES>
inline void store_global_evicting(char *at, const u32 *w) {
  store_global<BYTES>(at, w);
}

// It reads, so that the sanitiser sees an address outside the operand.
inline void prefetch_to_l2(const char *at) { static_cast<void>(*static_cast<const volatile char *>(at)); }

// Blocks run one at a time, as on the busiest of GPUs, so one that had to wait would wait for ever.
inline u64 take_ticket(u64 *counter) { return (*counter)++; }
inline u64 count_arrival(u64 *counter) { return (*counter)++; }
inline void announce_count(u64 *counter, u64 count) { *counter = count; }
inline void await_count(const u64 *counter, u64 count) {
  if (*counter < count) fnt_emulator->fault("a block waits for one that has not started");
}

template <int BYTES>
inline void cp_async(int offset, const char *from) {
  fnt_emulator->cp_async(offset, aligned<BYTES>(from), BYTES);
}

inline void cp_async_commit() { fnt_emulator->cp_async_commit(); }

template <int PENDING>
inline void cp_async_wait() {
  fnt_emulator->cp_async_wait(PENDING);
}

template <int BYTES>
inline void load_shared(int offset, u32 *w) {
  load_global<BYTES>(shared_memory() + offset, w);
}

template <int BYTES>
inline void store_shared(int offset, const u32 *w) {
  store_global<BYTES>(shared_memory() + offset, w);
}

constexpr bool SINCE_SM90 = true;

inline void griddep_wait_then_launch_dependents() {}
inline void fence_proxy_async() {}
inline void cluster_sync_relaxed() { fnt_emulator->cluster_sync(); }
inline void cluster_sync() { fnt_emulator->cluster_sync(); }
inline void store_to_peer(int rank, int offset, float value) { fnt_emulator->store_to_peer(rank, offset, value); }
inline void mbarrier_init(int mbarrier, int arrivals) { fnt_emulator->mbarrier_init(mbarrier, arrivals); }
inline void mbarrier_arrive_expect_tx(int mbarrier, int bytes) {
  fnt_emulator->mbarrier_arrive_expect_tx(mbarrier, bytes);
}
inline void mbarrier_wait(int mbarrier, int parity) { fnt_emulator->mbarrier_wait(mbarrier, parity); }

inline void tma_load(int offset, const char *from, int bytes, int mbarrier) {
  fnt_emulator->tma_load(offset, aligned<16>(from), bytes, mbarrier);
}

// A cluster's blocks change places only at its barrier, so an inbox is awaited there.
inline void cluster_arrive() {}
inline void cluster_wait() { cluster_sync(); }
inline void inbox_init(int /*mbarrier*/) {}
inline void inbox_expect(int /*mbarrier*/, int /*bytes*/) {}
inline void send_to_peer(int rank, int offset, float value, int /*mbarrier*/) { store_to_peer(rank, offset, value); }
inline void inbox_wait(int /*mbarrier*/, int /*parity*/, bool /*reads*/) { cluster_sync(); }
