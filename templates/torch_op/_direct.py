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

from ._library import Library
from ._shapes import find_sizes, new_output

_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
_MOST_SHAPES, _MOST_CALLS_A_SHAPE = 4096, 8

_core: Any = torch._C
_guards = _core._dynamo.guards
_address = torch.Tensor.data_ptr


@dataclass(frozen=True, slots=True)
class _Prepared:
    """All that a call's shapes, strides, dtypes and devices decide."""

    matches: Callable[..., bool]
    needs_gradient: bool
    device: int
    outputs: list[tuple[tuple[int, ...], tuple[int, ...], torch.dtype]]
    geometry: bytes


def _picker(keys: Sequence[Any]) -> Callable[[Any], tuple[Any, ...]]:
    """Always gives a tuple, as itemgetter does only for two keys or more."""
    return operator.itemgetter(*keys) if len(keys) > 1 else lambda items: tuple([items[key] for key in keys])


def _is_watched() -> bool:
    return bool(_core._len_torch_dispatch_stack() or _core._are_functorch_transforms_active() or _core._is_tracing())


class DirectCall:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._runner = library.runners[0]
        self._names = [operand.name for operand in library.inputs]
        self._scalar_names = [operand.name for operand in library.inputs if operand.is_scalar]
        tensor_names = [name for name in self._names if name not in self._scalar_names]
        listed = tensor_names + [output.name for output in library.outputs] + self._scalar_names
        self._pick_tensors = _picker(tensor_names)
        self._in_kernel_order = _picker([listed.index(operand.name) for operand in self._runner.routine.operands])
        self._by_shape: dict[torch.Size, list[_Prepared]] = {}
        self._latest: _Prepared | None = None

    def _prepare(self, values: Mapping[str, Any], tensors: Sequence[torch.Tensor]) -> _Prepared | None:
        library = self._library
        if library.own_outputs != library.outputs or _is_watched() or any(tensor.is_neg() for tensor in tensors):
            return None
        sizes, device = find_sizes(library.description, values)
        outputs = {output.name: new_output(output, sizes, torch.device("meta")) for output in library.outputs}
        geometry = self._runner.geometry(sizes, {**values, **outputs})
        matches = _guards.TensorGuards(*tensors, dynamic_dims_sizes=None, dynamic_dims_strides=None).check
        # The guards never pass one tensor that is given twice.
        if geometry is None or not matches(*tensors):
            return None
        layouts = [(tuple(output.shape), output.stride(), output.dtype) for output in outputs.values()]
        return _Prepared(matches, any(tensor.requires_grad for tensor in tensors), device.index, layouts, geometry)

    def _find(self, values: Mapping[str, Any], tensors: Sequence[torch.Tensor]) -> _Prepared | None:
        if not tensors or not all(type(tensor) in _PLAIN_TYPES for tensor in tensors) or not tensors[0].is_cuda:
            return None
        known = self._by_shape.get(tensors[0].shape, [])
        prepared = next((each for each in known if each.matches(*tensors)), None)
        if prepared is None and (prepared := self._prepare(values, tensors)):
            if len(self._by_shape) >= _MOST_SHAPES:
                self._by_shape.clear()
            self._by_shape[tensors[0].shape] = [prepared, *known][:_MOST_CALLS_A_SHAPE]
        return prepared

    def call(self, args: Sequence[Any], values: Mapping[str, Any]) -> tuple[torch.Tensor, ...] | None:
        """None if the call must go through the dispatcher, which also reports what is wrong with it."""
        if len(args) + len(values) != len(self._names) or _core._is_torch_function_mode_enabled():
            return None
        if args:
            values = {**dict(zip(self._names, args, strict=False)), **values}
        try:
            tensors = self._pick_tensors(values)
        except KeyError:
            return None
        prepared = self._latest
        if prepared is None or not prepared.matches(*tensors):
            if not values.keys() >= set(self._scalar_names):
                return None
            prepared = self._latest = self._find(values, tensors)
        # The allocator takes the current device.
        if (
            prepared is None
            or (prepared.needs_gradient and _core.is_grad_enabled())
            or forward_ad._current_level >= 0
            or prepared.device != _core._cuda_getDevice()
        ):
            return None
        outputs = tuple(starmap(_guards._empty_strided_cuda, prepared.outputs))
        words: list[float] = [*map(_address, tensors + outputs)]
        for name in self._scalar_names:
            if not isinstance(values.get(name), (int, float)):
                return None
            words.append(values[name])
        self._runner.kernels.launch(prepared.device, prepared.geometry, 0, self._in_kernel_order(words))
        return outputs
