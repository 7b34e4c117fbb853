"""Gradients that depend on which element is largest.

A kernel that computed a value twice, in two ways, would find it unequal to its own maximum and lose the gradient.
"""

import support
from kernel.harness import ValueCase, one_test_each
from kernel.tensors import noise, repeated

VARIANTS = {
    "resident": "resident threads=8 rows=4 vector=4",
    "persistent": "persistent threads=64 rows=1 vector=1 grid=2",
    "streaming": "streaming threads=32 rows=1 vector=2",
}


@support.on_each_device
class PeakGradients(ValueCase):
    @one_test_each(VARIANTS)
    def test_reach_the_largest_of_computed_values_in(self, schedule):
        spec = {
            "shape": [9, 96],
            "dtype": "fp32",
            "inputs": {"x": True, "w": True},
            "formula": ["v = x * w + w / 3 + mean(x * w, 32)", "y = x + amax(v) + amax(v, 8) + amax(v, 12)"],
            "outputs": {"y": True},
            "backward": True,
        }
        inputs = {name: repeated([9, 96], noise(9 * 96, name)) for name in ["x", "w", "grad_y"]}
        got = self.outputs(spec, inputs, "--backward", "--variant", VARIANTS[schedule])
        for name, want in self.outputs(spec, inputs, "--backward", "--device", "reference").items():
            self.assert_close(got[name].values, want.values, name, rtol=1e-4, atol=1e-4)
