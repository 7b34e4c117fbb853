"""One routine on real tensors, on whichever device they are."""

import functools
import warnings
from array import array
from collections.abc import Mapping
from typing import Any

import torch

from ._description import Description, Routine
from ._formula import compute
from ._kernels import Kernels
from ._shapes import Sizes, entry_strides


class Runner:
    def __init__(self, description: Description, routine: Routine) -> None:
        self.description = description
        self.routine = routine

    @functools.cached_property
    def kernels(self) -> Kernels:
        return Kernels(self.description, self.routine)

    def geometry(self, sizes: Sizes, values: Mapping[str, Any]) -> bytes | None:
        """For Kernels.launch; None if some tensor cannot be described by its layout's strides."""
        words = list(sizes.dims)
        for operand in self.routine.operands:
            value = values[operand.name]
            is_tensor = isinstance(value, torch.Tensor)
            strides = entry_strides(operand, value, sizes) if is_tensor else [0] * len(operand.layout)
            if strides is None:
                return None
            words += strides
        return array("q", words).tobytes()

    def run(self, sizes: Sizes, device: torch.device, values: Mapping[str, Any]) -> None:
        """Fills in the outputs among `values`. A gradient may be None."""
        if device.type == "cpu":
            compute(self.routine, sizes, values)
            return
        if device.type != "cuda":
            raise ValueError(f"{self.routine.operands[0].name} is on {device}, but it must be on a CUDA GPU or the CPU")
        geometry = self.geometry(sizes, values)
        if geometry is None:
            self._run_on_copies(sizes, device, values)
            return
        scratch = self.kernels.workspace_bytes(sizes.dims)
        workspace = torch.empty(scratch, dtype=torch.uint8, device=device) if scratch else None
        operands = [values[operand.name] for operand in self.routine.operands]
        words = [value.data_ptr() if isinstance(value, torch.Tensor) else value or 0 for value in operands]
        self.kernels.launch(device.index, geometry, 0 if workspace is None else workspace.data_ptr(), words)

    def _run_on_copies(self, sizes: Sizes, device: torch.device, values: Mapping[str, Any]) -> None:
        copies = {}
        for operand in self.routine.operands:
            value = values[operand.name]
            if isinstance(value, torch.Tensor) and entry_strides(operand, value, sizes) is None:
                warnings.warn(
                    f"{self.description.name} copies {operand.name}, whose leading dimensions do not line up as one; "
                    "give the spec a name for each to avoid that",
                    stacklevel=1,
                )
                copies[operand.name] = value.contiguous()
        self.run(sizes, device, {**values, **copies})
        for operand in self.routine.operands:
            if operand.is_written and operand.name in copies:
                values[operand.name].copy_(copies[operand.name])
