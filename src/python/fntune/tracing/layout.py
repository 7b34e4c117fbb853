"""Puts a graph's convolutions channels last, and works out the strides of all that follows from them.

Inductor would do so too, for images, but only after the kernels are chosen. Done here, the graph's example values say
how each tensor will lie. What leaves the graph, or goes into an unknown call, gets eager mode's strides back. Inductor
does those copies inside its element-wise kernels.
"""

import collections
import math
from typing import Any

import torch
from torch.fx import Graph, Node
from torch.fx.experimental.symbolic_shapes import free_unbacked_symbols
from torch.utils._pytree import tree_leaves

from . import markers
from .convolutions import change_setting, is_convolution, setting_of, weight_of
from .effects import is_barrier, may_write, undisturbed
from .nodes import (
    COPIES,
    JOINS,
    SIZE_QUERIES,
    VIEWS,
    Inserter,
    argument,
    example,
    is_dense_in,
    is_plain,
    is_tensor,
    lies_in,
    memory_order,
    name_of,
    same_sizes,
    size_now,
    source_of,
    tensor_inputs,
    value_inputs,
    work_out_example,
)
from .over import POOLED_NORMS, channels_last, spatial_order
from .traffic import is_fused_by_inductor

_FORMATS = {4: torch.channels_last, 5: torch.channels_last_3d}  # by rank
_TAKE_ANY_ORDER = VIEWS | JOINS | {"interpolate", "batch_norm", "zeros_like", "var_mean", "std_mean"}
_TAKE_ANY_ORDER |= {f"{kind}_pool{count}d" for kind in ("avg", "max", "adaptive_avg") for count in (2, 3)}
# Their results are dense, however their operands lie.
_PRODUCTS = {"linear", "matmul", "bmm", "baddbmm"}
# Convolutions in groups are slower channels last. Past this share of the work, they outweigh the others' gain.
_MOST_GROUPED_SHARE = 1 / 3


def can_lay_out(graph: Graph) -> bool:
    """Not if a size depends on the data."""
    return not free_unbacked_symbols([value for node in graph.nodes for value in _tensors(example(node))])


def lay_out(graph: Graph, *, may_convert: bool) -> None:
    """Where the convolutions stay as they are, a norm's result is still made to lie as its input does."""
    convolutions = [node for node in graph.nodes if is_convolution(node) and example(node).ndim in _FORMATS]
    grouped = sum(_work_of(node) for node in convolutions if _is_grouped(node))
    is_faster = may_convert and grouped <= _MOST_GROUPED_SHARE * sum(map(_work_of, convolutions))
    _Layout(graph).run(set(convolutions) if is_faster else set())


def _is_grouped(convolution: Node) -> bool:
    """Not depthwise."""
    return setting_of(convolution, "groups", 1) != 1 and size_now(example(weight_of(convolution)).shape[1]) > 1


def _work_of(convolution: Node) -> int:
    return math.prod(map(size_now, [*example(convolution).shape, *example(weight_of(convolution)).shape[1:]]))


def _tensors(value: Any) -> list[torch.Tensor]:
    return [leaf for leaf in tree_leaves(value) if is_plain(leaf)]


def _storages(value: Any) -> set[int]:
    return {each.untyped_storage()._cdata for each in _tensors(value)}


def _writes_its_first(node: Node) -> bool:
    return bool(name_of(node)) and may_write(node) and "out" not in node.kwargs and is_tensor(source_of(node))


def _lie_alike(old: Any, new: Any) -> bool:
    return all(
        size_now(size) == 1 or size_now(a) == size_now(b)
        for first, second in zip(_tensors(old), _tensors(new), strict=True)
        for size, a, b in zip(first.shape, first.stride(), second.stride(), strict=True)
    )


def _order_of_parts(cat: Node) -> list[int] | None:
    """Channels last, if any of them is."""
    parts = source_of(cat)
    if not isinstance(parts, list | tuple) or not all(map(is_tensor, [cat, *parts])):
        return None
    order = channels_last(example(cat).ndim)
    is_simple = isinstance(argument(cat, 1, "dim", 0), int) and not cat.kwargs.keys() - {"tensors", "dim"}
    if not is_simple or len(order) not in _FORMATS or any(example(part).ndim != len(order) for part in parts):
        return None
    return order if any(spatial_order(example(part)) == order for part in parts) else None


class _Layout:
    def __init__(self, graph: Graph) -> None:
        self._nodes = list(graph.nodes)
        self._eager = {node: example(node) for node in self._nodes}
        # As storages of the eager examples: what is written or returned, and so must not become a view of another
        # tensor, and what must keep its strides too, since its views must stay views.
        self._own: set[int] = set()
        self._pinned: set[int] = set()
        self._find_constraints()

    def _find_constraints(self) -> None:
        views = [node for node in self._nodes if not may_write(node) and self._is_view(node)]
        viewed = _storages(list(map(example, views)))
        for node in self._nodes:
            read = list(map(example, value_inputs(node)))
            if node.op == "output":
                counts = collections.Counter(storage for value in read for storage in _storages(value))
                with_gaps = [each for each in _tensors(read) if not is_dense_in(each, memory_order(each))]
                self._own |= counts.keys()
                self._pinned |= {storage for storage, count in counts.items() if count > 1} | _storages(with_gaps)
            elif _writes_its_first(node):
                self._own |= (written := _storages(example(source_of(node))))
                self._pinned |= written & viewed
            elif name_of(node) != "batch_norm" and (is_barrier(node) or self._is_unknown_view(node)):
                self._pinned |= _storages(read)

    def _is_view(self, node: Node) -> bool:
        """Whether it shares memory with an operand, as the examples now have it."""
        tensors = [example(source) for source in tensor_inputs(node)]
        return not _storages(example(node)).isdisjoint(_storages(tensors))

    def _is_unknown_view(self, node: Node) -> bool:
        return self._is_view(node) and not self._takes_any_order(node)

    def _takes_any_order(self, node: Node) -> bool:
        name = name_of(node)
        if name == "view" and example(node).dtype != example(source_of(node)).dtype:
            return False
        return all(map(is_tensor, tensor_inputs(node))) and (name in _TAKE_ANY_ORDER or is_fused_by_inductor(node))

    def _has_moved(self, node: Node) -> bool:
        return node in self._eager and not _lie_alike(self._eager[node], example(node))

    def _is_stale(self, node: Node) -> bool:
        """Whether its example no longer follows from its operands'."""
        own = _storages(self._eager[node])
        changed = [each for each in value_inputs(node) if example(each) is not self._eager.get(each, example(each))]
        return any(self._has_moved(each) or own & _storages(self._eager[each]) for each in changed)

    def run(self, convolutions: set[Node]) -> None:
        for node in self._nodes:
            if node in convolutions:
                self._convert(node)
            elif convolutions and name_of(node) == "cat" and (order := _order_of_parts(node)):
                self._join_in(node, order)
            elif self._is_stale(node):
                self._follow(node)
            if is_tensor(node) and node.op.startswith("call"):
                self._settle(node)

    def _convert(self, convolution: Node) -> None:
        insert, value = Inserter(convolution), example(convolution)
        order, given = channels_last(value.ndim), (convolution.args, convolution.kwargs)
        for name in "input", "weight":
            if not lies_in(example(operand := setting_of(convolution, name)), order):
                change_setting(convolution, name, insert("contiguous", operand, memory_format=_FORMATS[value.ndim]))
        if not self._redo(convolution):
            with torch.set_grad_enabled(value.requires_grad):
                convolution.meta["example_value"] = markers.with_memory_order(value, order)
        elif not lies_in(example(convolution), order):
            # The library that runs it works channels first, as for fp64 or without cuDNN.
            convolution.args, convolution.kwargs = given

    def _follow(self, node: Node) -> None:
        name, eager = name_of(node), self._eager[node]
        if name in SIZE_QUERIES | _PRODUCTS:
            return
        if _writes_its_first(node):
            if isinstance(eager, torch.Tensor):
                node.meta["example_value"] = example(source_of(node))
        elif not (self._takes_any_order(node) and self._redo(node)):
            for source in filter(self._has_moved, tensor_inputs(node)):
                # Made at once, a copy does not keep alive all that its original was cut from.
                place = source.next if undisturbed([source, node.prev]) and not is_barrier(node.prev) else node
                node.replace_input_with(source, self._copy(source, memory_order(self._eager[source]), before=place))

    def _redo(self, node: Node) -> bool:
        eager = self._eager[node]
        if name_of(node) in ("view", "view_as") and not node.kwargs:
            node.op, node.target = "call_method", name_of(node).replace("view", "reshape")
        try:
            work_out_example(node, any(each.requires_grad for each in _tensors(eager)))
        except RuntimeError:  # it needs the autocast that the graph turns on, or the strides that it had
            return False
        if isinstance(eager, torch.Tensor) and example(node).dtype != eager.dtype:
            node.meta["example_value"] = example(node).to(eager.dtype)
        return True

    def _join_in(self, cat: Node, order: list[int]) -> None:
        """Inductor's concatenations are dense in the order of their dimensions."""
        insert = Inserter(cat)
        parts = [insert("permute", part, order) for part in source_of(cat)]
        joined = insert(torch.cat, parts, order.index(argument(cat, 1, "dim", 0) % len(order)))
        dense = joined if example(joined).is_contiguous() else insert("contiguous", joined)
        cat.op, cat.target, cat.args, cat.kwargs = "call_method", "permute", (dense, markers.inverse(order)), {}
        work_out_example(cat, self._eager[cat].requires_grad)

    def _settle(self, node: Node) -> None:
        """Hands its users a copy, if it does not lie as they need it."""
        eager = self._eager[node]
        storages, order = _storages(eager), None
        was_view = any(storages & _storages(self._eager.get(each)) for each in value_inputs(node))
        is_new_view = not was_view and self._is_view(node) and source_of(node) in self._eager
        if storages & self._pinned:
            order = memory_order(eager) if not was_view and (is_new_view or self._has_moved(node)) else None
        elif is_new_view and storages & self._own:
            order = memory_order(example(node))
        elif not was_view:
            order = self._order_to_keep(node)
        if order:
            users, copy = list(node.users), self._copy(node, order, before=node.next)
            self._eager[copy] = eager
            for user in users:
                user.replace_input_with(node, copy)

    def _order_to_keep(self, node: Node) -> list[int] | None:
        """Channels last, if an operand is and the result is not: as after a GroupNorm, or a sum of both orders."""
        value, name = example(node), name_of(node)
        if value.ndim <= 2 or name in COPIES or not is_fused_by_inductor(node):
            return None
        order = channels_last(value.ndim)
        alike = [each for each in tensor_inputs(node) if same_sizes(example(each).shape, value.shape)]
        sources = alike if name in POOLED_NORMS else filter(self._has_moved, alike)
        is_lost = any(spatial_order(example(each)) == order for each in sources) and not lies_in(value, order)
        return order if is_lost else None

    def _copy(self, node: Node, order: list[int], before: Node) -> Node:
        return Inserter(node, before=before)(markers.with_memory_order, node, order)
