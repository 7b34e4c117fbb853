"""The torch.compile backend: what it fuses, and that what it cannot fuse stays right."""

import functools
from unittest import mock

from python.exported import OpCase, gated, torch
from python.norms import ROTARY, layer, rms, rotary_assigned, rotary_complex, rotary_halves, rotary_pairs


class FusionCase(OpCase):
    def setUp(self):
        super().setUp()
        from fntune.tracing import backend

        self.backend = backend
        self.forget()

    def forget(self):
        torch._dynamo.reset()
        self.backend.report(clear=True)

    def compiled(self, function, **options):
        downstream = torch._dynamo.lookup_backend("aot_eager")
        backend = functools.partial(self.backend.compile_graph, downstream=downstream)
        return torch.compile(function, backend=backend, fullgraph=True, **options)

    def assert_same(self, compiled, function, *inputs):
        """In values, strides, gradients, and what is left in the inputs."""
        runs = []
        for each in compiled, function:
            leaves = [tensor.detach().clone().requires_grad_(tensor.requires_grad) for tensor in inputs]
            outputs = torch.utils._pytree.tree_leaves(each(*leaves))
            if trained := [output for output in outputs if output.requires_grad]:
                sum(output.sin().sum() for output in trained).backward()
            kinds = [(output.stride(), output.requires_grad) for output in outputs]
            runs.append((outputs, kinds, leaves, [leaf.grad for leaf in leaves]))
        self.assert_close(*runs)

    def fused_however_cut(self, function, *inputs):
        with mock.patch("fntune.tracing.fuse.check_traffic"):
            return self.fused(function, *inputs)

    def fused(self, function, *inputs, **options):
        """The specs, once it has agreed with eager PyTorch."""
        self.forget()
        self.assert_same(self.compiled(function, **options), function, *inputs)
        return [outcome.spec for outcome in self.backend.report().fused]

    def rows(self, count=1, grad=True):
        return [self.random(2, 5, 64, grad=grad) for _ in range(count)]


class Fusion(FusionCase):
    def test_through_inductor_by_name(self):
        inputs = self.gated_inputs(grad=True).values()
        self.assert_same(torch.compile(gated, backend="fntune", options={"epilogue_fusion": True}), gated, *inputs)
        self.assertRegex(str(self.backend.report()), r"(?s)fused .*2x5x256, with backward.*layer_norm.*1 fused, 0 left")

    def test_takes_the_gate_the_residual_and_the_modulation(self):
        (spec,) = self.fused(gated, *self.gated_inputs(grad=True).values())
        self.assertEqual(spec["formula"], ["y = x0 * x1 + x2", "y1 = layer_norm(y, 1e-06) * (1 + x3) + x4"])

    def test_two_norms_share_a_kernel(self):
        (spec,) = self.fused(lambda x, r: rms(r + rms(x)), *self.rows(2))
        self.assertEqual(spec["formula"], ["y = rms_norm(x1 + rms_norm(x0, 1e-06), 1e-06)"])

    def test_asks_only_for_the_gradients_that_are_needed(self):
        def function(x, residual, weight):
            return rms(updated := x + residual, weight), updated

        (spec,) = self.fused(function, *self.rows(2, grad=False), self.random(64, grad=True))
        self.assertEqual(spec["backward"], ["x2"])
        with torch.no_grad():
            (spec,) = self.fused(function, *self.rows(2), self.random(64, grad=True))
        self.assertNotIn("backward", spec)

    def test_a_step_that_needs_the_kernels_own_result_stays_outside(self):
        def function(x, residual, matrix):
            updated = x + residual
            early = updated @ matrix
            return layer(updated) * early + updated, early.cumsum(0)

        (spec,) = self.fused(function, *self.rows(2), self.random(64, 64))
        self.assertEqual(spec["formula"], ["y = x0 + x1", "y1 = layer_norm(y, 1e-05)"])

    def test_an_early_user_moves_below_the_kernel(self):
        def function(x, residual, scale):
            updated = x + residual
            early = updated.cumsum(0).sin()
            return layer(updated) * scale.cumsum(0), early

        (spec,) = self.fused(function, *self.rows(3))
        self.assertEqual(len(spec["inputs"]), 3)

    def test_never_moves_a_read_across_a_write(self):
        def between_add_and_norm(x, residual):
            updated = x + residual
            x.mul_(2)
            return layer(updated)

        def through_a_view(x, scale):
            normalized = layer(x)
            normalized[0] += 1
            return normalized * scale

        def inside_the_norm(x, other):
            scale = torch.rsqrt(x.pow(2).mean(-1, keepdim=True) + 1e-6)
            torch.nn.functional.relu(x, True)
            return x * scale

        def after_an_idle_cast(x, other):
            normalized = layer(x)
            normalized.float().add_(other)
            return normalized

        def inside_the_rotation(x, other):
            normalized = layer(x)
            negated = -normalized[..., 32:]
            normalized.mul_(other)
            return torch.cat([negated, normalized[..., :32]], -1)

        for function in between_add_and_norm, through_a_view, inside_the_norm, after_an_idle_cast, inside_the_rotation:
            with self.subTest(function.__name__):
                self.fused_however_cut(function, *self.rows(2, grad=False))

    def test_a_rotation_that_is_changed_through_its_base_stays_a_view(self):
        def stacked(x, turns):
            pairs = torch.stack([-(normalized := layer(x))[..., 1::2], normalized[..., ::2]], -1)
            return pairs.flatten(-2), pairs.mul_(2)

        def multiplied(x, turns):
            product = torch.view_as_complex(layer(x).unflatten(-1, (-1, 2))) * turns
            return torch.view_as_real(product).flatten(-2), product.mul_(2)

        for function in stacked, multiplied:
            with self.subTest(function.__name__):
                self.fused_however_cut(function, *self.rows(grad=False), torch.view_as_complex(self.random(32, 2)))

    def test_a_size_that_depends_on_the_data_leaves_the_rotation_too(self):
        def function(x, cos, sin):
            return rotary_halves(rms(x[x[..., 0] > 0]), cos, sin)

        with torch._dynamo.config.patch(capture_dynamic_output_shape_ops=True):
            self.assertEqual(self.fused(function, *self.rows(grad=False), *self.random(2, 64)), [])
        self.assertIn("depends on the data", str(self.backend.report()))

    def test_never_crosses_a_change_of_grad_mode(self):
        def function(x, scale):
            with torch.no_grad():
                frozen = x * scale
            return layer(frozen + x) * scale

        (spec,) = self.fused_however_cut(function, *self.rows(2))
        self.assertEqual(spec["formula"], ["y = layer_norm(x0 + x1, 1e-05) * x2"])

    def test_a_rotation_of_a_view_that_passes_no_gradient(self):
        def function(x):
            normalized = layer(x)
            with torch.no_grad():
                halves = normalized.unflatten(-1, (2, -1))
            return torch.cat([-halves[..., 1, :], halves[..., 0, :]], -1) + x

        self.fused_however_cut(function, *self.rows())

    def test_a_rotation_that_is_assigned_from_tables_of_higher_rank(self):
        self.fused(lambda x, cos, sin: rotary_assigned(rms(x), cos, sin), *self.rows(), *self.random(2, 1, 1, 5, 64))

    def test_a_gradient_that_comes_through_an_assignment(self):
        def function(x):
            padded = torch.zeros(2, 6, 64)
            padded[:, 1:] = x
            return layer(padded.cumsum(1))

        (spec,) = self.fused(function, *self.rows())
        self.assertEqual(spec["backward"], ["x0"])

    def test_keeps_tangents(self):
        def function(x, tangent):
            with torch.autograd.forward_ad.dual_level():
                dual = torch.autograd.forward_ad.make_dual(x, tangent)
                return torch.autograd.forward_ad.unpack_dual(layer(dual) * x).tangent

        self.assertEqual(self.fused(function, *self.rows(2, grad=False)), [])

    def test_says_why_it_left_a_norm(self):
        def overwritten(x):
            normalized = layer(x)
            normalized += 1
            return normalized

        for reason, function in {
            "more than the last dimension": lambda x: torch.nn.functional.layer_norm(x, x.shape[1:]),
            "float64": lambda x: layer(x.double()),
            "does not reduce the last dimension": lambda x: x * x.pow(2).mean(0, keepdim=True).rsqrt(),
            "changed in place": overwritten,
            "transpose_": lambda x: layer(x + 1).transpose_(0, 1),
        }.items():
            with self.subTest(reason):
                self.assertEqual(self.fused(function, *self.rows()), [])
                self.assertRegex(str(self.backend.report()), f"left .*{reason}")

    def test_a_transposed_result_keeps_its_strides(self):
        def function(x, cos, sin):
            return rotary_halves(rms(x.transpose(1, 2)), cos, sin).transpose(1, 2).view(2, 5, -1)

        (spec,) = self.fused(function, self.random(2, 5, 3, 16, grad=True), *self.random(2, 5, 16))
        self.assertEqual(spec["inputs"]["x0"], {"shape": "[B,T,H,D]", "dtype": "fp32"})

    def test_channels_last_columns(self):
        self.fused(lambda x, y: (z := x.permute(0, 2, 1) * 2, rms(z) + y[0, 0, 0]), *self.rows(2))

    def test_rotary_embeddings_join_their_norms(self):
        def across_heads(rotary, a, b, cos, sin):
            return rotary(rms(torch.cat([a, b], 1)).unflatten(-1, (4, 16)), cos, sin)

        def after_joining_tokens(rotary, a, b, cos, sin):
            return rotary(torch.cat([rms(each.unflatten(-1, (4, 16))) for each in (a, b)], 1), cos, sin)

        def transposed(rotary, a, b, cos, sin):
            heads = rms(torch.cat([a, b], 1).unflatten(-1, (4, 16))).transpose(1, 2)
            return rotary(heads, cos[:, 0], sin[:, 0])

        inputs = *self.rows(), self.random(2, 3, 64, grad=True), *self.random(2, 8, 1, 16)
        for rotary in ROTARY:
            for arrangement in across_heads, after_joining_tokens, transposed:
                with self.subTest(rotary=rotary.__name__, arrangement=arrangement.__name__):
                    specs = self.fused(functools.partial(arrangement, rotary), *inputs)
                    self.assertEqual({"rotate_" in spec["formula"][-1] for spec in specs}, {True})

    def test_rotary_embedding_by_complex_numbers(self):
        def function(x, turns):
            return rotary_complex(rms(x).unflatten(-1, (4, 16)), turns)

        (spec,) = self.fused(function, *self.rows(), torch.view_as_complex(self.random(5, 1, 8, 2)))
        self.assertIn("rotate_pairs", spec["formula"][-1])

    def test_a_failed_search_warns_and_leaves_the_chain(self):
        failure = mock.patch("fntune.tuning.tune", side_effect=RuntimeError("no variant passed"))
        with failure, self.assertWarnsRegex(UserWarning, "no variant passed"):
            self.assertEqual(self.fused(lambda x: rms(x) * 17, *self.rows()), [])

    def test_lookalikes_of_a_rotation_are_left_as_they_are(self):
        for function in (
            lambda n: torch.cat([-n[..., :32], n[..., 32:]], -1),
            lambda n: torch.cat([-n[..., 1::2], n[..., 0::2]], -1),
            lambda n: torch.cat([-n[..., 16:], n[..., :16]], -1),
            lambda n: torch.cat([-n[..., 32:], n[..., :32]], 1),
            lambda n: torch.stack([-n[..., 32:], n[..., :32]], -1).flatten(-2),
        ):
            (spec,) = self.fused_however_cut(lambda x, function=function: function(layer(x)), *self.rows())
            self.assertNotIn("rotate", str(spec))

    def test_one_compilation_serves_every_length(self):
        def function(a, b, cos, sin, eps=1e-6):
            parts = [torch.nn.functional.rms_norm(each, each.shape[-1:], eps=eps) for each in (a, b)]
            return rotary_pairs(torch.cat(parts, 1), cos, sin)

        compiled = self.compiled(function, dynamic=True)
        for first, second in (5, 7), (11, 6):
            parts = [self.random(2, tokens, 3, 16, grad=True) for tokens in (first, second)]
            self.assert_same(compiled, function, *parts, *(self.random(first + second, 1, 16) for _ in "cs"))
        report = self.backend.report()
        self.assertEqual([len(outcome.spec["outputs"]) for outcome in report.fused], [1, 1], report)

    def test_a_changing_length_or_factor_is_no_part_of_a_formula(self):
        from torch._dynamo.testing import CompileCounterWithBackend

        def function(x, factor):
            normalized = x * torch.rsqrt(x.square().sum(-1, keepdim=True) / x.shape[-1] + 1e-6)
            return normalized * factor, normalized / x.shape[1]

        def call_with_each(compiled):
            for tokens, factor in (5, 0.3), (7, 0.4), (9, 0.6), (11, 0.7):
                x = self.random(2, tokens, 64)
                self.assert_close(compiled(x, factor), function(x, factor))

        # PyTorch 2.7 itself compiles the first factor apart.
        plain = CompileCounterWithBackend("aot_eager")
        call_with_each(torch.compile(function, backend=plain, fullgraph=True, dynamic=True))
        self.forget()
        with mock.patch("fntune.tracing.fuse.check_traffic"):
            call_with_each(self.compiled(function, dynamic=True))
        self.assertIn(len(self.backend.report().fused), range(1, plain.frame_count + 1))

    def test_a_changed_eps_or_width_compiles_again(self):
        class Norm(torch.nn.Module):
            def forward(self, x):
                return x * torch.rsqrt(x.square().mean(-1, keepdim=True) + self.eps)

        norm = Norm()
        compiled = self.compiled(norm, dynamic=True)
        for norm.eps, width in (1e-6, 64), (0.5, 64), (0.5, 32):
            self.assert_same(compiled, norm, self.random(3, width))
        self.assertEqual(len(self.backend.report().fused), 3)

    def test_inside_activation_checkpointing(self):
        def function(x, weight):
            return torch.utils.checkpoint.checkpoint(rms, x, weight, use_reentrant=False)

        self.assertEqual(len(self.fused(function, *self.rows(), self.random(64, grad=True))), 1)

    def test_under_autocast(self):
        def function(x, matrix):
            with torch.autocast("cpu"):
                return layer((x @ matrix) + x) * 2

        self.forget()
        inputs = *self.rows(), self.random(64, 64)
        self.assert_close(self.compiled(function)(*inputs), function(*inputs))
        self.assertEqual(len(self.backend.report().fused), 1)
