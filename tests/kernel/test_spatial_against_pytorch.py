"""Random shapes, rows, free sizes, layouts, strides and formulas, forward and backward, against PyTorch.

To hunt for faults, FNTUNE_TEST_ROUNDS=N runs N times as many.
"""

import dataclasses
import json

import support
from kernel.harness import ValueCase, one_test_each
from kernel.random_spatial import FORMULAS, Draw, Meaning, random_draw
from kernel.tensors import Tensor, to_safetensors
from kernel.test_random_specs import ROUNDS
from python.exported import OpCase, torch

FEW_ELEMENTS, MANY_ELEMENTS = 3000, 400_000
# Relative to a result's largest element, or to 1. Backward may start from an output that was rounded to fp16.
TOLERANCES = {"fp32": 2e-4, "fp16": 2e-2}


class SpatialCase(OpCase, ValueCase):
    def inputs_of(self, draw):
        dtype = {"fp32": torch.float32, "fp16": torch.float16}[draw.dtype]
        return {name: self.random(*draw.shape_of(name), dtype=dtype) for name in draw.layouts}

    def assert_matches(self, draw, got, wanted):
        self.assertEqual(set(got), set(wanted))
        for name, value in wanted.items():
            value = value.detach().cpu()
            torch.testing.assert_close(
                got[name].detach().double().cpu(),
                value,
                rtol=0,
                atol=TOLERANCES[draw.dtype] * max(value.abs().max().item(), 1),
                msg=lambda text, name=name: f"{name}: {text}\n{json.dumps(draw.spec())}",
            )

    def assert_run_matches(self, draw, *arguments):
        inputs = self.inputs_of(draw)
        outputs, seeds, gradients = Meaning(draw).results(inputs)
        tensors = {
            name: Tensor(draw.dtype, list(value.shape), value.cpu().contiguous().numpy().tobytes())
            for name, value in (inputs | seeds).items()
        }
        got = {
            name: torch.frombuffer(bytearray(value.data), dtype=inputs["x"].dtype).reshape(value.shape)
            for name, value in self.outputs(draw.spec(), to_safetensors(tensors), "--backward", *arguments).items()
        }
        self.assert_matches(draw, got, outputs | gradients)


class Reference(SpatialCase):
    device = "reference"

    def test_random_draws(self):
        for seed in range(5 * len(FORMULAS) * ROUNDS):
            self.assert_run_matches(random_draw(seed, FEW_ELEMENTS))

    def test_rows_too_long_to_hold(self):
        sizes = {"N": 2, "H": 301, "W": 223, "C": 4}
        layouts = {"x": list(sizes), "a": ["C"], "b": ["H", "W"], "c": ["N"]}
        formula = ["z = amax(x) * c", "y = silu(layer_norm(x, 0.125) * a + b) + index(W) / W"]
        self.assert_run_matches(Draw(sizes, ["C", "H", "W"], "C", 2, ["H", "W"], "fp32", layouts, formula, {}))

    def test_an_ordinary_row_too_long_to_hold_keeps_its_groups_whole(self):
        x, table = self.random(1, 96 * 1400), self.random(96)
        spec = {"shape": list(x.shape), "dtype": "fp32", "inputs": {"x": True, "table": "[D%96]"}}
        spec |= {"formula": "y = sum(x * table, 6) / amax(x)", "outputs": {"y": True}}
        got = self.outputs(spec, {"x": x.tolist(), "table": table.tolist()})["y"]
        want = (x.double().view(-1, 96) * table).view(-1, 6).sum(1) / x.abs().max()
        self.assert_close(torch.tensor(got.values), want.float())


@support.on_each_device
class Kernels(SpatialCase):
    wants_cubins = False

    def seeds(self, batch):
        count = 8 if self.on_gpu else 1
        return range(batch * count, (batch + 1) * count)

    @one_test_each(range(3 * ROUNDS))
    def test_run(self, batch):
        for seed in self.seeds(batch):
            self.assert_run_matches(random_draw(seed, MANY_ELEMENTS if self.on_gpu or seed % 2 else FEW_ELEMENTS))

    @one_test_each(range(ROUNDS))
    def test_check(self, batch):
        """This takes the strides, which `run` does not, and holds the kernels to the reference."""
        seeds = [seed + 12 for seed in self.seeds(batch)]
        # One step compiles quickest.
        space = {} if self.on_gpu else {"space": {"steps": 1}}
        specs = {f"seed_{seed}": random_draw(seed, MANY_ELEMENTS).spec(f"seed_{seed}") | space for seed in seeds}
        self.check(specs, "--max-variants", 2 if self.on_gpu else 1)


@support.needs_gpu
class ExportedOpOnGpu(SpatialCase):
    device = "cuda"

    @one_test_each(range(4 * ROUNDS))
    def test_strided_tensors_at_other_free_sizes(self, batch):
        for seed in range(100 + 3 * batch, 100 + 3 * (batch + 1)):
            tuned = random_draw(seed, MANY_ELEMENTS)
            op = self.op(tuned.spec(f"seed_{seed}"))
            other_sizes = {dim: size + 3 * (dim in tuned.free) for dim, size in tuned.sizes.items()}
            for draw in (tuned, dataclasses.replace(tuned, sizes=other_sizes, strides={})):
                inputs = self.inputs_of(draw)
                for name, strides in draw.strides.items():
                    value = inputs[name]
                    inputs[name] = value.new_empty_strided(value.shape, strides).copy_(value)
                outputs, seeds, gradients = Meaning(draw).results(inputs)
                results = op(**{name: value.requires_grad_() for name, value in inputs.items()})
                results = results if isinstance(results, tuple) else (results,)
                got = [*results, *torch.autograd.grad(results, list(inputs.values()), list(seeds.values()))]
                self.assert_matches(draw, dict(zip([*outputs, *gradients], got, strict=True)), outputs | gradients)
