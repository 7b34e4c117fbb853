"""One point under PyTorch: its exported op, random tensors for it, and the results that they should give."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import torch

from bench.natural import natural_function
from support import PROGRAM

# How far a row may be from fp32's, over its length. Eager PyTorch rounds at each step, which can tip a code.
TOLERANCE, TOLERANCE_OF_CODES = 0.02, 0.08


def export_op(point, device, folder, *options):
    """With the winners of $FNTUNE_DB, unless the options name another database."""
    command = [PROGRAM, "export", "--torch", *point.arguments, "-o", folder, *options]
    subprocess.run([*command, "--device", "cuda" if device == "cuda" else "reference"], check=True)
    found = importlib.util.spec_from_file_location(
        f"exported_{len(sys.modules)}", Path(folder) / f"fntune_{point.spec['name']}" / "__init__.py"
    )
    module = sys.modules[found.name] = importlib.util.module_from_spec(found)
    found.loader.exec_module(module)
    return getattr(module, point.spec["name"])


class Trial:
    """A *set* is the inputs by name, and for backward the outputs' gradients. A *call* runs the timed pass on one."""

    def __init__(self, point, op, device):
        self.point, self.op, self.device = point, op, device
        operands = op.description.operands
        written = [each.name for each in op.description.passes[-1].operands if each.is_written]
        self.inputs = [each for each in operands if not each.is_written]
        self.outputs = [each for each in operands if each.is_written]
        self.trained = [each for each in self.inputs if f"grad_{each.name}" in written]
        self.results = self.trained if point.is_backward else self.outputs

    def shape(self, operand):
        *leading, width = self.point.sizes.values()
        return [[*leading, width // operand.span if operand.span else 1, 1][dim] for dim in operand.layout]

    def _draw(self, operand, mean):
        shape, place = self.shape(operand), {"dtype": operand.dtype, "device": self.device}
        strides = operand.tuned_strides
        tensor = torch.empty_strided(shape, strides, **place) if strides else torch.empty(shape, **place)
        if not operand.dtype.is_floating_point:
            return tensor.random_(-100, 100)
        # One value a row is a quantisation scale, and must neither saturate the codes nor flush them.
        return tensor.normal_(mean) if operand.span else tensor.uniform_(0.04, 0.06)

    def draw(self):
        """Off centre, so that one norm cannot pass for the other."""
        tensors = {each.name: self._draw(each, 0.5) for each in self.inputs}
        seeded = self.outputs if self.point.is_backward else []
        return tensors | {f"grad_{each.name}": self._draw(each, 0.0) for each in seeded}

    def call_of(self, function, tensors):
        """For a function of the inputs by name. Backward's forward pass runs here, outside the call."""
        inputs = {each.name: tensors[each.name] for each in self.inputs}
        if not self.point.is_backward:
            return lambda: function(**inputs)
        leaves = {each.name: tensors[each.name].detach().requires_grad_() for each in self.trained}
        outputs, seeds = function(**inputs | leaves), [tensors[f"grad_{each.name}"] for each in self.outputs]
        return lambda: torch.autograd.grad(outputs, list(leaves.values()), seeds, retain_graph=True)

    def expected(self, tensors):
        exact = natural_function(self.point.spec, exact=True)
        return self.call_of(exact, {name: tensor.float() for name, tensor in tensors.items()})()

    def objection(self, results, expected):
        """What is wrong with a call's results, or None."""
        for operand, got, wanted in zip(self.results, results, expected, strict=True):
            name = f"grad_{operand.name}" if self.point.is_backward else operand.name
            if (got.dtype, got.numel()) != (operand.dtype, wanted.numel()):
                return f"{name} is {got.dtype} {list(got.shape)}, not {operand.dtype} {list(wanted.shape)}"
            lengths = wanted.norm(dim=-1)
            errors = (got.reshape(wanted.shape).float() - wanted).norm(dim=-1) / lengths.maximum(lengths.mean())
            worst = errors.max().item()
            if not worst <= (TOLERANCE_OF_CODES if operand.dtype.itemsize == 1 else TOLERANCE):
                return f"a row of {name} is off by {worst:.1%}"
        return None
