"""Answers that fntune did not produce: PyTorch's for the files in tests/cases, and those of QServe's real kernels."""

import json
import unittest

import support
from kernel.harness import ValueCase, one_test_each, values_of
from kernel.tensors import read_safetensors, shape_and_values, stored, ulp

CASES = support.ROOT / "tests" / "cases"
QSERVE = support.SHARED / "qserve"
QSERVE_CASES = [
    "rms_norm",
    "rms_norm_quant",
    "layer_norm_general_tensor",
    "layer_norm_general_token",
    "layer_norm_general_fuse_sum",
    "rms_norm_general_tensor",
    "rms_norm_general_token",
    "rms_norm_general_fuse_sum",
    "dequant_add_rms_norm_tensor",
    "dequant_add_rms_norm_token",
]


@support.on_each_device
class FaultsSeenInTheField(ValueCase):
    @one_test_each(sorted(path.stem for path in CASES.glob("*.json")))
    def test_case(self, name):
        case = json.loads((CASES / f"{name}.json").read_text())
        backward = ["--backward"] if case.get("backward") else []
        for device in [self.device, "reference"]:
            outputs = self.outputs(case["spec"], case["in"], "--device", device, *backward)
            for output, tensor in case["want"].items():
                got, (shape, want) = outputs[output], shape_and_values(tensor)
                values = values_of(got, len(want))
                self.assertEqual([*got.shape[:-1], got.shape[-1] * len(values) // len(got.values)], shape, output)
                # The files print nine digits, which name one fp32 number.
                want = [stored("fp32", value) for value in want]
                self.assert_close(values, want, f"{case['fault']}\n{output} on {device}", atol=case["atol"])


@support.on_each_device
@unittest.skipUnless(QSERVE.is_dir(), "QServe's outputs are not in $FNTUNE_SHARED/qserve")
class QServe(ValueCase):
    def assert_within_ulps(self, name, got, want, ulps, exact_share=0):
        distances = [abs(a - b) / ulp(want.dtype, b) for a, b in zip(got.values, want.values, strict=True)]
        self.assert_close(distances, [0] * len(distances), f"ulps from {name}", atol=ulps)
        self.assertGreaterEqual(distances.count(0) / len(distances), exact_share, name)

    @one_test_each(QSERVE_CASES)
    def test_real_outputs(self, case):
        outputs = self.outputs(QSERVE / f"{case}.json", QSERVE / f"{case}.in.safetensors")
        wanted = read_safetensors(QSERVE / f"{case}.want.safetensors")
        self.assertEqual(set(outputs), set(wanted))
        for name, want in wanted.items():
            got = outputs[name]
            self.assertEqual((got.dtype, got.shape), (want.dtype, want.shape), name)
            if name == "y_sum":  # QServe's threads add in fp16.
                self.assert_close(got.values, want.values, name, rtol=1e-3, atol=0.1)
            elif name != "y":
                self.assert_within_ulps(name, got, want, 1)
            elif want.dtype == "int8":
                self.assert_within_ulps(name, got, want, 1, exact_share=0.999)
            else:  # It rounds twice, so one flipped rounding can move it by 2.
                self.assert_within_ulps(name, got, want, 2, exact_share=0.995)
