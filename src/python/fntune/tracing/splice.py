"""Puts a tuned op in the place of a region of a graph."""

import operator
from collections.abc import Callable
from typing import Any

from torch.fx import Node

from .markers import arranged, inverse, with_memory_order
from .nodes import example, memory_order
from .region import Region


def splice(region: Region, op: Callable[..., Any], *, match_requires_grad: bool) -> None:
    """`op` takes the region's inputs and returns a list of its outputs. The old steps are left without users."""
    graph, order = region.steps[0].graph, region.order
    dependents, following = region.early_dependents(), region.steps[-1].next
    is_permuted = order != sorted(order)

    def argument_for(node: Node) -> Node:
        value = example(node)
        return node if arranged(value, order) is value else graph.call_function(arranged, (node, order))

    with graph.inserting_before(following):
        call = graph.call_function(op, tuple(map(argument_for, region.inputs)))
        for index, output in enumerate(region.outputs):
            expected = example(output)
            result = graph.call_function(operator.getitem, (call, index))
            if is_permuted:
                result = graph.call_method("permute", (result, inverse(order)))
            # Users may rely on the strides, as view() does.
            if memory_order(expected) != order:
                result = graph.call_function(with_memory_order, (result, memory_order(expected)))
            if match_requires_grad and not expected.requires_grad:
                result = graph.call_method("detach", (result,))
            result.meta["example_value"] = expected
            output.replace_all_uses_with(result)
    for node in dependents:
        following.prepend(node)
