"""Removes uses of a tensor that do not read its values, each of which would make a kernel store it."""

import torch
from torch.fx import Graph, Node

from .effects import is_barrier, may_write
from .nodes import (
    CASTS,
    COMPLEX_VIEWS,
    JOINS,
    SIZE_QUERIES,
    VIEWS,
    argument,
    example,
    is_tensor,
    name_of,
    same_sizes,
    source_of,
    storage_of,
    tensor_inputs,
)
from .steps import STEPS

# Marks a value that the program cast to the dtype it already had: the formula still rounds it.
CAST_EXPLICITLY = "fntune_cast_explicitly"

_REMOVABLE = STEPS | VIEWS | COMPLEX_VIEWS | SIZE_QUERIES | JOINS
_REMOVABLE |= {"empty_like", "floordiv", "_assert_tensor_metadata"}


def tidy(graph: Graph) -> None:
    for node in list(graph.nodes):
        name, source = name_of(node), source_of(node)
        if not is_tensor(source):
            continue
        if _returns_its_argument(node, source):
            if name in CASTS and not any(isinstance(arg, torch.device) for arg in node.args):
                source.meta[CAST_EXPLICITLY] = True
            node.replace_all_uses_with(source)
            graph.erase_node(node)
        elif name in CASTS and len(tensor_inputs(node)) == 2 and not node.kwargs and len(node.args) == 2:
            _name_the_dtype(node, source)
        elif name in SIZE_QUERIES:
            node.replace_input_with(source, _earliest_of_its_shape(source))
    remove_unused(graph)


def remove_unused(graph: Graph) -> None:
    """FX's own pass would also remove mutations that it does not know."""
    for node in reversed(graph.nodes):
        if not node.users and name_of(node) in _REMOVABLE and not may_write(node):
            graph.erase_node(node)


def _returns_its_argument(node: Node, source: Node) -> bool:
    name = name_of(node)
    if not is_tensor(node):
        return False
    if name == "dropout":
        return argument(node, 1, "p", 0.5) == 0 or argument(node, 2, "training", node.kwargs.get("train")) is False
    return (name in CASTS or name == "contiguous") and storage_of(node) == storage_of(source)


def _name_the_dtype(cast: Node, source: Node) -> None:
    """x.type_as(y) becomes x.to(dtype)."""
    if is_tensor(cast) and example(cast).device == example(source).device:
        cast.op, cast.target, cast.args = "call_method", "to", (source, example(cast).dtype)


def _earliest_of_its_shape(node: Node) -> Node:
    while name_of(node) in STEPS and not is_barrier(node):
        shape = example(node).shape
        alike = [source for source in tensor_inputs(node) if same_sizes(example(source).shape, shape)]
        if not alike:
            break
        node = alike[0]
    return node
