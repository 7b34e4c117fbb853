"""Compares an op with a PyTorch function on random tensors, forward and backward.

The program has checked the kernel against its formula. This checks that the formula is the function, so it allows for
the roundings that eager PyTorch makes after each step and a kernel does not.
"""

import math
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass
from typing import Any

import torch
from torch.utils._pytree import tree_leaves

from .language import CODES, FLOATS, KINKS
from .runtime._description import Operand, Over
from .runtime._op import Op
from .runtime._shapes import Sizes, input_shape

_LONGEST_ON_CPU = 5  # of a dimension that is not fixed
_FINEST_STEP = 2e-5  # fp32 sums in another order

# In steps of the coarsest dtype: how far one element may be off, and how far all of them, as a root mean square.
_ELEMENT_STEPS = 6
_OVERALL_STEPS = 2

# Where the value or its derivative jumps, a rounding can put a few elements on the other side.
_SHARE_ACROSS_A_KINK = 0.02


@dataclass(frozen=True)
class Blank:
    """A tensor without its values."""

    shape: Sequence[int]
    dtype: torch.dtype
    device: torch.device
    requires_grad: bool = False
    index_range: int = 0  # of an index, whose values are then distinct for as long as they can be
    values: torch.Tensor | None = None  # where random ones would not be valid

    @classmethod
    def holding(cls, tensor: torch.Tensor) -> "Blank":
        return cls(tensor.shape, tensor.dtype, tensor.device, values=tensor.to("cpu", copy=True))

    @classmethod
    def like(cls, tensor: torch.Tensor) -> "Blank":
        return cls(tensor.shape, tensor.dtype, tensor.device, tensor.requires_grad)

    def draw(self, generator: torch.Generator) -> torch.Tensor:
        """Off centre, so that a layer norm cannot pass for an RMS norm."""
        if self.values is not None:
            return self.values.to(self.device, copy=True)
        if self.index_range:
            order = torch.randperm(self.index_range, generator=generator, device=generator.device)
            places = torch.arange(math.prod(self.shape), device=order.device) % self.index_range
            return order[places].reshape(self.shape).to(self.device, self.dtype)
        drawn_as = torch.complex64 if self.dtype.is_complex else torch.float32
        values = 0.5 + torch.randn(tuple(self.shape), dtype=drawn_as, generator=generator, device=generator.device)
        if not self.dtype.is_floating_point and not self.dtype.is_complex:
            values = (16 * values).clamp(-127 if self.dtype.is_signed else 0, 127)
        return values.to(self.device, self.dtype).requires_grad_(self.requires_grad)


def operations_of(op: Op) -> set[str]:
    return {node.op for node in op.description.passes[0].nodes}


def _index_ranges(operands: Sequence[Operand], sizes: Sizes) -> dict[str, int]:
    """Below these each index hits, so that the function may use PyTorch's own indexing."""
    ranges: dict[str, int] = {}
    for operand in operands:
        picks = getattr(operand, "picks", [])
        for pick in picks:
            size = input_shape(operand, sizes)[pick.entry]
            has_quotient = any(other.index == pick.index and not other.modulus for other in picks)
            if not (has_quotient and 0 < pick.modulus <= size):
                ranges[pick.index] = min(size * pick.divisor, ranges.get(pick.index, size * pick.divisor))
    return ranges


def check_against(op: Op, function: Callable[..., Any]) -> None:
    """Raises AssertionError, with the worst element, unless `function`, given the op's inputs by keyword, agrees.

    Modules that earlier releases exported call this too, so it reads only what their descriptions have.
    """
    description = op.description
    forward, *backward = description.passes
    device = torch.device("cuda" if forward.cubins and torch.cuda.is_available() else "cpu")
    gradients = {operand.name for routine in backward for operand in routine.operands if operand.is_written}
    fixed = getattr(description, "over", Over()).fixed_dims(len(description.dims))
    for point in description.points:
        dims = [point[dim] for dim in description.dims]
        if device.type == "cpu":
            dims = [size if dim in fixed else min(size, _LONGEST_ON_CPU) for dim, size in enumerate(dims)]
        inputs: dict[str, Blank | float] = {}
        sizes = Sizes(dims, picked=[point[dim] for dim in getattr(description, "picked_dims", [])])
        ranges = _index_ranges(description.operands, sizes)
        for operand in description.operands:
            if not operand.is_written or getattr(operand, "picks", None):
                trains, index_range = f"grad_{operand.name}" in gradients, ranges.get(operand.name, 0)
                blank = Blank(input_shape(operand, sizes), operand.dtype, device, trains, index_range)
                inputs[operand.name] = 0.25 if operand.is_scalar else blank
        compare(op, function, inputs, operations_of(op))


def compare(
    op: Callable[..., Any], function: Callable[..., Any], inputs: Mapping[str, Blank | float], operations: Set[str]
) -> None:
    """Both take the inputs by keyword. The op's operations tell how coarsely it rounds, and whether it has kinks."""
    device = next(blank.device for blank in inputs.values() if isinstance(blank, Blank))
    trains = any(isinstance(blank, Blank) and blank.requires_grad for blank in inputs.values())
    with torch.inference_mode(False), torch.set_grad_enabled(trains):
        got, wanted = _run(op, inputs, device), _run(function, inputs, device)
    if len(got.outputs) != len(wanted.outputs):
        raise AssertionError(f"the op returns {len(got.outputs)} tensors, but the function {len(wanted.outputs)}")
    dtypes = {getattr(value, "dtype", None) for value in [*inputs.values(), *wanted.outputs]}
    steps = [torch.finfo(dtype).eps for dtype, word in FLOATS.items() if dtype in dtypes or word in operations]
    step, has_kinks = max([_FINEST_STEP, *steps]), not KINKS.isdisjoint(operations)
    for index, pair in enumerate(zip(got.outputs, wanted.outputs, strict=True)):
        _assert_near(f"output {index}", *pair, step, has_kinks)

    trained = [index for index, output in enumerate(got.outputs) if output.requires_grad]
    for name, *gradients in zip(got.leaves, got.gradients(trained), wanted.gradients(trained), strict=True):
        _assert_near(f"the gradient of {name}", gradients[0], gradients[1], step, has_kinks)


@dataclass
class _Run:
    leaves: dict[str, torch.Tensor]
    outputs: list[torch.Tensor]
    generator: torch.Generator

    def gradients(self, through: Sequence[int]) -> Sequence[torch.Tensor]:
        leaves, outputs = list(self.leaves.values()), [self.outputs[index] for index in through]
        seeds = [Blank.like(output).draw(self.generator).detach() for output in outputs]
        live = [index for index, output in enumerate(outputs) if output.requires_grad]
        if not live or not leaves:
            return [torch.zeros_like(leaf) for leaf in leaves]
        outputs, seeds = [outputs[index] for index in live], [seeds[index] for index in live]
        return list(torch.autograd.grad(outputs, leaves, seeds, materialize_grads=True))


def _run(function: Callable[..., Any], inputs: Mapping[str, Blank | float], device: torch.device) -> _Run:
    """Each side draws its own copy of the same tensors, since it may write into them."""
    generator = torch.Generator(device).manual_seed(0)
    values = {name: blank.draw(generator) if isinstance(blank, Blank) else blank for name, blank in inputs.items()}
    leaves = {name: value for name, value in values.items() if isinstance(value, torch.Tensor) and value.requires_grad}
    outputs = [output for output in tree_leaves(function(**values)) if isinstance(output, torch.Tensor)]
    return _Run(leaves, outputs, generator)


def _assert_near(name: str, got: torch.Tensor, wanted: torch.Tensor, step: float, has_kinks: bool) -> None:
    if (got.shape, got.dtype) != (wanted.shape, wanted.dtype):
        kinds = [f"{tensor.dtype} {list(tensor.shape)}" for tensor in (got, wanted)]
        raise AssertionError(f"{name} is {kinds[0]} from the op, but {kinds[1]} from the function")
    dtype = got.dtype
    got, wanted = got.detach().float(), wanted.detach().float()
    same = (got == wanted) | (got.isnan() & wanted.isnan())
    error = (got - wanted).abs().nan_to_num(math.inf, math.inf).masked_fill(same, 0)
    size = wanted.abs().nan_to_num(0, 0)
    typical = size.square().mean().sqrt()
    # A row can be much larger than the rest, and its errors with it.
    allowed = _ELEMENT_STEPS * step * (size + torch.maximum(typical, size.square().mean(-1, keepdim=True).sqrt()))
    if dtype in CODES:
        allowed += torch.finfo(dtype).eps * (size + torch.finfo(dtype).tiny) if dtype.is_floating_point else 1
    if has_kinks or dtype in CODES:
        agrees = (error > allowed).float().mean() <= _SHARE_ACROSS_A_KINK
    else:
        agrees = (error <= allowed).all() & (error.square().mean().sqrt() <= _OVERALL_STEPS * step * typical)
    if not agrees:
        worst = tuple(int(i) for i in torch.unravel_index((error / allowed).nan_to_num(0).argmax(), error.shape))
        raise AssertionError(
            f"{name} differs. At {list(worst)} the op gives {got[worst]:.6g} and the function {wanted[worst]:.6g}; "
            f"the errors' root mean square is {error.square().mean().sqrt():.3g}, and the values' {typical:.3g}"
        )
