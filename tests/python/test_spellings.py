"""Chains as models spell them: each is fused whole, or left to Inductor with the reason."""

import functools
import random

from python.exported import torch
from python.norms import ROTARY, layer, rms, rotary_halves
from python.test_fusion import FusionCase

F = torch and torch.nn.functional
# What may stay in the graph beside a kernel, since it moves no bytes.
VIEWS = {"reshape", "view", "permute", "transpose", "getitem", "size", "unsqueeze", "squeeze", "flatten", "unflatten"}


class SpellingCase(FusionCase):
    def assert_whole(self, function, *inputs, **options):
        """One kernel does it all. Returns its spec."""
        graphs = []

        def downstream(module, examples):
            graphs.append(module.graph)
            return torch._dynamo.lookup_backend("aot_eager")(module, examples)

        self.forget()
        backend = functools.partial(self.backend.compile_graph, downstream=downstream)
        self.assert_same(torch.compile(function, backend=backend, fullgraph=True, **options), function, *inputs)
        report = self.backend.report()
        self.assertEqual((len(report.fused), report.left), (1, []), report)
        full = [
            getattr(node.target, "__name__", node.target)
            for node in graphs[0].nodes
            if node.op.startswith("call")
            and isinstance(value := node.meta.get("example_value"), torch.Tensor)
            and value.numel() == inputs[0].numel()
        ]
        self.assertEqual(set(full) - VIEWS, set(), graphs[0])
        return report[0].spec

    def assert_left(self, reason, function, *inputs):
        self.assertEqual(self.fused(function, *inputs), [])
        self.assertRegex(str(self.backend.report()), f"left .*{reason}")


class Whole(SpellingCase):
    def test_groups_of_a_row(self):
        def by_view(x, gate, weight):
            h = x * F.silu(gate)
            return weight * rms(h.view(*h.shape[:-1], 4, -1)).view(h.shape)

        def gated_after(x, gate, weight):
            return layer(x.unflatten(-1, (-1, 16))).flatten(-2) * weight * gate.sigmoid()

        def viewed_twice(x, gate, weight):
            variance = (x + gate).reshape(2, 5, 4, 16).square().mean(-1, keepdim=True)
            return ((x + gate).reshape(2, 5, 4, 16) * (variance + 1e-5).rsqrt()).reshape_as(x) * weight

        for function in by_view, gated_after, viewed_twice:
            for dynamic in False, True:
                with self.subTest(function.__name__, dynamic=dynamic):
                    spec = self.assert_whole(function, *self.rows(2), self.random(64, grad=True), dynamic=dynamic)
                    self.assertEqual(spec["sizes"]["D"], 16)

    def test_rows_flattened_for_the_norm(self):
        def function(x, residual, gate):
            updated = x + residual
            return rms(updated.view(-1, 64)).view_as(updated) * gate, updated

        self.assert_whole(function, *self.rows(3))

    def test_a_norm_across_heads_and_then_a_rotation_of_each(self):
        def function(rotary, x, cos, sin):
            return rotary(rms(x).view(2, 5, -1, 16).transpose(1, 2), cos, sin)

        for rotary in rotary_halves, ROTARY[1]:
            self.assert_whole(functools.partial(function, rotary), *self.rows(), *self.random(2, 2, 1, 5, 16))

    def test_heads_whose_width_dynamo_made_symbolic(self):
        def function(x, cos, sin, width):
            return ROTARY[1](rms(x.unflatten(-1, (-1, width))), cos, sin)

        inputs = *self.rows(), *self.random(2, 5, 1, 16)
        self.assert_same(
            functools.partial(self.compiled(function, dynamic=True), width=16),
            functools.partial(function, width=16),
            *inputs,
        )
        self.assertRegex(str(self.backend.report()), "(?s)rotate_pairs.*1 fused, 0 left")

    def test_a_divided_length_that_ends_up_last_stays_free(self):
        def function(x):
            return layer(x[:, ::2]).transpose(1, 2)

        compiled = self.compiled(function, dynamic=True)
        for tokens in 10, 14, 18:
            self.assert_same(compiled, function, self.random(3, tokens, 64))
        self.assertEqual(len(self.backend.report()), 1)

    def test_partial_rotations(self):
        def leading(rotary, x, cos, sin):
            q = rms(x.unflatten(-1, (2, 32))).transpose(1, 2)
            return torch.cat((rotary(q[..., :8], cos, sin), q[..., 8:]), -1)

        def trailing(rotary, x, cos, sin):
            kept, turned = rms(x.unflatten(-1, (2, 32))).transpose(1, 2).split([24, 8], -1)
            return torch.cat([kept, rotary(turned, cos, sin)], dim=3)

        def across_heads(rotary, x, cos, sin):
            q = rms(x).unflatten(-1, (4, 16))
            return torch.cat((rotary(q[..., :8], cos[:, None], sin[:, None]), q[..., 8:]), -1)

        for arrangement in leading, trailing, across_heads:
            for rotary in ROTARY[0], ROTARY[1], ROTARY[3]:
                with self.subTest(arrangement.__name__, rotary=rotary.__name__):
                    self.assert_whole(functools.partial(arrangement, rotary), *self.rows(), *self.random(2, 5, 8))

    def test_calls_with_no_effect(self):
        def function(x, gate):
            h = F.dropout(torch.nn.Identity()(x)[...].view(x.shape), 0.5, training=False)
            normalized = rms(h)
            torch._assert(gate.shape[-1] == 64, "width")
            return normalized.contiguous().to(x.device).clone() * torch.nn.SiLU()(gate[:, :].expand_as(x))

        self.assert_whole(function, *self.rows(2))

    def test_spreads_of_every_spelling(self):
        def centred_twice(x):
            mean = x.mean(-1, keepdim=True)
            return (x - mean) / ((x - mean).pow(2).mean(-1, keepdim=True) + 1e-7).sqrt()

        def by_both(x):
            variance, mean = torch.var_mean(x, -1, keepdim=True, correction=0)
            return (x - mean) * torch.rsqrt(variance + 1e-5)

        for index, function in enumerate(
            [
                centred_twice,
                by_both,
                lambda x: F.normalize(x, dim=-1),
                lambda x: F.normalize(x, p=1, dim=2) * 8,
                lambda x: x / x.norm(dim=-1, keepdim=True).clamp(min=1e-6),
                lambda x: x / (torch.linalg.vector_norm(x, 2, -1, keepdim=True) + 1e-3).expand_as(x),
                lambda x: (x - x.mean(-1, keepdim=True)) / (x.std(-1, keepdim=True) + 1e-6),
                lambda x: x * torch.rsqrt((x * x).mean(-1) + 1e-6).unsqueeze(-1),
                lambda x: x * torch.rsqrt(x.square().sum(dim=-1) + 1e-6)[..., None],
            ]
        ):
            with self.subTest(index):
                self.assert_whole(function, *self.rows())

    def test_a_row_of_zeros_has_pytorchs_gradient(self):
        x = self.random(3, 64)
        x[1] = 0
        self.assert_whole(lambda x: F.normalize(x, dim=-1, eps=0.5), x.requires_grad_())

    def test_the_first_keys_of_a_cache_are_stored_in_its_order(self):
        def function(x, empty):
            return torch.cat([empty, rms(x.unflatten(-1, (4, 16))).transpose(1, 2)], -2)

        self.assertEqual(
            list(self.assert_whole(function, *self.rows(), self.random(0))["sizes"].values()), [2, 4, 5, 16]
        )

    def test_only_the_rows_that_are_used_are_computed(self):
        spec = self.assert_whole(
            lambda x, residual, gate: rms(x * gate + residual)[:, -1:] * 2, *self.rows(2), self.random(2, 1, 64)
        )
        self.assertEqual(list(spec["sizes"].values()), [2, 1, 64])

    def test_slices_that_are_joined_again(self):
        def function(order, x, residual):
            parts = (x + residual).split([2, 3], 1)
            return layer(torch.cat([parts[index] for index in order], 1))

        self.assert_whole(functools.partial(function, (0, 1)), *self.rows(2))
        (spec,) = self.fused(functools.partial(function, (1, 0)), *self.rows(2))
        self.assertEqual(len(spec["inputs"]), 1)

    def test_a_trained_bias_of_the_product_ahead_joins_the_chain(self):
        def function(x, residual, matrix, bias):
            return layer(F.linear(x, matrix, bias=bias) + residual)

        for is_trained in True, False:
            (spec,) = self.fused(function, *self.rows(2), self.random(64, 64) / 8, self.random(64, grad=is_trained))
            self.assertEqual(len(spec["inputs"]), 2 + is_trained)

    def test_two_branches_of_one_sum(self):
        self.assert_whole(lambda x, residual: (layer(h := x + residual), F.rms_norm(h, (64,))), *self.rows(2))

    def test_random_views_between_random_steps(self):
        views = [
            lambda x: x.transpose(0, 1),
            lambda x: x.unflatten(-1, (2, -1)),
            lambda x: x.flatten(-2),
            lambda x: x.flatten(0, 1),
            lambda x: x.unsqueeze(1),
            lambda x: x.contiguous(),
            lambda x: x.movedim(-1, 1),
            lambda x: x[:, 1:],
        ]
        for seed in range(24):
            draw = random.Random(seed)
            inputs, steps, x = self.rows(), [], self.random(2, 5, 64)
            for _ in range(5):
                view = draw.choice(
                    [each for each in views if x.ndim > 2 and min(x.shape[1], x.shape[-1]) > 1 and x.shape[-1] % 2 == 0]
                    or views[5:6]
                )
                x = view(x)
                shape = [draw.choice([size, size, 1]) for size in x.shape][draw.randrange(x.ndim) :]
                inputs.append(self.random(*shape, grad=draw.random() < 0.5))
                steps.append((view, draw.choice([torch.add, torch.mul])))
            norm, place = draw.choice([rms, layer]), draw.randrange(4)

            def function(x, *operands, steps=steps, norm=norm, place=place):
                for index, ((view, step), operand) in enumerate(zip(steps, operands, strict=True)):
                    x = step(view(norm(x) if index == place else x), operand)
                return x / 8

            with self.subTest(seed):
                self.fused_however_cut(function, *inputs)
                self.assertEqual(len(self.backend.report()), 1)


class Left(SpellingCase):
    def test_a_cut_that_would_move_more_bytes(self):
        def in_place(x, y):
            normalized = rms(x)
            normalized *= y
            return normalized

        for reason, function in {
            "ahead of it, cannot express elu": lambda x, y: rms(F.elu(x) + y),
            "ahead of it, cannot express atan": lambda x, y: rms(x) * y.atan(),
            "after it, cannot express mish": lambda x, y: F.mish(layer(x + y)),
            "after it, cannot express cosh": lambda x, y: layer(x + y).view(10, 8, 8).cosh(),
            "after it, cannot express (imul|mul_)": in_place,
            "side by side": lambda x, y: layer(x.transpose(1, 2)),
            "convolution's bias": lambda x, y: layer(F.conv1d(x, y[:, :, :1], y[:, 0, 0])),
        }.items():
            with self.subTest(reason):
                self.assert_left(reason, function, *self.rows(2, grad=False))

    def test_a_neighbour_that_inductor_could_not_fuse_either_is_no_cut(self):
        def function(x, residual, matrix):
            updated = x @ matrix + residual
            return (updated.float().atan() + rms(updated) @ matrix).cumsum(-1)

        self.assertEqual(len(self.fused(function, *self.rows(2, grad=False), self.random(64, 64) / 8)), 1)


class Reporting(SpellingCase):
    def test_every_norm_is_listed_under_the_name_that_its_model_has_for_it(self):
        nn = torch.nn

        class Broken(nn.Module):
            def __init__(self):
                super().__init__()
                self.parts = nn.ModuleDict({"first": nn.LayerNorm(64), "second": nn.GroupNorm(1, 5)})

            def forward(self, x):
                x = self.parts["first"](x)
                torch._dynamo.graph_break()
                return self.parts["second"](x)

        class Model(nn.Module):
            def __init__(self):
                super().__init__()
                self.blocks = nn.ModuleList(
                    [Broken(), nn.Sequential(nn.InstanceNorm1d(5, track_running_stats=True), nn.BatchNorm1d(5))]
                )

            def forward(self, x):
                return self.blocks[1](self.blocks[0](x)).square().mean()

        backend = functools.partial(self.backend.compile_graph, downstream=torch._dynamo.lookup_backend("eager"))
        self.forget()
        torch.compile(Model(), backend=backend)(*self.rows())
        report = self.backend.report()
        self.assertEqual(
            [each.modules for each in report.fused], [("blocks.0.parts.first",), ("blocks.0.parts.second",)]
        )
        self.assertEqual([each.modules for each in report.left], [("blocks.1.0",), ("blocks.1.1",)])
        self.assertIn("left  blocks.1.0: instance_norm has running statistics", str(report))
