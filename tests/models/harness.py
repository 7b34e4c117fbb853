"""Runs a shipped config on PyTorch tensors, and records what flows through a real model."""

import importlib
import inspect
import os
import subprocess
import tempfile
import unittest
from pathlib import Path
from types import SimpleNamespace
from unittest import mock

PROGRAM = Path(os.environ.get("FNTUNE") or Path(__file__).resolve().parents[2] / "build" / "fntune").resolve()

# Sample i of each batch is scaled by MAGNITUDES[i]. The variances then lie above, around and far below
# the usual values of eps, so a wrong eps changes most of the result.
MAGNITUDES = (1, 2**-8, 2**-10, 2**-18)
BATCH = len(MAGNITUDES)

# PyTorch works in fp32 and the reference in fp64, which tips a few roundings to bf16 in 100,000.
# One rounding too few or too many changes several elements in 100.
EXACT_SHARE = 0.999


def require(name):
    """Imports a package, or skips the tests that need it."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise unittest.SkipTest(f"needs PyTorch and tests/models/requirements.txt: {error}") from error


torch = require("torch")
safetensors = require("safetensors.torch")


def spread(tensor):
    """Scales each sample of a batch by its entry of MAGNITUDES."""
    return tensor * torch.tensor(MAGNITUDES, dtype=tensor.dtype).view(-1, *[1] * (tensor.dim() - 1))


def normal(*shape):
    return torch.randn(shape).bfloat16()


def randomised(model):
    """The model in bf16, with no weight left at the 0 or 1 that would hide a step.

    What diffusers keeps in fp32 when it loads a checkpoint stays in fp32.
    """
    kept = set(getattr(model, "_keep_in_fp32_modules", None) or ())
    for name, parameter in model.named_parameters():
        if parameter.dim() == 1:
            parameter.data += 0.3 * torch.randn_like(parameter)
        else:
            parameter.data.normal_(std=parameter[0].numel() ** -0.5)
        if kept.isdisjoint(name.split(".")):
            parameter.data = parameter.data.bfloat16()
    return model.eval().requires_grad_(False)


def on_first(change, value):
    return (change(value[0]), *value[1:]) if isinstance(value, tuple) else change(value)


class Trace:
    """One forward pass of a model: the arguments and result of each module's first call, by the module's name.

    The results of the modules named in `spread_after` go through `spread`. They are the layers that feed the
    chains under test, never a step of one.
    """

    def __init__(self, model, spread_after, /, **arguments):
        self.calls = {}
        self.attentions = []
        for name in spread_after:
            model.get_submodule(name).register_forward_hook(lambda _module, _args, result: on_first(spread, result))
        for name, module in model.named_modules():
            module.register_forward_hook(self._recorder(name), with_kwargs=True)
        attention = torch.nn.functional.scaled_dot_product_attention

        def record_attention(query, key, *args, **kwargs):
            self.attentions.append(SimpleNamespace(q=query.transpose(1, 2), k=key.transpose(1, 2)))
            return attention(query, key, *args, **kwargs)

        with mock.patch.object(torch.nn.functional, "scaled_dot_product_attention", record_attention):
            model(**arguments)

    def _recorder(self, name):
        def record(module, args, kwargs, result):
            arguments = inspect.signature(module.forward).bind(*args, **kwargs).arguments
            self.calls.setdefault(name, SimpleNamespace(arguments=arguments, result=result))

        return record

    def input(self, name, argument=None):
        """The named argument of a module, or else its first."""
        arguments = self.calls[name].arguments
        return arguments[argument] if argument else next(iter(arguments.values()))

    def output(self, name):
        """The result of a module; of several, the first."""
        result = self.calls[name].result
        return result[0] if isinstance(result, tuple) else result


def ulp(values, dtype):
    """The distance between neighbouring numbers of `dtype`, at each of `values`."""
    if not dtype.is_floating_point:
        return torch.ones_like(values)
    limits = torch.finfo(dtype)
    return values.abs().clamp(min=limits.tiny).log2().floor().exp2() * limits.eps


class ConfigTest(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)

    def run_config(self, name, inputs, *options):
        """The outputs of `fntune run` on the reference. A Python number is a `[]` operand."""
        tensors = {key: torch.as_tensor(value).detach().contiguous().clone() for key, value in inputs.items()}
        with tempfile.TemporaryDirectory() as folder:
            given, result, database = (Path(folder, file) for file in ("in.safetensors", "out.safetensors", "empty.db"))
            safetensors.save_file(tensors, given)
            command = [PROGRAM, "run", name, "--in", given, "--out", result, "--device", "reference", "--db", database]
            process = subprocess.run([*command, *options], capture_output=True, text=True, check=False)
            self.assertEqual(process.returncode, 0, process.stderr)
            return safetensors.load(result.read_bytes())

    def assert_agrees(self, name, inputs, *options, exact_share=EXACT_SHARE, **wanted):
        """Runs a config and compares every one of its outputs."""
        with self.subTest(config=name):
            outputs = self.run_config(name, inputs, *options)
            self.assertEqual(set(outputs), set(wanted))
            for key, want in wanted.items():
                self.assert_close(f"{name}: {key}", outputs[key], want.detach(), exact_share)

    def assert_close(self, label, got, want, exact_share):
        self.assertEqual((got.dtype, got.shape), (want.dtype, want.shape), label)
        dtype, got, want = want.dtype, got.double(), want.double()
        if dtype == torch.float32:
            # Scales and statistics: a sum and a few more fp32 operations, each off by up to half an ulp.
            size, allowed, exact_share = want, 8, 0
        elif dtype.itemsize == 1:
            size, allowed = want, 1
        else:
            # A tipped rounding is an ulp of an intermediate, which a later sum may leave beside a result near
            # zero. So the unit is the ulp of the row's largest value. A second rounding can double the error.
            size, allowed = want.abs().amax(-1, keepdim=True), 2
        worst = ((got - want).abs() / ulp(size, dtype)).max().item()
        share = (got == want).double().mean().item()
        summary = f"{label}: {share:.3%} of {want.numel()} equal, worst {worst:.2f} ulp"
        if os.environ.get("FNTUNE_TEST_FIGURES"):
            print(summary)
        self.assertLessEqual(worst, allowed, summary)
        self.assertGreaterEqual(share, exact_share, summary)
