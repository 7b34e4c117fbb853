"""Moves a rotary embedding up to its norm, past a concatenation of tokens, a split into heads or a transposition."""

import contextlib
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Graph, Node
from torch.fx.node import map_arg
from torch.utils._pytree import tree_leaves

from . import markers
from .effects import undisturbed
from .nodes import (
    RESHAPES,
    Inexpressible,
    Inserter,
    argument,
    equal,
    example,
    fixed_width,
    is_tensor,
    name_of,
    same_sizes,
    source_of,
    tensor_inputs,
)
from .steps import NORMS, REDUCTIONS, objection_to
from .tidy import CAST_EXPLICITLY


def hoist_rotary(graph: Graph, is_wanted: Callable[[Node], bool]) -> None:
    """Hoists each rotary embedding to the values that `is_wanted`."""
    for node in list(graph.nodes):
        source = source_of(node)
        with contextlib.suppress(Inexpressible):  # a size that depends on the data
            if name_of(node) == "cat" and is_tensor(node) and isinstance(source, list | tuple):
                _hoist_over_tokens(node, list(source), is_wanted)
            elif name_of(node) in RESHAPES and is_tensor(node) and is_tensor(source):
                _hoist_over_heads(node, source, is_wanted)
            elif name_of(node) in ("transpose", "permute") and is_tensor(node) and not node.kwargs:
                _hoist_over_transposition(node, source, is_wanted)


def _embedding_after(start: Node, accepts_table: Callable[[torch.Tensor], bool]) -> list[Node]:
    """The longest run of steps from `start` that holds a rotation, and of which only the last is used elsewhere."""
    steps: list[Node] = []
    longest: list[Node] = []
    waiting = set(start.users)
    while waiting:
        node = min(waiting)
        if name_of(node) in NORMS | REDUCTIONS or objection_to(node):
            break
        tables = [example(source) for source in tensor_inputs(node) if source is not start and source not in steps]
        if not same_sizes(example(node).shape, example(start).shape) or not all(map(accepts_table, tables)):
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
        args, kwargs = map_arg((step.args, step.kwargs), copy_of)
        copies[step] = insert(step.target, *args, **kwargs)
        copies[step].meta[CAST_EXPLICITLY] = step.meta.get(CAST_EXPLICITLY)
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
    steps = _embedding_after(cat, lambda table: True) if dim != -1 and all(map(is_wanted, parts)) else []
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


def _hoist_over_heads(split: Node, row: Node, is_wanted: Callable[[Node], bool]) -> None:
    shape = example(split).shape
    if len(shape) < 2 or not same_sizes(shape[:-2], example(row).shape[:-1]) or not is_wanted(row):
        return
    steps = _embedding_after(split, lambda table: _lacks(table, -2) and not _lacks(table, -1))
    if not steps:
        return
    insert = Inserter(steps[-1])
    width = fixed_width(split)
    heads = fixed_width(row) // width

    def for_every_head(table: Node) -> Node:
        return insert(
            markers.repeat_along_row, insert("squeeze", table, -2) if example(table).ndim > 1 else table, heads
        )

    insert.finish(insert("unflatten", _repeat_on(insert, steps, {split: row}, for_every_head), -1, (heads, width)))


def _hoist_over_transposition(view: Node, rows: Node, is_wanted: Callable[[Node], bool]) -> None:
    rank = example(view).ndim
    if view.all_input_nodes != [rows] or rank < 3:
        return
    dims = [dim % rank for dim in tree_leaves(view.args[1:])]
    swapped = {dims[0]: dims[1], dims[1]: dims[0]}
    order = dims if name_of(view) == "permute" else [swapped.get(dim, dim) for dim in range(rank)]
    steps = _embedding_after(view, lambda table: True) if order[-1] == rank - 1 and is_wanted(rows) else []
    if not steps:
        return
    insert = Inserter(steps[-1])

    def transposed_back(table: Node) -> Node:
        return insert(markers.arranged, table, markers.inverse(order)) if example(table).ndim > 1 else table

    insert.finish(insert("permute", _repeat_on(insert, steps, {view: rows}, transposed_back), order))
