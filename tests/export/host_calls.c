// What a header answers without touching the GPU. The addresses are never read.

#include <stdio.h>

#include "add_rms.h"

#define EXPECT(condition) (failures += !(condition) && fprintf(stderr, "line %d: %s\n", __LINE__, #condition))

enum { COLUMNS = 3072, INVALID_VALUE = 1 };  // the runtime and the driver agree on that number

static int failures;
static float somewhere[4];

static add_rms_args forward_without_operands(int64_t rows) {
  add_rms_args a;
  memset(&a, 0, sizeof a);
  a.M = rows;
  a.D = COLUMNS;
  return a;
}

static add_rms_args forward(void) {
  add_rms_args a = forward_without_operands(777);
  a.x = a.residual = a.weight = a.y = a.updated = somewhere;
  return a;
}

static bool is_refused(const add_rms_args *a) { return !add_rms_supports(a) && (int)add_rms(a, 0) == INVALID_VALUE; }

static void takes_any_rows_strides_and_alignment(void) {
  const int64_t transposed[] = {1, 777};
  add_rms_args a = forward();
  EXPECT(add_rms_supports(&a));
  a.x_strides = transposed;
  a.residual = (const char *)somewhere + 2;
  EXPECT(add_rms_supports(&a));
  a.M = (int64_t)1 << 33;
  EXPECT(add_rms_supports(&a));
}

static void refuses_what_it_cannot_serve(void) {
  const int64_t backwards[] = {-COLUMNS, 1};
  add_rms_args untuned = forward(), no_input = forward(), no_output = forward(), negative_rows = forward(),
               negative_stride = forward(), split_element = forward();
  untuned.D = COLUMNS + 8;
  no_input.weight = NULL;
  no_output.updated = NULL;
  negative_rows.M = -1;
  negative_stride.x_strides = backwards;
  split_element.x = (const char *)somewhere + 1;
  EXPECT(is_refused(&untuned));
  EXPECT(is_refused(&no_input));
  EXPECT(is_refused(&no_output));
  EXPECT(is_refused(&negative_rows));
  EXPECT(is_refused(&negative_stride));
  EXPECT(is_refused(&split_element));
  EXPECT(is_refused(NULL));
}

static void no_rows_need_no_operands(void) {
  add_rms_args a = forward_without_operands(0);
  EXPECT(add_rms_supports(&a));
  EXPECT((int)add_rms(&a, 0) == 0);
  a.D = COLUMNS + 8;
  EXPECT(is_refused(&a));
}

static void backward_needs_its_workspace(void) {
  add_rms_backward_args a;
  memset(&a, 0, sizeof a);
  a.D = COLUMNS;
  EXPECT(add_rms_backward_workspace(&a) == 0);
  EXPECT((int)add_rms_backward(&a, 0) == 0);
  a.M = 32768;
  const size_t bytes = add_rms_backward_workspace(&a), moved = (size_t)a.M * COLUMNS * 2 * 4;
  EXPECT(bytes >= COLUMNS * sizeof(float) && bytes < moved / 20);
  a.updated = a.weight = a.grad_y = a.grad_weight = somewhere;
  EXPECT(add_rms_backward_workspace(&a) == bytes);
  EXPECT(!add_rms_backward_supports(&a));
  EXPECT((int)add_rms_backward(&a, 0) == INVALID_VALUE);
  a.workspace = somewhere;
  EXPECT(add_rms_backward_supports(&a));
  a.updated = NULL;
  EXPECT(!add_rms_backward_supports(&a));
}

int main(void) {
  takes_any_rows_strides_and_alignment();
  refuses_what_it_cannot_serve();
  no_rows_need_no_operands();
  backward_needs_its_workspace();
  return failures > 0;
}
