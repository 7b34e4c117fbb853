"""Has a kernel pick the rows of a table itself, in place of reading what `table[positions]` or an embedding gave.

A kernel reads zeros for an index that misses, so PyTorch first checks the indexes and counts them from the front.
"""

import contextlib
import dataclasses
import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import Node

from ..language import FLOATS
from . import markers
from .effects import is_barrier, stays_unchanged, undisturbed, written_after
from .nodes import (
    Inserter,
    Unfusable,
    argument,
    equal,
    example,
    fixed_width,
    has_adjacent_columns,
    is_dense_in,
    is_one,
    is_only_a_view,
    is_tensor,
    memory_order,
    name_of,
    readers_of,
    size_now,
    source_of,
)
from .norms import meets_norm
from .over import LAST
from .region import Region
from .views import reshaped

_MOST_ROWS = torch.iinfo(torch.int32).max
# A cosine and a sine, for Q and for K. What more steps read is better looked up once.
_MOST_READERS = 4


@dataclass(frozen=True)
class Picked:
    """A value that has, in order, the rows that a look-up gives, or the same columns of each."""

    look_up: Node
    table: Node
    indexes: Node
    counts_from_end: bool
    start: int
    width: int  # of the table's columns
    repeats: int = 1  # of each of those, side by side


def table_and_indexes(node: Node) -> tuple[Node, Node] | None:
    """Of a look-up of whole rows."""
    name, table = name_of(node), source_of(node)
    indexes: Any = None
    if name == "embedding" and not is_barrier(node):
        is_functional = node.target is torch.nn.functional.embedding
        table, indexes = argument(node, int(is_functional), "weight"), argument(node, int(not is_functional), "input")
    elif name == "index_select" and is_tensor(table) and argument(node, 1, "dim") in (0, -example(table).ndim):
        indexes = argument(node, 2, "index")
    elif name in ("getitem", "index"):
        entries: Any = node.args[1]
        indexes, *rest = entries if isinstance(entries, list | tuple) and entries else [entries]
        indexes = indexes if all(entry is ... or entry == slice(None) for entry in rest) else None
    if is_tensor(table) and is_tensor(indexes) and example(indexes).dtype in (torch.int32, torch.int64):
        return table, indexes
    return None


def _whole(node: Node) -> Picked | None:
    if name_of(node) == "repeat_interleave":
        return _repeated(node)
    if not (found := table_and_indexes(node)):
        return None
    table, indexes = map(example, found)
    is_matrix = table.ndim > 1 and all(map(is_one, table.shape[1:-1])) and has_adjacent_columns(table)
    if not is_matrix or table.dtype not in FLOATS or not 0 < size_now(table.size(0)) <= _MOST_ROWS:
        return None
    if not indexes.ndim or indexes.device != table.device:
        return None
    return Picked(node, *found, name_of(node) in ("getitem", "index"), 0, fixed_width(node))


def _repeated(node: Node) -> Picked | None:
    """As for a rotation of pairs."""
    source, repeats, dim = source_of(node), argument(node, 1, "repeats"), argument(node, 2, "dim")
    if type(repeats) is not int or dim not in (-1, example(node).ndim - 1) or not (inner := _picked(source)):
        return None
    is_in_order = memory_order(example(source)) == list(range(example(source).ndim))
    return dataclasses.replace(inner, repeats=inner.repeats * repeats) if is_in_order else None


def _picked(node: Node) -> Picked | None:
    """Views are told by their strides, however the program spelt them."""
    base = node
    while is_only_a_view(base):
        base = source_of(base)
    if not is_tensor(base) or not (picked := _whole(base)):
        return None
    value, whole, width = example(node), example(base), fixed_width(node)
    if value.dtype != whole.dtype or width == 1 or not is_dense_in(whole, range(whole.ndim)):
        return None
    stride = whole.size(-1)
    for dim in reversed(_order_of_rows(value)):
        if not is_one(value.size(dim)) and not equal(value.stride(dim), stride):
            return None
        stride = stride * value.size(dim)
    start = size_now(value.storage_offset())
    has_every_row = equal(stride, whole.numel()) and equal(value.stride(-1), 1) and equal(value.storage_offset(), start)
    if not has_every_row or start + width > fixed_width(base):
        return None
    if width == fixed_width(base):
        return picked
    return dataclasses.replace(picked, start=start, width=width) if picked.repeats == 1 else None


def _order_of_rows(value: torch.Tensor) -> list[int]:
    return [dim for dim in memory_order(value) if dim != value.ndim - 1]


def _final_readers(node: Node) -> Iterator[Node]:
    for reader in readers_of(node):
        yield from _final_readers(reader) if name_of(reader) == "repeat_interleave" else [reader]


def find_look_ups(region: Region, trains: Callable[[Node], bool]) -> dict[Node, Picked]:
    """The inputs that are better picked by the kernel. `trains` tells whether a look-up needs a gradient."""
    found = {}
    for node in region.inputs if region.row == LAST else []:
        with contextlib.suppress(Unfusable):  # a size that depends on the data
            picked = _picked(node)
            if picked and not trains(picked.look_up) and _can_move(node, picked, region):
                readers = set(_final_readers(picked.look_up))
                others = [reader for reader in readers if reader not in region.steps]
                is_shared = len(readers) <= _MOST_READERS and all(map(meets_norm, others))
                if not others or is_shared or _can_store(node, picked, region):
                    found[node] = picked
    return found


def _can_move(node: Node, picked: Picked, region: Region) -> bool:
    has_layout = picked.repeats == 1 or (
        equal(example(node).size(-1), region.shape[-1]) and "repeat_along_row" not in map(name_of, node.users)
    )
    # Backward reads the table too.
    is_steady = stays_unchanged([picked.look_up, picked.table, node], picked.look_up, region.steps[-1])
    return has_layout and is_steady and not written_after(picked.look_up, [picked.table])


def _can_store(node: Node, picked: Picked, region: Region) -> bool:
    """Whether the kernel can also write the rows out, as a model's first residual needs."""
    if node is not picked.look_up or not region.is_full(node) or not undisturbed([node, region.steps[-1]]):
        return False
    larger = dataclasses.replace(region, steps=[node, *region.steps], outputs=[node, *region.outputs])
    return set(larger.early_dependents()).isdisjoint(larger.inputs)


def take_look_ups(region: Region, found: dict[Node, Picked]) -> Region:
    """The region with a step in the place of each of these inputs. Their other users are left as they are."""
    steps, outputs = list(region.steps), list(region.outputs)
    made: dict[tuple[Node, str], Node] = {}
    for node, picked in sorted(found.items(), key=lambda each: each[1].look_up):
        is_stored = not set(readers_of(node)) <= set(region.steps) and _can_store(node, picked, region)
        insert, value = Inserter(node, before=node.next), example(node)
        checked = _checked_indexes(picked)
        key = checked, str((value.shape[:-1], _order_of_rows(value)))
        with contextlib.suppress(Unfusable):  # a shape that cannot be spelt
            if key not in made:
                made[key] = _one_for_each_row(Inserter(node, before=checked.next), checked, value)
            columns = slice(picked.start, picked.start + picked.width)
            middle = [0] * (example(picked.table).ndim - 2)
            table = insert(operator.getitem, picked.table, (slice(None), *middle, columns))
            step = insert(markers.look_up, table, made[key], picked.repeats)
            for user in [user for user in node.users if is_stored or user in region.steps]:
                user.replace_input_with(node, step)
            steps.append(step)
            outputs += [step] * is_stored
    return dataclasses.replace(region, steps=sorted(steps), outputs=sorted(outputs))


def _checked_indexes(picked: Picked) -> Node:
    """One check serves all the look-ups by these indexes in tables of one length. Comparing lengths guards on them."""
    for user in picked.indexes.users:
        if user.target is markers.checked_indexes and user.args[2] == picked.counts_from_end:
            table: Any = user.args[1]
            is_steady = user < picked.look_up and stays_unchanged([picked.indexes], user, picked.look_up)
            if is_steady and example(table).size(0) == example(picked.table).size(0):
                return user
    return Inserter(picked.look_up)(markers.checked_indexes, picked.indexes, picked.table, picked.counts_from_end)


def _one_for_each_row(insert: Inserter, indexes: Node, value: torch.Tensor) -> Node:
    order = [*_order_of_rows(value), value.ndim - 1]
    dense = reshaped(insert, indexes, [*[value.size(dim) for dim in order[:-1]], 1])
    return dense if order == sorted(order) else insert("permute", dense, markers.inverse(order))
