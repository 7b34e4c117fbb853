// The GPU, through the driver's primary context and one stream.

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "../templates/launch/arguments.h"
#include "base/process.h"
#include "device/backends.h"
#include "device/driver.h"

// The values of <cuda.h>'s constants, so that building takes no toolkit.
enum { MULTIPROCESSORS = 16, RESIDENT_THREADS = 39, ARCH_MAJOR = 75, ARCH_MINOR = 76, OPT_IN_SHARED_BYTES = 97 };
enum { COMPUTE_MODE = 20, MODE_PROHIBITED = 2, MODE_EXCLUSIVE_PROCESS = 3 };
enum {
  MAX_DYNAMIC_SHARED_BYTES = 8,
  PROGRAMMATIC_STREAM_SERIALIZATION = 6,
  STREAM_NON_BLOCKING = 1,
  CAPTURE_THREAD_LOCAL = 1
};

// The driver goes on clearing freed memory in the background, which slows whatever is timed meanwhile.
static const double SECONDS_TO_SETTLE = 0.2;

static void *stream;
static unsigned patience_seconds;
static double last_freed;

// A check asks for the same small buffers over and over, and the driver is slow to give and take them.
typedef struct {
  Address address;
  size_t bytes;
} Allocation;
enum { LARGEST_SPARE_BYTES = 1 << 20 };
static Allocation spares[128];  // the oldest first
static int spare_count;

static int compute_mode(int handle) {
  int mode = 0;
  driver.device_attribute(&mode, COMPUTE_MODE, handle);
  return mode;
}

bool cuda_identify(int ordinal, DeviceInfo *info, bool *absent, Error *error) {
  int count = 0, handle = 0, major = 0, minor = 0, version = 0;
  if (!driver_start(absent, error) || !driver_check(driver.device_count(&count), "counting GPUs", error)) return false;
  *absent = count == 0;
  if (ordinal >= count)
    return FAIL(error, STATUS_MISSING, "there is no cuda:%d; this machine has %d GPUs", ordinal, count);
  *info = (DeviceInfo){.kind = DEVICE_CUDA, .ordinal = ordinal};
  if (!driver_check(driver.device(&handle, ordinal), "opening the GPU", error)) return false;
  driver.device_name(info->name, sizeof info->name, handle);
  driver.device_attribute(&major, ARCH_MAJOR, handle);
  driver.device_attribute(&minor, ARCH_MINOR, handle);
  driver.device_attribute(&info->limits.multiprocessors, MULTIPROCESSORS, handle);
  driver.device_attribute(&info->limits.resident_threads, RESIDENT_THREADS, handle);
  driver.device_attribute(&info->limits.shared_bytes, OPT_IN_SHARED_BYTES, handle);
  info->exclusive = compute_mode(handle) == MODE_EXCLUSIVE_PROCESS;
  driver.version(&version);
  snprintf(info->driver, sizeof info->driver, "%d.%d", cuda_major(version), cuda_minor(version));
  info->limits.arch = 10 * major + minor;
  return info->limits.arch >= OLDEST_ARCH ||
         FAIL(error, STATUS_MISSING, "%s is sm_%d, and fntune needs sm_%d or later; use --device emulator", info->name,
              info->limits.arch, OLDEST_ARCH);
}

static bool finish(Error *error) {
  alarm(patience_seconds);
  const int result = driver.wait_for_stream(stream);
  alarm(0);
  return driver_check(result, "running a kernel", error);
}

static Address take_spare(int index) {
  const Address address = spares[index].address;
  memmove(&spares[index], &spares[index + 1], (--spare_count - index) * sizeof *spares);
  return address;
}

static void free_memory(void *owned) {
  const Allocation *allocation = owned;
  if (allocation->bytes > LARGEST_SPARE_BYTES) {
    driver.free(allocation->address);
    last_freed = seconds_now();
    return;
  }
  if (spare_count == COUNT_OF(spares)) driver.free(take_spare(0));
  spares[spare_count++] = *allocation;
}

static bool allocate(Arena *owner, size_t bytes, Address *address, Error *error) {
  int spare = spare_count - 1;
  while (spare >= 0 && spares[spare].bytes != bytes) spare--;
  if (spare >= 0) *address = take_spare(spare);
  if (spare < 0 && !driver_check(driver.allocate(address, bytes ? bytes : 1), "allocating", error)) return false;
  Allocation *allocation = NEW(owner, Allocation, 1);
  *allocation = (Allocation){.address = *address, .bytes = bytes};
  arena_adopt(owner, allocation, free_memory);
  return true;
}

static bool fill(Address address, uint8_t byte, size_t bytes, Error *error) {
  return bytes == 0 || driver_check(driver.fill(address, byte, bytes, stream), "filling memory", error);
}

// From memory that is not pinned, the call returns only when it has read it all.
static bool upload(Address to, const void *from, size_t bytes, Error *error) {
  return bytes == 0 || driver_check(driver.upload(to, from, bytes, stream), "uploading", error);
}

static bool download(void *to, Address from, size_t bytes, Error *error) {
  return bytes == 0 || (driver_check(driver.download(to, from, bytes, stream), "downloading", error) && finish(error));
}

static void unload(void *module) { driver.unload_module(module); }

static bool load(Arena *owner, const char *path, void **module, Error *error) {
  if (!driver_check(driver.load_module(module, path), "loading a kernel", error)) return false;
  arena_adopt(owner, *module, unload);
  return true;
}

static bool find_kernel(void *module, const char *name, void **kernel, Error *error) {
  return driver_check(driver.find_function(kernel, module, name), "finding a kernel", error);
}

static bool launch(const Launch *call, Error *error) {
  if (call->shared_bytes > fnt_shared_bytes_without_opt_in &&
      !driver_check(driver.set_function_attribute(call->kernel, MAX_DYNAMIC_SHARED_BYTES, call->shared_bytes),
                    "asking for shared memory", error)) {
    return false;
  }
  void *arguments[] = {(void *)call->argument};
  int version = 0;
  if (call->dependent) driver.version(&version);
  // CUlaunchAttribute and CUlaunchConfig.
  struct {
    int id;
    _Alignas(8) int value[16];
  } early = {.id = PROGRAMMATIC_STREAM_SERIALIZATION, .value = {1}};
  const struct {
    unsigned grid[3], block[3], shared_bytes;
    void *stream, *attributes;
    unsigned attribute_count;
  } config = {.grid = {call->blocks, 1, 1},
              .block = {call->threads, 1, 1},
              .shared_bytes = call->shared_bytes,
              .stream = stream,
              .attributes = &early,
              .attribute_count = call->dependent && version >= fnt_first_driver_to_overlap ? 1 : 0};
  return driver_check(driver.launch_configured(&config, call->kernel, arguments, NULL), "launching a kernel", error);
}

static void destroy_recording(void *recording) { driver.destroy_instance(recording); }

// A recording is a CUDA graph, so that the host's time to launch is not timed.
static bool record(Arena *owner, const Launch *launches, int count, void **recording, Error *error) {
  if (!driver_check(driver.begin_capture(stream, CAPTURE_THREAD_LOCAL), "capturing a graph", error)) return false;
  bool captured = true;
  for (int i = 0; captured && i < count; i++) captured = launch(&launches[i], error);
  void *graph = NULL;
  const int result = driver.end_capture(stream, &graph);
  captured = captured && driver_check(result, "capturing a graph", error) &&
             driver_check(driver.instantiate_graph(recording, graph, 0), "making a graph", error);
  if (graph) driver.destroy_graph(graph);
  if (captured) arena_adopt(owner, *recording, destroy_recording);
  return captured;
}

static void destroy_event(void *event) { driver.destroy_event(event); }

static bool replay(void *const *recordings, int count, double *microseconds, Error *error) {
  const double unsettled = last_freed + SECONDS_TO_SETTLE - seconds_now();
  if (unsettled > 0) usleep((useconds_t)(unsettled * 1e6));
  Arena arena = {0};
  void **events = NEW(&arena, void *, count + 1);
  int result = 0;
  for (int i = 0; result == 0 && i <= count; i++) {
    result = driver.create_event(&events[i], 0);
    if (result == 0) arena_adopt(&arena, events[i], destroy_event);
  }
  alarm(patience_seconds);
  for (int i = 0; result == 0 && i <= count; i++) {
    result = driver.record_event(events[i], stream);
    if (result == 0 && i < count) result = driver.launch_graph(recordings[i], stream);
  }
  bool timed = finish(error) && driver_check(result, "timing", error);
  for (int i = 0; timed && i < count; i++) {
    float milliseconds = 0;
    timed = driver_check(driver.time_between(&milliseconds, events[i], events[i + 1]), "timing", error);
    microseconds[i] = 1e3 * milliseconds;
  }
  arena_free(&arena);
  return timed;
}

// The Python package looks for the words "exclusive-process". Its own process is then the holder, so waiting is no use.
static bool make_context(int handle, void **context, Error *error) {
  const int result = driver.retain_context(context, handle);
  if (result != 0 && compute_mode(handle) == MODE_EXCLUSIVE_PROCESS) {
    return FAIL(error, STATUS_MISSING,
                "the GPU is in exclusive-process mode and another process holds it, perhaps the one that started "
                "fntune; run `fntune search` while none does, use --device cuda:N, or have root run `nvidia-smi -c "
                "DEFAULT`");
  }
  if (result != 0 && compute_mode(handle) == MODE_PROHIBITED) {
    return FAIL(
        error, STATUS_MISSING,
        "the GPU's compute mode prohibits all use; use --device cuda:N, or have root run `nvidia-smi -c DEFAULT`");
  }
  return driver_check(result, "opening the GPU", error);
}

bool cuda_open(int ordinal, unsigned patience, const Device **device, Error *error) {
  static const Device cuda = {.allocate = allocate,
                              .fill = fill,
                              .upload = upload,
                              .download = download,
                              .load = load,
                              .find_kernel = find_kernel,
                              .launch = launch,
                              .finish = finish,
                              .record = record,
                              .replay = replay};
  *device = &cuda;
  patience_seconds = patience;
  bool absent;
  int handle = 0;
  void *context = NULL;
  const char *doing = "opening the GPU";
  if (driver_start(&absent, error) && driver_check(driver.device(&handle, ordinal), doing, error) &&
      make_context(handle, &context, error) && driver_check(driver.set_context(context), doing, error) &&
      driver_check(driver.create_stream(&stream, STREAM_NON_BLOCKING), doing, error)) {
    return true;
  }
  error->status = STATUS_MISSING;
  return false;
}
