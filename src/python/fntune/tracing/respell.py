"""Rewrites calls that a formula can say only in another spelling."""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Graph, Node

from ..language import FLOATS
from .effects import undisturbed
from .nodes import Inserter, argument, equal, example, is_tensor, name_of, same_sizes, source_of, storage_of
from .norms import feeds_loss, feeds_norm, feeds_spatial_norm, follows_spatial_norm, is_norm, is_spatial_norm
from .over import LAST
from .steps import REDUCTIONS, forget_objections, reduces_last_dimension, row_of

# Autocast rounds their operands, with no node to show it.
_PRODUCTS = {"linear", "matmul", "mm", "bmm", "addmm", "baddbmm", "scaled_dot_product_attention"}

_ARITHMETIC = {"add", "sub", "mul", "div"}

Wanted = Callable[[Node], bool]


def respell_reductions(graph: Graph) -> None:
    for node in list(graph.nodes):
        if name_of(node) in ("var_mean", "std_mean") and is_tensor(source_of(node)) and is_norm(node):
            _take_apart(node)
    if any(map(_is_norm_without_keepdim, graph.nodes)):
        for node in list(graph.nodes):
            if _lacks_keepdim(node) and (is_norm(node) or name_of(node) == "mean"):
                _keep_dimension(node)


def _take_apart(both: Node) -> None:
    for item in [user for user in both.users if user.target is operator.getitem]:
        insert = Inserter(item, before=both)
        if item.args[1] in (0, -2):
            insert.finish(insert(getattr(torch, name_of(both).removesuffix("_mean")), *both.args, **both.kwargs))
        elif row := row_of(both):
            keeps = example(item).ndim == example(source_of(both)).ndim
            insert.finish(insert("mean", source_of(both), -1 if row == LAST else list(row.dims), keeps))


def _lacks_keepdim(node: Node) -> bool:
    if name_of(node) not in REDUCTIONS or not is_tensor(node) or not is_tensor(source_of(node)):
        return False
    return reduces_last_dimension(node) and example(node).ndim < example(source_of(node)).ndim


def _is_norm_without_keepdim(node: Node) -> bool:
    return _lacks_keepdim(node) and is_norm(node)


def _keep_dimension(reduction: Node) -> None:
    """The squeeze then moves down until it meets the unsqueeze that must follow."""
    if isinstance(reduction.args[-1], bool) and "keepdim" not in reduction.kwargs:
        return
    insert = Inserter(reduction)
    kept = insert(reduction.target, *reduction.args, **{**reduction.kwargs, "keepdim": True})
    insert.finish(insert("squeeze", kept, -1))
    reduction.graph.erase_node(reduction)


def respell_changing_numbers(graph: Graph) -> None:
    """Beside a spatial norm, or ahead of a loss, they become tensors, which a kernel can read.

    Dynamo takes a module's factor for changing once the same code has run with another, as at each width of a VAE.
    """
    shapes = [example(source_of(norm)).shape for norm in filter(is_spatial_norm, graph.nodes)]
    for step in [node for node in graph.nodes if name_of(node) in _ARITHMETIC and is_tensor(node)]:
        numbers = [
            each for each in step.args[:2] if isinstance(each, Node) and isinstance(example(each), torch.SymFloat)
        ]
        is_full = bool(numbers) and any(same_sizes(example(step).shape, shape) for shape in shapes)
        is_spatial = is_full and (feeds_spatial_norm(step) or follows_spatial_norm(step))
        if numbers and example(step).dtype in FLOATS and (is_spatial or (example(step).ndim and feeds_loss(step))):
            insert = Inserter(step)
            one = insert(torch.ones, (), dtype=torch.float32, device=example(step).device)
            step.replace_input_with(numbers[0], insert(operator.mul, one, numbers[0]))
            forget_objections(step)


def respell_neighbours(graph: Graph, is_wanted: Wanted) -> None:
    """Copies and casts that are hidden in other calls become steps, which a kernel does as it stores."""
    rounded: dict[tuple[Node, torch.dtype], Node] = {}
    for node in [node for node in graph.nodes if name_of(node) == "linear" and is_tensor(node)]:
        _add_bias_afterwards(node)
    for node in filter(is_tensor, list(graph.nodes)):
        name = name_of(node)
        if name == "cat":
            _copy_only_part(node, is_wanted)
        elif name in ("reshape", "flatten"):
            _copy_before_view(node, is_wanted)
        elif name in _PRODUCTS and example(node).dtype in (torch.float16, torch.bfloat16):
            _cast_operands(node, is_wanted, rounded)


def _add_bias_afterwards(linear: Node) -> None:
    """A chain's backward then sums the bias's gradient, which would otherwise take another pass over memory."""
    bias = argument(linear, 2, "bias")
    if not (is_tensor(bias) and example(bias).requires_grad and example(linear).requires_grad):
        return
    user = next(iter(linear.users)) if len(linear.users) == 1 else None
    if user and feeds_norm(linear) and not feeds_loss(linear):
        linear.args, linear.kwargs = (argument(linear, 0, "input"), argument(linear, 1, "weight")), {}
        insert, dtype = Inserter(linear, before=linear.next), example(linear).dtype
        rounded = bias if example(bias).dtype == dtype else insert("to", bias, dtype)
        user.replace_input_with(linear, insert(operator.add, linear, rounded))


def _copy_only_part(cat: Node, is_wanted: Wanted) -> None:
    """As when the first keys join an empty cache."""
    parts: Any = source_of(cat)
    if isinstance(parts, list | tuple) and all(map(is_tensor, parts)) and "out" not in cat.kwargs:
        filled = [part for part in parts if example(part).requires_grad or not equal(example(part).numel(), 0)]
        if len(filled) == 1 and example(filled[0]).ndim == example(cat).ndim and is_wanted(filled[0]):
            insert = Inserter(cat)
            insert.finish(insert("clone", filled[0], memory_format=torch.contiguous_format))


def _copy_before_view(reshape: Node, is_wanted: Wanted) -> None:
    source = source_of(reshape)
    if is_tensor(source) and storage_of(source) != storage_of(reshape) and is_wanted(source):
        insert = Inserter(reshape)
        insert.finish(insert(reshape.target, insert("contiguous", source), *reshape.args[1:], **reshape.kwargs))


def _cast_operands(product: Node, is_wanted: Wanted, rounded: dict[tuple[Node, torch.dtype], Node]) -> None:
    dtype = example(product).dtype
    for operand in filter(is_tensor, product.all_input_nodes):
        if example(operand).dtype == torch.float32 and is_wanted(operand):
            earlier = rounded.get((operand, dtype))
            if not earlier or not undisturbed([earlier, product]):
                rounded[operand, dtype] = Inserter(product)("to", operand, dtype)
            product.replace_input_with(operand, rounded[operand, dtype])
