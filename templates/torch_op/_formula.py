"""A routine's graph in PyTorch's own operations. Values are fp32, with one axis for each dimension.

It serves wherever a kernel cannot: on the CPU, under `vmap`, and for forward-mode and second derivatives.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from ._description import Node, Operand, Routine
from ._packing import from_tiles, pack_e2m1, round_to_e2m1, to_e8m0, to_tiles, unpack_e2m1
from ._picks import gather
from ._random import SEED, random_numbers
from ._rows import Rows, rows_of
from ._shapes import Sizes, entry_sizes, given_sizes, output_shape, tiled_matrix

# The element-wise operations for which the program's table names no function of torch.
_SPELT_OUT: dict[str, Callable[..., torch.Tensor]] = {
    "where": lambda condition, a, b: torch.where(condition != 0, a, b),
    "divide_by_reciprocal": lambda a, b, _: a / b,
    "spread": lambda a: a,
    "exp_below": lambda a, top: (a - top).exp(),
}


def _stored(value: torch.Tensor, dtype: torch.dtype) -> torch.Tensor:
    """As a kernel stores it: integers and fp8 saturate, which a cast in PyTorch does not."""
    if dtype == torch.float8_e8m0fnu:
        return to_e8m0(value)
    if not dtype.is_floating_point:
        return value.double().nan_to_num(0).round().clamp(torch.iinfo(dtype).min, torch.iinfo(dtype).max).to(dtype)
    largest = torch.finfo(dtype).max
    return (value.clamp(-largest, largest) if dtype.itemsize == 1 else value).to(dtype)


def _shape_by_dim(operand: Operand, entries: Sequence[int], sizes: Sizes) -> list[int]:
    given = dict(zip(operand.layout, entries, strict=True))
    return [given.get(dim, 1) for dim in range(len(sizes.dims))]


def _by_dim(operand: Operand, tensor: torch.Tensor, sizes: Sizes) -> torch.Tensor:
    return tensor.reshape(_shape_by_dim(operand, given_sizes(operand, tensor.shape, sizes.rows) or [], sizes))


def _decoded(operand: Operand, tensor: torch.Tensor) -> torch.Tensor:
    """A copy, since an output may overwrite it."""
    return unpack_e2m1(tensor) if operand.is_4_bit else tensor.to(torch.float32, copy=True)


def indexes_of(routine: Routine, operand: Operand, sizes: Sizes, values: Mapping[str, Any]) -> dict[str, torch.Tensor]:
    """Those that pick it, with an axis for each dimension."""
    names = {pick.index for pick in operand.picks}
    return {each.name: _by_dim(each, values[each.name], sizes) for each in routine.operands if each.name in names}


def _leaf(node: Node, routine: Routine, sizes: Sizes, device: torch.device, values: Mapping[str, Any]) -> torch.Tensor:
    ones = [1] * len(sizes.dims)
    if node.op == "index":
        along_dim = [size if dim == node.index else 1 for dim, size in enumerate(sizes.dims)]
        return torch.arange(sizes.dims[node.index], device=device).reshape(along_dim)
    if node.op == "random":
        return random_numbers(values[SEED], node.index, sizes.dims)
    if node.op == "given":
        return torch.full(ones, values[routine.operands[node.index].name] is not None, device=device)
    if node.op != "input":
        number = float(node.constant) if node.op == "constant" else sizes.dims[node.index]
        return torch.full(ones, number, dtype=torch.float64, device=device)
    operand = routine.operands[node.index]
    value = values[operand.name]
    if not isinstance(value, torch.Tensor):
        return torch.full(ones, value or 0.0, dtype=torch.float32, device=device)
    if operand.picks:
        rows, hits = gather(operand, value, sizes, indexes_of(routine, operand, sizes, values))
        tensor = torch.where(hits, _decoded(operand, rows), 0)
    elif operand.is_tiled:
        tensor = from_tiles(_decoded(operand, value), *tiled_matrix(operand, sizes))
        tensor = tensor.reshape(_shape_by_dim(operand, entry_sizes(operand, sizes), sizes))
    else:
        tensor = _decoded(operand, _by_dim(operand, value, sizes))
    return tensor.tile(sizes.dims[-1] // tensor.size(-1)) if operand.period else tensor


def _function(name: str) -> Callable[..., torch.Tensor]:
    function: Callable[..., torch.Tensor] = getattr(torch, name)
    return function


def _apply(node: Node, args: list[torch.Tensor], rows: Rows) -> torch.Tensor:
    if node.op == "fp4_e2m1":
        return round_to_e2m1(args[0])
    if node.rounds_to:
        return _stored(args[0], getattr(torch, node.rounds_to))
    if node.reduces:
        terms = _function(node.term)(args[0]) if node.term else args[0]
        return rows.reduce(_function(node.function), terms, node.width)
    if node.op == "rotate_half":
        width = node.width or args[0].size(-1)
        first, second = args[0].reshape(*args[0].shape[:-1], args[0].size(-1) // width, width).chunk(2, -1)
        return torch.cat((-second, first), -1).reshape(args[0].shape)
    function = _function(node.function) if node.function else _SPELT_OUT[node.op]
    return function(*(rows.at_span(arg, node.span) for arg in args))


def evaluate(
    routine: Routine, sizes: Sizes, device: torch.device, values: Mapping[str, Any], outputs: Sequence[Operand]
) -> list[torch.Tensor]:
    """Some of the routine's outputs, from the inputs among `values`. A picked one comes as rows yet to be scattered."""
    rows = rows_of(routine.over, sizes.dims)
    results: list[torch.Tensor] = []
    for node in routine.nodes:
        args = [results[arg] for arg in node.args]
        result = _apply(node, args, rows) if args else _leaf(node, routine, sizes, device, values)
        results.append(rows.at_span(result.to(torch.float32), node.span))
    return [_output(operand, results[operand.node], sizes, rows) for operand in outputs]


def inputs_behind(routine: Routine, output: Operand) -> set[str]:
    """The names of those that its value depends on."""
    behind: list[set[str]] = []
    for node in routine.nodes:
        inputs = [routine.operands[node.index]] if node.op == "input" else []
        own = {each.name for each in inputs} | {pick.index for each in inputs for pick in each.picks}
        own |= {SEED} if node.op == "random" else set()
        behind.append(own.union(*[behind[arg] for arg in node.args]))
    return behind[output.node]


def _output(operand: Operand, value: torch.Tensor, sizes: Sizes, rows: Rows) -> torch.Tensor:
    """A gradient is added up over the rows and periods that its operand is broadcast over."""
    value = value.expand(rows.shape_at(operand.span))
    if operand.picks:
        return pack_e2m1(value) if operand.is_4_bit else _stored(value, operand.dtype)
    if operand.is_4_bit:
        return pack_e2m1(value).reshape(output_shape(operand, sizes))
    if operand.is_tiled:
        return to_tiles(_stored(value, operand.dtype).reshape(tiled_matrix(operand, sizes)))
    if operand.period:
        value = value.reshape(*sizes.dims[:-1], sizes.dims[-1] // operand.period, operand.period).sum(-2)
    value = value.sum_to_size(_shape_by_dim(operand, entry_sizes(operand, sizes), sizes))
    return _stored(value, operand.dtype).reshape(output_shape(operand, sizes))
