"""Eager calls that nothing is watching skip the dispatcher, which would take longer than all the rest.

For the same reason this checks and allocates tensors as torch.compile's generated code does, through PyTorch's C++
helpers. Its guards see types, shapes, strides, dtypes, devices, `requires_grad`, and the thread's dispatch modes.
"""

import operator
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import starmap
from typing import Any

import torch
from torch.autograd import forward_ad

from ._autograd import PLAIN_TYPES, Autograd, Layout, Shapes, is_watched, layout_of
from ._kernels import Launch
from ._library import NAMESPACE, Library
from ._runner import MOST_REMEMBERED, may_remember
from ._shapes import new_output

_MOST_CALLS_A_SHAPE = 8

_core: Any = torch._C
_guards = _core._dynamo.guards
_address = torch.Tensor.data_ptr


@dataclass(frozen=True, slots=True)
class _Prepared:
    """All that a call's shapes, strides, dtypes and devices decide."""

    matches: Callable[..., bool]
    needs_gradient: bool
    device: int
    outputs: list[Layout]
    launch: Launch
    shapes: Shapes


def _picker(keys: Sequence[Any]) -> Callable[[Any], tuple[Any, ...]]:
    """Always gives a tuple, as itemgetter does only for two keys or more."""
    return operator.itemgetter(*keys) if len(keys) > 1 else lambda items: tuple([items[key] for key in keys])


class DirectCall:
    def __init__(self, library: Library, autograd: Autograd) -> None:
        self._library = library
        self._autograd = autograd
        self._runner = library.runners[0]
        self._names = [operand.name for operand in library.inputs]
        self._scalar_places = [index for index, operand in enumerate(library.inputs) if operand.is_scalar]
        tensor_places = [index for index, operand in enumerate(library.inputs) if not operand.is_scalar]
        listed = [self._names[index] for index in tensor_places] + [output.name for output in library.outputs]
        listed += [self._names[index] for index in self._scalar_places]
        self._pick_inputs = _picker(self._names)
        self._pick_tensors = _picker(tensor_places)
        self._in_kernel_order = _picker([listed.index(operand.name) for operand in self._runner.routine.operands])
        self._by_shape: dict[torch.Size, list[_Prepared]] = {}
        self._latest: _Prepared | None = None
        self._run_and_record = self._recorder()

    def _recorder(self) -> Callable[..., tuple[torch.Tensor, ...]]:
        def forward(ctx: Any, *arguments: Any) -> tuple[torch.Tensor, ...]:
            *inputs, prepared = arguments
            outputs = self._run(prepared, inputs, self._pick_tensors(inputs))
            self._autograd.save(ctx, prepared.shapes, inputs, outputs)
            return outputs

        def backward(ctx: Any, *given: torch.Tensor | None) -> tuple[torch.Tensor | None, ...]:
            return *self._autograd.gradients(ctx, given), None

        methods = {"forward": staticmethod(forward), "backward": staticmethod(backward)}
        function: Any = type(f"{NAMESPACE}_{self._library.description.name}", (torch.autograd.Function,), methods)
        # Function.apply only adds support for torch.func, which never gets here.
        apply: Callable[..., tuple[torch.Tensor, ...]] = super(torch.autograd.Function, function).apply  # type: ignore[misc]
        return apply

    def forget_launches(self) -> None:
        self._by_shape.clear()
        self._latest = None

    def _prepare(self, inputs: Sequence[Any], tensors: Sequence[torch.Tensor]) -> _Prepared | None:
        library = self._library
        writes_into_arguments = library.own_outputs != library.outputs or library.picked_outputs
        if writes_into_arguments or is_watched() or any(tensor.is_neg() for tensor in tensors):
            return None
        shapes = self._autograd.shapes_of(inputs)
        outputs = {output.name: new_output(output, shapes.sizes, torch.device("meta")) for output in library.outputs}
        launch = self._runner.bind(shapes.sizes, shapes.device, dict(zip(self._names, inputs, strict=True)) | outputs)
        matches = _guards.TensorGuards(*tensors, dynamic_dims_sizes=None, dynamic_dims_strides=None).check
        # The guards never pass one tensor that is given twice.
        if launch is None or not matches(*tensors):
            return None
        needs_gradient = any(tensor.requires_grad for tensor in tensors)
        layouts = list(map(layout_of, outputs.values()))
        return _Prepared(matches, needs_gradient, shapes.device.index, layouts, launch, shapes)

    def _find(self, inputs: Sequence[Any], tensors: Sequence[torch.Tensor]) -> _Prepared | None:
        if not tensors or not all(type(tensor) in PLAIN_TYPES for tensor in tensors) or not tensors[0].is_cuda:
            return None
        known = self._by_shape.get(tensors[0].shape, [])
        prepared = next((each for each in known if each.matches(*tensors)), None)
        if prepared is None and (prepared := self._prepare(inputs, tensors)):
            if not may_remember():
                return prepared
            if len(self._by_shape) >= MOST_REMEMBERED:
                self._by_shape.clear()
            self._by_shape[tensors[0].shape] = [prepared, *known][:_MOST_CALLS_A_SHAPE]
        self._latest = prepared
        return prepared

    def _run(
        self, prepared: _Prepared, inputs: Sequence[Any], tensors: tuple[torch.Tensor, ...]
    ) -> tuple[torch.Tensor, ...]:
        outputs = tuple(starmap(_guards._empty_strided_cuda, prepared.outputs))
        words: list[float] = [*map(_address, tensors + outputs)]
        for index in self._scalar_places:
            words.append(inputs[index])
        prepared.launch(*self._in_kernel_order(words))
        return outputs

    def call(self, inputs: Sequence[Any], by_name: Mapping[str, Any]) -> tuple[torch.Tensor, ...] | None:
        """None if the call must go through the dispatcher, which also reports what is wrong with it."""
        if len(inputs) + len(by_name) != len(self._names) or _core._is_torch_function_mode_enabled():
            return None
        if by_name:
            try:
                inputs = self._pick_inputs(dict(zip(self._names, inputs, strict=False), **by_name))
            except KeyError:
                return None
        for index in self._scalar_places:
            if not isinstance(inputs[index], (int, float)):
                return None
        tensors = self._pick_tensors(inputs)
        prepared = self._latest
        if prepared is None or not prepared.matches(*tensors):
            prepared = self._find(inputs, tensors)
        # The allocator takes the current device.
        if prepared is None or forward_ad._current_level >= 0 or prepared.device != _core._cuda_getDevice():
            return None
        if prepared.needs_gradient and _core.is_grad_enabled():
            return self._run_and_record(*inputs, prepared)
        return self._run(prepared, inputs, tensors)
