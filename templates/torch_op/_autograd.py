"""What autograd keeps of a call, and how the gradients are made from that."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import torch
from torch.compiler import is_dynamo_compiling

from ._description import Operand
from ._formula import evaluate, inputs_behind
from ._kernels import Launch
from ._library import Library
from ._runner import may_remember, words_of
from ._shapes import Sizes, entry_sizes, find_sizes, given_sizes, new_output

PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)

_core: Any = torch._C

Layout = tuple[tuple[int, ...], tuple[int, ...], torch.dtype]  # shape, strides, dtype


def is_watched() -> bool:
    """Whether something expects to see each operation."""
    return bool(_core._len_torch_dispatch_stack() or _core._are_functorch_transforms_active() or _core._is_tracing())


def layout_of(tensor: torch.Tensor) -> Layout:
    return tuple(tensor.shape), tensor.stride(), tensor.dtype


@dataclass(frozen=True, slots=True)
class _Shortcut:
    """A backward pass that needs no dispatcher."""

    launch: Launch
    layouts: list[Layout | None]  # of each gradient; None if it is not wanted
    sources: list[int | None]  # for each input, the gradient that is its own


@dataclass(frozen=True)
class Shapes:
    """All that backward needs to know of the inputs' shapes. Eager calls with equal shapes share one."""

    sizes: Sizes
    device: torch.device
    of_inputs: list[torch.Size | None]
    shortcuts: dict[tuple[Any, ...], _Shortcut] = field(default_factory=dict)


class Autograd:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._name = library.description.name
        # Backward's inputs are picked from the forward's inputs, its outputs and the outputs' gradients.
        names = [operand.name for operand in library.inputs + library.outputs]
        tensors = [each for each in library.backward_inputs if not (each.is_gradient or each.is_scalar)]
        scalars = [each for each in library.backward_inputs if each.is_scalar]
        self._saved = [names.index(operand.name) for operand in tensors]
        self._scalars = [names.index(operand.name) for operand in scalars]
        at_hand = [each.name for each in tensors + scalars] + [f"grad_{output.name}" for output in library.outputs]
        self._picked = [at_hand.index(operand.name) for operand in library.backward_inputs]
        self._statistics = [index for index, output in enumerate(library.outputs) if output.is_statistic]
        forward, read = library.runners[0].routine, {each.name for each in library.backward_inputs}
        self._read_statistics = [each for each in forward.operands if each.is_statistic and each.name in read]
        # The statistics take no gradient, so a second derivative must work them out again.
        self._is_differentiable = all(inputs_behind(forward, each) <= read for each in self._read_statistics)

        torch.library.register_autograd(
            library.functional, self.gradients, setup_context=self._set_up, lib=library.library
        )
        if library.gradients:
            torch.library.register_autograd(library.backward, self._refuse_second_derivative, lib=library.library)

    def _refuse_second_derivative(self, ctx: Any, given: Any) -> None:
        """With no rule, PyTorch would warn and take it for zero."""
        raise RuntimeError(f"{self._name} has no second derivative: backward reads mean or rstd, but not their inputs")

    def shapes_of(self, inputs: Sequence[Any]) -> Shapes:
        values = {operand.name: value for operand, value in zip(self._library.inputs, inputs, strict=True)}
        shapes = [getattr(value, "shape", None) for value in inputs]
        return Shapes(*find_sizes(self._library.description, values), shapes)

    def _set_up(self, ctx: Any, inputs: Sequence[Any], output: Sequence[torch.Tensor]) -> None:
        self.save(ctx, self.shapes_of(inputs), inputs, output)

    def save(self, ctx: Any, shapes: Shapes, inputs: Sequence[Any], outputs: Sequence[torch.Tensor]) -> None:
        values = (*inputs, *outputs)
        ctx.shapes = shapes
        ctx.scalars = [values[index] for index in self._scalars]
        ctx.save_for_backward(*[values[index] for index in self._saved])
        if self._statistics:
            ctx.mark_non_differentiable(*[outputs[index] for index in self._statistics])
        ctx.set_materialize_grads(False)

    def gradients(self, ctx: Any, given: Sequence[torch.Tensor | None]) -> tuple[torch.Tensor | None, ...]:
        """One for each input."""
        library, shapes = self._library, ctx.shapes
        needed = ctx.needs_input_grad[: len(library.inputs)]
        at_hand = (*ctx.saved_tensors, *ctx.scalars, *given)
        inputs = [at_hand[index] for index in self._picked]
        key = _shortcut_key(needed, inputs, shapes.device)
        if key and (shortcut := shapes.shortcuts.get(key)):
            empty = _core._dynamo.guards._empty_strided_cuda
            made = [layout and empty(*layout) for layout in shortcut.layouts]
            shortcut.launch(*words_of(inputs + made))
            return tuple([None if source is None else made[source] for source in shortcut.sources])

        sources = self._sources(needed)
        computed = self._compute(shapes, inputs, sorted({source for source in sources if source is not None}))
        results = [
            None if source is None else _shaped_as(computed[source], operand, shape, shapes.sizes)
            for source, operand, shape in zip(sources, library.inputs, shapes.of_inputs, strict=True)
        ]
        if key and may_remember() and (shortcut := self._shortcut(shapes, inputs, sources)):
            shapes.shortcuts[key] = shortcut
        return tuple(results)

    def _sources(self, needed: Sequence[bool]) -> list[int | None]:
        """For each input that needs a gradient, its place among backward's outputs."""
        names = [gradient.name for gradient in self._library.gradients]
        places = {each.name: names.index(each.twin or each.name) for each in self._library.gradients}
        sources = []
        for operand, is_needed in zip(self._library.inputs, needed, strict=True):
            if is_needed and f"grad_{operand.name}" not in places:
                raise RuntimeError(f'{self._name}: {operand.name} needs a gradient; add it to "backward"')
            sources.append(places[f"grad_{operand.name}"] if is_needed else None)
        return sources

    def _compute(self, shapes: Shapes, inputs: Sequence[Any], wanted: Sequence[int]) -> dict[int, torch.Tensor]:
        library, sizes = self._library, shapes.sizes
        is_differentiated = torch.is_grad_enabled() and self._is_differentiable
        if is_differentiated or _is_batched(inputs):
            values = {operand.name: value for operand, value in zip(library.backward_inputs, inputs, strict=True)}
            if is_differentiated and self._read_statistics:
                values |= self._statistics_again(shapes, values)
            outputs = [library.gradients[index] for index in wanted]
            results = evaluate(library.runners[1].routine, sizes, shapes.device, values, outputs)
        else:
            flags = [index in wanted for index in range(len(library.gradients))]
            has_rows = sizes.rows is not None
            results = library.backward(sizes.dims, sizes.rows or [], has_rows, flags, shapes.device, *inputs)
        return dict(zip(wanted, results, strict=True))

    def _statistics_again(self, shapes: Shapes, saved: dict[str, Any]) -> dict[str, torch.Tensor]:
        inputs = {operand.name: saved.get(operand.name) for operand in self._library.inputs}
        results = evaluate(self._library.runners[0].routine, shapes.sizes, shapes.device, inputs, self._read_statistics)
        return {operand.name: result for operand, result in zip(self._read_statistics, results, strict=True)}

    def _shortcut(self, shapes: Shapes, inputs: Sequence[Any], sources: list[int | None]) -> _Shortcut | None:
        """None unless each gradient can be made in its input's own shape."""
        library, runner = self._library, self._library.runners[1]
        made = [
            new_output(gradient, shapes.sizes, torch.device("meta")) if index in sources else None
            for index, gradient in enumerate(library.gradients)
        ]
        layouts = [None if tensor is None else layout_of(tensor) for tensor in made]
        for source, shape in zip(sources, shapes.of_inputs, strict=True):
            if source is not None and getattr(made[source], "shape", None) != shape:
                return None
        values = {operand.name: value for operand, value in zip(runner.routine.operands, [*inputs, *made], strict=True)}
        launch = runner.bind(shapes.sizes, shapes.device, values)
        return _Shortcut(launch, layouts, sources) if launch else None


def _is_batched(values: Sequence[Any]) -> bool:
    """As the gradients of a vectorised Jacobian are."""
    tensors = [value for value in values if isinstance(value, torch.Tensor)]
    return _core._are_functorch_transforms_active() or any(map(_core._functorch.is_legacy_batchedtensor, tensors))


def _shortcut_key(needed: tuple[bool, ...], inputs: Sequence[Any], device: torch.device) -> tuple[Any, ...] | None:
    """What tells two plain backward passes of one shape apart, or None for any other pass."""
    if device.type != "cuda" or is_dynamo_compiling() or torch.is_grad_enabled() or is_watched():
        return None
    key: list[Any] = [needed]
    for value in inputs:
        if not isinstance(value, torch.Tensor):
            key.append(None)
        elif type(value) in PLAIN_TYPES and not value.is_neg() and not _core._functorch.is_legacy_batchedtensor(value):
            key.append(value.stride())
        else:
            return None
    return tuple(key) if device.index == _core._cuda_getDevice() else None


def _shaped_as(gradient: torch.Tensor, operand: Operand, shape: Any, sizes: Sizes) -> torch.Tensor:
    """For an input that lacked its layout's `1`s, or that broadcast a size of 1."""
    if len(gradient.shape) == len(shape) and gradient.shape == shape:
        return gradient
    by_entry = gradient.reshape(entry_sizes(operand, sizes))
    return by_entry.sum_to_size(given_sizes(operand, shape, sizes.rows) or []).reshape(shape)
