"""Searches real models' chains at random sizes on the GPU, forward and backward, and lists the worst shares of a copy.

The specs stay in build/sweep/SEED. Every time that a search took is appended to the results, for `fit_costs.py`.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench import manual  # noqa: E402
from bench.points import fntune  # noqa: E402
from bench.shapes import write_shapes  # noqa: E402
from bench.share_of_copy import points_table, share  # noqa: E402
from support import ROOT  # noqa: E402

FOLDER = ROOT / "build" / "sweep"
RESULTS = FOLDER / "results.jsonl"
PASSES = "forward", "backward"
MEAN_HEADINGS = ["pass", "points", "geometric mean", "least", "longest search s"]


def search(path, seed, device, *options):
    """Each pass's result, with its spec and the times of the variants that passed."""
    searched = fntune("search", path, *device, *options)["results"]
    shown = fntune("show", path, *device)
    return [
        result
        | {"seed": seed, "spec": json.loads(path.read_text())}
        | {"times": {each["variant"]: each["us"] for each in stored["trials"] if each["outcome"] == "passed"}}
        for result, stored in zip(searched, shown["results"], strict=True)
    ]


def report(results, worst):
    means = []
    for direction in PASSES:
        own = [result for result in results if result["pass"] == direction]
        shares, seconds = [share(result) for result in own], max(result["seconds"] for result in own)
        figures = f"{statistics.geometric_mean(shares):.3f}", f"{min(shares):.3f}", f"{seconds:.1f}"
        means.append([direction, str(len(own)), *figures])
    return f"{points_table(sorted(results, key=share)[:worst], results)}\n\n{manual.table(MEAN_HEADINGS, 1, means)}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seed", type=int)
    parser.add_argument("--count", type=int, default=20)
    parser.add_argument("--least-mb", type=float, default=2, help="that backward moves (2)")
    parser.add_argument("--most-mb", type=float, default=500, help="(500)")
    parser.add_argument("--worst", type=int, default=10, metavar="N", help="how many to list (10)")
    parser.add_argument("--sample", metavar="N", help="time N of all the legal variants, in place of a search")
    parser.add_argument("--only-specs", action="store_true", help="write the specs and print their paths")
    parser.add_argument("--db", default=os.environ.get("FNTUNE_DB"), help="keep the winners here ($FNTUNE_DB)")
    parser.add_argument("--results", type=Path, default=RESULTS, metavar="FILE")
    options = parser.parse_args()
    paths = write_shapes(FOLDER / str(options.seed), options.seed, options.count, options.least_mb, options.most_mb)
    if options.only_specs:
        print(*paths, sep="\n")
        return
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        device = "--device", "cuda", "--db", options.db or Path(scratch) / "sweep.db"
        for path in paths:
            found = search(path, options.seed, device, *(["--sample", options.sample] if options.sample else []))
            with options.results.open("a") as file:
                file.writelines(json.dumps(result) + "\n" for result in found)
            results += found
    print(report(results, options.worst))


if __name__ == "__main__":
    main()
