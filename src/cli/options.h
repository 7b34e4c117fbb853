// The command line.
#pragma once

#include "device/device.h"
#include "export/header.h"

typedef enum {
  OPTION_HEADER,
  OPTION_CUBIN,
  OPTION_TORCH,
  OPTION_OUTPUT,
  OPTION_IN,
  OPTION_OUT,
  OPTION_BACKWARD,
  OPTION_SOURCE,
  OPTION_COSTS,
  OPTION_BUDGET,
  OPTION_MAX_VARIANTS,
  OPTION_EXHAUSTIVE,
  OPTION_QUICK,
  OPTION_FORCE,
  OPTION_SHARD,
  OPTION_COMPILE_ONLY,
  OPTION_VARIANT,
  OPTION_THRESHOLD,
  OPTION_SAMPLE,
  OPTION_UPDATE,
  OPTION_JUNIT,
  OPTION_FULL,
  OPTION_CACHE,
  OPTION_SEED,
  OPTION_TIMEOUT,
  OPTION_GPU,
  OPTION_SET,
  // Those from here on are common to all commands.
  OPTION_DB,
  OPTION_DEVICE,
  OPTION_ARCH,
  OPTION_JOBS,
  OPTION_JSON,
  OPTION_HELP,
  OPTION_VERSION,
  OPTION_COUNT
} Option;

#define TAKES(option) (UINT64_C(1) << OPTION_##option)
_Static_assert(OPTION_DB <= 64, "a command's options are the bits of one word");

// One invocation. `given` has every option as it was typed; those that need parsing also have a member of their own,
// which is zero if the option was not given and the command is to choose.
typedef struct {
  const char *given[OPTION_COUNT];  // each one's last value, "" for a switch, or null
  Strings arguments;                // the words that are no option's, the command's name first
  Strings overrides;                // of each --set
  const char *database;
  DeviceKind device;
  int ordinal;  // the N of cuda:N
  Archs archs;
  int jobs, max_variants, shard, shards, timeout, sample;
  uint64_t seed;
  double budget, threshold;
  bool warm;
} Options;

// Each command is one file that defines one of these, and a line of COMMANDS in main.c.
typedef struct {
  const char *name, *usage, *summary, *example;
  uint64_t options;  // beyond the common ones
  bool (*run)(Arena *arena, const Options *options, Error *error);
} Command;

extern const Command SEARCH_COMMAND, EXPORT_COMMAND, CHECK_COMMAND, RUN_COMMAND, SHOW_COMMAND, DB_COMMAND,
    REGRESS_COMMAND, REPORT_COMMAND, DOCTOR_COMMAND;

// The command's name is the first of `options->arguments`.
bool options_parse(Arena *arena, int argc, char **argv, Options *options, Error *error);
// Refuses an option that the command does not take, or that clashes with another.
bool options_suit(const Options *options, const Command *command, Error *error);
void print_command_help(const Command *command);
