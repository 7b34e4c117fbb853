"""Persistent variants that load ahead or overlap their sums pass `fntune check`, on any GPU."""

import support
from kernel.harness import ValueCase, one_test_each
from kernel.tensors import repeated

SCALED = {"dtype": "bf16", "norm": "rms", "scale": "[B,1,D]"}
ROTARY = {
    "dtype": "bf16",
    "inputs": {"x": True, "w": "[D]", "cos": "[B,1,D]", "sin": "[T,D]"},
    "formula": ["n = rms_norm(x, 1e-6) * w", "y = n * cos + rotate_half(n) * sin"],
    "outputs": {"y": True},
    "backward": ["x", "w"],
}
# Sums that repeat along the row, that have groups, and that have one element.
COARSE_SUMS = {
    "dtype": "fp32",
    "inputs": {"x": True, "w": "[D%4]", "g": "[B,1,D/8]", "s": "[1]"},
    "formula": ["y = rms_norm(x, 1e-6) * w * g + s"],
    "outputs": {"y": True},
}

COLUMNS = 36  # more than a warp takes at a step

# A spec, its width, and the axes of a persistent variant.
CASES = {
    "sums_that_a_block_ends": (
        SCALED | {"shift": "[B,1,D]"},
        72,
        "threads=16 rows=2 vector=4 loads=early grid=2 stages=1",
    ),
    "an_odd_width_in_a_cluster": (SCALED, 133, "threads=32 rows=1 vector=4 grid=4 cluster=2 copy=realign"),
    "rotary_tables": (ROTARY, 32, "threads=4 rows=8 vector=8 loads=ahead grid=2 stages=2 copy=bulk"),
    "coarse_sums": (COARSE_SUMS, 64, "threads=32 rows=1 vector=2 grid=40 launch=dependent"),
}


def spec_of(name):
    spec, columns, _ = CASES[name]
    return {"backward": True, "shape": [2, 20, columns]} | spec


def variant_of(name):
    return f"persistent {CASES[name][2]} sums=overlapped"


class OverlapCase(ValueCase):
    def gradients(self, spec, shapes, *arguments):
        """Of small integers, whose sums are exact in any order."""
        inputs = {name: repeated(shape, [1, -2, 3, 5, -4, 2, 0]) for name, shape in shapes.items()}
        return self.outputs(spec, inputs, "--backward", *arguments)

    def compare_with_reference(self, batches, tokens, axes, *arguments):
        spec = {"shape": [2, 2, COLUMNS], "dtype": "fp32", "inputs": {"x": True, "w": "[B,1,D]", "by_token": "[T,D]"}}
        spec |= {"formula": ["y = x * w * by_token"], "outputs": {"y": True}, "backward": ["x", "w"]}
        whole = [batches, tokens, COLUMNS]
        shapes = {"x": whole, "grad_y": whole, "w": [batches, 1, COLUMNS], "by_token": [tokens, COLUMNS]}
        variant = f"persistent threads=32 rows=1 vector=1 loads=ahead {axes} sums=overlapped"
        got = self.gradients(spec, shapes, "--variant", variant, *arguments)
        for name, want in self.gradients(spec, shapes, "--device", "reference").items():
            self.assert_close(got[name].values, want.values, f"{name} at B={batches} T={tokens} {axes}")


@support.on_each_device
class Overlaps(OverlapCase):
    @one_test_each(CASES)
    def test_passes_with(self, name):
        results = self.check({name: spec_of(name)}, "--variant", variant_of(name))
        self.assertEqual([result["pass"] for result in results], ["forward", "backward"])

    def test_few_teams_in_the_sum_kernel_and_many_and_no_such_kernel(self):
        for partials in [1, 2, 17, 65, 257, 1025]:
            self.compare_with_reference(2, partials + 2, f"grid={2 * partials}")


@support.needs_gpu
class UnderLoad(ValueCase):
    device = "cuda"

    def test_the_sum_kernel_reads_nothing_until_the_row_kernel_has_ended(self):
        """The emulator runs one kernel after the other, so only a GPU can show this."""
        spec = SCALED | {"weight": True, "shape": [4, 4096, 1024], "backward": True}
        for launch in ["ordinary", "dependent"]:
            variant = f"persistent threads=128 rows=2 vector=4 grid=132 stages=1 launch={launch} sums=overlapped"
            self.check({"long_first_kernel": spec}, "--variant", variant)


class OnOlderGpus(OverlapCase):
    def test_a_block_that_stands_in_for_a_cluster_leaves_its_sums_to_the_sum_kernel(self):
        self.change_template("emulator.h", "SINCE_SM90 = true", "SINCE_SM90 = false")
        self.compare_with_reference(2, 3, "grid=4 cluster=2", "--arch", "sm_80")
