"""Puts a tuned op in the place of a region of a graph."""

import operator
from collections.abc import Callable
from typing import Any

from torch.fx import Graph, Node

from . import markers
from .nodes import Inserter, arranged, example, lies_in, memory_order, replace_uses
from .region import Region


def splice(
    region: Region, op: Callable[..., Any], *seeds: Node, match_requires_grad: bool, match_order: bool = True
) -> None:
    """`op` takes the region's inputs and any seed, and returns a list of outputs. The old steps lose their users."""
    order = region.order
    dependents, following = region.early_dependents(), region.steps[-1].next
    call = call_before(following, region.outputs[-1], region, op, *seeds)
    call.meta["example_value"] = [example(output).permute(order) for output in region.outputs]
    for index, output in enumerate(region.outputs):
        insert, expected = Inserter(output, before=following), example(output)
        result = insert(operator.getitem, call, index)
        # The fake stands in for the kernel's own tensor, which is dense.
        result.meta["example_value"] = example(result).contiguous()
        if order != sorted(order):
            result = insert("permute", result, markers.inverse(order))
        if match_order and not lies_in(expected, order):
            result = insert(markers.with_eager_order, result, memory_order(expected))
        if match_requires_grad and not expected.requires_grad:
            result = insert("detach", result)
        replace_uses(output, result)
    for node in dependents:
        following.prepend(node)


def call_before(place: Node, replaced: Node, region: Region, op: Callable[..., Any], *seeds: Node) -> Node:
    insert = Inserter(replaced, before=place)
    arguments = [
        node if node in region.tables else insert.trace(arranged, node, example(node).ndim, region.order)
        for node in region.inputs
    ]
    with place.graph.inserting_before(place):
        return place.graph.call_function(op, (*arguments, *seeds))


def inline_markers(graph: Graph) -> None:
    """AOTAutograd does not cache a graph that calls a function from outside PyTorch."""
    for node in list(graph.nodes):
        if getattr(node.target, "__module__", None) == markers.__name__:
            node.replace_all_uses_with(Inserter(node).trace(node.target, *node.args))
            graph.erase_node(node)
