"""The reductions `min(v)` and `max(v)`, forward and backward, against Python's own and PyTorch's.

A lane, a column or a block that has no value must count as an infinity, which only rows of one sign can show.
"""

import math

import support
from kernel.harness import ValueCase, one_test_each
from kernel.tensors import fp32_rows, noise, stored, to_safetensors
from python.exported import OpCase, torch

# A row's width, a group's, and a variant that leaves some lanes idle.
CASES = {
    "part_of_a_warp": (20, 4, "resident threads=8 rows=4 vector=2"),
    "twelve_warps": (390, 6, "resident threads=384 rows=1 vector=1"),
    "last_vector_cut_short": (77, 77, "resident threads=32 rows=1 vector=4 copy=realign"),
    "groups_across_warps": (288, 96, "persistent threads=64 rows=1 vector=2 grid=2"),
    "streamed_in_batches": (330, 10, "streaming threads=32 rows=1 vector=2"),
    "cluster": (168, 8, "resident threads=32 rows=1 vector=2 cluster=3"),
    "streamed_by_a_cluster": (600, 12, "streaming threads=32 rows=1 vector=2 cluster=2"),
}


def rows_of(columns):
    mixed = [stored("fp32", value) for value in noise(columns, "x")]
    positive = [stored("fp32", abs(value) + 1) for value in mixed]
    negative = [-value for value in positive]
    return [
        mixed,
        positive,
        negative,
        [*positive[1:], 0.5],
        [*negative[1:], -0.5],
        [float(round(value)) for value in mixed],
        [-math.inf] * columns,
        [math.inf] * columns,
        [*[-math.inf] * (columns - 1), -3.0],
        [math.inf, *mixed[2:], -math.inf],
        [math.nan, *mixed[1:]],
        [*mixed[1:], math.nan],
    ]


def reductions_of(columns, group):
    """For each output: its formula, Python's function, and how many columns it takes in."""
    width = "D" if group == columns else group
    return {
        "low": ("min(x)", min, columns),
        "high": ("max(x)", max, columns),
        "lows": (f"min(x, width={width})", min, group),
        "highs": (f"max(x, width={width})", max, group),
        "low_of_groups": (f"min(min(x, width={width}))", min, columns),
        "high_of_groups": (f"max(max(x, width={width}))", max, columns),
    }


def spec_of(reductions, columns, backward):
    return {
        "name": "extremes",
        "shape": [len(rows_of(columns)), columns],
        "dtype": "fp32",
        "inputs": {"x": True},
        "formula": [f"{name} = {formula}" for name, (formula, _, _) in reductions.items()],
        "outputs": dict.fromkeys(reductions, True),
        "backward": backward,
    }


def groups_of(values, width):
    return [values[start : start + width] for start in range(0, len(values), width)]


def extreme(function, group):
    return math.nan if any(map(math.isnan, group)) else function(group)


def gradient(function, groups, seeds):
    peaks = [extreme(function, group) for group in groups]
    return [
        seed / group.count(peak) if value == peak else 0.0
        for group, peak, seed in zip(groups, peaks, seeds, strict=True)
        for value in group
    ]


class ExtremesCase(ValueCase):
    def assert_forward(self, columns, group, *arguments):
        reductions = reductions_of(columns, group)
        x = [value for row in rows_of(columns) for value in row]
        inputs = to_safetensors({"x": fp32_rows(x, columns)})
        got = self.outputs(spec_of(reductions, columns, backward=False), inputs, *arguments)
        for name, (formula, function, width) in reductions.items():
            self.assert_close(got[name].values, [extreme(function, part) for part in groups_of(x, width)], formula)

    def assert_backward(self, columns, group, *arguments):
        # Two levels share a tie among the groups first, which is another rule.
        reductions = {name: row for name, row in reductions_of(columns, group).items() if "of_groups" not in name}
        x = [value for row in rows_of(columns) for value in row]
        inputs = {"x": fp32_rows(x, columns)}
        parts = []
        for name, (_, function, width) in reductions.items():
            seeds = inputs[f"grad_{name}"] = fp32_rows(noise(len(x) // width, name), columns // width)
            parts.append(gradient(function, groups_of(x, width), seeds.values))
        got = self.outputs(
            spec_of(reductions, columns, backward=True), to_safetensors(inputs), "--backward", *arguments
        )
        self.assert_close(got["grad_x"].values, list(map(sum, zip(*parts, strict=True))), "grad_x", atol=1e-6)


class InTheReference(ExtremesCase):
    def test_forward(self):
        self.assert_forward(24, 6, "--device", "reference")

    def test_backward(self):
        self.assert_backward(24, 6, "--device", "reference")


@support.on_each_device
class InAKernel(ExtremesCase):
    @one_test_each(CASES)
    def test_forward_with(self, case):
        columns, group, variant = CASES[case]
        self.assert_forward(columns, group, "--variant", variant)

    @one_test_each(CASES)
    def test_backward_with(self, case):
        columns, group, variant = CASES[case]
        self.assert_backward(columns, group, "--variant", variant)


@support.on_each_device
class InTheCheck(ValueCase):
    SPEC = {
        "shape": [8, 200],
        "dtype": "bf16",
        "inputs": {"x": True, "w": "[D]"},
        "formula": ["v = x * w + w", "e = exp(v - max(v))", "y = e / sum(e)", "low = min(v, width=8)"],
        "outputs": {"y": True, "low": True},
    }

    def test_a_softmax_of_computed_values_passes(self):
        results = self.check({"softmax": self.SPEC | {"backward": True}}, "--max-variants", 1)
        self.assertEqual([result["pass"] for result in results], ["forward", "backward"])

    @one_test_each(["min", "max"])
    def test_padding_with_zeros_is_found_for(self, function):
        infinity = {"min": "INFINITY_BITS", "max": "SIGN_BIT | INFINITY_BITS"}[function]
        self.change_template("reducers.cuh", f"return float_of({infinity});", "return 0;")
        spec = self.SPEC | {"inputs": {"x": True}, "formula": f"y = {function}(x)", "outputs": {"y": True}}
        (result,) = self.results("check", self.write("spec.json", spec), "--max-variants", 1, status=1)
        self.assertEqual(result["outcome"], "wrong")


@support.on_each_device
class InPyTorch(OpCase):
    def test_values_and_gradients_are_those_of_amin_and_amax(self):
        columns, group = 24, 6
        reductions = reductions_of(columns, group)
        op = self.op(spec_of(reductions, columns, backward=True))
        x = torch.tensor(rows_of(columns), device=self.where, requires_grad=True)
        groups = x.unflatten(-1, (-1, group))
        lows, highs = groups.amin(-1), groups.amax(-1)
        wanted = [x.amin(-1, True), x.amax(-1, True), lows, highs, lows.amin(-1, True), highs.amax(-1, True)]
        for name, got, want in zip(reductions, op(x=x), wanted, strict=True):
            with self.subTest(name):
                torch.testing.assert_close(got, want, rtol=0, atol=0, equal_nan=True)
                seed = torch.randn_like(want)
                ours, theirs = (torch.autograd.grad(y, x, seed, retain_graph=True)[0] for y in (got, want))
                # Around a NaN, PyTorch's gradients are NaN and ours are zero.
                torch.testing.assert_close(ours, theirs.nan_to_num(0))
