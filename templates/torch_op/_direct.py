"""Eager calls that nothing is watching skip the dispatcher, which would take longer than all the rest.

For the same reason this checks and allocates tensors as Inductor's generated code does, through PyTorch's C++ helpers.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import torch
from torch._C._dynamo import guards

from ._library import Library
from ._shapes import find_sizes, new_output

_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
_MOST_SHAPES, _MOST_CALLS_A_SHAPE = 4096, 8

_core: Any = torch._C
_guards: Any = guards
_address = torch.Tensor.data_ptr


@dataclass(frozen=True)
class _Prepared:
    """All that a call's shapes, strides, dtypes and devices decide."""

    matches: Callable[..., bool]
    needs_gradient: bool
    device: int
    outputs: list[tuple[tuple[int, ...], tuple[int, ...], torch.dtype]]
    geometry: bytes


class DirectCall:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._runner = library.runners[0]
        self._by_shape: dict[torch.Size, list[_Prepared]] = {}
        self._tensor_places = [i for i, operand in enumerate(library.inputs) if not operand.is_scalar]
        self._scalar_places = [i for i, operand in enumerate(library.inputs) if operand.is_scalar]
        listed = [library.inputs[i] for i in self._tensor_places] + library.outputs
        names = [operand.name for operand in listed + [library.inputs[i] for i in self._scalar_places]]
        self._in_kernel_order = operator.itemgetter(*[names.index(each.name) for each in self._runner.routine.operands])

    def _prepare(self, inputs: Sequence[Any], tensors: Sequence[torch.Tensor]) -> _Prepared | None:
        if not all(type(tensor) in _PLAIN_TYPES and tensor.is_cuda and not tensor.is_neg() for tensor in tensors):
            return None
        library = self._library
        values = {operand.name: value for operand, value in zip(library.inputs, inputs, strict=True)}
        sizes, device = find_sizes(library.description, values)
        outputs = {output.name: new_output(output, sizes, torch.device("meta")) for output in library.outputs}
        geometry = self._runner.geometry(sizes, values | outputs)
        matches = _guards.TensorGuards(*tensors, dynamic_dims_sizes=None, dynamic_dims_strides=None).check
        # The guards never pass one tensor that is given twice.
        if geometry is None or not matches(*tensors):
            return None
        layouts = [(tuple(output.shape), output.stride(), output.dtype) for output in outputs.values()]
        prepared = _Prepared(matches, any(tensor.requires_grad for tensor in tensors), device.index, layouts, geometry)
        if len(self._by_shape) >= _MOST_SHAPES:
            self._by_shape.clear()
        shape = tensors[0].shape
        self._by_shape[shape] = [prepared, *self._by_shape.get(shape, ())][:_MOST_CALLS_A_SHAPE]
        return prepared

    def call(self, inputs: Sequence[Any]) -> tuple[torch.Tensor, ...] | None:
        """None if the call must go through the dispatcher."""
        tensors = [inputs[i] for i in self._tensor_places] if self._scalar_places else inputs
        if (
            not tensors
            or type(tensors[0]) not in _PLAIN_TYPES
            or _core._len_torch_dispatch_stack()
            or _core._is_torch_function_mode_enabled()
            or _core._are_functorch_transforms_active()
            or _core._is_tracing()
        ):
            return None
        prepared: _Prepared | None
        for prepared in self._by_shape.get(tensors[0].shape, ()):
            if prepared.matches(*tensors):
                break
        else:
            prepared = self._prepare(inputs, tensors)
        if not prepared or (prepared.needs_gradient and _core.is_grad_enabled()):
            return None
        # This allocator takes the current device.
        if prepared.device != _core._cuda_getDevice():
            return None
        outputs = tuple([_guards._empty_strided_cuda(*layout) for layout in prepared.outputs])
        words = [*map(_address, tensors), *map(_address, outputs)]
        if self._scalar_places:
            words += [inputs[i] for i in self._scalar_places]
        self._runner.kernels.launch(prepared.device, prepared.geometry, 0, self._in_kernel_order(words))
        return outputs
