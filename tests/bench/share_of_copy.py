"""Searches specs on the GPU, and prints each winner's share of a copy.

By default the specs are the workloads, and then ten other shapes that no schedule was designed on. The figures of
those sets replace this GPU's in the manual; any others are only printed.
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
from bench.points import LARGE_BYTES, WORKLOADS, find_specs, fntune, sizes_text, timed_results  # noqa: E402

GROUPS = [
    [WORKLOADS / "forward"],
    [WORKLOADS / "quant", WORKLOADS / "formula"],
    [WORKLOADS / "backward"],
    [WORKLOADS / "everyday"],
    [WORKLOADS / "spatial"],
    [WORKLOADS / "serving"],
    [WORKLOADS / "training"],
    [WORKLOADS.with_name("other_shapes")],
]
POINT_HEADINGS = ["workload", "sizes", "winner", "MB", "copy µs", "fntune µs", "share of copy", "search s"]
MEAN_HEADINGS = ["set", "GPU", "points", "geometric mean", "least"]
# These two sets also have a mean together.
INFERENCE, INFERENCE_SETS = "Forward, quant and formula", {"Forward", "Quant and formula"}
# Its mean is of the backward passes, however small.
EVERYDAY = "Everyday"


def share(result):
    return result["copy_us"] / result["us"]


def is_large(result):
    return result["bytes"] >= LARGE_BYTES


def is_backward(result):
    return result["pass"] == "backward"


def label(result, results):
    is_one_of_two = is_backward(result) and any(
        (other["name"], other["pass"]) == (result["name"], "forward") for other in results
    )
    return result["name"] + " backward" * is_one_of_two + " †" * (not is_large(result))


def points_table(results, among=None):
    rows = [
        [
            label(result, among or results),
            sizes_text(result["sizes"]),
            result["variant"],
            f"{result['bytes'] / 1e6:.4g}",
            f"{result['copy_us']:.1f}",
            f"{result['us']:.1f}",
            f"{share(result):.3f}",
            "" if result["cached"] else f"{result['seconds']:.1f}",
        ]
        for result in results
    ]
    return manual.table(POINT_HEADINGS, 3, rows)


def mean_row(title, results):
    counts = is_backward if title == EVERYDAY else is_large
    shares = [share(result) for result in results if counts(result)]
    figures = [f"{figure(shares):.3f}" if shares else "" for figure in (statistics.geometric_mean, min)]
    return [title, results[0]["device"], str(len(shares)), *figures]


def record(page, title, measured):
    """`measured` has the results of this set, and of those before it in the run."""
    results = measured[title]
    manual.put_points(page, title, results[0]["device"], points_table(results))
    manual.put_row(page, MEAN_HEADINGS, 2, mean_row(title, results))
    if INFERENCE_SETS.issubset(measured):
        together = [result for name in INFERENCE_SETS for result in measured[name]]
        manual.put_row(page, MEAN_HEADINGS, 2, mean_row(INFERENCE, together))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="folders or specs, which each get a table")
    parser.add_argument("--db", default=os.environ.get("FNTUNE_DB"), help="keep the winners here ($FNTUNE_DB)")
    parser.add_argument("--results", default=os.devnull, metavar="FILE", help="append each result, as a line of JSON")
    parser.add_argument("--page", type=Path, default=manual.PAGE, metavar="FILE")
    options = parser.parse_args()
    measured = {}
    with tempfile.TemporaryDirectory() as scratch:
        database = options.db or Path(scratch) / "bench.db"
        for group in [[path.resolve()] for path in options.paths] or GROUPS:
            title = " and ".join(path.stem for path in group).replace("_", " ").capitalize()
            results = fntune("search", *find_specs(group), "--device", "cuda", "--db", database)["results"]
            with open(options.results, "a") as file:
                file.writelines(json.dumps({"table": title, **result}) + "\n" for result in results)
            timed = timed_results(results, group[0].name if group[0].is_dir() else group[0].parent.name)
            print(points_table(timed), manual.table(MEAN_HEADINGS, 2, [mean_row(title, timed)]), "", sep="\n\n")
            sys.stdout.flush()
            if group in GROUPS:
                measured[title] = timed
                record(options.page, title, measured)


if __name__ == "__main__":
    main()
