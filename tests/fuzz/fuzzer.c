// libFuzzer's entry point, for the target that $FUZZ_TARGET names.

#include "base/process.h"
#include "targets.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  REQUIRE(setting("FUZZ_TARGET"), "FUZZ_TARGET is not set");
  fuzz(setting("FUZZ_TARGET"), data, size);
  return 0;
}
