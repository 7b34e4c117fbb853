"""GroupNorm, InstanceNorm and norms across channels: in the backend, in from_torch and in replace."""

import copy
import functools
import re
from unittest import mock

import support
from python.exported import torch
from python.test_fusion import FusionCase

CHANNELS, GROUPS = 8, 2
F = torch and torch.nn.functional


def across_channels(x):
    centred = x - x.mean(1, keepdim=True)
    return centred / torch.sqrt(centred.pow(2).mean(1, keepdim=True) + 1e-6)


def channels_last(x):
    return x.contiguous(memory_format=torch.channels_last)


def kept_channels_last(function):
    """PyTorch's own InstanceNorm gives channels first, whatever it gets."""
    return lambda x: channels_last(function(x))


class SpatialCase(FusionCase):
    def setUp(self):
        super().setUp()
        # TF32 would round the convolutions far more than anything that is being compared.
        self.addCleanup(setattr, torch.backends.cudnn, "allow_tf32", torch.backends.cudnn.allow_tf32)
        torch.backends.cudnn.allow_tf32 = False

    def image(self, *pixels, batch=2, grad=False):
        return self.random(batch, CHANNELS, *(pixels or (5, 6)), grad=grad)

    def vector(self, grad=False):
        return self.random(CHANNELS, grad=grad)

    def convolution(self, rank=2, **options):
        kind = torch.nn.Conv2d if rank == 2 else torch.nn.Conv3d
        return (
            kind(CHANNELS, CHANNELS, **({"kernel_size": 3, "padding": 1} | options))
            .to(self.where)
            .requires_grad_(False)
        )

    def assert_close(self, got, wanted):
        torch.testing.assert_close(got, wanted, rtol=1e-3, atol=1e-3)


class Chains(SpatialCase):
    def test_a_group_norm_takes_the_time_embedding_the_modulation_and_the_activation(self):
        def function(x, time, weight, bias, scale):
            return F.silu(F.group_norm(x + time[:, :, None, None], GROUPS, weight, bias) * (1 + scale))

        inputs = self.image(grad=True), self.random(2, CHANNELS, grad=True), self.vector(True), self.vector(True)
        (spec,) = self.fused(function, *inputs, self.random(2, CHANNELS, 1, 1, grad=True))
        self.assertEqual([spec[key] for key in ("shape", "over", "free")], ["[N,C,H,W]", "[C/2,H,W]", "[H,W]"])
        self.assertIn("silu((layer_norm(t0, 1e-05) * x2 + x3) * (1 + x4))", "\n".join(spec["formula"]))

        from fntune.family import Search, family_of

        backward = family_of(spec, Search.asked_for()).op.description.passes[1]
        self.assertLessEqual({"mean", "rstd"}, {operand.name for operand in backward.operands})

    def test_each_kind_of_row_in_each_order(self):
        def unbiased(x):
            deviation, mean = torch.std_mean(x, (2, 3), keepdim=True)
            return (x - mean) / deviation

        for function, first, last in (
            (lambda x: F.normalize(x, dim=1), "[C]", None),
            (across_channels, "[C]", None),
            (lambda x: F.instance_norm(x).relu(), "[H,W]", "[H,W]"),
            (unbiased, "[H,W]", "[H,W]"),
        ):
            with self.subTest(function.__name__):
                (spec,) = self.fused(function, self.image(grad=True))
                self.assertEqual((spec["shape"], spec["over"]), ("[N,C,H,W]", first))
                (spec,) = self.fused(kept_channels_last(function), channels_last(self.image(grad=True)))
                self.assertEqual((spec["shape"], spec.get("over")), ("[N,H,W,C]" if last else "[B,T,H,D]", last))

    def test_a_residual_and_the_biases_join_the_next_norm_between_convolutions(self):
        first, second, third = (self.convolution() for _ in range(3))

        def function(x):
            x = first(x)
            x = (x + second(F.silu(F.group_norm(x, GROUPS)))) / 1.0
            return third(F.group_norm(x, GROUPS)) + x

        specs = self.fused(function, self.image())
        self.assertEqual({spec["shape"] for spec in specs}, {"[N,H,W,C]"})
        self.assertEqual(specs[0]["formula"], ["y = silu(layer_norm(x0 + x1, 1e-05))"])
        self.assertEqual(specs[1]["formula"], ["y = x0 + x1 + (x2 + x3)", "y1 = layer_norm(y, 1e-05)"])
        self.assertEqual(len(self.fused(function, self.image(grad=True))), 2)

    def test_a_pooled_norm_reads_no_more_than_two_full_terms(self):
        (spec,) = self.fused(lambda a, b, c: F.group_norm(a + b + c, GROUPS), *(self.image() for _ in "abc"))
        self.assertEqual(spec["formula"], ["y = layer_norm(x0 + x1, 1e-05)"])

    def test_only_the_statistics_where_the_order_changes_or_the_chain_is_cut(self):
        convolution = self.convolution()
        for function in (
            lambda x, w, b: convolution(F.silu(F.group_norm(x, GROUPS, w, b))),
            lambda x, w, b: F.group_norm(convolution(x), GROUPS, w, b),
            lambda x, w, b: F.mish(F.instance_norm(x, weight=w, bias=b)),
        ):
            (spec,) = self.fused(function, self.image(), self.vector(), self.vector())
            self.assertEqual(list(spec["outputs"]), ["mean", "rstd"])

    def test_one_kernel_serves_every_resolution_and_factor(self):
        first, second = self.convolution(), self.convolution()

        def function(x, factor):
            return second(F.group_norm(first(x) / factor, GROUPS))

        compiled = self.compiled(function, dynamic=True)
        for x in self.image(5, 6), self.image(9, 4, batch=3):
            self.assert_close(compiled(x, 1.5), function(x, 1.5))
        (outcome,) = self.backend.report()
        self.assertEqual(outcome.spec["formula"], ["y = layer_norm((x0 + x1) / x2, 1e-05)"])
        # PyTorch 2.7 compiles again here, to the same kernel.
        self.assert_close(compiled(x, 2.5), function(x, 2.5))
        self.assertEqual({each.spec["name"] for each in self.backend.report()}, {outcome.spec["name"]})

    def test_uneven_padding_and_what_turns_the_conversion_off(self):
        first, second = self.convolution(), self.convolution(padding=0)

        def function(x):
            return second(F.pad(F.normalize(first(x), dim=1), (1, 1, 2, 0)))

        self.assertEqual([spec["shape"] for spec in self.fused(function, self.image(grad=True))], ["[B,T,H,D]"])
        with torch._inductor.config.patch(layout_optimization=False):
            self.assertEqual([spec["shape"] for spec in self.fused(function, self.image())], ["[N,C,H,W]"])
        first = self.convolution(groups=2, kernel_size=5, padding=2)
        self.assertEqual([spec["shape"] for spec in self.fused(function, self.image())], ["[N,C,H,W]"])

    def test_says_why_it_left_one(self):
        for reason, function in {
            "gaps in memory": lambda x: F.group_norm(x[:, :, ::2], GROUPS),
            "group_norm: its result is torch.float64": lambda x: F.group_norm(x.double(), GROUPS),
            "after it, cannot express mish": lambda x: F.mish(F.normalize(x, dim=1)),
        }.items():
            with self.subTest(reason):
                self.assertEqual(self.fused(function, self.image()), [])
                self.assertRegex(str(self.backend.report()), f"left .*{reason}")

    def test_a_matrix_norm_is_not_taken_for_a_vectors(self):
        def divided(norm, order):
            return lambda x: x / norm(x, order, dim=(2, 3), keepdim=True)

        for order, count in (1, 0), (2, 0), (None, 1), ("fro", 1):
            self.assertEqual(len(self.fused(divided(torch.linalg.norm, order), self.image())), count, order)
        self.assertEqual(len(self.fused(divided(torch.linalg.vector_norm, 1), self.image())), 1)

    def test_a_graph_that_inductor_fails_on_once_rewritten_is_compiled_as_it_was(self):
        from torch._inductor.exc import InductorError

        def downstream(module, inputs):
            if "fntune" in module.code:
                raise InductorError(ArithmeticError("strides"), None)
            return module

        first, x = self.convolution(), self.image()
        backend = functools.partial(self.backend.compile_graph, downstream=downstream)
        with self.assertWarnsRegex(UserWarning, "Inductor failed on the rewritten graph"):
            got = torch.compile(lambda x: F.group_norm(first(x), GROUPS), backend=backend)(x)
        self.assert_close(got, F.group_norm(first(x), GROUPS))
        self.assertEqual((len(self.backend.report().fused), len(self.backend.report().left)), (0, 1))

    def test_views_writes_and_results_are_as_in_eager_mode(self):
        first, second = self.convolution(), self.convolution()

        def normalized(x):
            return second(F.group_norm(first(x), GROUPS))

        def written_through_a_view(x):
            y = normalized(x)
            y.view(2, -1)[:, :7] = 0
            return y

        def copy_is_written(x):
            y = normalized(x)
            return y.permute(0, 2, 3, 1).contiguous().mul_(2).sum(0), y.sum(0)

        def returns_a_view_of_its_result(x):
            y = normalized(x)
            return y, y.view(2, -1), y[:, 1::2]

        for function in (
            written_through_a_view,
            copy_is_written,
            returns_a_view_of_its_result,
            lambda x: normalized(x).view(2, -1).cumsum(1),
            lambda x: normalized(x).as_strided((3, 3), (7, 1)) * 2,
            lambda x: torch.cat([normalized(x).relu_(), x], 1),
        ):
            with self.subTest(function.__name__):
                self.assertEqual(len(self.fused(function, self.image())), 1)


@support.on_each_device
class NothingIsCopied(SpatialCase):
    def launches(self, function, *inputs, backend="fntune"):
        """In Inductor's code, once that has agreed with eager PyTorch: the norms, the convolutions and the rest."""
        from torch._inductor.utils import run_and_get_code

        torch._dynamo.reset()
        with torch._functorch.config.patch(enable_autograd_cache=False):
            got, (code,) = run_and_get_code(torch.compile(function, backend=backend, fullgraph=True), *inputs)
        self.assert_close(got, function(*inputs))
        calls = re.findall(r"^ +(?:\w+ = )?((?:fntune_|cpp_|triton_|extern_kernels\.conv)[\w.]+)\((.*)", code, re.M)
        kinds = {"fntune": "norm", "extern": "convolution"}
        return [(kinds.get(name[:6], "other"), re.findall(r"buf\d+", rest)) for name, rest in calls], code

    def test_between_a_convolution_a_group_norm_and_a_convolution(self):
        norm = torch.nn.GroupNorm(GROUPS, CHANNELS).to(self.where).requires_grad_(False)
        model = torch.nn.Sequential(self.convolution(), norm, torch.nn.SiLU(), self.convolution())
        # With weights that need no copy either, no other kernel lies between the three.
        launches, code = self.launches(model.to(memory_format=torch.channels_last), self.image(16, 12))
        self.assertIn("convolution norm convolution", " ".join(kind for kind, _ in launches), code)
        self.assertEqual(self.backend.report()[0].spec["shape"], "[N,H,W,C]")

    def test_at_dynamic_sizes_that_a_convolution_has_cut_down(self):
        first, second = self.convolution(padding=0), self.convolution()

        def function(x):
            return second(F.silu(F.group_norm(first(x), GROUPS)))

        compiled = torch.compile(function, backend="fntune", dynamic=True)
        for x in self.image(9, 11), self.image(12, 7, batch=3):
            self.assert_same(compiled, function, x)
        self.assertEqual((len(self.backend.report().fused), self.backend.report().left), (1, []))

    def test_with_weights_that_are_channels_first(self):
        first, second = self.convolution(), self.convolution()
        launches, code = self.launches(lambda x: second(F.group_norm(first(x), GROUPS)), self.image(16, 12))
        ((read, written),) = [buffers for kind, buffers in launches if kind == "norm"]
        self.assertRegex(code, rf"{read} = extern_kernels\.convolution")
        self.assertEqual([buffers[0] for kind, buffers in launches if kind == "convolution"][1], written, code)

    def test_a_causal_convolution_gets_the_norm_written_into_its_padded_input(self):
        first, second = self.convolution(3), self.convolution(3, padding=0)

        def function(x, cache):
            y = F.silu(F.normalize(first(x), dim=1))
            kept = y[:, :, -2:].clone()
            return second(F.pad(torch.cat([cache, y], 2), (1, 1, 1, 1, 0, 0))), kept

        # The CPU's convolution works channels last only for a batch.
        launches, code = self.launches(function, self.image(3, 4, 6), self.image(2, 4, 6))
        ((_, written),) = [buffers for kind, buffers in launches if kind == "norm"]
        joined = [buffers[0] for kind, buffers in launches if kind == "convolution"][1]
        self.assertRegex(code, rf"{written} = reinterpret_tensor\({joined},")


@support.needs_gpu
class Profiled(SpatialCase):
    device = "cuda"

    def test_no_kernel_runs_that_inductor_alone_does_not_need(self):
        def kernels(backend):
            compiled = torch.compile(model, backend=backend)
            compiled(x)
            with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
                compiled(x)
                torch.cuda.synchronize()
            names = [event.name for event in profile.events() if event.device_type.name == "CUDA"]
            return [name for name in names if re.search("triton_poi|nchwToNhwc|nhwcToNchw|elementwise", name)]

        nn, width = torch.nn, 64
        model = nn.Sequential(nn.Conv2d(width, width, 3), nn.GroupNorm(32, width), nn.Conv2d(width, width, 3))
        model = model.to("cuda", torch.bfloat16).requires_grad_(False)
        x = self.random(2, width, 64, 64, dtype=torch.bfloat16)
        theirs, ours = kernels("inductor"), kernels("fntune")
        # One of Inductor's element-wise kernels is the norm's last step.
        self.assertLess(len(ours), len(theirs), (ours, theirs))


@support.on_each_device
class Eager(SpatialCase):
    def setUp(self):
        super().setUp()
        patcher = mock.patch.dict("os.environ", FNTUNE_DB=str(self.folder / "ops.db"), FNTUNE_SEARCH="none")
        patcher.start()
        self.addCleanup(patcher.stop)

    def test_from_torch_works_in_its_examples_order_at_any_resolution(self):
        import fntune

        def function(x, time, weight, bias):
            return F.silu(F.group_norm(x + time, GROUPS, weight, bias))

        small = self.random(2, CHANNELS, 1, 1), self.vector(), self.vector()
        for order, shape in (torch.contiguous_format, "[N,C,H,W]"), (torch.channels_last, "[N,H,W,C]"):
            op = fntune.from_torch(function, self.image().to(memory_format=order), *small)
            self.assertEqual(op.spec["shape"], shape)
            x = self.image(7, 3).to(memory_format=order)
            self.assert_close(op(x, *small), function(x, *small))
            self.assertTrue(op(x, *small).is_contiguous(memory_format=order))

    def test_a_size_that_comes_with_each_call_never_becomes_a_constant(self):
        import fntune

        def across_pixels(x):
            return x * torch.rsqrt(x.pow(2).mean((2, 3), keepdim=True) + 1e-6)

        for function in (
            lambda x: across_pixels(x) * x.shape[-1] ** -0.5,
            lambda x: across_channels(x) * x.shape[-1] ** -0.5,
        ):
            self.assertRaisesRegex(
                ValueError, "may change from call to call", fntune.from_torch, function, self.image()
            )
        op = fntune.from_torch(lambda x: F.group_norm(x, GROUPS, eps=1 / x.shape[-1]), self.image(5, 6))
        op(self.image(3, 6))
        self.assertRaisesRegex(ValueError, "traced for a size from 6 to 6", op, self.image(5, 7))
        op, x = fntune.from_torch(lambda x: across_channels(x) * x.shape[1] ** -0.5, self.image()), self.image(3, 4)
        self.assert_close(op(x), across_channels(x) * CHANNELS**-0.5)
        self.assertRaises(ValueError, op, self.random(2, 2 * CHANNELS, 3, 4))

    def test_replace_takes_pytorchs_norms_and_traces_those_across_channels(self):
        import fntune

        nn = torch.nn

        class ChannelNorm(nn.Module):
            def __init__(self):
                super().__init__()
                self.gamma = nn.Parameter(torch.randn(CHANNELS, 1, 1))

            def forward(self, x):
                return across_channels(x) * self.gamma

        norms = nn.GroupNorm(GROUPS, CHANNELS), nn.InstanceNorm2d(CHANNELS, affine=True), ChannelNorm()
        left = nn.InstanceNorm2d(CHANNELS, track_running_stats=True), nn.BatchNorm2d(CHANNELS)
        original = nn.ModuleList([*norms, *left]).to(self.where)
        for parameter in original.parameters():
            nn.init.normal_(parameter)
        self.assertEqual(fntune.replace(copy.deepcopy(original)), ["0", "1"])
        self.assertEqual(fntune.replace(model := copy.deepcopy(original), trace=True), ["0", "1", "2"])
        for norm in model[:3]:
            output = norm(self.image())  # its grad_fn has a name only while it lives
            self.assertIn("fntune", type(output.grad_fn).__name__)
        self.assertIn("left  3: it has running statistics", str(fntune.report(clear=True)))

        def with_penalty(norm, x):
            y = norm(x)
            (first,) = torch.autograd.grad(y.sin().sum(), x, create_graph=True)
            return y, y.stride(), torch.autograd.grad(first.square().mean() + y.cos().sum(), [x, *norm.parameters()])

        for x in self.image(grad=True), self.image(3, 9, batch=3, grad=True).to(memory_format=torch.channels_last):
            for ours, theirs in zip(model[:3], original, strict=False):
                self.assert_close(with_penalty(ours, x), with_penalty(theirs, x))
        self.assertEqual(list(fntune.report()), [])
