"""Removes calls with no effect, and uses of a tensor that do not read its values. Each would cut a chain short."""

from typing import Any, cast

import torch
from torch.fx import Graph, Node

from .effects import has_effect, is_barrier, may_write, number_stretches, undisturbed
from .nodes import (
    BROADCASTS,
    CAST_EXPLICITLY,
    CASTS,
    COMPLEX_VIEWS,
    JOINS,
    SIZE_QUERIES,
    VIEWS,
    argument,
    equal,
    example,
    is_tensor,
    name_of,
    replace_uses,
    same_sizes,
    source_of,
    storage_of,
    tensor_inputs,
)
from .steps import ACROSS_COLUMNS, STEPS

_REMOVABLE = STEPS | VIEWS | COMPLEX_VIEWS | SIZE_QUERIES | JOINS
_REMOVABLE |= {"empty_like", "floordiv", "pad", "var_mean", "std_mean", "_assert_tensor_metadata"}
_REMOVABLE |= {"embedding", "index", "index_select", "repeat_interleave", "detach"}
_DROPOUTS = {"dropout", "dropout1d", "dropout2d", "dropout3d", "alpha_dropout", "feature_alpha_dropout"}


def tidy(graph: Graph) -> None:
    stretches = number_stretches(graph)
    views: dict[tuple[int, str], Node] = {}
    for node in list(graph.nodes):
        name, source = name_of(node), source_of(node)
        if not is_tensor(source):
            continue
        if original := _original_of(node, source):
            if name in CASTS and not any(isinstance(arg, torch.device) for arg in node.args):
                source.meta[CAST_EXPLICITLY] = True
            replace_uses(node, original)
            graph.erase_node(node)
        elif name in CASTS and len(tensor_inputs(node)) == 2 and not node.kwargs and len(node.args) == 2:
            _name_the_dtype(node, source)
        elif name in SIZE_QUERIES:
            node.replace_input_with(source, earliest_of_its_shape(source))
        elif name in BROADCASTS:
            _leave_broadcasting_to_users(node, source)
        elif _is_view(node) and node in stretches:
            if name in ("view_as", "reshape_as") and len(node.args) == 2:
                node.update_arg(1, earliest_of_its_shape(cast(Node, node.args[1])))
            # Or a kernel would read one tensor as two.
            first = views.setdefault((stretches[node], repr((node.target, node.args, node.kwargs))), node)
            if first is not node:
                node.replace_all_uses_with(first)
    remove_unused(graph)


def remove_unused(graph: Graph) -> None:
    """FX's own pass would also remove mutations that it does not know."""
    for node in reversed(graph.nodes):
        if not node.users and name_of(node) in _REMOVABLE and not has_effect(node):
            graph.erase_node(node)


def _is_view(node: Node) -> bool:
    source = source_of(node)
    return name_of(node) in VIEWS and is_tensor(node) and is_tensor(source) and storage_of(node) == storage_of(source)


def _original_of(node: Node, source: Node) -> Node | None:
    """The earlier tensor that a node merely gives again, if there is one."""
    name = name_of(node)
    if not is_tensor(node):
        return None
    if name in _DROPOUTS:
        is_off = argument(node, 2, "training", node.kwargs.get("train")) is False
        return source if is_off or argument(node, 1, "p", 0.5) == 0 else None
    if name in CASTS or name == "contiguous":
        return source if storage_of(node) == storage_of(source) else None
    view: Any = node
    while _is_view(view):
        view = source_of(view)
        if _are_one_tensor(example(view), example(node)) and undisturbed([view, node]):
            return cast(Node, view)
    return None


def _are_one_tensor(a: torch.Tensor, b: torch.Tensor) -> bool:
    """Of two that share their storage."""
    if (a.dtype, a.requires_grad) != (b.dtype, b.requires_grad) or not same_sizes(a.shape, b.shape):
        return False
    strides = zip(a.shape, a.stride(), b.stride(), strict=True)
    alike = all(equal(size, 1) or equal(first, second) for size, first, second in strides)
    return alike and equal(a.storage_offset(), b.storage_offset())


def _leave_broadcasting_to_users(broadcast: Node, source: Node) -> None:
    """x / length.expand_as(x) becomes x / length. A tensor of no dimensions would promote dtypes otherwise."""
    shape = example(broadcast).shape
    for user in list(broadcast.users) if example(source).ndim else []:
        others = [each for each in tensor_inputs(user) if each is not broadcast]
        is_element_wise = name_of(user) in STEPS - ACROSS_COLUMNS - CASTS and undisturbed([broadcast, user])
        if is_element_wise and not may_write(user) and any(same_sizes(example(each).shape, shape) for each in others):
            user.replace_input_with(broadcast, source)


def _name_the_dtype(cast: Node, source: Node) -> None:
    """x.type_as(y) becomes x.to(dtype)."""
    if is_tensor(cast) and example(cast).device == example(source).device:
        cast.op, cast.target, cast.args = "call_method", "to", (source, example(cast).dtype)


def earliest_of_its_shape(node: Node) -> Node:
    while name_of(node) in STEPS and not is_barrier(node):
        shape = example(node).shape
        alike = [source for source in tensor_inputs(node) if same_sizes(example(source).shape, shape)]
        if not alike:
            break
        node = alike[0]
    return node
