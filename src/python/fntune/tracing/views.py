"""Views that keep every element, and how an operand that broadcasts on one side of them looks on the other."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import torch
from torch.fx import Node

from . import markers
from .effects import undisturbed
from .nodes import (
    PERMUTATIONS,
    RESHAPES,
    VIEWS,
    Inserter,
    Unfusable,
    arranged,
    equal,
    example,
    is_one,
    is_tensor,
    memory_order,
    name_of,
    same_sizes,
    size_now,
    source_of,
    storage_of,
)


@dataclass(frozen=True)
class Permutation:
    """It leaves the last dimension last."""

    order: list[int]

    def inverse(self) -> "Permutation":
        return Permutation(markers.inverse(self.order))

    def carry(self, insert: Inserter, operand: Node) -> Node:
        if view_of(operand) == self.inverse() and undisturbed([operand, insert.place]):
            return cast(Node, source_of(operand))
        if name_of(operand) == "repeat_along_row":
            return insert(markers.repeat_along_row, self.carry(insert, source_of(operand)), operand.args[1])
        rank = example(operand).ndim
        return insert.trace(arranged, operand, rank, self.order) if rank > 1 else operand

    def memory_order_for(self, value: torch.Tensor) -> list[int]:
        """That which a tensor on the far side needs, to be laid out like `value` when it is viewed back."""
        return [self.order.index(dim) for dim in memory_order(value)]


@dataclass(frozen=True)
class Reshape:
    before: Sequence[Any]
    after: Sequence[Any]

    def inverse(self) -> "Reshape":
        return Reshape(self.after, self.before)

    def carry(self, insert: Inserter, operand: Node) -> Node:
        shape = example(operand).shape
        if not shape:
            return operand
        sizes, repeats = self._sizes_after([1] * (len(self.before) - len(shape)) + list(shape))
        while len(sizes) > len(shape) and is_one(sizes[0]) and not same_sizes(shape, self.before):
            del sizes[0]
        if name_of(operand) == "repeat_along_row" and equal(sizes[-1], shape[-1]):
            table = source_of(operand)
            operand, sizes[-1], repeats = table, example(table).shape[-1], repeats * cast(int, operand.args[1])
        carried = reshaped(insert, operand, sizes)
        return carried if repeats == 1 else insert(markers.repeat_along_row, carried, repeats)

    def memory_order_for(self, value: torch.Tensor) -> list[int]:
        return list(range(len(self.after)))

    def _runs(self) -> list[tuple[list[int], list[int]]]:
        """The shortest runs of dimensions before and after that hold the same elements. Sizes of 1 are in none."""
        before, after = (
            [dim for dim, size in enumerate(shape) if not is_one(size)] for shape in (self.before, self.after)
        )
        runs = []
        while before and after:
            old, new = [before.pop(0)], [after.pop(0)]
            while not equal(a := _product(self.before, old), b := _product(self.after, new)):
                shorter, rest = (old, before) if size_now(a) < size_now(b) else (new, after)
                if not rest:
                    raise Unfusable("cannot tell which dimensions a view joins")
                shorter.append(rest.pop(0))
            runs.append((old, new))
        return runs

    def _sizes_after(self, given: Sequence[Any]) -> tuple[list[Any], int]:
        """And how often the last must then be repeated, as a head's table is when the heads join into one row."""
        sizes: list[Any] = [1] * len(self.after)
        repeats = 1
        for old, new in self._runs():
            lacked = [dim for dim in old if is_one(given[dim])]
            if not lacked:
                for dim in new:
                    sizes[dim] = self.after[dim]
            elif lacked != old:
                if new != [len(self.after) - 1] or lacked != old[: len(lacked)]:
                    raise Unfusable("an operand varies over only some of the dimensions that a view joins")
                sizes[-1], repeats = int(_product(given, old)), int(_product(self.before, lacked))
        return sizes, repeats


View = Permutation | Reshape


def _product(sizes: Sequence[Any], dims: Sequence[int]) -> Any:
    return math.prod(sizes[dim] for dim in dims)


def view_of(node: Node) -> View | None:
    """What a node does to its first argument, if it is such a view."""
    name, base = name_of(node), source_of(node)
    if name not in VIEWS or not is_tensor(node) or not is_tensor(base) or storage_of(node) != storage_of(base):
        return None
    before, after = example(base), example(node)
    if before.dtype != after.dtype or 0 in (before.ndim, after.ndim) or not equal(before.numel(), after.numel()):
        return None
    if name in PERMUTATIONS:
        return _permutation(node, before.ndim)
    only_adds_ones = name == "getitem" and same_sizes(
        *([n for n in each.shape if not is_one(n)] for each in (before, after))
    )
    keeps_order = name in RESHAPES or only_adds_ones or (before.is_contiguous() and after.is_contiguous())
    return Reshape(before.shape, after.shape) if keeps_order else None


def _permutation(node: Node, rank: int) -> Permutation | None:
    """However it is spelt, it shows on a tensor whose sizes number its dimensions."""
    if node.all_input_nodes != list(node.args[:1]):
        return None
    function: Any = getattr(torch.Tensor, node.target) if isinstance(node.target, str) else node.target
    order = list(function(torch.empty(tuple(range(rank)), device="meta"), *node.args[1:], **node.kwargs).shape)
    return Permutation(order) if order[-1] == rank - 1 else None


def reshaped(insert: Inserter, operand: Node, sizes: Sequence[Any]) -> Node:
    earlier = operand
    while not same_sizes(example(earlier).shape, sizes):
        if not isinstance(view_of(earlier), Reshape) or not undisturbed([earlier, insert.place]):
            break
        earlier = source_of(earlier)
    else:
        return earlier
    words = [_size_word(insert, size) for size in sizes]
    viewed = insert("reshape", operand, words) if words.count(-1) <= 1 else None
    if not viewed or storage_of(viewed) != storage_of(operand):
        raise Unfusable("an operand cannot be viewed in the other shape")
    return viewed


def _size_word(insert: Inserter, size: Any) -> Node | int:
    """A size as reshape takes it; -1 if it is no size of the graph's inputs."""
    if isinstance(size, int) or equal(size, size_now(size)):
        return size_now(size)
    for given in filter(is_tensor, insert.place.graph.find_nodes(op="placeholder")):
        for dim, its in enumerate(example(given).shape):
            if equal(its, size):
                return insert("size", given, dim)
    return -1
