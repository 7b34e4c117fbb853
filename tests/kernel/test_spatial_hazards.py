"""Ways in which a norm over several dimensions goes wrong while small, even tensors still give the right values."""

import math
import statistics

import support
from kernel.harness import ValueCase, one_test_each
from kernel.tensors import noise, repeated, stored

CHANNELS_FIRST, CHANNELS_LAST = "NCHW", "NHWC"
EPS = 1e-5


def group_norm(order, sizes, groups, **changes):
    spec = {"shape": list(order), "sizes": sizes, "dtype": "fp32", "norm": "group", "groups": groups}
    return spec | {"free": "[H,W]"} | changes


def statistics_of(order, sizes):
    """With no full output, so that a huge row is quick to run."""
    return {
        "shape": list(order),
        "sizes": sizes,
        "dtype": "fp32",
        "over": "[C,H,W]",
        "free": "[H,W]",
        "inputs": {"x": True},
        "formula": ["mean = mean(x)", f"rstd = rsqrt(mean((x - mean) ** 2) + {EPS})"],
        "outputs": {"mean": True, "rstd": True},
    }


@support.on_each_device
class Moments(ValueCase):
    def assert_statistics(self, order, sizes, cycle, *arguments):
        """Of one row that goes round `cycle`, which need not end with it."""
        count = math.prod(sizes.values())
        cycle = [stored("fp32", value) for value in cycle]
        weights = [count // len(cycle) + (place < count % len(cycle)) for place in range(len(cycle))]
        mean = statistics.fmean(cycle, weights)
        variance = statistics.fmean([(value - mean) ** 2 for value in cycle], weights)
        inputs = {"x": repeated([sizes[dim] for dim in order], cycle)}
        got = self.outputs(statistics_of(order, sizes), inputs, *arguments)
        self.assert_close(got["mean"].values, [mean], "mean", rtol=1e-6)
        self.assert_close(got["rstd"].values, [(variance + EPS) ** -0.5], "rstd", rtol=1e-4)

    def test_a_group_of_2_to_the_25_elements_around_1000(self):
        sizes = {"N": 1, "C": 8, "H": 2048, "W": 2048}
        for order in [CHANNELS_FIRST, CHANNELS_LAST] if self.on_gpu else [CHANNELS_FIRST]:
            self.assert_statistics(order, sizes, [1000 + value for value in noise(1021, seed=0)])

    def test_channels_whose_means_differ_widely(self):
        sizes, means = {"N": 1, "C": 8, "H": 64, "W": 80}, [1000, 1003, 990, 1100, 5000, 1000, 20, 1001]
        pixels = noise(sizes["H"] * sizes["W"], seed=1)
        # Its chunks are so small that they are merged by a tree of several levels.
        deep = "--variant", "chained threads=32 rows=1 vector=1 grid=8 lanes=32 steps=1 turns=1"
        self.assert_statistics(CHANNELS_FIRST, sizes, [mean + value for mean in means for value in pixels], *deep)
        self.assert_statistics(CHANNELS_LAST, sizes, [mean + value for value in pixels for mean in means], *deep)


GROUPS = 8
ORDERS_AND_WIDTHS = [f"{order}_{width}" for order in (CHANNELS_FIRST, CHANNELS_LAST) for width in (1, 3, 10)]


@support.on_each_device
class VectorsAtEdges(ValueCase):
    @one_test_each(ORDERS_AND_WIDTHS)
    def test_no_vector_spans_two_channels_or_groups_in(self, case):
        order, width = case.split("_")
        channels = GROUPS * int(width)
        lanes = 2 if order == CHANNELS_FIRST else width
        variant = f"onchip threads=32 rows=1 vector=8 lanes={lanes} steps=1"
        for height, length in [(1, 1), (1, 7), (7, 9)]:
            sizes = {"N": 2, "C": channels, "H": height, "W": length}
            spec = group_norm(order, sizes, GROUPS, affine=True, stats=True)
            inputs = {"x": repeated([sizes[dim] for dim in order], noise(math.prod(sizes.values()), seed=0))}
            inputs |= {"weight": noise(channels, seed=1), "bias": noise(channels, seed=2)}
            got = self.outputs(spec, inputs, "--variant", variant)
            for name, want in self.outputs(spec, inputs, "--device", "reference").items():
                self.assert_close(got[name].values, want.values, f"{name} at {sizes}", rtol=1e-4, atol=1e-4)


@support.needs_gpu
class FullCheckOnGpu(ValueCase):
    device = "cuda"

    @one_test_each(ORDERS_AND_WIDTHS)
    def test_both_passes_in(self, case):
        """The full check has H x W of 1, 7 and 63 too."""
        order, width = case.split("_")
        sizes = {"N": 2, "C": GROUPS * int(width), "H": 8, "W": 8}
        spec = group_norm(order, sizes, GROUPS, dtype="bf16", affine=True, stats=True, backward=True)
        self.check({"group_norm": spec}, "--max-variants", 2)
