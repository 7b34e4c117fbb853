"""One routine on real tensors, on whichever device they are."""

import functools
import warnings
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import torch

from ._description import Description, Routine
from ._formula import evaluate, indexes_of
from ._kernels import Kernels, Launch
from ._picks import scatter
from ._shapes import Sizes, entry_strides, picked_sizes

MOST_REMEMBERED = 4096  # shapes; a cache that has more starts afresh

_address = torch.Tensor.data_ptr


def may_remember() -> bool:
    """Inside a graph capture nothing is searched, so the kernels that a size gets there may be a stopgap."""
    return not torch.cuda.is_current_stream_capturing()


def words_of(operands: Sequence[Any]) -> list[float]:
    """What a launch takes for tensors, numbers, and None, which is a null address."""
    return [_address(value) if isinstance(value, torch.Tensor) else value or 0 for value in operands]


class Runner:
    def __init__(self, description: Description, routine: Routine) -> None:
        self.description = description
        self.routine = routine
        # The fntune package replaces this for an op that gets its kernels as new sizes turn up.
        self.kernels_for: Callable[[Sequence[int], torch.device], Kernels] = lambda dims, device: self.kernels
        self._call_sites: dict[str, CallSite] = {}

    @functools.cached_property
    def kernels(self) -> Kernels:
        return Kernels(self.description, self.routine)

    def bind(self, sizes: Sizes, device: torch.device, values: Mapping[str, Any]) -> Launch | None:
        """For tensors laid out like these; None if one of them cannot be described by its layout's strides."""
        strides = []
        for operand in self.routine.operands:
            value = values[operand.name]
            is_tensor = isinstance(value, torch.Tensor)
            own = entry_strides(operand, value, sizes) if is_tensor else [0] * len(operand.layout)
            if own is None:
                return None
            strides += own
        picked = picked_sizes(self.description, self.routine.operands, values, sizes.rows)
        return self.kernels_for(sizes.dims, device).bind(device.index, [*sizes.dims, *picked], strides)

    def run(self, sizes: Sizes, device: torch.device, values: Mapping[str, Any]) -> None:
        """Fills in the outputs among `values`. A gradient may be None."""
        operands = self.routine.operands
        if device.type == "cpu":
            outputs = [operand for operand in operands if operand.is_written and values[operand.name] is not None]
            for operand, result in zip(outputs, evaluate(self.routine, sizes, device, values, outputs), strict=True):
                tensor = values[operand.name]
                if operand.picks:
                    scatter(operand, tensor, sizes, indexes_of(self.routine, operand, sizes, values), result)
                else:
                    tensor.copy_(result.reshape(tensor.shape))
        elif device.type != "cuda":
            raise ValueError(f"{operands[0].name} is on {device}, but it must be on a CUDA GPU or the CPU")
        elif launch := self.bind(sizes, device, values):
            launch(*words_of([values[operand.name] for operand in operands]))
        else:
            self._run_on_copies(sizes, device, values)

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

    def call_site(self, name: str) -> "CallSite":
        """Compiled code asks for these as it is loaded. Calls whose operands are laid out alike give one name."""
        return self._call_sites.setdefault(name, CallSite(self))

    def forget_launches(self) -> None:
        for site in self._call_sites.values():
            site.launches.clear()


class CallSite:
    """Runs a routine for compiled code, which vouches for the operands, so that only their addresses are read."""

    def __init__(self, runner: Runner) -> None:
        self._runner = runner
        self.launches: dict[Hashable, Launch] = {}

    def call(self, shape: tuple[Any, ...], *operands: Any) -> None:
        """`shape` is the dims and the rows of a Sizes, and then the operands' sizes and strides that can vary."""
        if launch := self.launches.get(shape):
            launch(*words_of(operands))
            return
        runner, sizes = self._runner, Sizes(*shape[:2])
        values = {operand.name: value for operand, value in zip(runner.routine.operands, operands, strict=True)}
        device = next(value.device for value in operands if isinstance(value, torch.Tensor))
        if device.type != "cuda" or not (launch := runner.bind(sizes, device, values)):
            runner.run(sizes, device, values)
            return
        if len(self.launches) >= MOST_REMEMBERED:
            self.launches.clear()
        if may_remember():
            self.launches[shape] = launch
        launch(*words_of(operands))
