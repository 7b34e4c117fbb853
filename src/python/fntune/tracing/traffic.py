"""Whether a chain's kernel would move more bytes than Inductor does when it has the chain and its neighbours.

Inductor computes element-wise steps inside the kernel that needs them. Where a chain has to stop next to such a
step, the tensor between them goes through memory, as it otherwise would not.
"""

import functools
import math
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import Node

from .effects import may_write
from .nodes import (
    COMPLEX_VIEWS,
    CONVOLUTIONS,
    COPIES,
    SIZE_QUERIES,
    VIEWS,
    Unfusable,
    argument,
    example,
    has_adjacent_columns,
    is_only_a_view,
    is_tensor,
    label_of,
    lies_in,
    name_of,
    readers_of,
    same_sizes,
    size_now,
    source_of,
    tensor_inputs,
)
from .norms import is_norm
from .over import LAST
from .region import Region
from .steps import STEPS, objection_to

# Beside steps and what PyTorch tags as pointwise.
_ALSO_FUSED = {"dropout", "native_dropout", "dropout1d", "dropout2d", "pad", "roll", "flip", "setitem", "copy", "glu"}
_ALSO_FUSED |= {"mish", "elu", "leaky_relu", "hardswish", "prelu"}
_ALSO_FUSED |= {"repeat", "repeat_interleave", "tile", "double", "int", "long", "bool", "mod", "floordiv", "stack"}
_LOOK_UPS = {"embedding", "index_select", "gather"}
_WRITE_AND_READ = 2


class CutShort(Unfusable):
    """The chain ends where Inductor's kernel would not."""


@dataclass(frozen=True)
class _Cut:
    bytes: int
    reason: str


def check_traffic(region: Region, trained: list[Node], picked: Collection[Node]) -> None:
    """Raises Unfusable if the chain is better left. `trained` inputs get a gradient, and `picked` ones are look-ups."""
    full = list(filter(region.is_full, region.inputs))
    if region.row == LAST and any(map(is_transposed, full)):
        raise Unfusable("the columns of its input are not side by side in memory")
    if region.row != LAST and not all(map(region.lies_well, full)):
        raise Unfusable("its input has gaps in memory")
    # Inductor's own statistics of a pooled row cost more than storing the input does, and its backward much more.
    if region.row.is_pooled and trained:
        return
    stored = [node for node in full if node not in picked and not region.row.is_pooled]
    cuts = [cut for node in stored if (cut := _cut_before(node, region))]
    cuts += [cut for node in region.outputs if region.is_full(node) and (cut := _cut_after(node, region))]
    passes = 2 if trained else 1
    # Inductor reads its input again to rotate it, and that and a gradient again to add up a weight's gradient.
    rotates = any(name_of(step) == "rotate" for step in region.steps)
    sums_rows = any(not region.is_full(node) for node in trained)
    saved = (passes * rotates + 2 * sums_rows) * max(map(_bytes, full), default=0)
    if cuts and passes * sum(cut.bytes for cut in cuts) >= saved:
        reason = max(cuts, key=lambda cut: cut.bytes).reason
        raise CutShort(f"{reason}, so more bytes would move than if Inductor fused it all")


def is_transposed(node: Node) -> bool:
    """Whether its columns lie apart. Inductor stores an element-wise result as it is asked to."""
    return not has_adjacent_columns(example(node)) and not is_fused_by_inductor(node)


def _bytes(node: Node) -> int:
    return int(math.prod(map(size_now, example(node).shape)) * example(node).dtype.itemsize)


@functools.cache
def _is_pointwise(name: str) -> bool:
    packet: Any = getattr(torch.ops.aten, name, None)
    overloads = [getattr(packet, each) for each in packet.overloads()] if hasattr(packet, "overloads") else []
    return any(torch.Tag.pointwise in overload.tags for overload in overloads)


def is_fused_by_inductor(node: Node) -> bool:
    name = name_of(node)
    # x.mul_(y) and x *= y are x * y to it.
    names = {name, name.strip("_"), name.removeprefix("i").replace("true", "")} - {""}
    return any(each in STEPS or each in _ALSO_FUSED or _is_pointwise(each) for each in names)


def _why_outside(node: Node, region: Region) -> str:
    if name_of(node) in _LOOK_UPS and example(node).requires_grad:
        return f"the table of {label_of(node)} trains"
    if name_of(node) == "dropout":
        return "dropout works in place, is not beside a norm along the last dimension, or must draw eager mode's mask"
    if name_of(node) in COPIES:
        return "a copy into another order cannot join its kernel"
    return objection_to(node, region.row) or f"{label_of(node)} cannot join its kernel"


def _cut_before(operand: Node, region: Region) -> _Cut | None:
    producer = operand
    while is_only_a_view(producer):
        producer = source_of(producer)
    if not is_tensor(producer) or _bytes(producer) < _bytes(operand):
        return None
    name, others = name_of(producer), [each for each in readers_of(producer) if each not in region.steps]
    has_bias = name in CONVOLUTIONS and argument(producer, 2, "bias") is not None
    # A model looks its tokens up once, and keeps the result for its residual.
    is_looked_up = name in _LOOK_UPS and not others
    if not (is_fused_by_inductor(producer) or has_bias or is_looked_up):
        return None
    reason = "Inductor adds the convolution's bias as it reads" if has_bias else _why_outside(producer, region)
    if not others:
        return _Cut(_WRITE_AND_READ * _bytes(operand), f"ahead of it, {reason}")
    # It is stored for the others anyway. Inductor would not have to read it back for a norm along the last
    # dimension that is its first reader.
    if region.row != LAST:
        return None
    norm = next(filter(is_norm, region.steps))
    is_read_back = min(others) > norm and any(step <= norm and operand in tensor_inputs(step) for step in region.steps)
    return _Cut(_bytes(operand), f"ahead of it, {reason}") if is_read_back else None


def _cut_after(output: Node, region: Region) -> _Cut | None:
    readers = [each for each in readers_of(output) if each not in region.steps]
    fused = list(filter(_Reach(region).leads_to_store, readers))
    # Inductor makes several kernels of a spatial norm, and each reader's would read the input in the output's place.
    if fused and (region.row == LAST or len(fused) == len(readers)):
        trips = _WRITE_AND_READ if len(fused) == len(readers) else 1
        return _Cut(trips * _bytes(output), f"after it, {_why_outside(fused[0], region)}")
    if not lies_in(example(output), region.order) and not all(map(is_fused_by_inductor, readers)):
        return _Cut(_WRITE_AND_READ * _bytes(output), "a result would have to be copied into another order")
    return None


class _Reach:
    """The steps after a chain that Inductor could do in the chain's own kernel.

    A residual sum is none of them: it also needs something that can only be made once the chain has ended.
    """

    def __init__(self, region: Region) -> None:
        self._region = region
        self._within = set(region.outputs)
        self._beyond: set[Node] = set()
        self._last = min(region.outputs)  # of the nodes that have been told apart

    def leads_to_store(self, reader: Node) -> bool:
        """Whether it is within reach, and more than a first step of something that is not."""
        value, shape = example(reader), self._region.shape
        takes_one_token = is_tensor(reader) and value.ndim < len(shape) and same_sizes(value.shape[-1:], shape[-1:])
        if not self._has(reader) or takes_one_token:
            return False
        users = [user for user in reader.users if name_of(user) not in SIZE_QUERIES]
        return may_write(reader) or any(not _is_light(user) or self.leads_to_store(user) for user in users)

    def _has(self, node: Node) -> bool:
        while self._last < node:
            self._last = later = self._last.next
            if not self._beyond.isdisjoint(later.all_input_nodes):
                self._beyond.add(later)
            elif not self._within.isdisjoint(later.all_input_nodes):
                (self._within if _is_light(later) else self._beyond).add(later)
        return node in self._within


def _is_light(node: Node) -> bool:
    return is_fused_by_inductor(node) or name_of(node) in VIEWS | COMPLEX_VIEWS | SIZE_QUERIES
