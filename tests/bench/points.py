"""The points that the benchmarks time, and the program that tunes them."""

import json
import subprocess
from dataclasses import dataclass
from pathlib import Path

from support import PROGRAM

WORKLOADS = Path(__file__).resolve().parent / "workloads"
KINDS = "forward", "quant", "formula", "backward", "everyday", "spatial", "serving", "training"
# In the others, an op that trains stands for its backward pass alone.
KINDS_WITH_BOTH_PASSES = "spatial", "training"
LARGE_BYTES = 50e6  # below this, latency and not bandwidth decides


def fntune(*arguments):
    """What it prints as JSON. Its progress and errors go to stderr."""
    return json.loads(subprocess.run([PROGRAM, *arguments, "--json"], stdout=subprocess.PIPE, check=True).stdout)


def sizes_text(sizes):
    return "×".join(str(size) for size in sizes.values())


@dataclass(frozen=True)
class Point:
    path: Path
    spec: dict  # as a formula, whichever way the file puts it
    sizes: dict
    is_backward: bool
    bytes: int

    @property
    def label(self):
        is_one_of_two = self.is_backward and self.path.parent.name in KINDS_WITH_BOTH_PASSES
        return f"{self.spec['name']}{'_backward' * is_one_of_two} {sizes_text(self.sizes)}"

    @property
    def arguments(self):
        """What names this point alone on the command line."""
        return [self.path, *(word for dim, size in self.sizes.items() for word in ("--set", f"sizes.{dim}={size}"))]

    def result(self, *command):
        """The result of a command such as `search`, for the pass that is timed."""
        return fntune(*command, *self.arguments)["results"][int(self.is_backward)]


def find_specs(paths):
    """A folder stands for the specs in it and below it."""
    return [spec for path in paths for spec in (sorted(path.rglob("*.json")) if path.is_dir() else [path])]


def timed_results(results, kind):
    """`kind` is the name of their specs' folder."""
    if kind in KINDS_WITH_BOTH_PASSES:
        return results
    trained = {result["name"] for result in results if result["pass"] == "backward"}
    return [result for result in results if result["pass"] == "backward" or result["name"] not in trained]


def find_points(paths):
    points = []
    for path in find_specs(paths):
        shown = fntune("show", path, "--device", "emulator")
        for result in timed_results(shown["results"], path.parent.name):
            points.append(Point(path, shown["spec"], result["sizes"], result["pass"] == "backward", result["bytes"]))
    return points
