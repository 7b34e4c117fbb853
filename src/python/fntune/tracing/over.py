"""Which elements make up the row of a norm or a reduction, and the order in memory that its kernel works in."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import Node

from .nodes import argument, example, lies_in, memory_order, name_of, source_of

CHANNELS = 1  # the dimension, as PyTorch's convolutions and norms have it
POOLED_NORMS = {"normalize_groups", "normalize_instances"}


@dataclass(frozen=True)
class Row:
    dims: tuple[int, ...] = (-1,)  # counted from the end
    groups: int = 1  # that the channels are cut into
    is_pooled: bool = False  # it has all of a sample's pixels, however many come with a call

    def fixed_dims(self) -> tuple[int, ...]:
        """Those whose size is sure to be the same in every call. Of a pooled row, only channels that are cut are."""
        return self.dims[:1] * (self.groups > 1) if self.is_pooled else self.dims

    def shape_of_statistic(self, shape: Sequence[Any]) -> list[Any] | None:
        """That of a value a row, which broadcasts against the rows. With groups there is none."""
        rank = len(shape)
        return None if self.groups > 1 else [1 if dim - rank in self.dims else size for dim, size in enumerate(shape)]


LAST = Row()


def reduced_dims(node: Node) -> tuple[int, ...] | None:
    """Counted from the end. None unless the call names them."""
    name, rank = name_of(node), example(source_of(node)).ndim
    dim = argument(node, 2 if name in ("vector_norm", "normalize") else 1, "dim", 1 if name == "normalize" else None)
    dims: list[Any] = list(dim) if isinstance(dim, Sequence) else [dim]
    # Tensor.var(False) is about the bias.
    if not rank or not dims or any(type(each) is not int for each in dims):
        return None
    return tuple(sorted(each % rank - rank for each in dims))


def row_of_reduction(node: Node) -> Row | None:
    """None unless it is the last dimension, the channels, or all the pixels of a channel."""
    dims, rank = reduced_dims(node), example(source_of(node)).ndim
    if dims == LAST.dims or dims == (CHANNELS - rank,):
        return Row(dims)
    return Row(dims, is_pooled=True) if dims and dims == _pixel_dims(rank) and not _is_matrix_norm(node) else None


def _is_matrix_norm(node: Node) -> bool:
    """Over two dimensions, torch.linalg.norm is a vector's only in its default order."""
    name = getattr(node.target, "_opname", getattr(node.target, "__name__", ""))
    return name == "linalg_norm" and argument(node, 1, "ord") not in (None, "fro")


def row_of_pooled_norm(node: Node) -> Row:
    rank = example(node).ndim
    if name_of(node) == "normalize_instances":
        return Row(_pixel_dims(rank), is_pooled=True)
    return Row((CHANNELS - rank, *_pixel_dims(rank)), argument(node, 4, "groups"), is_pooled=True)


def _pixel_dims(rank: int) -> tuple[int, ...]:
    return tuple(range(CHANNELS + 1 - rank, 0))


def channels_last(rank: int) -> list[int]:
    return [0, *range(CHANNELS + 1, rank), CHANNELS]


def spatial_order(value: torch.Tensor) -> list[int]:
    """Where sizes of 1 leave it open, it is one of the two usual orders, so that such calls share their kernels."""
    usual = list(range(value.ndim)), channels_last(value.ndim)
    return next((order for order in usual if lies_in(value, order)), None) or memory_order(value)
