"""One point under PyTorch: its exported op, random tensors for it, and the results that they should give."""

import importlib.util
import re
import subprocess
import sys
from pathlib import Path

import torch

from bench import codes
from bench.natural import natural_function
from support import PROGRAM

# How far a row may be from fp32's, over its length. Eager PyTorch rounds at each step, which can tip a code.
TOLERANCE, TOLERANCE_OF_CODES = 0.02, 0.08
# How far the share that dropout drops may be from its p.
TOLERANCE_OF_DROPOUT = 0.02
GLOBAL_SCALE = 64.0  # at which NVFP4's scales are normal numbers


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
    """A *set* is the inputs and picked outputs by name, and for backward the outputs' gradients.

    A *call* runs the timed pass on one.
    """

    def __init__(self, point, op, device):
        self.point, self.op, self.device = point, op, device
        self.formula = "\n".join(point.spec["formula"])
        operands = op.description.operands
        written = [each.name for each in op.description.passes[-1].operands if each.is_written]
        self.inputs = [each for each in operands if not each.is_written]
        self.outputs = [each for each in operands if each.is_written]
        self.arguments = self.inputs + [each for each in self.outputs if each.picks]
        self.trained = [each for each in self.inputs if f"grad_{each.name}" in written]
        self.results = self.trained if point.is_backward else self.outputs
        self.dropouts = {name: float(p) for name, p in re.findall(r"dropout\((\w+), ([.\d]+)", self.formula)}

    def shape(self, operand):
        description = self.op.description
        *leading, width = (self.point.sizes[dim] for dim in description.dims)
        picked = [self.point.sizes[dim] for dim in description.picked_dims]
        columns = operand.period or (width // operand.span if operand.span else 1)
        return [[*leading, columns, *picked, 1][dim] for dim in operand.layout]

    def _index_range(self, operand):
        """The size of what it picks from. Any other is taken for a label, which names a column."""
        picked = (
            self.shape(each)[pick.entry] for each in self.arguments for pick in each.picks if pick.index == operand.name
        )
        return min(picked, default=self.point.sizes[self.op.description.dims[-1]])

    def _draw(self, operand, mean):
        shape, place = self.shape(operand), {"dtype": operand.dtype, "device": self.device}
        strides = operand.tuned_strides
        tensor = torch.empty_strided(shape, strides, **place) if strides else torch.empty(shape, **place)
        if operand.is_written and operand.picks:
            return tensor.zero_()
        if operand.dtype == torch.int64:  # distinct as far as there is room, as in a search
            size = self._index_range(operand)
            return (torch.randperm(max(size, tensor.numel()), **place)[: tensor.numel()] % size).view(shape)
        if not operand.dtype.is_floating_point:
            return tensor.random_(-100, 100)
        # One value a row is a quantisation scale, and must neither saturate the codes nor flush them.
        if operand.span:
            return tensor.normal_(mean)
        return tensor.fill_(GLOBAL_SCALE) if self._has_block_scales() else tensor.uniform_(0.04, 0.06)

    def draw(self):
        """Off centre, so that one norm cannot pass for the other."""
        tensors = {each.name: self._draw(each, 0.5) for each in self.arguments}
        seeded = self.outputs if self.point.is_backward else []
        return tensors | {f"grad_{each.name}": self._draw(each, 0.0) for each in seeded}

    def draw_to_check(self):
        """Each contestant has masks of its own, so what dropout takes is zero. They show only in its gradient."""
        tensors = self.draw()
        for name in self.dropouts:
            tensors[name].zero_()
        return tensors

    def call_of(self, function, tensors):
        """For a function of the arguments by name. Backward's forward pass runs here, outside the call."""
        inputs = {each.name: tensors[each.name] for each in self.arguments}
        if not self.point.is_backward:
            return lambda: function(**inputs)
        leaves = {each.name: tensors[each.name].detach().requires_grad_() for each in self.trained}
        outputs, seeds = function(**inputs | leaves), [tensors[f"grad_{each.name}"] for each in self.outputs]
        return lambda: torch.autograd.grad(outputs, list(leaves.values()), seeds, retain_graph=True)

    def expected(self, tensors):
        exact = natural_function(self.point.spec, exact=True)
        wide = {
            name: each if each.dtype == torch.int64 else each.to(torch.float32, copy=True)
            for name, each in tensors.items()
        }
        return self.call_of(exact, wide)()

    def _has_block_scales(self):
        return any(each.name == "y_scale" and each.dtype.itemsize == 1 for each in self.outputs)

    def objection(self, results, expected):
        """What is wrong with a call's results, or None."""
        pairs = {}
        for operand, got, wanted in zip(self.results, results, expected, strict=True):
            name = f"grad_{operand.name}" if self.point.is_backward else operand.name
            if got.dtype != operand.dtype or (values := _values(operand, got, wanted.shape)) is None:
                return f"{name} is {got.dtype} {list(got.shape)}, not {operand.dtype} {list(wanted.shape)}"
            if operand.name in self.dropouts and self.point.is_backward:
                dropped = (values == 0).float().mean().item()
                if abs(dropped - self.dropouts[operand.name]) > TOLERANCE_OF_DROPOUT:
                    return f"{dropped:.1%} of {name} is dropped"
                wanted = wanted * (values != 0)
            pairs[name] = values, wanted, TOLERANCE_OF_CODES if operand.dtype.itemsize == 1 else TOLERANCE
        if self._has_block_scales():  # a scale that tips changes all of its codes, but hardly what they stand for
            y, y_scale = pairs["y"], pairs.pop("y_scale")
            pairs["y"] = _dequantised(y[0], y_scale[0]), _dequantised(y[1], y_scale[1]), TOLERANCE_OF_CODES
        for name, (values, wanted, tolerance) in pairs.items():
            lengths = wanted.norm(dim=-1)
            worst = ((values - wanted).norm(dim=-1) / lengths.maximum(lengths.mean())).max().item()
            if not worst <= tolerance:
                return f"a row of {name} is off by {worst:.1%}"
        return None


def _values(operand, tensor, shape):
    """In fp32 and of this shape, or None if it has too few or too many."""
    values = codes.e2m1_values(codes.from_pairs(tensor)) if operand.is_4_bit else tensor.float()
    if operand.is_tiled:
        return codes.from_tiles(values, shape)
    return values.reshape(shape) if values.numel() == shape.numel() else None


def _dequantised(values, scales):
    return (values.unflatten(-1, (scales.size(-1), -1)) * scales.unsqueeze(-1)).flatten(-2)
