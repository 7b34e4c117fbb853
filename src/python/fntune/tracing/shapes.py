"""What a trace took for granted of its arguments' shapes. With other shapes the op would not be the function."""

import math
from collections.abc import Sequence
from typing import Any

import torch
from torch.fx import Graph, Node

from .nodes import VIEWS, argument, example, name_of, size_now
from .over import LAST, Row
from .steps import REDUCTIONS, SOFTMAXES

_ANY = 0, math.inf


def _counts_from_the_front(node: Node) -> bool:
    names_a_dimension = name_of(node) in REDUCTIONS | SOFTMAXES and argument(node, 1, "dim") not in (-1, [-1])
    return name_of(node) in VIEWS or names_a_dimension


def _taken_as_floats(shapes: Any) -> set[Any]:
    """The symbols behind a float that became a constant, as `eps=1 / n` does. That narrows no size's range."""
    equalities = [guard.expr for guard in shapes.guards if guard.expr.is_Equality]
    of_floats = [each for each in equalities if not (each.lhs.is_integer and each.rhs.is_integer)]
    return {symbol for each in of_floats for symbol in each.free_symbols}


def _bounds(size: int | torch.SymInt) -> tuple[float, float]:
    """As narrowed by len(), int() or a branch. A size of 1 is never symbolic, and so tells nothing."""
    if isinstance(size, int):
        return _ANY if size == 1 else (size, size)
    if size.node.expr.free_symbols & _taken_as_floats(size.node.shape_env):
        return size_now(size), size_now(size)
    known = size.node.shape_env.bound_sympy(size.node.expr)
    # Tracing starts from every size being 2 or more.
    return (int(known.lower) if known.lower > 2 or known.is_singleton() else 0, float(known.upper))


class TracedShapes:
    def __init__(self, graph: Graph, names: Sequence[str], row: Row) -> None:
        shapes = [example(node).shape for node in graph.find_nodes(op="placeholder")]
        self.names = list(names)
        self._ranks = [len(shape) for shape in shapes]
        self._limits = [
            (index, dim, *bounds)
            for index, shape in enumerate(shapes)
            for dim, size in enumerate(shape[:-1] if row == LAST else shape)
            if (bounds := _bounds(size)) != _ANY
        ]
        is_by_rows = row == LAST and max(self._ranks) == 2 and not self._limits
        self._takes_any_rows = is_by_rows and not any(map(_counts_from_the_front, graph.nodes))

    def check(self, tensors: Sequence[torch.Tensor]) -> None:
        """An op matches dimensions by name where PyTorch matches them from the right, so ranks must stay."""
        of_rows = {tensor.ndim for tensor, rank in zip(tensors, self._ranks, strict=True) if rank == 2}
        is_free = self._takes_any_rows and len(of_rows) == 1
        for name, tensor, rank in zip(self.names, tensors, self._ranks, strict=True):
            if tensor.ndim != rank and not (is_free and rank == 2):
                raise ValueError(f"{name} has {tensor.ndim} dimensions, but the function was traced with {rank}")
        for index, dim, least, most in self._limits:
            if not least <= tensors[index].shape[dim] <= most:
                raise ValueError(
                    f"{self.names[index]} has shape {list(tensors[index].shape)}, but the function was traced for a "
                    f"size from {least} to {most:.0f} in dimension {dim}; trace it again with tensors like these"
                )
