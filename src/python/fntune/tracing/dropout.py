"""Dropout beside a norm. The kernel makes the mask from a seed, and makes it again in backward."""

import dataclasses
import operator
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Graph, Node
from torch.overrides import TorchFunctionMode

from ..language import FLOATS
from . import markers
from .effects import may_write
from .nodes import Inserter, example, is_tensor, name_of, source_of, tensor_inputs, work_out_example
from .norms import is_norm, leads_to_norm
from .region import Region
from .steps import forget_objections

_SEEDS = 2**50  # that can be drawn
# Inductor copies a tensor that comes into a graph with an address that is no multiple of 16.
_WORDS_A_SEED = 2


def _settings(args: Any, kwargs: Any) -> tuple[Any, Any]:
    """The probability, and whether it is on, of either spelling."""
    given = dict(zip(["input", "p", "train"], args, strict=False)) | dict(kwargs)
    return given.get("p", 0.5), given.get("train", given.get("training", True))


def respell_dropouts(graph: Graph, is_wanted: Callable[[Node], bool]) -> None:
    for node in [node for node in graph.nodes if name_of(node) == "dropout" and is_tensor(node)]:
        source, (share, is_on) = source_of(node), _settings(node.args, node.kwargs)
        share = example(share) if isinstance(share, Node) else share
        is_plain = is_on is True and isinstance(share, float | torch.SymFloat) and not may_write(node)
        if (
            is_plain
            and example(node).dtype in FLOATS
            and (leads_to_norm(node) or is_wanted(source))
            and float(share) < 1
        ):
            node.op, node.target, node.args, node.kwargs = "call_function", markers.drop, (source, float(share)), {}
            forget_objections(node)


class Seeds:
    """Draws all of a graph's seeds at once, from each device's generator."""

    def __init__(self) -> None:
        self._draws: dict[torch.device, Node] = {}

    def for_kernel(self, region: Region) -> list[Node]:
        """A new one, if it has a dropout."""
        dropout = next((step for step in region.steps if step.target is markers.drop), None)
        if not dropout:
            return []
        device = example(dropout).device
        if device not in self._draws:
            first = next(node for node in dropout.graph.nodes if node.op != "placeholder")
            self._draws[device] = Inserter(dropout, before=first)(torch.randint, _SEEDS, (0,), device=device)
        draw = self._draws[device]
        taken = len(draw.users)
        draw.update_arg(1, (taken + 1, _WORDS_A_SEED))
        with example(dropout).fake_mode:
            work_out_example(draw, is_grad_enabled=False)
        return [Inserter(dropout, before=draw.next)(operator.getitem, draw, (taken, slice(1)))]


def with_residual_sum(region: Region) -> Region:
    """In `norm(dropout(x) + residual)`, also stores the sum, so that backward keeps one tensor and not two."""
    norm = next(filter(is_norm, region.steps))
    for step in reversed([step for step in region.steps if step < norm and name_of(step) == "add"]):
        terms = tensor_inputs(step)
        if len(terms) == 2 and all(map(region.is_full, terms)) and markers.drop in [term.target for term in terms]:
            is_kept = any(step <= output < norm for output in region.outputs)
            return region if is_kept else dataclasses.replace(region, outputs=sorted([step, *region.outputs]))
    return region


class _KeepingAll(TorchFunctionMode):
    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function not in (torch.nn.functional.dropout, torch.dropout):
            return function(*args, **(kwargs or {}))
        share, is_on = _settings(args, kwargs or {})
        value = args[0] if args else kwargs["input"]
        return value * (1 / (1 - share)) if is_on else value


def keeping_all(function: Callable[..., Any], *args: torch.Tensor) -> Any:
    """Calls it as if each dropout happened to drop nothing. Masks differ, so only then can two results be compared."""
    with _KeepingAll():
        return function(*args)
