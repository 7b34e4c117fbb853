"""How the values of _formula.py are spread along a row and reduced over it, for each kind of row."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch

from ._description import WHOLE_ROW, Over

Reduction = Callable[..., torch.Tensor]


def _stretched(value: torch.Tensor, dim: int, size: int) -> torch.Tensor:
    if value.size(dim) in (1, size):
        return value.expand(*value.shape[:dim], size, *value.shape[dim + 1 :])
    return value.repeat_interleave(size // value.size(dim), dim)


@dataclass(frozen=True)
class _OrdinaryRows:
    dims: Sequence[int]

    def shape_at(self, span: int) -> list[int]:
        """Of a value that has every row."""
        return [*self.dims[:-1], 1 if span == WHOLE_ROW else self.dims[-1] // span]

    def at_span(self, value: torch.Tensor, span: int) -> torch.Tensor:
        """Repeats a coarser value along the row."""
        return _stretched(value, len(self.dims) - 1, self.shape_at(span)[-1])

    def reduce(self, function: Reduction, value: torch.Tensor, width: int) -> torch.Tensor:
        groups = self.shape_at(width)[-1]
        return function(value.reshape(*value.shape[:-1], groups, value.size(-1) // groups), -1)


@dataclass(frozen=True)
class _SpatialRows:
    dims: Sequence[int]
    over: Over

    def shape_at(self, span: int) -> list[int]:
        shape = list(self.dims)
        for dim in self.over.dims if span == WHOLE_ROW else ():
            shape[dim] = self.over.runs if self.over.cuts(dim) else 1
        return shape

    def at_span(self, value: torch.Tensor, span: int) -> torch.Tensor:
        shape = self.shape_at(span)
        for dim in self.over.dims:
            value = _stretched(value, dim, shape[dim])
        return value

    def reduce(self, function: Reduction, value: torch.Tensor, width: int) -> torch.Tensor:
        if whole := [dim for dim in self.over.dims if not self.over.cuts(dim)]:
            value = function(value, whole, keepdim=True)
        if not self.over.runs:
            return value
        cut, runs = self.over.cut_dim, self.over.runs
        by_run = value.reshape(*value.shape[:cut], runs, value.size(cut) // runs, *value.shape[cut + 1 :])
        return function(by_run, cut + 1)


Rows = _OrdinaryRows | _SpatialRows


def rows_of(over: Over, dims: Sequence[int]) -> Rows:
    return _SpatialRows(dims, over) if over.dims else _OrdinaryRows(dims)
