"""Exported ops whose rows are not the last dimension."""

import support
from python.exported import OpCase, torch

GROUP = {
    "name": "group",
    "shape": "[N,C,H,W]",
    "sizes": {"N": 2, "C": 12, "H": 4, "W": 6},
    "dtype": "fp32",
    "norm": "group",
    "groups": 4,
    "affine": True,
    "activation": "silu",
    "free": "[H,W]",
    "backward": True,
}
ACROSS_CHANNELS = {
    "name": "across_channels",
    "shape": "[N,C,H,W]",
    "sizes": {"N": 2, "C": 12, "H": 4, "W": 6},
    "dtype": "fp32",
    "over": "[C]",
    "inputs": {"x": True, "gamma": "[C]", "mask": "[N,H,W]"},
    "formula": ["length = sqrt(sum(x ** 2))", "y = x / length * gamma * mask + index(C) / W"],
    "outputs": {"y": True, "length": True},
    "backward": True,
}


def group(x, weight, bias):
    return (torch.nn.functional.silu(torch.nn.functional.group_norm(x, 4, weight, bias)),)


def group_channels_last(x, weight, bias):
    return (group(x.permute(0, 3, 1, 2), weight, bias)[0].permute(0, 2, 3, 1),)


def across_channels(x, gamma, mask):
    length = x.norm(dim=1, keepdim=True)
    channel = torch.arange(x.size(1), device=x.device)[:, None, None]
    return x / length * gamma.reshape(-1, 1, 1) * mask[:, None] + channel / x.size(3), length


@support.on_each_device
class Spatial(OpCase):
    def inputs(self, *shape, grad=True):
        return {"x": self.random(*shape, grad=grad)} | {name: self.random(12, grad=grad) for name in ("weight", "bias")}

    def test_a_group_norm_takes_any_free_sizes_in_either_order(self):
        first, last = self.op(GROUP), self.op(GROUP, shape="[N,H,W,C]")
        for batch, height, width in (2, 4, 6), (1, 1, 1), (3, 7, 9), (0, 2, 2):
            with self.subTest((batch, height, width)):
                self.assert_agrees(first, group, self.inputs(batch, 12, height, width, grad=batch > 0))
                self.assert_agrees(last, group_channels_last, self.inputs(batch, height, width, 12, grad=batch > 0))
        strided = self.random(2, 5, 3, 12, grad=True).permute(0, 3, 1, 2)
        self.assert_agrees(first, group, self.inputs(1) | {"x": strided})

    def test_statistics_have_a_value_for_each_run_and_allow_a_second_derivative(self):
        op, inputs = self.op(GROUP, stats=True), self.inputs(2, 12, 3, 5)
        _, mean, rstd = op(**inputs)
        variance, wanted = torch.var_mean(inputs["x"].reshape(2, 4, -1, 1), 2, correction=0, keepdim=True)
        self.assert_close((mean, rstd), (wanted, torch.rsqrt(variance + 1e-5)))

        def of_penalty(function):
            (first,) = torch.autograd.grad(function(**inputs)[0].sin().sum(), inputs["x"], create_graph=True)
            return torch.autograd.grad(first.square().mean(), list(inputs.values()))

        self.assert_close(of_penalty(op), of_penalty(group))
        self.assert_agrees(lambda **given: op(**given)[:1], group, inputs)

    def test_operands_over_part_of_a_row_and_over_none_of_it(self):
        op = self.op(ACROSS_CHANNELS)
        for gamma in (12,), (12, 1, 1):
            shapes = {"x": (3, 12, 2, 5), "gamma": gamma, "mask": (3, 2, 5)}
            inputs = {name: self.random(*shape, grad=True) for name, shape in shapes.items()}
            self.assert_agrees(op, across_channels, inputs)

    def test_errors_name_the_size(self):
        free, fixed = self.op(GROUP), self.op(GROUP, free=None)
        with self.assertRaisesRegex(ValueError, "x has H=0, but a row of group cannot be empty"):
            free(**self.inputs(2, 12, 0, 3))
        with self.assertRaisesRegex(ValueError, "x has C=8, but group was tuned for C=12"):
            free(self.random(2, 8, 3, 3), self.random(8), self.random(8))
        with self.assertRaisesRegex(ValueError, "x has C=12, H=6, W=4, but group was tuned for C=12, H=4, W=6"):
            fixed(**self.inputs(2, 12, 6, 4))

    def test_check_tells_the_groups_apart(self):
        op = self.op(GROUP)
        op.check(group)
        with self.assertRaisesRegex(AssertionError, "output 0 differs"):
            op.check(lambda x, weight, bias: torch.nn.functional.group_norm(x, 2, weight, bias))

    def test_compiled_once_for_all_resolutions(self):
        torch._dynamo.reset()
        op = self.op(GROUP, shape="[N,H,W,C]")
        compiled = torch.compile(lambda **given: op(**given), fullgraph=True, dynamic=True)
        self.assert_agrees(compiled, group_channels_last, self.inputs(2, 3, 5, 12))
        with torch.compiler.set_stance("fail_on_recompile"):
            self.assert_agrees(compiled, group_channels_last, self.inputs(3, 7, 4, 12))
