"""What the tests of values share: running and checking specs, and comparing what comes back."""

import json
import math
from pathlib import Path

import support
from kernel.tensors import e2m1_values, read_safetensors

SCHEDULES = ["resident", "persistent", "streaming"]


def values_of(tensor, count):
    """A file has a 4-bit tensor as half as many bytes."""
    return e2m1_values(tensor.data) if tensor.dtype == "uint8" and 2 * len(tensor.data) == count else tensor.values


class one_test_each:
    """Makes a method into one test for each value, which it is called with, so that they spread over processes."""

    def __init__(self, values):
        self.values = values

    def __call__(self, method):
        self.method = method
        return self

    def __set_name__(self, owner, name):
        delattr(owner, name)
        for value in self.values:
            setattr(owner, f"{name}_{value}", lambda test, value=value: self.method(test, value))


class ValueCase(support.Case):
    @property
    def on_gpu(self):
        return self.device == "cuda"

    def check(self, specs, *arguments):
        """Asserts that `fntune check` passes specs, given by name, and returns its results."""
        paths = [self.write(f"{name}.json", spec) for name, spec in specs.items()]
        try:
            results = self.results("check", *paths, *arguments)
        except AssertionError as failure:
            listed = "\n".join(f"{name}.json: {json.dumps(spec)}" for name, spec in specs.items())
            raise AssertionError(f"{failure}\n{listed}") from None
        self.assertEqual({result["name"] for result in results}, set(specs))
        return results

    def outputs(self, spec, inputs, *arguments):
        """`fntune run`, with each result as a Tensor. The spec and the inputs are files, or what to put in them."""
        if not isinstance(spec, Path):
            spec = self.write("spec.json", spec)
        if not isinstance(inputs, Path):
            inputs = self.write("in.safetensors" if isinstance(inputs, bytes) else "in.json", inputs)
        self.fntune("run", spec, "--in", inputs, "--out", "out.safetensors", *arguments)
        return read_safetensors(self.folder / "out.safetensors")

    def assert_close(self, got, want, label, rtol=0.0, atol=0.0):
        """NaN equals NaN, and -0 equals 0."""
        self.assertEqual(len(got), len(want), label)
        wrong = [
            f"[{index}] is {a!r}, not {b!r}"
            for index, (a, b) in enumerate(zip(got, want, strict=True))
            if not (math.isclose(a, b, rel_tol=rtol, abs_tol=atol) or (math.isnan(a) and math.isnan(b)))
        ]
        if wrong:
            self.fail(f"{label}: {len(wrong)} of {len(want)} are wrong: {'; '.join(wrong[:5])}")

    def assert_same_bits(self, got, want, label):
        """Of two runs' outputs."""
        self.assertEqual(list(got), list(want), label)
        for name in want:
            if got[name] != want[name]:
                self.assert_close(got[name].values, want[name].values, f"{label}: {name}")
                self.fail(f"{label}: {name} has the same values in other bits, or another shape")
