"""Flags compute what the contract says. `check` cannot tell: its kernel and its reference share one formula."""

import itertools
import json
import math
import random

import support
from kernel.harness import ValueCase, one_test_each
from kernel.random_specs import random_flags
from kernel.tensors import repeated, stored
from spec.stated_flags import Row, stated_outputs

OPERAND_KEYS = ["x", "x_scale", "gate", "residual", "weight", "bias", "scale", "shift", "eps"]


class Operand:
    """Random values for an input, and which of them each place in `shape` reads."""

    def __init__(self, name, declared, sizes, generator):
        layout, self.dtype = ("[]", None) if declared == "[]" else (declared["shape"], declared["dtype"])
        self.entries = [entry for entry in layout[1:-1].split(",") if entry]
        self.shape = [self.extent(entry, sizes) for entry in self.entries]
        spread = {"int32": 300, "int8": 40}.get(self.dtype, 0.05 if name == "x_scale" else 1)
        draws = [generator.gauss(0, spread) for _ in range(math.prod(self.shape))]
        if name in ["eps", "y_scale"]:
            draws = [generator.uniform(0.01, 0.1)]
        self.values = [stored(self.dtype or "fp32", value) for value in draws]

    @staticmethod
    def extent(entry, sizes):
        if entry.startswith("D/"):
            return sizes["D"] // int(entry[2:])
        return int(entry[2:]) if entry.startswith("D%") else sizes.get(entry, 1)

    def at(self, place):
        offset = 0
        for entry, size in zip(self.entries, self.shape, strict=True):
            index = place.get(entry[0], 0)
            offset = offset * size + (index // int(entry[2:]) if entry.startswith("D/") else index % size)
        return self.values[offset]


def declared_inputs(spec):
    quant = spec.get("quant", {})
    declared = {key: spec.get(key) for key in OPERAND_KEYS} | {"smooth": quant.get("smooth")}
    if quant.get("per") == "tensor":
        declared["y_scale"] = {"shape": "[1]", "dtype": quant["scale_dtype"]}
    return {name: operand for name, operand in declared.items() if operand == "[]" or isinstance(operand, dict)}


def stated_rows(spec, operands):
    *leading, columns = spec["sizes"].values()
    for index in itertools.product(*map(range, leading)):
        places = [dict(zip(spec["sizes"], [*index, column], strict=True)) for column in range(columns)]
        rows = {name: Row([each.at(place) for place in places], each.dtype) for name, each in operands.items()}
        yield stated_outputs(spec, rows)


class FlagMeaning(ValueCase):
    device = "reference"

    def compare(self, seed):
        spec, generator = random_flags(seed), random.Random(seed)
        operands = {name: Operand(name, each, spec["sizes"], generator) for name, each in declared_inputs(spec).items()}
        inputs = {name: repeated(each.shape, each.values) for name, each in operands.items()}
        rows = list(stated_rows(spec, operands))
        self.assertEqual(list(self.compute(spec, inputs)), list(rows[0]), json.dumps(spec))
        for name, got in self.outputs(spec, inputs).items():
            label, first = f"{name} of {json.dumps(spec)}", rows[0][name]
            shape = [*list(spec["sizes"].values())[:-1], len(first.values)]
            self.assertEqual((got.dtype, got.shape), (first.dtype, shape), label)
            want = [value for row in rows for value in row[name].values]
            # Even a narrow type needs a little room, for sums that cancel.
            rtol, atol = (2e-6, 2e-6) if got.dtype == "fp32" else (0, 1e-12)
            self.assert_close(got.values, want, label, rtol, atol)

    @one_test_each(range(4))
    def test_random_flags(self, batch):
        for seed in range(batch * 75, (batch + 1) * 75):
            with self.subTest(seed=seed):
                self.compare(seed)

    def test_integers_times_a_number_are_fp32_as_in_pytorch(self):
        spec = {"shape": [1], "dtype": "fp16", "norm": "none", "round": "all", "y": {"dtype": "fp32"}}
        spec |= {"x": {"dtype": "int32"}, "x_scale": "[]", "residual": True}
        self.assertEqual(self.compute(spec, {"x": [2049], "x_scale": 1, "residual": [0]}), {"y": [2049]})


@support.on_each_device
class ScaleFloor(ValueCase):
    @one_test_each(["fp16", "bf16", "fp32"])
    def test_a_tiny_row_gets_the_least_scale_in(self, dtype):
        floor = 2**-14 if dtype == "fp16" else 2**-40
        quant = {"dtype": "int8", "per": "token", "scale_dtype": dtype}
        spec = {"shape": [2, 2], "dtype": "fp32", "norm": "none", "quant": quant}
        outputs = self.compute(spec, {"x": [[0, 0], [3 * floor, -100 * floor]]})
        self.assertEqual(outputs, {"y": [[0, 0], [3, -100]], "y_scale": [[floor], [floor]]})
