"""Tells the norms in a graph, written by hand or not, and whether or not a formula can say them."""

from collections.abc import Callable, Iterable, Set
from typing import Any

from torch.fx import Node

from .losses import is_loss, is_loss_of_rows, objection_to_loss
from .nodes import (
    CASTS,
    JOINS,
    VIEWS,
    argument,
    equal,
    example,
    is_tensor,
    label_of,
    name_of,
    source_of,
    tensor_inputs,
)
from .over import LAST
from .steps import NORMS, STEPS, objection_to, row_of

_OTHER_NORMS = {"group_norm", "instance_norm", "batch_norm", "local_response_norm"}
_NATIVE_NORMS = {"native_layer_norm", "native_rms_norm", "native_group_norm", "native_batch_norm"}
_SPREADS = {"var", "std", "var_mean", "std_mean", "vector_norm"}


def is_norm(node: Node) -> bool:
    """A norm, a loss, or the spread at the heart of a hand-written one."""
    name = name_of(node)
    if name in NORMS or name in _OTHER_NORMS or name in _NATIVE_NORMS or is_loss(node):
        return True
    is_spread = name in _SPREADS or (name in ("mean", "sum") and _is_square(source_of(node)))
    return is_spread and bool(tensor_inputs(node)) and _scales_its_source(node)


def _is_square(node: Any) -> bool:
    node = _behind(node, CASTS | VIEWS)
    name = name_of(node)
    if name == "mul" and len(node.args) == 2:
        return _behind(node.args[0], CASTS) is _behind(node.args[1], CASTS)
    return name == "square" or (name == "pow" and argument(node, 1, "exponent") == 2)


def _behind(node: Any, operations: Set[str]) -> Any:
    return _behind(source_of(node), operations) if name_of(node) in operations else node


def _scales_its_source(spread: Node) -> bool:
    """Unlike a loss, it goes on into a tensor as large as the one that it was taken of."""
    elements = example(tensor_inputs(spread)[0]).numel()

    def is_as_large(node: Node) -> bool:
        value = example(node)
        return hasattr(value, "numel") and equal(value.numel(), elements)

    return _reaches(spread, lambda node: node.users, STEPS | VIEWS | {"mul_", "div_", "imul", "itruediv"}, is_as_large)


def _reaches(
    start: Node, neighbours: Callable[[Node], Iterable[Node]], through: Set[str], is_goal: Callable[[Node], bool]
) -> bool:
    """Whether a goal lies beyond `start`, on a path of these operations alone."""
    waiting, seen = [start], {start}
    while waiting:
        for node in neighbours(waiting.pop()):
            if node not in seen and name_of(node) in through:
                if is_goal(node):
                    return True
                seen.add(node)
                waiting.append(node)
    return False


def objection_to_norm(norm: Node) -> str | None:
    if is_loss(norm):
        return objection_to_loss(norm)
    if name_of(norm) == "instance_norm" and is_tensor(norm):
        return "instance_norm has running statistics"
    if name_of(norm).removeprefix("native_") in _OTHER_NORMS:
        is_plain = is_tensor(source_of(norm))
        return f"{label_of(norm)} {'is not among the norms that are fused' if is_plain else 'gets no plain tensor'}"
    return objection_to(norm, row_of(norm) or LAST)


def is_spatial_norm(node: Node) -> bool:
    """One that can be fused, and whose row is not just the last dimension."""
    return is_norm(node) and row_of(node) not in (None, LAST) and objection_to_norm(node) is None


def feeds_spatial_norm(node: Node) -> bool:
    return _reaches(node, lambda each: each.users, STEPS, is_spatial_norm)


def follows_spatial_norm(node: Node) -> bool:
    """By steps alone."""
    is_reached = is_spatial_norm(node) or _reaches(node, lambda each: each.all_input_nodes, STEPS, is_spatial_norm)
    return name_of(node) in STEPS and is_reached


def _is_fusable_norm(node: Node) -> bool:
    return is_norm(node) and is_tensor(node) and objection_to(node) is None


def follows_norm(node: Node) -> bool:
    """Whether a value comes from a norm by row-wise steps, views and joins alone."""
    through = STEPS | VIEWS | JOINS
    if name_of(node) not in through:
        return False
    return _is_fusable_norm(node) or _reaches(node, lambda each: each.all_input_nodes, through, _is_fusable_norm)


def feeds_norm(node: Node) -> bool:
    """Whether a value goes into a norm by row-wise steps alone."""
    return _reaches(node, lambda each: each.users, STEPS, _is_fusable_norm)


def leads_to_norm(node: Node) -> bool:
    """Like `feeds_norm`, before views have been moved out of the way."""
    return _reaches(node, lambda each: each.users, STEPS | VIEWS | {"dropout"}, _is_fusable_norm)


def feeds_loss(node: Node) -> bool:
    return _reaches(node, lambda each: each.users, STEPS, is_loss_of_rows)


def meets_norm(step: Node) -> bool:
    """Whether it is a step of some norm's chain, or on the way to one, as the cast of a table is."""
    if name_of(step) not in STEPS:
        return False
    return follows_norm(step) or _reaches(step, lambda each: each.users, STEPS, follows_norm)
