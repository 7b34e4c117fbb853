"""Scores the cost model against the times that `sweep.py` took, and proposes a factor for each of its terms.

The factors are fitted on some seeds and scored on the others. Costs are those of the program as it is now built, for
an H100, so a change to the model can be scored again with no GPU.
"""

import argparse
import json
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import torch  # noqa: E402

from bench import manual  # noqa: E402
from bench.points import fntune  # noqa: E402
from bench.sweep import PASSES, RESULTS  # noqa: E402

SHORTLISTS = 1, 8, 32
# A variant that costs this much more is taken to be picked 1/e as often.
COST_TEMPERATURE = 0.05
# What a factor of e costs, in the logarithm of time. Without it a term that decides little would drift.
RESTRAINT = 0.002
STEPS, LEARNING_RATE = 300, 0.03


@dataclass
class Task:
    """A row of `terms` for each variant that has one of the `times`."""

    seed: int
    direction: str
    terms: list[dict[str, float]]
    times: list[float]


def read_tasks(path):
    """A task that was searched several times has all of their variants."""
    merged = {}
    for result in map(json.loads, path.read_text().splitlines()):
        merged.setdefault(result["key"], result)["times"].update(result["times"])
    with tempfile.TemporaryDirectory() as scratch:
        return [task_of(result, Path(scratch) / "spec.json") for result in merged.values()]


def task_of(result, path):
    path.write_text(json.dumps(result["spec"]))
    shown = fntune("show", path, "--costs", "--device", "emulator")["results"][PASSES.index(result["pass"])]
    timed = [each for each in shown["variants"] if result["times"].get(each["variant"])]
    times = [result["times"][each["variant"]] for each in timed]
    return Task(result["seed"], result["pass"], [each["terms"] for each in timed], times)


def loss_of_shortlist(task, factors, length):
    """How many times as long the fastest of the best-ranked takes as the fastest of all."""
    costs = [sum(factors.get(name, 1) * cost for name, cost in terms.items()) for terms in task.terms]
    ranked = sorted(range(len(costs)), key=costs.__getitem__)
    return min(task.times[index] for index in ranked[:length]) / min(task.times)


def fit(tasks):
    """The factors under which a pick by cost loses least time."""
    names = sorted({name for task in tasks for terms in task.terms for name in terms})
    matrices = [torch.tensor([[terms.get(name, 0.0) for name in names] for terms in task.terms]) for task in tasks]
    losses = [(torch.tensor(task.times) / min(task.times)).log() for task in tasks]
    logarithms = torch.zeros(len(names), requires_grad=True)
    optimiser = torch.optim.Adam([logarithms], LEARNING_RATE)
    for _ in range(STEPS):
        optimiser.zero_grad()
        picks = [(-(matrix @ logarithms.exp()) / COST_TEMPERATURE).softmax(0) for matrix in matrices]
        expected = sum(pick @ loss for pick, loss in zip(picks, losses, strict=True)) / len(tasks)
        # The costs' own scale says nothing of their order.
        (expected + RESTRAINT * logarithms.square().sum() + logarithms.mean().square()).backward()
        optimiser.step()
    return dict(zip(names, logarithms.exp().tolist(), strict=True))


def score_rows(label, tasks, factors):
    for direction in PASSES:
        if own := [task for task in tasks if task.direction == direction]:
            losses = [[loss_of_shortlist(task, factors, length) for task in own] for length in SHORTLISTS]
            cells = [f"{statistics.geometric_mean(each):.3f}, {max(each):.2f}" for each in losses]
            yield [*label, direction, str(len(own)), *cells]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="*", type=int, help="to fit on")
    parser.add_argument("--results", type=Path, default=RESULTS, metavar="FILE")
    options = parser.parse_args()
    tasks = [task for task in read_tasks(options.results) if task.times]
    fitted = [task for task in tasks if task.seed in options.seeds]
    others = [task for task in tasks if task.seed not in options.seeds]
    models = {"as built": {}} | ({"refitted": fit(fitted)} if fitted else {})
    rows = [
        row
        for seeds, own in (("fitted", fitted), ("other", others))
        for model, factors in models.items()
        for row in score_rows([seeds, model], own, factors)
    ]
    print("The fastest of the best-ranked, over the fastest that was timed: the geometric mean, and the most.\n")
    print(manual.table(["seeds", "model", "pass", "tasks", *(f"best {length}" for length in SHORTLISTS)], 3, rows))
    if fitted:
        factors = [[name, f"{factor:.2f}"] for name, factor in models["refitted"].items()]
        print(f"\n{manual.table(['term', 'factor'], 1, factors)}")


if __name__ == "__main__":
    main()
