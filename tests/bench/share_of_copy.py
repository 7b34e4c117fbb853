"""Searches specs on the GPU, and prints each winner's share of a copy as the tables of docs/performance.md.

By default the specs are the workloads, and then ten other shapes that no schedule was designed on.
"""

import argparse
import json
import os
import statistics
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.points import LARGE_BYTES, WORKLOADS, find_specs, fntune, sizes_text, timed_results  # noqa: E402

GROUPS = [
    [WORKLOADS / "forward"],
    [WORKLOADS / "quant", WORKLOADS / "formula"],
    [WORKLOADS / "backward"],
    [WORKLOADS.with_name("other_shapes")],
]


def print_table(title, results):
    print(f"\n### {title}, on {results[0]['device']}\n")
    print("| workload | sizes | MB | copy µs | fntune µs | share of copy | winner | search s |")
    print("|---|---|--:|--:|--:|--:|---|--:|")
    shares = []
    for result in results:
        share, counted = result["copy_us"] / result["us"], result["bytes"] >= LARGE_BYTES
        shares += [share] * counted
        print(
            f"| {result['name']}{'' if counted else ' †'} | {sizes_text(result['sizes'])} "
            f"| {result['bytes'] / 1e6:.4g} | {result['copy_us']:.1f} | {result['us']:.1f} | {share:.3f} "
            f"| {result['variant']} | {result['seconds']:.1f} |"
        )
    if shares:
        mean = statistics.geometric_mean(shares)
        print(f"\nOver the {len(shares)} points without †: geometric mean {mean:.3f}, least {min(shares):.3f}.")
    sys.stdout.flush()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="folders or specs, which each get a table")
    parser.add_argument("--db", default=os.environ.get("FNTUNE_DB"), help="keep the winners here ($FNTUNE_DB)")
    parser.add_argument("--results", default=os.devnull, metavar="FILE", help="append each result, as a line of JSON")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        database = options.db or Path(scratch) / "bench.db"
        for group in [[path] for path in options.paths] or GROUPS:
            title = " and ".join(path.stem for path in group).replace("_", " ").capitalize()
            results = fntune("search", *find_specs(group), "--device", "cuda", "--db", database)["results"]
            with open(options.results, "a") as file:
                file.writelines(json.dumps({"table": title, **result}) + "\n" for result in results)
            print_table(title, timed_results(results))


if __name__ == "__main__":
    main()
