"""Moves views outwards from a norm, past the element-wise steps around it, so that those have the norm's shape."""

import contextlib
from collections.abc import Callable

from torch.fx import Graph, Node

from . import markers
from .effects import may_write, undisturbed
from .nodes import (
    COPIES,
    RESHAPES,
    VIEWS,
    Inserter,
    Unfusable,
    example,
    fixed_width,
    is_dense_in,
    is_tensor,
    memory_order,
    name_of,
    same_sizes,
    source_of,
)
from .norms import feeds_norm, follows_norm
from .steps import NORMS, REDUCTIONS, SOFTMAXES, STEPS, WITHIN_GROUPS
from .tidy import remove_unused
from .views import View, view_of

# Marks a view that took an operand to another operand's shape. Moving that one down would undo the move.
_CARRIED = "fntune_carried"


def move_views(graph: Graph, is_wanted: Callable[[Node], bool]) -> None:
    """Views on the way into a chain move up, and those of a value that `is_wanted` move down."""
    _raise_all(graph, feeds_norm)
    for step in list(graph.nodes):
        if _is_element_wise(step) and name_of(step) != "with_eager_order":
            _lower_views_past(step, is_wanted)
    _raise_all(graph, lambda view: any(_meets_in_full(view, user) and is_wanted(user) for user in view.users))
    # What is still needed in eager mode's order may be stored so by the kernel.
    remove_unused(graph)
    for copy in graph.find_nodes(op="call_function", target=markers.with_eager_order):
        _lower_views_past(copy, is_wanted)


def _is_element_wise(node: Node) -> bool:
    is_step = name_of(node) in STEPS - NORMS - REDUCTIONS - SOFTMAXES - {"repeat_along_row"}
    return is_step and is_tensor(node) and not may_write(node)


def _meets_in_full(operand: Node, step: Node) -> bool:
    return _is_element_wise(step) and is_tensor(operand) and same_sizes(example(operand).shape, example(step).shape)


def _raise_all(graph: Graph, is_chosen: Callable[[Node], bool]) -> None:
    for node in list(graph.nodes):
        with contextlib.suppress(Unfusable):
            if not node._erased and name_of(node) in VIEWS and is_tensor(source_of(node)) and is_chosen(node):
                if name_of(node) in RESHAPES:
                    fixed_width(source_of(node))  # or nothing would say that its groups make up the row
                _raise(node)


def _raise(viewed: Node) -> None:
    """view(f(x)) becomes f(view(x))."""
    step, view = source_of(viewed), view_of(viewed)
    if not view or not _is_element_wise(step) or not undisturbed([step, viewed]):
        return
    if follows_norm(step) or feeds_norm(step):
        return
    moved = _carry_over(step, view)
    Inserter(viewed).finish(moved)
    viewed.graph.erase_node(viewed)
    for operand in moved.all_input_nodes:
        with contextlib.suppress(Unfusable):
            _raise(operand)


def _lower_views_past(step: Node, is_wanted: Callable[[Node], bool]) -> None:
    """f(view(x)) becomes view(f(x)), through as many views as there are."""
    for operand in step.all_input_nodes:
        viewed = _behind_reordering(operand, step)
        with contextlib.suppress(Unfusable):
            view = None if _CARRIED in viewed.meta else view_of(viewed)
            if not view or not same_sizes(example(viewed).shape, example(step).shape):
                continue
            if is_wanted(source_of(viewed)) and undisturbed([viewed, step]) and not _belongs_to_norm(step, operand):
                _lower_views_past(_carry_over(step, view.inverse(), {operand: source_of(viewed)}), is_wanted)
                return


def _behind_reordering(operand: Node, step: Node) -> Node:
    is_reordered = name_of(operand) == "with_eager_order" and undisturbed([operand, step])
    return _behind_reordering(source_of(operand), step) if is_reordered else operand


def _belongs_to_norm(step: Node, viewed: Node) -> bool:
    """To one in the view's shape, that is."""
    others = [each for each in step.all_input_nodes if each is not viewed and name_of(each) in STEPS - COPIES]
    return feeds_norm(step) or any(map(follows_norm, others))


def _carry_over(step: Node, view: View, known: dict[Node, Node] | None = None) -> Node:
    """Does a step on the far side of a view. Its users get the result viewed back."""
    insert, expected = Inserter(step), example(step)
    operands = dict(known or {})

    def carried(operand: Node) -> Node:
        if operand not in operands:
            last = step.prev
            operands[operand] = view.carry(insert, _behind_reordering(operand, step)) if is_tensor(operand) else operand
            if operands[operand] > last:
                operands[operand].meta[_CARRIED] = True
        return operands[operand]

    if name_of(step) in WITHIN_GROUPS and fixed_width(carried(source_of(step))) % _group_width(step):
        raise Unfusable("the view splits a group")
    if name_of(step) in COPIES:
        moved = insert(markers.with_memory_order, carried(source_of(step)), view.memory_order_for(expected))
    else:
        moved = insert.repeat(step, carried)
    back = view.inverse().carry(insert, moved)
    result = example(back)
    is_alike = result.dtype == expected.dtype and same_sizes(result.shape, expected.shape)
    if not is_alike or (name_of(step) in COPIES and not is_dense_in(result, memory_order(expected))):
        raise Unfusable("the step gives another kind of tensor there")
    insert.finish(back)
    step.graph.erase_node(step)
    return moved


def _group_width(step: Node) -> int:
    return next(argument for argument in step.args if isinstance(argument, int))
