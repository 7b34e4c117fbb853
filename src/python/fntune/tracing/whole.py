"""A whole traced function as one region.

Only views, look-ups, steps on small operands ahead of a view, and what follows the losses of rows stay outside.
"""

import math
from collections.abc import Sequence
from typing import Any

from torch.fx import Graph, Node

from .effects import is_barrier
from .expression import variable
from .lookups import table_and_indexes
from .losses import is_loss, is_loss_of_rows, objection_to_loss
from .nodes import (
    COMPLEX_VIEWS,
    VIEWS,
    Unfusable,
    example,
    is_tensor,
    label_of,
    name_of,
    readers_of,
    same_sizes,
    size_now,
    source_of,
    tensor_inputs,
    value_inputs,
)
from .over import LAST, Row, spatial_order
from .region import Region
from .steps import ACROSS_COLUMNS, STEPS, row_of, translate

_REARRANGEMENTS = VIEWS | COMPLEX_VIEWS | {"repeat_interleave", "pad"}


def whole_region(graph: Graph) -> Region:
    for node in graph.nodes:
        if node.op != "output" and is_barrier(node):
            raise Unfusable(f"cannot express {label_of(node)}: it changes a tensor or a mode, or is opaque")
        if is_loss(node):
            raise Unfusable(objection_to_loss(node))
    losses = list(filter(is_loss_of_rows, graph.nodes))
    totals = _dependents(losses)
    returned = [node for node in graph.output_node().all_input_nodes if node not in totals]
    results = dict.fromkeys([*map(_behind_views, returned), *losses])
    outputs = [node for node in results if node.op.startswith("call") and not table_and_indexes(node)]
    if not outputs or not all(map(is_tensor, outputs)):
        raise Unfusable("the function must return tensors, and compute at least one of them")
    largest = max(_elements(node) for node in graph.nodes if is_tensor(node) and node.op.startswith("call"))

    steps, waiting = set(outputs), list(outputs)
    while waiting:
        for source in value_inputs(waiting.pop()):
            if source not in steps and not _is_operand(source, largest):
                steps.add(source)
                waiting.append(source)
    for step in sorted(steps - set(outputs)) if losses else []:
        if other := next((reader for reader in readers_of(step) if reader not in steps), None):
            raise Unfusable(f"cannot express {label_of(other)}: it works on the logits, and goes into the loss's total")
    reduction = next((step for step in sorted(steps) if name_of(step) in ACROSS_COLUMNS), None)
    row = (reduction and row_of(reduction)) or LAST
    for step in sorted(steps):
        translate(step, lambda source: variable(source.name), row)  # the first that cannot be expressed is named

    values = [node for step in sorted(steps) for node in (step, *step.all_input_nodes) if is_tensor(node)]
    shape = example(max(values, key=lambda node: (_elements(node), example(node).ndim))).shape
    for output in outputs:
        if not _has_every_row(example(output).shape, shape, row):
            raise Unfusable(f"cannot express {label_of(output)}: its result does not have one row for each row")
    order = spatial_order(example(source_of(reduction))) if reduction and row != LAST else None
    return Region(sorted(steps), outputs, shape, row, order)


def _dependents(nodes: Sequence[Node]) -> set[Node]:
    found: set[Node] = set()
    waiting = list(nodes)
    while waiting:
        users = waiting.pop().users.keys() - found
        found |= users
        waiting += users
    return found


def _has_every_row(own: Sequence[Any], shape: Sequence[Any], row: Row) -> bool:
    if row == LAST:
        return len(own) == len(shape) and same_sizes(own[:-1], shape[:-1])
    return same_sizes(own, shape) or same_sizes(own, row.shape_of_statistic(shape) or shape)


def _behind_views(node: Node) -> Node:
    return _behind_views(source_of(node)) if name_of(node) in VIEWS | {"detach"} else node


def _elements(node: Node) -> int:
    return math.prod(map(size_now, example(node).shape))


def _is_operand(node: Node, largest: int) -> bool:
    """An argument or a captured tensor, or a rearrangement of one, or of something small that is made from them."""
    if not node.op.startswith("call") or name_of(node) == "checked_labels":
        return True
    if looked_up := table_and_indexes(node):
        return _is_operand(looked_up[0], largest)
    if name_of(node) == "detach":
        return bool(source_of(node).op == "get_attr")
    return name_of(node) in _REARRANGEMENTS and _is_cheap(source_of(node), largest)


def _is_cheap(node: Node, largest: int) -> bool:
    if name_of(node) in STEPS - ACROSS_COLUMNS and is_tensor(node) and _elements(node) < largest:
        return all(_is_cheap(source, largest) for source in tensor_inputs(node))
    return _is_operand(node, largest)
