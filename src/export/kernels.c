// A header's device code: templates and ops, or cubins.

#include <string.h>

#include "base/embedded.h"
#include "compile/compile.h"
#include "export/sections.h"
#include "schedule/schedules.h"

enum { BYTES_A_LINE = 32 };

// Points of one width share an op, which is named after the first of them.
static int first_with_same_op(const Pass *pass, int point) {
  int other = 0;
  while (strcmp(pass->ops[other].body, pass->ops[point].body) != 0) other++;
  return other;
}

// They share kernels too if their variants differ only in the grid, which is not compiled in.
static int first_with_same_code(const Pass *pass, int point) {
  Variant own = pass->points.items[point].variant;
  for (int other = 0; other < point; other++) {
    const Variant *others = &pass->points.items[other].variant;
    own.on[AXIS_GRID] = others->on[AXIS_GRID];
    const bool falls_back_alike = has_kernel(&pass->ops[other], others, fnt_chain_kernel) ==
                                  has_kernel(&pass->ops[point], &own, fnt_chain_kernel);
    if (variants_equal(&own, others) && first_with_same_op(pass, other) == first_with_same_op(pass, point) &&
        falls_back_alike)
      return other;
  }
  return point;
}

// The two builds share the kernels that read no operand by vectors.
static bool has_one_build(int kernel) { return kernel == fnt_sum_kernel || kernel == fnt_clear_kernel; }

// Writes a point's kernels of one build, unless an earlier point has, and lists them in `table`.
static void put_source_build(Text *text, const Pass *pass, int point, Access access, Text *table) {
  static const char *const suffixes[fnt_kernel_count] = {
      [fnt_row_kernel] = "", [fnt_sum_kernel] = "_sums", [fnt_clear_kernel] = "_clear", [fnt_chain_kernel] = "_chain"};
  const int first = first_with_same_code(pass, point);
  const KernelSource source = {
      .op = &pass->ops[point],
      .op_name = arena_printf(text->arena, "Op_%s_%d", pass->tag, first_with_same_op(pass, point)),
      .variant = &pass->points.items[point].variant,
      .access = access,
      .linkage = "static"};
  if (access == ACCESS_PACKED && first_with_same_op(pass, point) == point) put_op(text, source.op, source.op_name);
  for (int kernel = 0; kernel < fnt_kernel_count; kernel++) {
    const char *build = has_one_build(kernel) ? "" : access == ACCESS_PACKED ? "_packed" : "_strided";
    const char *name = arena_printf(text->arena, "%s_%d%s%s", pass->tag, first, build, suffixes[kernel]);
    const bool exists = has_kernel(source.op, source.variant, kernel);
    text_printf(table, "%s(const void *)%s", kernel ? ", " : "{", exists ? name : "nullptr");
    if (exists && first == point && (access == ACCESS_PACKED || !has_one_build(kernel)))
      put_kernel(text, &source, kernel, name);
  }
  text_put(table, "}");
}

static void put_source_pass(Text *text, const Pass *pass) {
  Text table = {.arena = text->arena};
  for (int i = 0; i < pass->points.count; i++) {
    text_put(&table, "    {{");
    put_source_build(text, pass, i, ACCESS_PACKED, &table);
    text_put(&table, ",\n      ");
    put_source_build(text, pass, i, ACCESS_STRIDED, &table);
    text_put(&table, "}},\n");
  }
  text_printf(text, "static const fnt_kernels fnt_%s_kernels[] = {\n%s};\n\n", pass->tag, text_string(&table));
}

void put_source_kernels(Text *text, const Pass *passes, int count) {
  unsigned schedules = 0;
  bool with_sums = false;
  for (const Pass *pass = passes; pass < passes + count; pass++) {
    for (int i = 0; i < pass->points.count; i++) schedules |= variant_schedules(&pass->points.items[i].variant);
    with_sums |= routine_sum_count(pass->routine) > 0;
  }
  put_templates(text, TARGET_GPU, schedules, with_sums);
  put_launcher(text);
  text_printf(text, "%s\n", template_text("launch_runtime.cuh"));
  for (int i = 0; i < count; i++) put_source_pass(text, &passes[i]);
}

// A list of fnt_image, with the cubins that it points to.
static bool put_images(Text *text, const char *name, const char *source, Archs archs, Error *error) {
  Text list = {.arena = text->arena};
  for (int i = 0; i < archs.count; i++) {
    Cubin cubin;
    if (!compile_cubin(text->arena, source, archs.items[i], &cubin, error)) return false;
    text_printf(&list, "{%d, %s_sm%d, 0, {0}}, ", archs.items[i], name, archs.items[i]);
    text_printf(text, "static const unsigned char %s_sm%d[] __attribute__((aligned(16))) = {", name, archs.items[i]);
    for (size_t at = 0; at < cubin.bytes.size; at++)
      text_printf(text, "%s%d,", at % BYTES_A_LINE ? "" : "\n", (unsigned char)cubin.bytes.data[at]);
    text_put(text, "};\n");
  }
  text_printf(text, "static fnt_image %s[] = {%s{0, 0, 0, {0}}};\n\n", name, text_string(&list));
  return true;
}

static bool put_cubin_pass(Text *text, const Pass *pass, Archs archs, Error *error) {
  Text table = {.arena = text->arena};
  for (int i = 0; i < pass->points.count; i++) {
    const char *names[ACCESS_COUNT];
    for (Access access = 0; access < ACCESS_COUNT; access++) {
      names[access] = arena_printf(text->arena, "fnt_%s_%d_%s", pass->tag, first_with_same_code(pass, i),
                                   access == ACCESS_PACKED ? "packed" : "strided");
      if (first_with_same_code(pass, i) != i) continue;
      const char *source =
          module_source(text->arena, &pass->ops[i], &pass->points.items[i].variant, access, TARGET_GPU);
      if (!put_images(text, names[access], source, archs, error)) return false;
    }
    text_printf(&table, "    {{%s, %s}},\n", names[ACCESS_PACKED], names[ACCESS_STRIDED]);
  }
  text_printf(text, "static const fnt_kernels fnt_%s_kernels[] = {\n%s};\n\n", pass->tag, text_string(&table));
  return true;
}

bool put_cubin_kernels(Text *text, const Pass *passes, int count, Archs archs, Error *error) {
  int driver;
  if (!least_driver(archs, &driver, error)) return false;
  text_printf(text, "%s\n", template_text("arguments.h"));
  put_launcher(text);
  text_printf(text, "%s\n", template_text("launch_driver.h"));
  text_printf(text, "enum { fnt_cuda_version = %d };\n\n%s\n", driver, template_text("driver_version.h"));
  for (int i = 0; i < count; i++) {
    if (!put_cubin_pass(text, &passes[i], archs, error)) return false;
  }
  return true;
}
