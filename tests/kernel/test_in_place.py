"""An output may overwrite an input whose columns other threads still need."""

import support
from kernel.harness import ValueCase, one_test_each

# Halves and groups of these widths do not line up with a warp's lanes, so threads load each other's columns.
FORMULAS = {
    "rotary_embedding": ["n = rms_norm(x, 1e-6)", "y = n * w + rotate_half(n) * (1 - w)"],
    "rotation_of_each_head": ["y = x * w + rotate_half(x, 24) + rotate_pairs(x)"],
    "groups": ["y = x * rsqrt(mean(x * x, 40) + 1e-6) * w + amax(x, 24)"],
}


def overwriting(formula, columns):
    return {
        "shape": [5, columns],
        "dtype": "bf16",
        "inputs": {"x": True, "w": "[D]"},
        "formula": formula,
        "outputs": {"y": True},
        "in_place": {"y": "x"},
    }


@support.on_each_device
class InPlace(ValueCase):
    wants_cubins = False

    @one_test_each(FORMULAS)
    def test_with(self, name):
        spec = overwriting(FORMULAS[name], 1200)
        self.check({name: spec}, "--variant", "resident threads=96 rows=2 vector=4")
        self.check({name: spec}, "--variant", "persistent threads=64 rows=1 vector=2 grid=2 stages=2")

    def test_streaming_overwrites_a_row_too_wide_for_registers(self):
        spec = overwriting(["y = layer_norm(x, 1e-5) * w"], 2**17 + 8)
        (result,) = self.check({"wide": spec}, "--max-variants", 1, "--set", "space.cluster=1")
        self.assertRegex(result["variant"], "^streaming")


class Unschedulable(ValueCase):
    def refusal(self, spec, *arguments):
        return self.fntune("check", self.write("spec.json", spec), *arguments, status=2).stderr

    def test_a_row_too_wide_for_registers_is_refused_with_the_reason(self):
        for name, formula in FORMULAS.items():
            with self.subTest(name):
                self.assertRegex(self.refusal(overwriting(formula, 240_000)), "cannot be scheduled: in_place.*too wide")

    def test_streaming_is_refused_however_it_is_asked_for(self):
        spec = overwriting(FORMULAS["rotary_embedding"], 1200)
        for arguments in [["--variant", "streaming threads=32 vector=4"], ["--set", "space.schedule=streaming"]]:
            with self.subTest(arguments[0]):
                self.assertIn("would overwrite columns that it has yet to read", self.refusal(spec, *arguments))
