"""Every code of each narrow format is read exactly, and every tie is stored to the even side."""

import itertools
import math
import struct

import support
from kernel.harness import ValueCase, one_test_each
from kernel.tensors import FORMATS, Tensor, fp32_neighbours, fp32_rows, stored, to_safetensors, ulp

NARROW_DTYPES = ["fp16", "bf16", "int8", "fp8_e4m3", "fp8_e5m2"]
COLUMNS = 256

# Packed conversions take several values at once, and a lone value takes another path.
VARIANTS = ["resident threads=32 rows=1 vector=8", "streaming threads=32 rows=1 vector=1"]


def every_code(dtype):
    if struct.calcsize(FORMATS[dtype].code) == 1:
        return Tensor(dtype, [1, COLUMNS], bytes(range(256)))
    return Tensor(dtype, [256, COLUMNS], struct.pack("<65536H", *range(65536)))


def hard_to_round(dtype):
    """Each code, the tie above it with its two neighbours, and what lies beyond the format's range."""
    codes = {abs(value) for value in every_code(dtype).values if math.isfinite(value)}
    ties = (fp32_neighbours(code + ulp(dtype, code) / 2) for code in codes)
    sizes = [*codes, *itertools.chain(*ties), 2.0**-149, 2.0**31, 2.0**32, FORMATS["fp32"].largest, math.inf]
    return [sign * size for size in sizes for sign in [1, -1]] + [math.nan]


def spec_of(x_dtype, formula, outputs):
    inputs = {"x": {"dtype": x_dtype}}
    return {"shape": [4, COLUMNS], "dtype": "fp32", "inputs": inputs, "formula": formula, "outputs": outputs}


@support.on_each_device
class Conversions(ValueCase):
    def assert_exact_everywhere(self, spec, x, want):
        """Signs of zero count, but not which NaN it is."""
        inputs = self.write("in.safetensors", to_safetensors({"x": x}))
        signs = [math.copysign(1, value) for value in want if value == 0]
        for way in [["--device", "reference"], *(["--variant", variant] for variant in VARIANTS)]:
            for name, output in self.outputs(spec, inputs, *way).items():
                got, label = output.values, f"{name} with {way[1]}"
                self.assert_close(got, want, label)
                self.assert_close([math.copysign(1, value) for value in got if value == 0], signs, f"zeros of {label}")

    @one_test_each(NARROW_DTYPES)
    def test_every_code_is_read_from(self, dtype):
        spec = spec_of(dtype, ["y = x"], {"y": True})
        self.assert_exact_everywhere(spec, every_code(dtype), every_code(dtype).values)

    @one_test_each(NARROW_DTYPES)
    def test_stores_and_roundings_are_to_nearest_even_in(self, dtype):
        outputs = {"y": {"dtype": dtype}, "rounded": {"dtype": "fp32"}}
        spec = spec_of("fp32", ["y = x", f"rounded = {dtype}(x)"], outputs)
        x = fp32_rows(hard_to_round(dtype), COLUMNS)
        self.assert_exact_everywhere(spec, x, [stored(dtype, value) for value in x.values])

    def test_int32_is_rounded_to_fp32_on_load(self):
        numbers = [-(2**31), 2**31 - 1, *range(2**24 - 63, 2**24 + 64), *range(-(2**25) - 63, -(2**25) + 64)]
        spec = spec_of("int32", ["y = x"], {"y": True})
        x = Tensor("int32", [1, COLUMNS], struct.pack(f"<{COLUMNS}i", *numbers))
        self.assert_exact_everywhere(spec, x, [stored("fp32", number) for number in numbers])
