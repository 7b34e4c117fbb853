"""from_torch, and op.check."""

import functools

import support
from python.exported import ADD_RMS, OpCase, add_rms, gated, torch
from python.norms import ROTARY, layer, rms, rotary_complex


class TracingCase(OpCase):
    def trace(self, function, *examples, **options):
        import fntune

        return fntune.from_torch(function, *examples, db=self.folder / "ops.db", max_variants=2, **options)

    def formula(self, function, *examples):
        return self.trace(function, *examples).spec["formula"]


@support.on_each_device
class TracedOps(TracingCase):
    def test_is_called_like_the_function_at_any_length(self):
        op = self.trace(gated, *self.gated_inputs(batch=1).values())
        self.assertEqual(op.spec["inputs"]["gate"], {"shape": "[B,1,D]", "dtype": "fp32"})
        self.assert_agrees(op, gated, self.gated_inputs(batch=3, tokens=7, grad=True))
        with self.assertRaisesRegex(TypeError, "takes x, residual, gate, scale, shift"):
            op(self.random(1, 2, 256))

    def test_keeps_explicit_casts(self):
        x, weight = self.random(4, 256, dtype=torch.bfloat16), self.random(256, dtype=torch.bfloat16)
        self.assertEqual(self.formula(rms, x, weight), ["y = bf16(weight * bf16(rms_norm(x, 1e-06)))"])


class Formulas(TracingCase):
    def test_hand_written_layer_norms(self):
        def by_variance(x):
            return (x - x.mean(-1, keepdim=True)) / torch.sqrt(x.var(-1, keepdim=True, unbiased=False) + 1e-5)

        def by_squares(x):
            centred = x - x.mean(dim=1, keepdim=True)
            return (1e-5 + (centred * centred).mean(-1, True)) ** -0.5 * centred

        for function in by_variance, by_squares, layer:
            self.assertEqual(self.formula(function, self.random(3, 64)), ["y = layer_norm(x, 1e-05)"])

    def test_every_step_agrees_with_pytorch(self):
        functional = torch.nn.functional

        def smooth(a, b):
            positive = a.square() + 1
            return (
                torch.addcmul(a, a.tanh(), b.sigmoid(), value=-2) - (b - (a - 1)) / -positive.sqrt(),
                (3 - positive.log()) * positive.log2().exp2() + (-a).exp() + 2 / positive + (-b) ** 2,
                torch.sub(functional.silu(a), functional.gelu(b), alpha=3) + functional.gelu(a, approximate="tanh"),
                a.sum(-1, keepdim=True) + b.var(-1, keepdim=True),
                functional.rms_norm(a * 1e-3, (64,)),
                a.sin() * torch.cos(b) + positive.log1p() + b.expm1() * a.detach(),
                functional.softplus(a) + functional.softplus(b, 2),
                a.softmax(-1) + functional.log_softmax(b, dim=1, dtype=torch.float32) + a.logsumexp(-1, True),
            )

        def kinked(a, b):
            return (
                torch.where(a > b, a.abs(), b.relu()) + a.clamp(-1, 1) + b.clamp(min=0) + a.clamp_max(0),
                torch.maximum(a, b) - torch.min(a, b) + a.floor() + b.ceil() * a.trunc() + a.where(b <= 0, b),
                a / a.abs().amax(-1, keepdim=True),
                a.round()
                + b.sign() * (a - a.amax(-1, keepdim=True)) * b.amin(1, True)
                + functional.softplus(a, 1, 0.5),
            )

        for function in smooth, kinked:
            inputs = {name: self.random(3, 64, grad=True) for name in "ab"}
            self.assert_agrees(self.trace(function, *inputs.values()), function, inputs)

    def test_a_masked_softmax_and_an_operand_that_gets_no_gradient(self):
        def function(x, mask, factor):
            return ((x * factor).detach() + x).masked_fill(mask, -torch.inf).softmax(-1)

        inputs = self.random(3, 64, grad=True), self.random(64) > 0, self.random(64, grad=True)
        op = self.trace(function, *inputs)
        self.assertEqual((op.spec["backward"], op.spec["inputs"]["mask"]["dtype"]), (["x"], "uint8"))
        self.assert_close(op(*inputs), function(*inputs))

    def test_rotary_embeddings_by_head_and_across_heads(self):
        def by_head(rotary, x, cos, sin):
            return rotary(rms(x.unflatten(-1, (4, 16))), cos, sin)

        def across_heads(rotary, x, cos, sin):
            return rotary(rms(x).unflatten(-1, (4, 16)), cos, sin)

        for rotary in ROTARY:
            for arrangement in by_head, across_heads:
                with self.subTest(rotary=rotary.__name__, arrangement=arrangement.__name__):
                    function = functools.partial(arrangement, rotary)
                    op = self.trace(function, self.random(2, 5, 64, grad=True), *self.random(2, 5, 1, 16))
                    inputs = self.random(3, 7, 64), *self.random(2, 7, 1, 16)
                    self.assert_close(op(*inputs), function(*inputs))

    def test_rotary_embedding_by_complex_numbers(self):
        x, turns = self.random(2, 5, 4, 16, dtype=torch.bfloat16), torch.view_as_complex(self.random(5, 1, 8, 2))
        self.assertIn("rotate_pairs", self.formula(lambda x, turns: rotary_complex(rms(x), turns), x, turns)[-1])

    def test_views_of_arguments_keep_their_strides(self):
        def modulated(x, table):
            scale, shift = table[:, None].chunk(2, dim=-1)
            return layer(x) * (1 + scale) + shift

        op = self.trace(modulated, self.random(2, 2, 64), self.random(2, 128))
        self.assertEqual(
            [operand.get("strides", [None])[0] for operand in op.spec["inputs"].values()], [None, 128, 128]
        )
        inputs = self.random(3, 5, 64), self.random(3, 128)
        self.assert_close(op(*inputs), modulated(*inputs))

    def test_refuses_sizes_that_its_trace_does_not_hold_for(self):
        for function, fitting, unfitting in (
            (lambda x: rms(x) / len(x), 5, 6),
            (lambda x: rms(x) * (2 if x.shape[0] > 8 else 3), 1, 9),
            (lambda x: rms(x) * (2 if x.shape[0] > 3 else 3), 99, 3),
        ):
            op, x = self.trace(function, self.random(5, 64)), self.random(fitting, 64)
            self.assert_close(op(x), function(x))
            with self.assertRaisesRegex(ValueError, rf"x has shape \[{unfitting}, 64\].*dimension 0"):
                op(self.random(unfitting, 64))

    def test_refuses_a_rank_that_would_mean_something_else(self):
        by_batch = self.trace(lambda x, gate: rms(x) * gate, self.random(2, 3, 64), self.random(2, 1, 64))
        with self.assertRaisesRegex(ValueError, "gate has 2 dimensions"):
            by_batch(self.random(3, 3, 64), self.random(3, 64))
        x, weight = self.random(4, 5, 64), self.random(64)
        with self.assertRaisesRegex(ValueError, "x has 3 dimensions"):
            self.trace(lambda x: x - x.mean(1, keepdim=True), x[0])(x)
        self.assert_close(self.trace(rms, x[0], weight)(x, weight), rms(x, weight))

    def test_other_strides_and_results_that_are_not_tensors(self):
        def function(x):
            return {"rows": rms(x.contiguous().view(-1, 64)), "weights": None}

        x = self.random(5, 3, 64).transpose(0, 1)
        self.assert_close(self.trace(function, self.random(2, 3, 64))(x), function(x))

    def test_a_module_keeps_training_its_own_parameters(self):
        module, x = torch.nn.LayerNorm(64), self.random(3, 64)
        op = self.trace(module, x)
        self.assertIsNone(module.weight.grad)
        with torch.no_grad():
            module.weight.normal_()
        self.assert_close(*(torch.autograd.grad(f(x).square().sum(), module.weight) for f in (op, module)))

    def test_quantisation(self):
        def quantised(x):
            y = rms(x)
            scale = y.abs().amax(-1, keepdim=True) / 127
            return (y / scale).round().clamp(-127, 127).to(torch.int8), scale

        self.assertIn("int8(clamp(", self.formula(quantised, self.random(3, 64))[-1])

    def test_only_examples_that_require_grad_get_one(self):
        self.assertEqual(self.trace(rms, self.random(3, 64, grad=True), self.random(64)).spec["backward"], ["x"])
        self.assertNotIn("backward", self.trace(rms, self.random(3, 64), backward=False).spec)

    def test_names_that_a_spec_refuses(self):
        self.trace(lambda sum, y, out: rms(sum + y) * out, *self.random(3, 2, 64))

    def test_compiles_without_a_graph_break(self):
        inputs = self.add_rms_inputs(3, grad=True)
        op = self.trace(add_rms, *inputs.values())
        self.assert_agrees(
            torch.compile(lambda **each: op(**each), fullgraph=True, backend="aot_eager"), add_rms, inputs
        )

    def test_names_what_it_cannot_express(self):
        def without_grad(x):
            with torch.no_grad():
                scale = x * 2
            return rms(x) * scale

        for message, function in {
            "cumsum": lambda x: rms(x).cumsum(-1),
            "matmul": lambda x: rms(x @ x.T),
            "mean: it does not reduce the last dimension": lambda x: x - x.mean(0, keepdim=True),
            "sum: it needs keepdim": lambda x: x.sum(-1),
            "softmax: it does not reduce the last dimension": lambda x: x.softmax(0),
            "layer_norm: .*more than the last": lambda x: torch.nn.functional.layer_norm(x, x.shape),
            "pow: its exponent": lambda x: x**x,
            "round with these arguments": lambda x: rms(x).round(decimals=1),
            "float64": lambda x: rms(x).double(),
            "div: it uses a leading size": lambda x: rms(x) / x.shape[0],
            "mul_": lambda x: rms(x.mul_(2)),
            "set_grad_enabled": without_grad,
        }.items():
            with self.subTest(message), self.assertRaisesRegex(ValueError, message):
                self.trace(function, self.random(3, 64))


@support.on_each_device
class Checks(TracingCase):
    def test_passes_the_function_and_catches_near_misses(self):
        op = self.op(ADD_RMS, dtype="bf16")
        op.check(add_rms)

        def centred(x, residual, weight):
            return layer(x + residual) * weight, x + residual

        def a_little_large(x, residual, weight):
            return add_rms(x, residual, weight * 1.03)

        def frozen(x, residual, weight):
            return add_rms(x, residual, weight.detach())

        for function, message in {
            centred: r"output 0 differs. At \[\d+, \d+\]",
            a_little_large: "output 0 differs",
            frozen: "the gradient of weight differs",
            lambda **inputs: add_rms(**inputs)[0]: "returns 2 tensors",
            lambda **inputs: [each.float() for each in add_rms(**inputs)]: "torch.float32",
        }.items():
            with self.subTest(message), self.assertRaisesRegex(AssertionError, message):
                op.check(function)
