#include "cli/options.h"

#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/process.h"
#include "base/words.h"

static const struct {
  const char *name, *value, *meaning;
} OPTIONS[OPTION_COUNT] = {
    [OPTION_HEADER] = {"header", NULL, "export a CUDA header"},
    [OPTION_CUBIN] = {"cubin", NULL, "make it plain C, with compiled code for each --arch"},
    [OPTION_TORCH] = {"torch", NULL, "export a PyTorch module, with compiled code for each --arch"},
    [OPTION_OUTPUT] = {"output", "PATH", "the file to write (else stdout), or a module's directory; -o for short"},
    [OPTION_IN] = {"in", "FILE", "the inputs, as .safetensors or .json"},
    [OPTION_OUT] = {"out", "FILE", "where the outputs go; - prints them as JSON"},
    [OPTION_BACKWARD] = {"backward", NULL, "add the gradients"},
    [OPTION_SOURCE] = {"source", NULL, "print the CUDA of each point's kernel"},
    [OPTION_COSTS] = {"costs", NULL, "list each point's legal variants, as the cost model ranks them"},
    [OPTION_BUDGET] = {"budget", "SECONDS", "try no more variants of a point after this long"},
    [OPTION_MAX_VARIANTS] = {"max-variants", "N", "how many variants of a point to try"},
    [OPTION_EXHAUSTIVE] = {"exhaustive", NULL, "try every variant that the cost model does not find hopeless"},
    [OPTION_QUICK] = {"quick", NULL, "try a few variants of all the points at once, and store no time"},
    [OPTION_FORCE] = {"force", NULL, "search points that are tuned already"},
    [OPTION_SHARD] = {"shard", "I/N", "take every N-th point, from the I-th; I counts from 0"},
    [OPTION_COMPILE_ONLY] = {"compile-only", NULL, "only compile, which needs no device"},
    [OPTION_VARIANT] = {"variant", "TEXT", "use this variant, written as `show` prints it"},
    [OPTION_THRESHOLD] = {"threshold", "PERCENT", "how far time / copy may grow before a winner is slower (5)"},
    [OPTION_SAMPLE] = {"sample", "N",
                       "take N, drawn by --seed: of all legal variants, or for regress of the winners to check"},
    [OPTION_UPDATE] = {"update", NULL, "store the new figures of the winners that are right"},
    [OPTION_JUNIT] = {"junit", "FILE", "also write the verdicts as JUnit XML"},
    [OPTION_FULL] = {"full", NULL, "dump the trials and the regression runs too"},
    [OPTION_CACHE] = {"cache", "cold|warm", "whether tensors are timed from memory or from L2 (cold)"},
    [OPTION_SEED] = {"seed", "N", "of the test data (0)"},
    [OPTION_TIMEOUT] = {"timeout", "SECONDS", "when a kernel counts as hung (10; 120 on the emulator)"},
    [OPTION_GPU] = {"gpu", "NAME", "take the winners of this GPU model"},
    [OPTION_SET] = {"set", "KEY=VALUE", "override a key of the spec, as in sizes.D=5120"},
    [OPTION_DB] = {"db", "FILE", "the database (else $FNTUNE_DB, else ./fntune.db)"},
    [OPTION_DEVICE] = {"device", "DEVICE", "auto, cuda, cuda:N, emulator or reference (auto)"},
    [OPTION_ARCH] = {"arch", "sm_NN", "the architecture to compile for (this GPU's, else sm_90)"},
    [OPTION_JOBS] = {"jobs", "N", "compilers to run at once (one a core)"},
    [OPTION_JSON] = {"json", NULL, "print results as JSON"},
    [OPTION_HELP] = {"help", NULL, "print this"},
    [OPTION_VERSION] = {"version", NULL, "print the version"},
};

// Pairs of which one would have to be ignored.
static const Option RIVALS[][2] = {{OPTION_EXHAUSTIVE, OPTION_MAX_VARIANTS},
                                   {OPTION_QUICK, OPTION_EXHAUSTIVE},
                                   {OPTION_VARIANT, OPTION_EXHAUSTIVE},
                                   {OPTION_VARIANT, OPTION_MAX_VARIANTS},
                                   {OPTION_SAMPLE, OPTION_MAX_VARIANTS},
                                   {OPTION_SAMPLE, OPTION_EXHAUSTIVE},
                                   {OPTION_SAMPLE, OPTION_QUICK},
                                   {OPTION_SAMPLE, OPTION_VARIANT},
                                   {OPTION_SOURCE, OPTION_COSTS}};

// getopt_long gives an option as FIRST_CODE plus its number, which is past every short option's letter.
enum { FIRST_CODE = 256, MOST_JOBS = 1024, HELP_INDENT = 24 };

// Reads a whole number from `least` to `most`, and moves past it.
static bool take_number(const char **text, uint64_t least, uint64_t most, uint64_t *number) {
  if (!isdigit((unsigned char)**text)) return false;
  char *end;
  errno = 0;
  *number = strtoull(*text, &end, 10);
  *text = end;
  return errno == 0 && *number >= least && *number <= most;
}

static bool whole_number(const char *text, uint64_t least, uint64_t most, uint64_t *number) {
  return take_number(&text, least, most, number) && !*text;
}

static bool read_count(const char *text, int most, int *count) {
  uint64_t number = 0;
  const bool read = whole_number(text, 1, most, &number);
  *count = (int)number;
  return read;
}

// The unit may follow the number.
static bool read_positive(const char *text, const char *unit, double *number) {
  char *end;
  *number = strtod(text, &end);
  return *number > 0 && (!*end || strcmp(end, unit) == 0);
}

static bool read_device(const char *text, Options *options) {
  static const char *const names[] = {
      [DEVICE_AUTO] = "auto", [DEVICE_CUDA] = "cuda", [DEVICE_EMULATOR] = "emulator", [DEVICE_REFERENCE] = "reference"};
  uint64_t ordinal = 0;
  const bool numbered =
      strncmp(text, "cuda:", strlen("cuda:")) == 0 && whole_number(text + strlen("cuda:"), 0, INT_MAX, &ordinal);
  const int kind = numbered ? DEVICE_CUDA : word_index_loosely(text, names, COUNT_OF(names));
  options->device = kind;
  options->ordinal = (int)ordinal;
  return kind >= 0;
}

static bool read_archs(Arena *arena, const char *text, Archs *archs) {
  for (;;) {
    uint64_t arch = 0;
    if (strncasecmp(text, "sm_", strlen("sm_")) == 0) text += strlen("sm_");
    if (!take_number(&text, OLDEST_ARCH, LAST_ARCH, &arch)) return false;
    bool known = false;
    for (int i = 0; i < archs->count; i++) known |= archs->items[i] == (int)arch;
    if (!known) *PUSH(arena, archs) = (int)arch;
    if (*text != ',') return *text == '\0';
    text++;
  }
}

static bool read_shard(const char *text, Options *options) {
  uint64_t index = 0;
  const bool read =
      take_number(&text, 0, INT_MAX, &index) && *text == '/' && read_count(text + 1, INT_MAX, &options->shards);
  options->shard = (int)index;
  return read && options->shard < options->shards;
}

// What was expected, if the value is not it.
static const char *read_value(Arena *arena, Option option, const char *text, Options *options) {
  static const char *const caches[] = {[false] = "cold", [true] = "warm"};
  static const char COUNT[] = "a whole number from 1 up";
  switch (option) {
    case OPTION_SET: *PUSH(arena, &options->overrides) = text; return NULL;
    case OPTION_DEVICE: return read_device(text, options) ? NULL : "auto, cuda, cuda:N, emulator or reference";
    case OPTION_ARCH: return read_archs(arena, text, &options->archs) ? NULL : "sm_80 or later, such as sm_90";
    case OPTION_SHARD: return read_shard(text, options) ? NULL : "I/N with I from 0 to below N, such as 0/4";
    case OPTION_JOBS: return read_count(text, MOST_JOBS, &options->jobs) ? NULL : "a whole number from 1 to 1024";
    case OPTION_MAX_VARIANTS: return read_count(text, INT_MAX, &options->max_variants) ? NULL : COUNT;
    case OPTION_TIMEOUT: return read_count(text, INT_MAX, &options->timeout) ? NULL : COUNT;
    case OPTION_SEED: return whole_number(text, 0, UINT64_MAX, &options->seed) ? NULL : "a whole number from 0 up";
    case OPTION_SAMPLE: return read_count(text, INT_MAX, &options->sample) ? NULL : COUNT;
    case OPTION_BUDGET: return read_positive(text, "", &options->budget) ? NULL : "seconds, above 0";
    case OPTION_THRESHOLD: return read_positive(text, "%", &options->threshold) ? NULL : "a percentage above 0";
    case OPTION_CACHE:
      options->warm = word_index_loosely(text, caches, COUNT_OF(caches)) == true;
      return word_index_loosely(text, caches, COUNT_OF(caches)) >= 0 ? NULL : "cold or warm";
    default: return OPTIONS[option].value && !*text ? OPTIONS[option].value : NULL;
  }
}

static bool refuse_option(Arena *arena, const char *typed, Error *error) {
  const char *names[OPTION_COUNT];
  for (int i = 0; i < OPTION_COUNT; i++) names[i] = arena_printf(arena, "--%s", OPTIONS[i].name);
  if (optopt >= FIRST_CODE) return FAIL_INPUT(error, "%s takes no value", names[optopt - FIRST_CODE]);
  if (optopt) return FAIL_INPUT(error, "unknown option -%c; see --help", optopt);
  typed = arena_copy(arena, typed, strcspn(typed, "="));
  return FAIL_INPUT(error, "unknown option %s%s", typed, word_suggestion(arena, typed, names, OPTION_COUNT));
}

bool options_parse(Arena *arena, int argc, char **argv, Options *options, Error *error) {
  struct option table[OPTION_COUNT + 1] = {{0}};
  for (int i = 0; i < OPTION_COUNT; i++)
    table[i] =
        (struct option){OPTIONS[i].name, OPTIONS[i].value ? required_argument : no_argument, NULL, FIRST_CODE + i};
  *options = (Options){.jobs = processor_count(), .shards = 1};
  for (int code; (code = getopt_long(argc, argv, ":ho:", table, NULL)) != -1;) {
    if (code == ':') return FAIL_INPUT(error, "%s needs a value", argv[optind - 1]);
    if (code == '?') return refuse_option(arena, argv[optind - 1], error);
    const Option option = code == 'h' ? OPTION_HELP : code == 'o' ? OPTION_OUTPUT : code - FIRST_CODE;
    options->given[option] = OPTIONS[option].value ? optarg : "";
    const char *expected = read_value(arena, option, options->given[option], options);
    if (expected)
      return FAIL_INPUT(error, "--%s '%s': expected %s", OPTIONS[option].name, options->given[option], expected);
  }
  for (int i = optind; i < argc; i++) *PUSH(arena, &options->arguments) = argv[i];
  options->database = options->given[OPTION_DB] ? options->given[OPTION_DB] : setting("FNTUNE_DB");
  if (!options->database) options->database = "fntune.db";
  return true;
}

static bool takes(const Command *command, Option option) {
  return option >= OPTION_DB || command->options >> option & 1;
}

bool options_suit(const Options *options, const Command *command, Error *error) {
  for (Option option = 0; option < OPTION_COUNT; option++) {
    if (options->given[option] && !takes(command, option)) {
      return FAIL_INPUT(error, "%s does not take --%s; see `fntune %s --help`", command->name, OPTIONS[option].name,
                        command->name);
    }
  }
  for (int i = 0; i < COUNT_OF(RIVALS); i++) {
    if (options->given[RIVALS[i][0]] && options->given[RIVALS[i][1]])
      return FAIL_INPUT(error, "give --%s or --%s, not both", OPTIONS[RIVALS[i][0]].name, OPTIONS[RIVALS[i][1]].name);
  }
  if (options->device == DEVICE_REFERENCE && options->given[OPTION_VARIANT])
    return FAIL_INPUT(error, "--device reference runs no kernel, so it takes no --variant");
  if (options->device == DEVICE_REFERENCE && command != &RUN_COMMAND && !options->given[OPTION_TORCH]) {
    return FAIL_INPUT(error, "--device reference is only for `run` and `export --torch`");
  }
  return options->archs.count <= 1 || options->given[OPTION_CUBIN] || options->given[OPTION_TORCH] ||
         FAIL_INPUT(error, "only `export --cubin` and `export --torch` take more than one --arch");
}

void print_command_help(const Command *command) {
  printf("Usage: fntune %s %s\n\n%s\n\nOptions:\n", command->name, command->usage, command->summary);
  for (Option option = 0; option < OPTION_COUNT; option++) {
    if (!takes(command, option)) continue;
    const int width = printf("  --%s %s", OPTIONS[option].name, OPTIONS[option].value ? OPTIONS[option].value : "");
    printf("%*s%s\n", HELP_INDENT - width, "", OPTIONS[option].meaning);
  }
  printf("\nExample:\n  %s\n", command->example);
}
