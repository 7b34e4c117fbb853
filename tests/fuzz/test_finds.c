// Inputs on which a fuzz target once failed, and a sound one for each target.

#include "../base/unit.h"
#include "targets.h"

TEST(no_target_fails_on_them) {
  static const char *const inputs[][2] = {
      {"spec", "{\"shape\": [2, 8], \"dtype\": \"half\", \"norm\": \"rms\"}\fgate=[M]\fbackward=true"},
      {"formula", "y = rms_norm(x, eps) * weight"},
      {"safetensors", "{\"x\": {\"dtype\": \"F32\", \"shape\": [1], \"data_offsets\": [0, 4]}}"},
      {"json_tensors", "{\"x\": [[1, 2]], \"weight\": [1], \"gate\": [1], \"eps\": 0}"},
      {"dump", "fntune dump 1\nend\n"},
      // Each of these was read, and written as a dump that could not be.
      {"dump", "fntune dump 1\nspec\to\rp\tat=2026-01-01T00:00:00Z\tspec={}\tfolder=\nend\n"},
      {"dump", "fntune dump 1\nlast\top\tat=9999-12-31T23:59:60Z\nend\n"},
  };
  FOR_EACH(input, inputs) fuzz((*input)[0], (*input)[1], strlen((*input)[1]));
}
