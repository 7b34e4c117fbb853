"""Moves a rotary embedding up to its norm, past a concatenation of tokens."""

import contextlib
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Graph, Node

from .effects import undisturbed
from .nodes import (
    Inserter,
    Unfusable,
    argument,
    equal,
    example,
    is_tensor,
    name_of,
    same_sizes,
    source_of,
)
from .steps import ACROSS_COLUMNS, WITHIN_GROUPS, objection_to


def hoist_rotary(graph: Graph, is_wanted: Callable[[Node], bool]) -> None:
    """Hoists each rotary embedding to the values that `is_wanted`."""
    for node in list(graph.nodes):
        source = source_of(node)
        with contextlib.suppress(Unfusable):  # a size that depends on the data
            if name_of(node) == "cat" and is_tensor(node) and isinstance(source, list | tuple):
                _hoist_over_tokens(node, list(source), is_wanted)


def _embedding_after(start: Node) -> list[Node]:
    """The longest run of steps from `start` that holds a rotation, and of which only the last is used elsewhere."""
    steps: list[Node] = []
    longest: list[Node] = []
    waiting = set(start.users)
    while waiting:
        node = min(waiting)
        if name_of(node) in ACROSS_COLUMNS - WITHIN_GROUPS or objection_to(node):
            break
        if not same_sizes(example(node).shape, example(start).shape):
            break
        steps.append(node)
        waiting.remove(node)
        if not waiting and any(name_of(step) == "rotate" for step in steps):
            longest = list(steps)
        waiting |= node.users.keys()
    return longest if longest and undisturbed([start, *longest]) else []


def _repeat_on(insert: Inserter, steps: list[Node], copies: dict[Node, Node], adapt: Callable[[Node], Node]) -> Node:
    def copy_of(node: Node) -> Node:
        if node not in copies:
            copies[node] = adapt(node) if is_tensor(node) else node
        return copies[node]

    for step in steps:
        copies[step] = insert.repeat(step, copy_of)
    return copies[steps[-1]]


def _lacks(table: torch.Tensor, dim: int) -> bool:
    """Whether a table broadcasts over a dimension, counted from the end."""
    return table.ndim < -dim or equal(table.shape[dim], 1)


def _hoist_over_tokens(cat: Node, parts: list[Any], is_wanted: Callable[[Node], bool]) -> None:
    whole, dim = example(cat), argument(cat, 1, "dim", 0)
    alike = all(
        is_tensor(part) and (example(part).dtype, example(part).ndim) == (whole.dtype, whole.ndim) for part in parts
    )
    if not alike or not isinstance(dim, int) or cat.kwargs.keys() - {"tensors", "dim"}:
        return
    dim = dim % whole.ndim - whole.ndim
    steps = _embedding_after(cat) if dim != -1 and all(map(is_wanted, parts)) else []
    if not steps:
        return
    insert = Inserter(steps[-1])
    start: Any = 0
    results = []
    for part in parts:
        size = example(part).shape[dim]
        length = size if isinstance(size, int) else insert("size", part, dim)

        def rows_of(table: Node, start: Any = start, length: Any = length) -> Node:
            return table if _lacks(example(table), dim) else insert("narrow", table, dim, start, length)

        results.append(_repeat_on(insert, steps, {cat: part}, rows_of))
        start = insert(operator.add, start, length) if Node in (type(start), type(length)) else start + length
    insert.finish(insert(torch.cat, results, dim))
