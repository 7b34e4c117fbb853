"""Calling an exported op: layouts, views, outputs and errors."""

import sys

import support
from python.exported import ADD_RMS, GATED, OpCase, add_rms, gated, torch

EVERYTHING = {
    "name": "everything",
    "shape": "[B,T,D]",
    "sizes": {"B": 2, "T": 3, "D": 24},
    "dtype": "fp32",
    "inputs": {"x": True, "w": "[D%8]", "s": "[T,D/4]", "r": "[B,1,1]", "k": "[]"},
    "formula": [
        "a = layer_norm(silu(x) * w + gelu(x), k) + rotate_half(x, 8) * s + rotate_pairs(tanh(x)) * r",
        "y = where(x > 0, a, clamp(a, -1, 1)) / (1 + amax(x, 4)) + index(T) * index(D) / D + abs(x) ** 1.5",
        "g = mean(exp(x) * s, 8) - log(1 + sum(x ** 2)) + floor(3 * r) * (r != 0) + sqrt(B)",
    ],
    "outputs": {"y": True, "g": True},
    "backward": True,
}


@support.on_each_device
class Calls(OpCase):
    def test_takes_views_absent_ones_and_broadcast_sizes(self):
        op, inputs = self.op(GATED), self.gated_inputs(grad=True)
        self.assert_agrees(op, gated, inputs)
        chunks = self.random(2, 1, 6 * 256, grad=True).chunk(6, -1)
        views = {"x": self.random(256, 5, 2, grad=True).permute(2, 1, 0), "gate": chunks[1], "scale": chunks[4]}
        self.assert_agrees(op, gated, inputs | views | {"shift": self.random(1, 1, 256, grad=True)})
        flat = inputs | {"gate": self.random(2, 256, grad=True)}
        self.assert_agrees(op, lambda gate, **rest: gated(gate=gate[:, None], **rest), flat)

    def test_rows_and_columns_take_any_leading_rank(self):
        op = self.op(ADD_RMS)
        for rows in [(), (7,), (2, 3), (2, 1, 3)]:
            with self.subTest(rows):
                self.assert_agrees(op, add_rms, self.add_rms_inputs(*rows, grad=True))
                self.assert_agrees(op, add_rms, self.add_rms_inputs(*rows))
        sliced = self.add_rms_inputs(2, 3) | {"x": self.random(2, 9, 256)[:, :3]}
        if self.where == "cuda":
            self.enterContext(self.assertWarnsRegex(UserWarning, "copies x"))
        self.assert_agrees(op, add_rms, sliced)

    def test_agrees_with_the_reference_on_every_kind_of_node(self):
        shapes = {"x": (2, 3, 24), "w": (8,), "s": (3, 6), "r": (2, 1, 1)}
        inputs = {name: self.random(*shape, grad=True) for name, shape in shapes.items()}
        outputs = self.op(EVERYTHING)(**inputs, k=0.25)
        seeds = [torch.randn_like(output) for output in outputs]
        gradients = torch.autograd.grad(outputs, list(inputs.values()), seeds)
        given = inputs | {"grad_y": seeds[0], "grad_g": seeds[1]}
        lists = {name: tensor.tolist() for name, tensor in given.items()} | {"k": 0.25}
        wanted = self.compute(EVERYTHING, lists, "--backward", "--device", "reference")
        got = [tensor.detach().cpu() for tensor in (*outputs, *gradients)]
        self.assert_close(got, [torch.tensor(values, dtype=torch.float32) for values in wanted.values()])

    def test_quantised_outputs_keep_their_tuned_order(self):
        quant = {"dtype": "fp8_e4m3", "per": 128, "scale_strides": [1, 64]}
        inputs = self.add_rms_inputs(6)
        codes, _, scales = self.op(ADD_RMS, quant=quant, backward=False)(**inputs)
        self.assertEqual((codes.dtype, scales.shape, scales.stride()), (torch.float8_e4m3fn, (6, 2), (1, 6)))
        restored = codes.float() * scales.repeat_interleave(128, -1)
        torch.testing.assert_close(restored, add_rms(**inputs)[0], rtol=2**-4, atol=1e-4)

    def test_writes_into_given_tensors(self):
        op, inputs = self.op(ADD_RMS), self.add_rms_inputs(4)
        buffer = torch.zeros(4, 512, device=self.where)
        y, updated = op(**inputs, out={"y": buffer[:, 256:]})
        self.assert_close((buffer[:, 256:], y, updated), (y, *add_rms(**inputs)))
        self.assertEqual(buffer[:, :256].count_nonzero(), 0)
        self.assertGreater(buffer._version, 0)

    def test_in_place_overwrites_only_when_called(self):
        inputs = self.add_rms_inputs(4)
        before, wanted = inputs["residual"].clone(), add_rms(**inputs)
        op = self.op(ADD_RMS, in_place={"updated": "residual"}, backward=False)
        self.assertTrue(torch.equal(inputs["residual"], before))
        for residual in (before.clone(), inputs["residual"]):
            outputs = op(**inputs | {"residual": residual})
            self.assertIs(outputs[1], residual)
            self.assert_close(outputs, wanted)

    def test_no_rows(self):
        op = self.op(GATED)
        for batch, tokens in [(0, 5), (2, 0)]:
            inputs = self.gated_inputs(batch, tokens, grad=True)
            y, _ = op(**inputs)
            y.sum().backward()
            self.assertEqual(y.shape, (batch, tokens, 256))
            self.assertTrue(torch.equal(inputs["scale"].grad, torch.zeros_like(inputs["scale"])))

    def test_errors_name_the_operand(self):
        op, inputs = self.op(GATED), self.gated_inputs()
        narrow = {name: tensor[..., :128] for name, tensor in inputs.items()}
        for change, message in [
            ({"gate": inputs["gate"].half()}, "gate must be torch.float32, not torch.float16"),
            ({"scale": inputs["scale"].to("meta")}, "scale is on meta"),
            ({"shift": self.random(3, 1, 256)}, r"shift has shape \[3, 1, 256\].*\[B,1,D\] with B=2"),
            ({"shift": self.random(2, 5, 256)}, "shift has shape"),
            ({"residual": None}, "residual must be a tensor"),
            (narrow, r"x has rows of 128, but gated was tuned for \[256\]"),
            ({"out": {"z": inputs["x"]}}, "out has z"),
            ({"out": {"y": inputs["gate"].clone()}}, "y is written, so it needs shape"),
            ({"out": {"y": inputs["gate"].expand(2, 5, 256)}}, "y is written, so it must not overlap"),
        ]:
            with self.subTest(message), self.assertRaisesRegex(ValueError, message):
                op(**inputs | change)
        with self.assertRaisesRegex(TypeError, "takes x, gate, residual, scale, shift"):
            op(x=inputs["x"])
        with self.assertRaisesRegex(ValueError, "unknown word 'lair'"):
            self.op(GATED, norm="lair")

    def test_one_name_with_two_formulas(self):
        plain, offset, inputs = self.op(ADD_RMS), self.op(ADD_RMS, weight_offset=1), self.add_rms_inputs(3)
        self.assert_close(plain(**inputs), add_rms(**inputs))
        self.assert_close(offset(**inputs), add_rms(**inputs | {"weight": inputs["weight"] + 1}))

    def test_the_module_needs_only_pytorch(self):
        self.fntune("search", self.write("gated.json", GATED | {"backward": False}), "--max-variants", "1")
        self.fntune("export", "--torch", "-o", "ops")
        self.environment |= {"PATH": "", "PYTHONPATH": "ops", "FNTUNE": "absent"}
        script = f"""
import sys, torch
from fntune_gated import gated
row = torch.arange(256.0, device="{self.where}").reshape(1, 1, 256)
y, updated = gated(x=row, residual=row, gate=row * 0, scale=row * 0, shift=row * 0)
print(round(y.std(correction=0).item(), 3), updated.max().item(), "fntune" in sys.modules)
"""
        self.assertEqual(self.call(sys.executable, "-c", script).stdout, "1.0 255.0 False\n")
