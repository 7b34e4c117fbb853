"""Block-scaled formats through a PyTorch op."""

import importlib.util
import unittest

import support
from kernel.harness import ValueCase, one_test_each
from kernel.tensors import Tensor, to_safetensors
from python.exported import OpCase, torch

COLUMNS = 7 * 32
FORMATS = {
    "mxfp8": {"format": "mxfp8"},
    "mxfp4": {"format": "mxfp4"},
    "mxfp8_floor": {"format": "mxfp8", "scale_round": "floor"},
    "mxfp4_floor": {"format": "mxfp4", "scale_round": "floor"},
    "nvfp4": {"format": "nvfp4"},
}
GLOBAL_SCALE = 4.0
DEQUANTISES = {
    "name": "dequantises",
    "shape": [8, COLUMNS],
    "dtype": "fp32",
    "inputs": {
        "x": {"dtype": "fp4_e2m1"},
        "scale": {"shape": "[M,D/32]", "dtype": "e8m0", "tiles": "128x4"},
        "keep": {"shape": "[D]", "dtype": "uint8"},
    },
    "formula": ["y = x * scale * keep"],
    "outputs": {"y": True},
}


def quantiser(name):
    quant = FORMATS[name] | {"scale_layout": "128x4"}
    return {"name": name, "shape": [200, COLUMNS], "dtype": "bf16", "norm": "none", "quant": quant}


def bytes_of(tensor):
    return bytes(tensor.cpu().contiguous().view(torch.uint8).flatten().tolist())


@support.on_each_device
class Formats(OpCase, ValueCase):
    def inputs(self, name, rows):
        """No NVFP4 scale is below 2^-6, where torchao differs."""
        sizes = 2.0 ** torch.randint(0, 6, (rows, 1), device=self.where)
        scale = {"global_scale": torch.tensor([GLOBAL_SCALE], device=self.where)} if name == "nvfp4" else {}
        return {"x": (self.random(rows, COLUMNS) * sizes).bfloat16()} | scale

    def in_a_kernel(self, name, inputs):
        dtypes = {torch.bfloat16: "bf16", torch.float32: "fp32"}
        tensors = {key: Tensor(dtypes[each.dtype], list(each.shape), bytes_of(each)) for key, each in inputs.items()}
        return [output.data for output in self.outputs(quantiser(name), to_safetensors(tensors)).values()]

    @one_test_each(["mxfp8", "mxfp4_floor", "nvfp4"])
    def test_the_op_gives_the_bytes_of_run_in(self, name):
        inputs = self.inputs(name, 129)
        y, y_scale = self.op(quantiser(name))(**inputs)
        self.assertEqual(y.shape, (129, COLUMNS if name == "mxfp8" else COLUMNS // 2))
        self.assertEqual(y_scale.dtype, torch.float8_e4m3fn if name == "nvfp4" else torch.float8_e8m0fnu)
        self.assertEqual([bytes_of(y), bytes_of(y_scale)], self.in_a_kernel(name, inputs))

    @one_test_each(FORMATS)
    def test_bytes_equal_torchaos_in(self, name):
        if not importlib.util.find_spec("torchao"):
            raise unittest.SkipTest("torchao is not installed")
        from torchao.prototype.mx_formats import mx_tensor, nvfp4_tensor, utils

        op = self.op(quantiser(name))
        for rows in [1, 127, 129, 200]:
            inputs = self.inputs(name, rows)
            x = inputs["x"].cpu()
            if name == "nvfp4":
                scales, codes = nvfp4_tensor.nvfp4_quantize(x, 16, torch.tensor(1 / GLOBAL_SCALE))
            else:
                dtype = torch.float8_e4m3fn if "fp8" in name else torch.float4_e2m1fn_x2
                mode = mx_tensor.ScaleCalculationMode["FLOOR" if "floor" in name else "RCEIL"]
                scales, codes = mx_tensor.to_mx(x, dtype, 32, mode)
            wanted = [bytes_of(codes), bytes_of(utils.to_blocked(scales.view(torch.uint8).reshape(rows, -1)))]
            for got in [[bytes_of(output) for output in op(**inputs)], self.in_a_kernel(name, inputs)]:
                for label, ours, theirs in zip(["codes", "scales"], got, wanted, strict=True):
                    ValueCase.assert_close(self, ours, theirs, f"{label} of {rows} rows")

    def test_codes_and_tiles_are_read_back(self):
        exact = torch.tensor([0, -0.5, 1, 1.5, -2, 3, 4, -6], device=self.where).repeat(2, 70, COLUMNS // 8)
        x = exact * 2.0 ** torch.randint(-9, 9, (2, 70, 7), device=self.where).repeat_interleave(32, -1)
        wider = torch.zeros(2, 70, COLUMNS, dtype=torch.uint8, device=self.where)
        codes, scales = self.op(quantiser("mxfp4"))(x.bfloat16(), out={"y": wider[..., 1 : 1 + COLUMNS // 2]})
        keep, op = torch.arange(COLUMNS, device=self.where) % 3 > 0, self.op(DEQUANTISES)
        self.assertTrue(torch.equal(op(codes, scales, keep)[0], x * keep))
        with self.assertRaisesRegex(ValueError, "scale is in tiles, so it must be 2048 contiguous"):
            op(codes, scales[:1024], keep)
        with self.assertRaisesRegex(ValueError, "last stride must be 1"):
            op(wider[..., ::2], scales, keep)

    def test_shapes_follow_the_rows_under_torch_compile(self):
        op = self.op(quantiser("mxfp4"))
        compiled = torch.compile(lambda x: op(x), backend="aot_eager", dynamic=True, fullgraph=True)
        for rows in [5, 130]:
            x = self.inputs("mxfp4", rows)["x"]
            self.assertEqual([*map(bytes_of, compiled(x))], [*map(bytes_of, op(x))])
