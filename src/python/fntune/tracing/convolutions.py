"""Rewrites that take from a convolution what a norm's kernel can do, and give it what would cost a pass over memory."""

import operator
from typing import Any

import torch
from torch.fx import Graph, Node

from .effects import may_write, undisturbed
from .nodes import (
    CONVOLUTIONS,
    VIEWS,
    Inserter,
    argument,
    equal,
    example,
    is_tensor,
    name_of,
    replace_uses,
    source_of,
    storage_of,
)
from .norms import feeds_spatial_norm, follows_spatial_norm
from .over import CHANNELS
from .steps import STEPS
from .tidy import earliest_of_its_shape

_PARAMETERS = ("input", "weight", "bias", "stride", "padding", "dilation", "groups")
_TRANSPOSED_PARAMETERS = ("input", "weight", "bias", "stride", "padding", "output_padding", "groups", "dilation")


def is_convolution(node: Node) -> bool:
    """Of a batch of plain tensors."""
    if name_of(node) not in CONVOLUTIONS or not all(map(is_tensor, [node, source_of(node), weight_of(node)])):
        return False
    return bool(example(node).ndim == example(weight_of(node)).ndim)


def _is_transposed(convolution: Node) -> bool:
    return "transpose" in name_of(convolution)


def _place_of(convolution: Node, name: str) -> int:
    return (_TRANSPOSED_PARAMETERS if _is_transposed(convolution) else _PARAMETERS).index(name)


def setting_of(convolution: Node, name: str, default: Any = None) -> Any:
    return argument(convolution, _place_of(convolution, name), name, default)


def weight_of(convolution: Node) -> Any:
    return setting_of(convolution, "weight")


def change_setting(convolution: Node, name: str, value: Any) -> None:
    if (place := _place_of(convolution, name)) < len(convolution.args):
        convolution.update_arg(place, value)
    else:
        convolution.update_kwarg(name, value)


def respell_convolutions(graph: Graph) -> None:
    for convolution in list(filter(is_convolution, graph.nodes)):
        _take_in_padding(convolution)
        _add_bias_afterwards(convolution)


def _take_in_padding(convolution: Node) -> None:
    """Padding with zeros is a copy of the whole tensor, and a convolution does it for nothing if both sides have it."""
    pad, own = source_of(convolution), setting_of(convolution, "padding", 0)
    if name_of(pad) != "pad" or _is_transposed(convolution) or not undisturbed([pad, convolution]):
        return
    count = example(convolution).ndim - CHANNELS - 1
    own, widths = list(own) if isinstance(own, list | tuple) else [own], list(argument(pad, 1, "pad"))
    is_zeros = argument(pad, 2, "mode", "constant") == "constant" and argument(pad, 3, "value") in (None, 0)
    if not is_zeros or len(widths) > 2 * count or not all(isinstance(n, int) and n >= 0 for n in own + widths):
        return
    widths += [0] * (2 * count - len(widths))
    sides = list(zip(widths[::2], widths[1::2], strict=True))[::-1]
    uneven = [(dim - count, before - after) for dim, (before, after) in enumerate(sides) if before != after]
    source = source_of(pad)
    if len(uneven) > 1 or (uneven and not follows_spatial_norm(source)):
        return
    change_setting(convolution, "input", _joined_to_zeros(pad, *uneven[0]) if uneven else source)
    own *= count // len(own)
    change_setting(convolution, "padding", tuple(n + min(both) for n, both in zip(own, sides, strict=True)))


def _joined_to_zeros(pad: Node, dim: int, count: int) -> Node:
    """They go first if `count` is positive. A kernel can write its part of a concatenation in place."""
    insert, source = Inserter(pad), source_of(pad)
    shape = [-1] * example(source).ndim
    shape[dim] = abs(count)
    one_layer = insert("narrow", earliest_of_its_shape(source), dim, 0, 1)
    zeros = insert("expand", insert(torch.zeros_like, one_layer, dtype=example(source).dtype), shape)
    return insert(torch.cat, [zeros, source] if count > 0 else [source, zeros], dim)


def _add_bias_afterwards(convolution: Node) -> None:
    """On a GPU it is a step of its own anyway, which a norm's kernel can then do as it reads."""
    bias, viewed = setting_of(convolution, "bias"), convolution
    while len(viewed.users) == 1 and _keeps_channels(user := next(iter(viewed.users)), convolution):
        viewed = user
    if not is_tensor(bias) or not feeds_spatial_norm(viewed) or not undisturbed([convolution, viewed]):
        return
    change_setting(convolution, "bias", None)
    users, dtype = sorted(viewed.users), example(convolution).dtype
    insert = Inserter(convolution, before=viewed.next)
    bias = bias if example(bias).dtype == dtype else insert("to", bias, dtype)
    bias = insert("reshape", bias, [-1] + [1] * (example(viewed).ndim - CHANNELS - 1))
    # If each user can add it for itself, the sum need never be stored.
    if all(name_of(user) in STEPS and not may_write(user) for user in users) and undisturbed([viewed, *users]):
        for user in users:
            user.replace_input_with(viewed, Inserter(convolution, before=user)(operator.add, viewed, bias))
    else:
        biased = insert(operator.add, viewed, bias)
        replace_uses(viewed, biased)
        biased.update_arg(0, viewed)


def _keeps_channels(view: Node, convolution: Node) -> bool:
    """Whether it is a view of all of the result, or leads to one, in which the channels are again the second."""
    if name_of(view) not in VIEWS or not is_tensor(view) or storage_of(view) != storage_of(convolution):
        return False
    value, whole = example(view), example(convolution)
    if not equal(value.numel(), whole.numel()):
        return False
    is_in_place = value.ndim > CHANNELS and equal(value.shape[CHANNELS], whole.shape[CHANNELS])
    if is_in_place and equal(value.stride(CHANNELS), whole.stride(CHANNELS)):
        return True
    return len(view.users) == 1 and _keeps_channels(next(iter(view.users)), convolution)
