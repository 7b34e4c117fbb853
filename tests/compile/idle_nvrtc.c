// Stands in for NVRTC where a test runs only the emulator's build of a kernel. Its "cubin" has the source as its code,
// so that no two variants look alike.

#include <elf.h>
#include <string.h>

// No real one has this version, so the cache keeps their cubins apart.
enum { MAJOR = 12, MINOR = 99 };
static const int ARCHS[] = {80, 90};
static const char REPORT[] = "Used 32 registers";

typedef struct {
  Elf64_Ehdr file;
  Elf64_Shdr code;
} Headers;

static int give(void *result, const void *value, size_t bytes) {
  memcpy(result, value, bytes);
  return 0;
}

#define GIVE(result, value) (*(result) = (value), 0)

int nvrtcVersion(int *major, int *minor) { return GIVE(major, MAJOR) + GIVE(minor, MINOR); }
int nvrtcGetNumSupportedArchs(int *count) { return GIVE(count, sizeof ARCHS / sizeof *ARCHS); }
int nvrtcGetSupportedArchs(int *archs) { return give(archs, ARCHS, sizeof ARCHS); }

// The caller keeps the source until it destroys the program.
int nvrtcCreateProgram(const char **program, const char *source) { return GIVE(program, source); }
int nvrtcCompileProgram(void) { return 0; }
int nvrtcDestroyProgram(void) { return 0; }

int nvrtcGetProgramLogSize(const char *program, size_t *size) { return (void)program, GIVE(size, sizeof REPORT); }
int nvrtcGetProgramLog(const char *program, char *log) { return (void)program, give(log, REPORT, sizeof REPORT); }
int nvrtcGetCUBINSize(const char *program, size_t *size) { return GIVE(size, sizeof(Headers) + strlen(program)); }

int nvrtcGetCUBIN(const char *program, char *cubin) {
  const Headers headers = {
      .file = {.e_shoff = sizeof(Elf64_Ehdr), .e_shentsize = sizeof(Elf64_Shdr), .e_shnum = 1},
      .code = {.sh_flags = SHF_EXECINSTR, .sh_offset = sizeof(Headers), .sh_size = strlen(program)}};
  return give(cubin, &headers, sizeof headers) + give(cubin + sizeof headers, program, strlen(program));
}
