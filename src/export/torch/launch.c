// launch.so: the launcher of the plain C header, behind calls that suit ctypes. It is built with fntune and copied
// into each exported PyTorch module. Its other side is templates/torch_op/_kernels.py.

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "driver_api.h"

#include "../../../templates/launch/arguments.h"
#include "../../../templates/launch/launch_tables.h"
#include "../../../templates/launch/plan_rows.h"
#include "../../../templates/launch/plan_slabs.h"

#include "../../../templates/launch/launcher.h"

#include "../../../templates/launch/launch_driver.h"

enum { MOST_DEVICES = 256, MOST_OPERANDS = fnt_most_words / fnt_word_strides };
enum { BUILDS = 2 };  // of each point: packed and strided

// Forward or backward of one op, in one allocation: this, the lists of images, and then `kernels`, which point to them.
typedef struct {
  fnt_routine routine;
  int size_count;  // the rank, and the picked dimensions
  fnt_kernels *kernels;
  fnt_image images[];
} Pass;

// The tables and cubins stay the caller's. `cubins` go by point, then packed before strided, then architecture.
// A pass lasts as long as the process, as its op does.
Pass *fntune_open(int rank, int size_count, int operand_count, const fnt_operand *operands, int point_count,
                  const fnt_point *points, int arch_count, const int *archs, const unsigned char *const *cubins) {
  const size_t lists = BUILDS * (size_t)point_count, image_bytes = lists * (arch_count + 1) * sizeof(fnt_image);
  Pass *pass = calloc(1, sizeof(Pass) + image_bytes + point_count * sizeof(fnt_kernels));
  if (!pass) return NULL;
  pass->routine = (fnt_routine){
      .rank = rank, .operand_count = operand_count, .point_count = point_count, .operands = operands, .points = points};
  pass->size_count = size_count;
  pass->kernels = (fnt_kernels *)((char *)pass->images + image_bytes);
  for (size_t list = 0; list < lists; list++) {
    fnt_image *images = &pass->images[list * (arch_count + 1)];  // the last stays zero, and ends the list
    pass->kernels[list / BUILDS].images[list % BUILDS] = images;
    for (int i = 0; i < arch_count; i++) images[i] = (fnt_image){.arch = archs[i], .code = *cubins++};
  }
  return pass;
}

int64_t fntune_workspace_bytes(const Pass *pass, const int64_t *sizes) {
  fnt_plan plan;
  return fnt_plan_grid(&pass->routine, sizes, &plan) ? plan.workspace_bytes : 0;
}

// The one that PyTorch uses for this device, whichever is current.
static CUresult primary_context(int64_t ordinal, CUcontext *context) {
  static CUcontext known[MOST_DEVICES];
  if (ordinal < 0 || ordinal >= MOST_DEVICES) return CUDA_ERROR_INVALID_DEVICE;
  *context = __atomic_load_n(&known[ordinal], __ATOMIC_ACQUIRE);
  if (*context) return CUDA_SUCCESS;
  CUdevice device = 0;
  CUresult status = cuDeviceGet(&device, (int)ordinal);
  if (status == CUDA_SUCCESS) status = cuDevicePrimaryCtxRetain(context, device);
  if (status == CUDA_SUCCESS) __atomic_store_n(&known[ordinal], *context, __ATOMIC_RELEASE);
  return status;
}

// What differs from call to call.
typedef struct {
  int64_t device;
  CUstream stream;
  void *workspace;
  union {
    const void *address;
    double scalar;
  } operands[];
} Call;

// `geometry` is the sizes, then each operand's strides.
CUresult fntune_launch(const Pass *pass, const int64_t *geometry, const Call *call) {
  const fnt_routine *routine = &pass->routine;
  fnt_value values[MOST_OPERANDS];
  const int64_t *strides = geometry + pass->size_count;
  for (int i = 0; i < routine->operand_count; i++) {
    const int is_scalar = routine->operands[i].role == fnt_role_scalar;
    values[i] = is_scalar ? (fnt_value){.scalar = (float)call->operands[i].scalar}
                          : (fnt_value){.address = call->operands[i].address, .strides = strides};
    strides += routine->operands[i].rank;
  }
  fnt_plan plan;
  if (!fnt_plan_call(routine, geometry, values, call->workspace, &plan)) return CUDA_ERROR_INVALID_VALUE;
  CUcontext context = NULL, current = NULL;
  CUresult status = primary_context(call->device, &context);
  if (status == CUDA_SUCCESS) status = cuCtxGetCurrent(&current);
  if (status == CUDA_SUCCESS && current == context) return fnt_run_plan(pass->kernels, &plan, call->stream);
  if (status == CUDA_SUCCESS) status = cuCtxPushCurrent_v2(context);
  if (status != CUDA_SUCCESS) return status;
  status = fnt_run_plan(pass->kernels, &plan, call->stream);
  cuCtxPopCurrent_v2(&context);
  return status;
}
