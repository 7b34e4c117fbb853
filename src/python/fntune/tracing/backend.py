"""The `torch.compile` backend: fuses the chain around each norm, and hands the rest to Inductor."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import torch._dynamo
from torch.fx import GraphModule

from .fuse import Outcome, fuse

Compiler = Callable[[GraphModule, Sequence[Any]], Any]


class Report(list[Outcome]):
    """One outcome for each chain, in the order compiled. Printing it gives the formulas and the reasons."""

    @property
    def fused(self) -> list[Outcome]:
        return [outcome for outcome in self if outcome.spec]

    @property
    def left(self) -> list[Outcome]:
        return [outcome for outcome in self if not outcome.spec]

    def __str__(self) -> str:
        return "\n".join([*map(str, self), f"{len(self.fused)} fused, {len(self.left)} left"])


_outcomes: list[Outcome] = []


def report(*, clear: bool = False) -> Report:
    """What the backend has fused, and what it has left and why, since it was last cleared."""
    outcomes = Report(_outcomes)
    if clear:
        _outcomes.clear()
    return outcomes


def compile_graph(
    module: GraphModule,
    example_inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    downstream: Compiler | None = None,
) -> Any:
    """`mode` and `options` are torch.compile's, and go to Inductor. `downstream` takes Inductor's place."""
    outcomes = list(fuse(module))
    compiled = downstream(module, example_inputs) if downstream else _inductor(module, example_inputs, mode, options)
    # Not before: the downstream compiler may have Dynamo trace the frame again.
    _outcomes.extend(outcomes)
    return compiled


def _inductor(module: GraphModule, inputs: Sequence[Any], mode: str | None, options: dict[str, Any] | None) -> Any:
    from torch._inductor import list_mode_options
    from torch._inductor.compile_fx import compile_fx

    patches = {**(list_mode_options(mode) if mode else {}), **(options or {})}
    return compile_fx(module, inputs, config_patches=patches)


# When the package is installed, its entry point has already claimed the name.
if "fntune" not in torch._dynamo.list_backends(exclude_tags=()):
    torch._dynamo.register_backend(compile_graph, name="fntune")
