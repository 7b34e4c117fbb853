"""`from_torch`: a PyTorch function, traced to a formula, tuned, and checked against itself."""

import dataclasses
import functools
import inspect
import os
from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling

from .. import agreement
from ..family import Search, provide
from ..language import FLOATS
from ..outcomes import Outcome, record
from ..runtime._op import Op
from .dropout import keeping_all
from .eligibility import autocast_of, objection_to_call
from .nodes import Unfusable
from .shapes import TracedShapes
from .surroundings import Surroundings
from .trace import Trace

_MOST_TRACES = 8  # of one function; past that, something in it changes all the time


@dataclass(frozen=True)
class _Traced:
    forward: Callable[..., Any]  # of the arguments, and then the tensors that the function captures
    shapes: TracedShapes
    op: Op
    spec: dict[str, Any]


class TracedOp:
    """Called like the function that it was traced from. `op` is the tuned op inside, and `spec` its spec.

    It traces the function again when something that the function reads has changed, other than a tensor's values.
    """

    def __init__(
        self, function: Callable[..., Any], examples: Sequence[torch.Tensor], backward: bool, search: Search
    ) -> None:
        self._function = function
        self._names = _parameter_names(function, len(examples))
        self._backward = backward
        self._search = search
        self._surroundings = Surroundings(function, calls_forward=False)
        captured, key = self._surroundings.read(function) or ([], None)
        trace = Trace(function, examples, captured)
        every = not any(tensor.requires_grad for tensor in examples)
        self._trained = tuple(
            backward and tensor.dtype in FLOATS and (tensor.requires_grad or (every and not is_table))
            for tensor, is_table in zip(examples, trace.gives_table, strict=True)
        )
        first = self._trace(examples, captured, self._trained, trace)
        self._traces: dict[Hashable, _Traced] = {(key, self._trained, autocast_of(examples[0])): first}
        self._blanks = [
            agreement.Blank.holding(tensor)
            if is_index and not tensor.is_floating_point()
            else agreement.Blank(tensor.shape, tensor.dtype, tensor.device, is_trained and "backward" in first.spec)
            for tensor, is_trained, is_index in zip(examples, self._trained, trace.gives_indexes, strict=True)
        ]
        self._for_dynamo = first if self._surroundings.has_only_code else None
        self._reported: set[str] = set()
        self.op, self.spec = first.op, first.spec

    def __getstate__(self) -> dict[str, Any]:
        """A copy traces its own function, on the machine where it is called."""
        return vars(self) | {"_surroundings": None, "_traces": {}, "_for_dynamo": None, "_search": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _search=Search.asked_for())

    def _trace(
        self, examples: Sequence[torch.Tensor], captured: Sequence[Any], trained: Sequence[bool], trace: Trace
    ) -> _Traced:
        def traced(trace: Trace, names: Sequence[str]) -> _Traced:
            spec = trace.describe(names, trained, backward=self._backward)
            family, requests = trace.request(spec, self._search)
            if failure := provide(requests).get(family):
                raise RuntimeError(failure)
            shapes = TracedShapes(trace.module.graph, self._names, trace.region.row)
            return _Traced(trace.finish(family, match_order=False), shapes, family.op, spec)

        try:
            return traced(trace, self._names)
        except ValueError as error:
            if "cannot be a name" not in str(error):
                raise
            return traced(Trace(self._function, examples, captured), [])

    def __call__(self, *args: torch.Tensor, **kwargs: torch.Tensor) -> Any:
        rest = self._names[len(args) :]
        if len(args) > len(self._names) or set(rest) != set(kwargs):
            raise TypeError(f"the op takes {', '.join(self._names)}")
        tensors = [*args, *[kwargs[name] for name in rest]]
        captured: list[torch.Tensor] = []
        if is_dynamo_compiling():
            # If the function reads anything but code, it is left to Dynamo, which keeps track of that.
            traced = self._for_dynamo
        else:
            traced, captured = self._find(tensors)
        if traced is None:
            return self._function(*tensors)
        traced.shapes.check(tensors)
        return traced.forward(*tensors, *captured)

    def _find(self, tensors: Sequence[torch.Tensor]) -> tuple[_Traced | None, list[torch.Tensor]]:
        """The trace for a call, and the tensors that it captures."""
        if reason := objection_to_call(tensors):
            return self._decline(reason)
        trained = self._trained
        if self._backward and torch.is_grad_enabled():
            trained = tuple([was or tensor.requires_grad for was, tensor in zip(trained, tensors, strict=True)])
        mode = trained, autocast_of(tensors[0])
        found = self._surroundings and self._surroundings.read(self._function)
        if not found or (found[1], *mode) not in self._traces:
            self._surroundings = Surroundings(self._function, calls_forward=False)
            found = self._surroundings.read(self._function)
        if not found or found[1] is None:
            return self._decline("it reads a tensor subclass")
        captured, key = found[0], (found[1], *mode)
        if key not in self._traces:
            self._for_dynamo = None
            if len(self._traces) >= _MOST_TRACES:
                return self._decline("what it reads keeps changing")
            try:
                self._traces[key] = self._trace(tensors, captured, trained, Trace(self._function, tensors, captured))
            except Unfusable as error:
                return self._decline(str(error))
        return self._traces[key], captured

    def _decline(self, reason: str) -> tuple[None, list[torch.Tensor]]:
        if reason not in self._reported:
            self._reported.add(reason)
            record(Outcome((self.spec["name"],), reason=f"PyTorch's own code ran, since {reason}"))
        return None, []

    def check(self, function: Callable[..., Any]) -> None:
        """Raises AssertionError unless the function agrees, forward and backward, on tensors like the examples.

        With a dropout it compares the same formula, but for the mask, and the function, with nothing dropped.
        """
        traced = self
        if "random" in agreement.operations_of(self.op):
            examples = [blank.draw(torch.Generator()) for blank in self._blanks]
            unsearched = dataclasses.replace(self._search, effort="none")
            traced = TracedOp(functools.partial(keeping_all, self._function), examples, self._backward, unsearched)
            function = functools.partial(keeping_all, function)
        agreement.compare(
            lambda **inputs: traced(*inputs.values()),
            lambda **inputs: function(*inputs.values()),
            dict(zip(self._names, self._blanks, strict=True)),
            agreement.operations_of(traced.op),
        )


def from_torch(
    function: Callable[..., Any],
    *examples: torch.Tensor,
    backward: bool = True,
    db: str | os.PathLike[str] | None = None,
    max_variants: int | None = None,
) -> TracedOp:
    """An op that computes `function` in one kernel, tuned for tensors like the examples, on their device.

    The examples that require grad get a gradient, and if none does, all but tables do.
    `backward=False` tunes the forward alone. What a formula cannot express raises ValueError, which names it.
    """
    if not examples or not all(isinstance(tensor, torch.Tensor) for tensor in examples):
        raise TypeError("from_torch takes example tensors; bind other arguments with functools.partial")
    traced = TracedOp(function, examples, backward, Search.asked_for(db=db, max_variants=max_variants))
    traced.check(function)
    return traced


def _parameter_names(function: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = list(inspect.signature(getattr(function, "forward", function)).parameters.values())
    except ValueError:
        parameters = []
    names = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    return [*names, *(f"argument{index}" for index in range(len(names), count))][:count]
