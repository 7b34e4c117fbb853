"""Runs a module's forward as one kernel where that gives what the forward would, and else runs the forward.

Nothing is settled until a call comes. A call's *key* holds its tensors' shapes, strides, dtypes and devices, and
whatever the forward reads of the module. A new key takes a trace whose guards it meets, or is traced.
"""

import contextlib
import copy
import inspect
import itertools
import logging
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from ..family import Search, provide
from ..language import FLOATS
from ..outcomes import Outcome, record
from ..runtime._runner import MOST_REMEMBERED
from .eligibility import autocast_of, objection_to_call
from .nodes import Unfusable, example, has_adjacent_columns
from .over import LAST
from .surroundings import Surroundings, is_constant, kind_of
from .trace import Trace

NO_NORM = "its forward has no norm"

_MOST_TRACES = 32  # of one class with one set of attributes

# A function of the tensor arguments and then the module's tensors, or why there is none.
Forward = Callable[..., Any] | str


@dataclass(frozen=True)
class _Traced:
    fits: Callable[[Sequence[torch.Tensor]], bool]
    forward: Forward


# The modules of a model are alike, and share their traces.
_traces: dict[Hashable, list[_Traced]] = {}
_forwards: dict[Hashable, Forward] = {}


class FusedForward:
    """One for each module. It holds no reference to that, so a copy of the module may share it."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._surroundings: Surroundings | None = None
        self._reported: set[str] = set()

    def __reduce__(self) -> tuple[Any, ...]:
        return FusedForward, (self.name,)

    def run(
        self, original: Callable[..., Any], module: nn.Module, args: Sequence[Any], kwargs: Mapping[str, Any]
    ) -> Any:
        tensors, others = args, None
        if kwargs or len(args) != 1 or type(args[0]) is not torch.Tensor:
            call = _Call(original, module, args, kwargs)
            tensors, others = call.tensors, call.others
        forward: Forward | None = objection_to_call(tensors) if tensors else "it gets no tensor"
        if forward is None:
            key = original, others, torch.is_grad_enabled(), autocast_of(tensors[0]), *map(kind_of, tensors)
            found = self._surroundings.read(module) if self._surroundings else None
            if not found or not (forward := _forwards.get((key, found[1]))):
                self._surroundings = Surroundings(module, calls_forward=True)
                found = self._surroundings.read(module)
                forward = _look_up(_Call(original, module, args, kwargs), key, found)
            if found and not isinstance(forward, str):
                return forward(*tensors, *found[0])
        assert isinstance(forward, str)
        if forward not in self._reported:
            self._reported.add(forward)
            record(Outcome((self.name,), reason=f"PyTorch's own code ran, since {forward}", modules=(self.name,)))
        return original(module, *args, **kwargs)


@dataclass(frozen=True)
class _Call:
    original: Callable[..., Any]
    module: nn.Module
    args: Sequence[Any]
    kwargs: Mapping[str, Any]

    @property
    def values(self) -> list[Any]:
        return [*self.args, *self.kwargs.values()]

    @property
    def tensors(self) -> list[torch.Tensor]:
        return [value for value in self.values if not is_constant(value)]

    @property
    def others(self) -> Hashable:
        """The arguments' names, and those that are no tensors."""
        return *self.kwargs, *[value if is_constant(value) else torch.Tensor for value in self.values]

    def trace(self, captured: Sequence[torch.Tensor]) -> Trace:
        """On a copy of the module, which shows whether forward changes it, and takes the harm if it does."""
        stand_in = copy.copy(self.module)
        vars(stand_in).update({name: copy.copy(value) for name, value in _containers(self.module).items()})
        before = _contents(stand_in)

        def function(*tensors: torch.Tensor) -> Any:
            given = iter(tensors)
            values = [value if is_constant(value) else next(given) for value in self.values]
            named = dict(zip(self.kwargs, values[len(self.args) :], strict=True))
            return self.original(stand_in, *values[: len(self.args)], **named)

        try:
            with _unlogged():
                trace = Trace(function, self.tensors, captured)
        except Exception as error:  # it is the model's own code, on tensors that have no values
            raise Unfusable(f"its forward cannot be traced: {type(error).__name__}: {error}".splitlines()[0]) from None
        if _contents(stand_in) != before:
            raise Unfusable("its forward changes the module")
        return trace


@contextlib.contextmanager
def _unlogged() -> Iterator[None]:
    """A fake tensor logs each error with its traceback, and then raises it."""
    logger = logging.getLogger("torch._subclasses.fake_tensor")
    was_disabled, logger.disabled = logger.disabled, True
    try:
        yield
    finally:
        logger.disabled = was_disabled


def _containers(module: nn.Module) -> dict[str, Any]:
    return {name: value for name, value in vars(module).items() if isinstance(value, list | dict | set)}


def _contents(module: nn.Module) -> list[Any]:
    """The identities of its attributes, and of their items."""
    items = [list(each.values() if isinstance(each, dict) else each) for each in _containers(module).values()]
    return [value if is_constant(value) else id(value) for value in itertools.chain(vars(module).values(), *items)]


def _look_up(call: _Call, exact: Hashable, found: tuple[list[torch.Tensor], Hashable] | None) -> Forward:
    if not found or found[1] is None:
        return "its own tensors are of a subclass"
    captured, state = found
    if (exact, state) not in _forwards:
        kinds = [(tensor.ndim, tensor.dtype, tensor.device, tensor.requires_grad) for tensor in call.tensors]
        general = call.original, call.others, torch.is_grad_enabled(), autocast_of(call.tensors[0]), state, *kinds
        traces = _traces.setdefault(general, [])
        traced = next((each for each in traces if each.fits(call.tensors)), None)
        if traced is None:
            if call.tensors[0].is_cuda and torch.cuda.is_current_stream_capturing():
                return "its first call was inside a graph capture, where nothing is searched"
            if len(traces) >= _MOST_TRACES:
                return "it needs a new trace for every shape"
            traces.append(traced := _fuse(call, captured))
        if len(_forwards) >= MOST_REMEMBERED:
            _forwards.clear()
        _forwards[exact, state] = traced.forward
    return _forwards[exact, state]


def _fuse(call: _Call, captured: Sequence[torch.Tensor]) -> _Traced:
    trace = None
    try:
        if call.tensors[0].device.type not in ("cuda", "cpu"):
            raise Unfusable(f"it runs on {call.tensors[0].device.type}")
        trace = call.trace(captured)
        trained = [tensor.requires_grad for tensor in call.tensors]
        family, requests = trace.request(_spec_of(trace, trained, torch.is_grad_enabled()), Search.asked_for())
        forward = provide(requests).get(family) or trace.finish(family, match_order=True)
    except (ValueError, RuntimeError, OSError) as error:
        forward = str(error)
    return _Traced(trace.guard() if trace else _same_kinds_as(call.tensors), forward)


def _same_kinds_as(examples: Sequence[torch.Tensor]) -> Callable[[Sequence[torch.Tensor]], bool]:
    kinds = list(map(kind_of, examples))
    return lambda tensors: list(map(kind_of, tensors)) == kinds


def _spec_of(trace: Trace, trained: Sequence[bool], backward: bool) -> dict[str, Any]:
    if not trace.norm_count:
        raise Unfusable(NO_NORM)
    spec = trace.describe([], trained, backward=backward, is_by_rows=True)
    region = trace.region
    if region.row != LAST:
        if not all(map(region.lies_well, filter(region.is_full, region.inputs))):
            raise Unfusable("its input has gaps in memory")
    elif not all(has_adjacent_columns(example(node)) for node in region.inputs + region.outputs):
        raise Unfusable("the columns of its input are not side by side in memory")
    return spec


def rehearse(module: nn.Module, like: torch.Tensor, shape: Sequence[int]) -> dict[str, Any]:
    """The spec of a call with tensors of this shape, in the dtype and on the device of `like`. Raises Unfusable."""
    if like.dtype not in FLOATS:
        raise Unfusable(f"its weight is {like.dtype}")
    original = type(module).forward
    parameters = list(inspect.signature(original).parameters.values())[1:]
    by_position = [each for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    required = max(1, sum(each.default is each.empty for each in by_position))
    # A gate that defaults to None may be needed all the same.
    counts = range(required, required + sum(each.default is None for each in by_position) + 1)
    errors = []
    for count in counts:
        examples = [torch.empty(shape, dtype=like.dtype, device=like.device) for _ in range(count)]
        try:
            return _spec_of(_Call(original, module, examples, {}).trace([]), [False] * count, backward=False)
        except Unfusable as error:
            errors.append(error)
    raise errors[0]
