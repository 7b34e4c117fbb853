"""Four bits, e8m0 and tiles of scales: their conversions, their kernels, and what the checker sees of them."""

import json
import math
import struct
import unittest

import support
from export.headers import NVCC, toolkit
from kernel.harness import ValueCase, one_test_each
from kernel.tensors import E2M1_SIZES, Tensor, e2m1_values, fp32_neighbours, fp32_rows, nibbles, noise, to_safetensors

COLUMNS = 256
WAYS = [["--device", "reference"], ["--variant", "resident threads=32 rows=1 vector=8"]]
CONVERTS = {
    "shape": [4, COLUMNS],
    "dtype": "fp32",
    "inputs": {"x": True},
    "formula": ["codes = fp4_e2m1(x)", "powers = e8m0(x)", "bytes = uint8(x)"],
    "outputs": {"codes": True, "powers": True, "bytes": True},
}
# It reads and writes both four bits and tiles, and its 7 groups leave padding in each row.
REQUANTISES = {
    "shape": "[B,T,D]",
    "sizes": {"B": 2, "T": 3, "D": 112},
    "dtype": "bf16",
    "inputs": {
        "x": {"dtype": "fp4_e2m1"},
        "s": {"shape": "[B,T,D/8]", "dtype": "e8m0", "tiles": "128x4"},
        "w": {"shape": "[D%16]", "dtype": "fp4_e2m1"},
        "r": True,
    },
    "formula": ["y = rms_norm(x * s + r, 1e-6) * w"],
    "outputs": {"y": True},
    "quant": {"format": "nvfp4", "scale_layout": "128x4"},
}
VARIANTS = {
    "one_column_a_thread": "streaming threads=32 rows=1 vector=1",
    "a_ring": "persistent threads=4 rows=8 vector=16 loads=early grid=3 stages=2 copy=bulk",
}
SCALES = {
    "shape": [200, 7 * 32],
    "dtype": "fp32",
    "norm": "none",
    "quant": {"format": "mxfp4", "scale_round": "floor", "scale_layout": "128x4"},
}
SCALES_VARIANT = "resident threads=16 rows=2 vector=16"
SHARED_ROW_VARIANT = "resident threads=32 rows=1 vector=2 cluster=4"


def nearest_e2m1(value):
    if math.isnan(value):
        return 6.0
    code = min(range(len(E2M1_SIZES)), key=lambda code: (abs(E2M1_SIZES[code] - min(abs(value), 6)), code % 2))
    return math.copysign(E2M1_SIZES[code], value)


def power_above(value):
    powers = (2.0**exponent for exponent in range(-127, 128))
    return value if math.isnan(value) else next((power for power in powers if power >= abs(value)), 2.0**127)


def tiled(scales, groups):
    """By the manual's formula."""
    across = -(-groups // 4)
    flat = bytearray(-(-len(scales) // groups // 128) * across * 512)
    for place, scale in enumerate(scales):
        m, k = divmod(place, groups)
        flat[(m // 128 * across + k // 4) * 512 + m % 32 * 16 + m // 32 % 4 * 4 + k % 4] = scale
    return bytes(flat)


@support.on_each_device
class Conversions(ValueCase):
    def test_either_side_of_each_tie_and_power(self):
        ties = [(low + high) / 2 for low, high in zip(E2M1_SIZES, E2M1_SIZES[1:] + [8], strict=True)]
        powers = [2.0**exponent for exponent in (-148, -128, -127, -126, -1, 0, 126, 127)]
        sizes = [size for edge in [*ties, *powers, 254.5, 255.5] for size in fp32_neighbours(edge)]
        x = fp32_rows([sign * size for size in [*sizes, 0.0, math.inf, math.nan] for sign in (1, -1)], COLUMNS)
        for way in WAYS:
            got = self.outputs(CONVERTS, to_safetensors({"x": x}), *way)
            self.assertEqual(repr(e2m1_values(got["codes"].data)), repr([nearest_e2m1(each) for each in x.values]))
            self.assert_close(got["powers"].values, [power_above(each) for each in x.values], "e8m0")
            self.assertEqual(list(got["bytes"].data), [round(min(each, 255)) if each > 0 else 0 for each in x.values])

    def test_every_bf16_value_as_cudas_headers_have_it(self):
        if not NVCC or not (toolkit() / "include" / "cuda_fp4.h").exists():
            raise unittest.SkipTest("there is no CUDA toolkit with cuda_fp4.h")
        x = Tensor("bf16", [256, COLUMNS], struct.pack("<65536H", *range(65536)))
        source = support.ROOT / "tests" / "kernel" / "cuda_conversions.cpp"
        self.call("c++", "-isystem", toolkit() / "include", source, "-o", "convert")
        self.call("./convert", self.write("values", x.data), "codes")
        wanted = (self.folder / "codes").read_bytes()
        for way in WAYS:
            got = self.outputs(CONVERTS, to_safetensors({"x": x}), *way)
            self.assert_close(nibbles(got["codes"].data), wanted[0::2], f"e2m1 with {way[1]}")
            self.assert_close(got["powers"].data, wanted[1::2], f"e8m0 with {way[1]}")

    def test_every_code_is_read_and_divides_exactly(self):
        spec = CONVERTS | {
            "shape": [256, 2],
            "inputs": {"x": {"dtype": "fp4_e2m1"}, "s": {"shape": "[M]", "dtype": "e8m0"}},
            "formula": ["y = x", "power = s", "inverse = 1 / e8m0(s)"],
            "outputs": {"y": True, "power": True, "inverse": True},
        }
        x, s = Tensor("uint8", [256, 1], bytes(range(256))), Tensor("e8m0", [256], bytes(range(256)))
        for way in [WAYS[0], []]:
            got = self.outputs(spec, to_safetensors({"x": x, "s": s}), *way)
            self.assertEqual(repr(got["y"].values), repr(e2m1_values(x.data)))
            self.assert_close(got["power"].values, s.values, "e8m0")
            self.assert_close(got["inverse"].values, [1 / power for power in s.values], "its reciprocal")


class FaultCase(ValueCase):
    def assert_caught(self, message, spec, variant):
        (result,) = self.results("check", self.write("spec.json", spec), "--variant", variant, status=1)
        self.assertRegex(result["message"], message)


@support.on_each_device
class Kernels(FaultCase):
    @one_test_each(VARIANTS)
    def test_the_check_passes_with(self, name):
        self.check({"requantises": REQUANTISES}, "--variant", VARIANTS[name])

    def test_tiles_and_their_padding_at_row_counts_around_128(self):
        for rows in [1, 127, 128, 129, 200]:
            x = fp32_rows([value * 2.0 ** (n // 32 % 23) for n, value in enumerate(noise(rows * 224, rows))], 224)
            values = x.values
            peaks = [max(map(abs, values[first : first + 32])) for first in range(0, len(values), 32)]
            wanted = tiled([math.frexp(peak)[1] - 1 - 2 + 127 for peak in peaks], groups=7)
            for way in [WAYS[0], ["--variant", SCALES_VARIANT], ["--variant", SHARED_ROW_VARIANT]]:
                got = self.outputs(SCALES, to_safetensors({"x": x}), *way)["y_scale"]
                self.assertEqual(got, Tensor("e8m0", [len(wanted)], wanted), f"{rows} rows with {way[1]}")

    def test_unwritten_groups_of_padding_are_caught(self):
        self.change_template("scale_tiles.cuh", "!= GROUPS - 1", "!= GROUPS")
        self.assert_caught("padding of y_scale is not zero at row 0, group 7", SCALES, SCALES_VARIANT)


class TheCheck(FaultCase):
    """On a GPU an earlier suite meets the first fault, and the second one's race may do no harm."""

    def test_unwritten_rows_of_padding_are_caught(self):
        self.change_template("scale_tiles.cuh", "if (used == 0) return;", "if (used == 0 || used > TILE_LINES) return;")
        self.assert_caught("rows past a tile.*padding of y_scale is not zero at row 161", SCALES, SCALES_VARIANT)

    def test_both_threads_storing_a_byte_is_caught(self):
        self.change_template("io.cuh", " && column % 2 == 0", "")
        self.assert_caught(r"y\[.* outside its bound", SCALES, "resident threads=32 rows=1 vector=1")


class Specs(ValueCase):
    def shown(self, spec):
        return json.loads(self.fntune("show", self.write("spec.json", spec), "--json").stdout)

    def key(self, spec):
        return self.shown(spec)["results"][0]["key"]

    def test_a_format_is_its_formula(self):
        formulas = {
            "mxfp8": ["y_scale = e8m0(amax(x, 32) / 448)", "y = fp8_e4m3(x / y_scale)"],
            "mxfp4": ["y_scale = e8m0(amax(x, 32) / 6)", "y = fp4_e2m1(x / y_scale)"],
            "nvfp4": [
                "y_scale = fp8_e4m3(global_scale * amax(x, 16) / 6)",
                "y = fp4_e2m1(where(y_scale == 0, 0, x * (global_scale / y_scale)))",
            ],
        }
        for name, formula in formulas.items():
            inputs = {"x": True, "global_scale": name == "nvfp4" and "[1]"}
            written = {"inputs": inputs, "formula": formula, "outputs": {"y": True, "y_scale": True}}
            self.assertEqual(
                self.key(SCALES | {"quant": name}), self.key(SCALES | written | {"norm": None, "quant": None})
            )

    def test_tiles_are_in_the_key_and_survive_show(self):
        self.assertNotEqual(self.key(SCALES), self.key(SCALES | {"quant": SCALES["quant"] | {"scale_layout": None}}))
        for spec in [SCALES, REQUANTISES]:
            self.assertEqual(self.key(self.shown(spec)["spec"]), self.key(spec))

    def test_refusals_name_their_cause(self):
        tiles = {"dtype": "e8m0", "tiles": "128x4"}
        for cause, changes in {
            "did you mean 'nvfp4'": {"quant": "nvfp8"},
            "mxfp8 decides it": {"quant": {"format": "mxfp8", "per": 64}},
            "rounds its scales to nearest": {"quant": {"format": "nvfp4", "scale_round": "floor"}},
            'without a "format"': {"quant": {"dtype": "int8", "per": 32, "scale_layout": "128x4"}},
            "for four bits give": {"quant": {"dtype": "fp4_e2m1", "per": 32}},
            "both tiles and strides": {"quant": SCALES["quant"] | {"scale_strides": [7, 1]}},
            "one-byte elements": {"weight": {"shape": "[M,D/32]", "tiles": "128x4"}},
            "for each row and group": {"weight": tiles | {"shape": "[D/32]"}},
            "must be even": {"shape": [4, 7], "quant": None, "y": {"dtype": "fp4_e2m1"}},
            "must end in an even number": {"weight": {"shape": "[M]", "dtype": "fp4_e2m1"}},
            "the others even": {"y": {"strides": [225, 1]}},
            "no 4-bit operands beside": {"free": "[D]", "quant": None, "x": {"dtype": "fp4_e2m1"}},
            "no tiles beside": {"free": "[D]", "quant": None, "weight": tiles},
            "no group widths beside": {"free": "[D]"},
            "no backward for a quantised output": {"backward": True},
        }.items():
            with self.subTest(cause):
                self.assertIn(cause, self.fntune("show", self.write("spec.json", SCALES | changes), status=2).stderr)
