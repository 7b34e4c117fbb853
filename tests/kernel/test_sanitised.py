"""Planning, generating, running and checking every schedule, under AddressSanitizer and UBSan."""

import unittest

import support
from kernel.harness import SCHEDULES, ValueCase

SPEC = {"shape": [2, 3, 72], "dtype": "bf16", "norm": "layer", "affine": True, "residual": True, "gate": "[B,1,D]"}


@unittest.skipUnless(support.SANITISED.exists(), "the sanitised program is not built")
class Sanitised(ValueCase):
    wants_cubins = False
    program = support.SANITISED

    def schedules_passed(self, spec, direction):
        results = self.check({"small": spec}, "--max-variants", len(SCHEDULES))
        return {result["variant"].split()[0] for result in results if result["pass"] == direction}

    def test_forward(self):
        spec = SPEC | {"quant": {"dtype": "int8", "per": 24, "sum": True}}
        self.assertEqual(self.schedules_passed(spec, "forward"), set(SCHEDULES))

    def test_backward(self):
        # The resident schedule cannot add up over rows.
        self.assertEqual(self.schedules_passed(SPEC | {"backward": True}, "backward"), {"persistent", "streaming"})
