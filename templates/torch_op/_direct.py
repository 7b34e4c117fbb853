"""Eager calls that nothing is watching skip the dispatcher, which would take longer than all the rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ._library import Library
from ._shapes import find_sizes, new_output

_PLAIN_TYPES = (torch.Tensor, torch.nn.Parameter)
_MOST_REMEMBERED = 4096


@dataclass(frozen=True)
class _Prepared:
    """All that a call's shapes, strides, dtypes and devices decide."""

    device: torch.device
    ordinal: int
    outputs: list[tuple[torch.Size, tuple[int, ...], torch.dtype]]
    geometry: bytes


def _is_watched() -> bool:
    core = torch._C
    return bool(
        core._len_torch_dispatch_stack()
        or core._is_torch_function_mode_enabled()
        or core._are_functorch_transforms_active()
        or core._is_tracing()
    )


class DirectCall:
    def __init__(self, library: Library) -> None:
        self._library = library
        self._runner = library.runners[0]
        self._prepared: dict[tuple[Any, ...], _Prepared | None] = {}
        names = [operand.name for operand in library.inputs + library.outputs]
        self._order = [names.index(operand.name) for operand in self._runner.routine.operands]

    def _prepare(self, inputs: Sequence[Any]) -> _Prepared | None:
        library = self._library
        values = {operand.name: value for operand, value in zip(library.inputs, inputs, strict=True)}
        sizes, device = find_sizes(library.description, values)
        outputs = {output.name: new_output(output, sizes, torch.device("meta")) for output in library.outputs}
        geometry = self._runner.geometry(sizes, values | outputs)
        if device.type != "cuda" or geometry is None:
            return None
        return _Prepared(device, device.index, [(t.shape, t.stride(), t.dtype) for t in outputs.values()], geometry)

    def __call__(self, inputs: Sequence[Any]) -> tuple[torch.Tensor, ...] | None:
        """None if the call must go through the dispatcher."""
        if _is_watched():
            return None
        records_gradients = torch.is_grad_enabled()
        features: list[Any] = []
        words = []
        for value in inputs:
            if type(value) is float:
                features.append(None)
                words.append(value)
            elif type(value) in _PLAIN_TYPES and not (records_gradients and value.requires_grad):
                features += (value.shape, value.stride(), value.dtype, value.get_device())
                words.append(value.data_ptr())
            else:
                return None
        key = tuple(features)
        try:
            prepared = self._prepared[key]
        except KeyError:
            if len(self._prepared) >= _MOST_REMEMBERED:
                self._prepared.clear()
            prepared = self._prepared[key] = self._prepare(inputs)
        if prepared is None:
            return None
        outputs = []
        for shape, strides, dtype in prepared.outputs:
            output = torch.empty_strided(shape, strides, dtype=dtype, device=prepared.device)
            outputs.append(output)
            words.append(output.data_ptr())
        self._runner.kernels.launch(prepared.ordinal, prepared.geometry, 0, [words[i] for i in self._order])
        return tuple(outputs)
