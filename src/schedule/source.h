// Kernels as text. The op is generated; the rest is the templates, and a variant's settings.
#pragma once

#include "base/text.h"
#include "emit/op.h"
#include "schedule/variant.h"

typedef enum { TARGET_GPU, TARGET_EMULATOR } Target;

// A whole translation unit for one variant. Its kernels have the names that fnt_kernel_name gives.
const char *module_source(Arena *arena, const KernelOp *op, const Variant *variant, Access access, Target target);
// The same for the checker's own kernels.
const char *probe_source(Arena *arena, Target target);

// The pieces, for a header that holds many kernels. `schedules` has a bit for each that is needed.
void put_templates(Text *text, Target target, unsigned schedules, bool with_sums);
// All of it but arguments.h.
void put_launcher(Text *text);

// What a kernel is made from. Its op must come earlier in the text, as `op_name`.
typedef struct {
  const KernelOp *op;
  const char *op_name;
  const Variant *variant;
  Access access;
  const char *linkage;  // `static` or `extern "C"`
} KernelSource;

// `kernel` is one of the launcher's, such as fnt_row_kernel.
bool has_kernel(const KernelOp *op, const Variant *variant, int kernel);
void put_kernel(Text *text, const KernelSource *source, int kernel, const char *name);
