// libFuzzer's entry point, for the target that $FUZZ_TARGET names.

#include "base/process.h"
#include "targets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  const char *name = setting("FUZZ_TARGET");
  const FuzzTarget *target = FUZZ_TARGETS;
  while (!name || strcmp(target->name, name) != 0)
    REQUIRE(++target < FUZZ_TARGETS + COUNT_OF(FUZZ_TARGETS), "FUZZ_TARGET names no target");
  Arena arena = {0};
  target->run(&arena, (Bytes){arena_copy(&arena, data, size), size});
  arena_free(&arena);
  return 0;
}
