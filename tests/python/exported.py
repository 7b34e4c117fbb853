"""What the tests of exported PyTorch ops share."""

import importlib.util
import os
import sys
import unittest

import support

sys.path.insert(0, str(support.ROOT / "src" / "python"))
os.environ.setdefault("FNTUNE", str(support.PROGRAM))
os.environ.setdefault("FNTUNE_CACHE", str(support.ROOT / "build" / "cache"))

HAS_TORCH = importlib.util.find_spec("torch") is not None
if HAS_TORCH:
    import torch
else:
    torch = None

GATED = support.config("flux_gated_adaln") | {
    "name": "gated",
    "sizes": {"B": 2, "T": 64, "D": 256},
    "dtype": "fp32",
    "backward": True,
}
ADD_RMS = {
    "name": "add_rms",
    "shape": [64, 256],
    "dtype": "fp32",
    "norm": "rms",
    "weight": True,
    "residual": True,
    "backward": True,
}


def gated(x, residual, gate, scale, shift):
    updated = x * gate + residual
    return torch.nn.functional.layer_norm(updated, x.shape[-1:], eps=1e-6) * (1 + scale) + shift, updated


def add_rms(x, residual, weight):
    updated = x + residual
    return updated * torch.rsqrt(updated.square().mean(-1, keepdim=True) + 1e-6) * weight, updated


@unittest.skipUnless(HAS_TORCH, "PyTorch is not installed")
class OpCase(support.Case):
    """Under support.on_each_device, the CPU takes the emulator's place."""

    def setUp(self):
        super().setUp()
        self.where = "cuda" if self.device == "cuda" else "cpu"
        torch.manual_seed(0)

    def op(self, spec, **changes):
        import fntune

        return fntune.tune({**spec, **changes}, device=self.where, db=self.folder / "ops.db", max_variants=2)

    def random(self, *shape, grad=False, dtype=None):
        return torch.randn(shape, device=self.where).to(dtype or torch.float32).requires_grad_(grad)

    def gated_inputs(self, batch=2, tokens=5, grad=False):
        rows = {name: self.random(batch, tokens, 256, grad=grad) for name in ("x", "residual")}
        return rows | {name: self.random(batch, 1, 256, grad=grad) for name in ("gate", "scale", "shift")}

    def add_rms_inputs(self, *rows, grad=False):
        inputs = {name: self.random(*rows, 256, grad=grad) for name in ("x", "residual")}
        return inputs | {"weight": self.random(256, grad=grad)}

    def assert_close(self, got, wanted):
        torch.testing.assert_close(got, wanted, rtol=1e-4, atol=1e-4)

    def assert_agrees(self, op, function, inputs):
        """In its outputs, and in the gradients of the inputs that need one."""
        got, wanted = op(**inputs), function(**inputs)
        self.assertIsInstance(got, tuple)
        self.assert_close(got, wanted)
        leaves = [tensor for tensor in inputs.values() if getattr(tensor, "requires_grad", False)]
        if leaves:
            seeds = [torch.randn_like(tensor) for tensor in wanted]
            self.assert_close(torch.autograd.grad(got, leaves, seeds), torch.autograd.grad(wanted, leaves, seeds))
