"""The report: what became of each norm."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Outcome:
    """What became of the chain around one norm, or around several that share a kernel."""

    norms: tuple[str, ...]  # where they are, as the traced code reaches them
    spec: dict[str, Any] | None = None  # when fused
    reason: str | None = None  # when left
    modules: tuple[str, ...] = ()  # the same, as named_modules() has them

    def __str__(self) -> str:
        names = ", ".join(name or "the model itself" for name in self.modules or self.norms)
        if self.spec is None:
            return f"left  {names}: {self.reason}"
        sizes = "x".join(str(size) for name, size in self.spec["sizes"].items() if name in self.spec["shape"])
        heading = f"fused {names} ({sizes}{', with backward' if 'backward' in self.spec else ''})"
        return "\n        ".join([heading, *self.spec["formula"]])


class Report(list[Outcome]):
    """One outcome for each chain, in the order met. Printing it gives the formulas and the reasons."""

    @property
    def fused(self) -> list[Outcome]:
        return [outcome for outcome in self if outcome.spec]

    @property
    def left(self) -> list[Outcome]:
        return [outcome for outcome in self if not outcome.spec]

    def __str__(self) -> str:
        return "\n".join([*map(str, self), f"{len(self.fused)} fused, {len(self.left)} left"])


_outcomes: list[Outcome] = []


def record(*outcomes: Outcome) -> None:
    _outcomes.extend(outcomes)


def report(*, clear: bool = False) -> Report:
    """What the backend and `replace` have fused, and what they have left and why, since it was last cleared."""
    outcomes = Report(_outcomes)
    if clear:
        _outcomes.clear()
    return outcomes
