"""Rewrites cross-entropy as a step that gives each row's loss. The labels' check and the total stay with PyTorch."""

import contextlib
import operator
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch.fx import Graph, Node

from ..language import FLOATS
from . import markers
from .effects import undisturbed
from .nodes import (
    RESHAPES,
    Inserter,
    Unfusable,
    argument,
    equal,
    example,
    fixed_width,
    is_tensor,
    label_of,
    name_of,
    readers_of,
    size_now,
    source_of,
)
from .over import reduced_dims
from .steps import is_upcast

# With fewer, Inductor's one small kernel does better than three.
_FEWEST_CLASSES = 16
_MOST_CLASSES = 2**24  # that fp32 tells apart
_CLASSES = 1  # the dimension
_DEFAULT_IGNORE_INDEX = -100
_REDUCTIONS = ["none", "mean", "sum"]  # as ATen numbers them
# Of the arguments that follow the weight.
_FUNCTIONAL_ORDER = ["size_average", "ignore_index", "reduce", "reduction", "label_smoothing"]
_ATEN_ORDER = ["reduction", "ignore_index", "label_smoothing"]


@dataclass(frozen=True)
class _Loss:
    logits: Node
    labels: Node
    ignore_index: Node | int
    reduction: str
    smoothing: float


def is_loss(node: Node) -> bool:
    """As the program spelt it."""
    return name_of(node) == "cross_entropy" or (name_of(node) == "nll_loss" and _log_softmax_behind(node) is not None)


def is_loss_of_rows(node: Node) -> bool:
    """As `respell_losses` leaves it."""
    return node.target is markers.cross_entropy_of_rows


def _keeps_rows(node: Any) -> bool:
    """A view, a copy or a cast, with the same values in the same rows."""
    source: Any = source_of(node) if isinstance(node, Node) else None
    if not is_tensor(node) or not is_tensor(source) or 0 in (example(node).ndim, example(source).ndim):
        return False
    is_same = name_of(node) in RESHAPES | {"contiguous", "clone"} and example(node).dtype == example(source).dtype
    is_wider = is_upcast(node) and example(source).dtype in FLOATS
    return (is_same or is_wider) and equal(example(node).size(-1), example(source).size(-1))


def _log_softmax_behind(loss: Node) -> Node | None:
    node = source_of(loss)
    is_matrix = is_tensor(node) and example(node).ndim == 2
    while is_matrix and _keeps_rows(node):
        node = source_of(node)
    if name_of(node) != "log_softmax" or not is_tensor(node):
        return None
    return node if reduced_dims(node) == (-1 if is_matrix else _CLASSES - example(node).ndim,) else None


def _read(node: Node) -> _Loss:
    logits, labels = source_of(node), argument(node, 1, "target")
    if not all(map(is_tensor, [node, logits, labels])):
        raise Unfusable("it does not work on plain tensors")
    if argument(node, 2, "weight") is not None:
        raise Unfusable("it has class weights")
    if example(labels).dtype != torch.int64:
        raise Unfusable(
            "its targets are probabilities" if example(labels).is_floating_point() else "it needs int64 labels"
        )
    if example(logits).dtype not in FLOATS or example(logits).ndim < 2:
        raise Unfusable(f"its logits are {example(logits).dtype} with {example(logits).ndim} dimensions")
    if name_of(node) == "nll_loss":
        logits = _logits_of(_log_softmax_behind(node), node)

    order = _ATEN_ORDER if isinstance(node.target, torch._ops.OpOverload) else _FUNCTIONAL_ORDER
    given: dict[str, Any] = dict(zip(order, node.args[3:], strict=False)) | dict(node.kwargs)
    if given.get("size_average") is not None or given.get("reduce") is not None:
        raise Unfusable("it is called with size_average or reduce")
    reduction, smoothing = given.get("reduction", "mean"), given.get("label_smoothing", 0.0)
    reduction = _REDUCTIONS[reduction] if isinstance(reduction, int) else reduction
    smoothing = example(smoothing) if isinstance(smoothing, Node) else smoothing
    if reduction not in _REDUCTIONS or isinstance(smoothing, torch.Tensor) or not 0 <= float(smoothing) <= 1:
        raise Unfusable("its reduction or its smoothing is unusual")
    return _Loss(logits, labels, given.get("ignore_index", _DEFAULT_IGNORE_INDEX), reduction, float(smoothing))


def _logits_of(log_softmax: Any, loss: Node) -> Node:
    logits: Node = source_of(log_softmax)
    if any(reader is not loss and not _keeps_rows(reader) for reader in readers_of(log_softmax)):
        raise Unfusable("its log-probabilities are needed elsewhere too")
    if example(logits).dtype not in FLOATS or example(log_softmax).dtype not in (example(logits).dtype, torch.float32):
        raise Unfusable("its log_softmax rounds its input")
    if not undisturbed([log_softmax, loss]):
        raise Unfusable("a tensor or a mode changes after its log_softmax")
    return logits


def _classes(node: Node) -> int:
    return size_now(example(source_of(node)).size(_CLASSES))


def objection_to_loss(node: Node) -> str:
    """Why `respell_losses` has left it as it was."""
    try:
        _read(node)
        return f"{label_of(node)} has {'too many' if _classes(node) > _MOST_CLASSES else 'only a few'} classes"
    except Unfusable as error:
        return f"cannot express {label_of(node)}: {error}"


def respell_losses(graph: Graph, is_wanted: Callable[[Node], bool]) -> None:
    """One that `is_wanted` is rewritten however few classes it has."""
    for node in list(filter(is_loss, graph.nodes)):
        with contextlib.suppress(Unfusable):
            loss = _read(node)
            if _classes(node) <= _MOST_CLASSES and (_classes(node) >= _FEWEST_CLASSES or is_wanted(node)):
                _respell(node, loss)


def _respell(node: Node, loss: _Loss) -> None:
    """The rows stay in the shape that they were made in, so that a slice of them needs no copy."""
    insert, logits = Inserter(node), loss.logits
    if example(loss.labels).ndim > 1:
        logits = insert("movedim", logits, _CLASSES, -1)
    while _keeps_rows(logits) and undisturbed([logits, node]):
        logits = source_of(logits)
    leading = enumerate(example(logits).shape[:-1])
    shape = [*[size if isinstance(size, int) else insert("size", logits, dim) for dim, size in leading], 1]
    # Some versions of PyTorch state a reshape's sizes as quotients, which hide that they are those of the logits.
    by_row = insert("expand", insert("reshape", loss.labels, shape), shape)
    labels = insert(markers.checked_labels, by_row, fixed_width(logits), loss.ignore_index)
    losses = insert(markers.cross_entropy_of_rows, logits, labels, loss.smoothing)
    result = insert("reshape_as", losses, loss.labels) if loss.reduction == "none" else insert("sum", losses)
    if loss.reduction == "mean":
        result = insert(operator.truediv, result, insert("sum", insert(operator.ge, labels, 0)))
    insert.finish(result)
    node.graph.erase_node(node)
