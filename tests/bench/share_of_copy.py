"""Searches the workloads on the GPU, and prints each winner's share of a copy as the tables of docs/performance.md.

Usage: share_of_copy.py [--db FILE] [FOLDER-OR-SPEC...]
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent
PROGRAM = os.environ.get("FNTUNE", HERE.parent.parent / "build" / "fntune")
LARGE_BYTES = 50e6
# Odd and very wide rows have no schedule of their own yet, so they are listed but kept out of the mean.
OUTSIDE_THE_MEAN = {"layer_odd", "rms_wide", "rms_widest"}


def search(specs, database):
    command = [PROGRAM, "search", *specs, "--device", "cuda", "--db", database, "--json"]
    done = subprocess.run(command, stdout=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(done.returncode)
    return json.loads(done.stdout)["results"]


def print_table(title, results):
    print(f"\n### {title}, on {results[0]['device']}\n")
    print("| workload | sizes | MB | copy µs | fntune µs | share of copy | winner | search s |")
    print("|---|---|--:|--:|--:|--:|---|--:|")
    shares = []
    for result in results:
        share = result["copy_us"] / result["us"]
        counted = result["bytes"] >= LARGE_BYTES and result["name"] not in OUTSIDE_THE_MEAN
        shares += [share] * counted
        sizes = "×".join(str(size) for size in result["sizes"].values())
        print(
            f"| {result['name']}{'' if counted else ' †'} | {sizes} | {result['bytes'] / 1e6:.4g} "
            f"| {result['copy_us']:.1f} | {result['us']:.1f} | {share:.3f} | {result['variant']} "
            f"| {result['seconds']:.1f} |"
        )
    if shares:
        mean = statistics.geometric_mean(shares)
        print(f"\nOver the {len(shares)} points without †: geometric mean {mean:.3f}, least {min(shares):.3f}.")
    sys.stdout.flush()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path)
    parser.add_argument("--db", help="keep the winners here")
    arguments = parser.parse_args()
    groups = [[path] for path in arguments.paths] or [
        [HERE / "workloads" / name for name in names] for names in (["forward"], ["quant", "formula"], ["backward"])
    ]
    with tempfile.TemporaryDirectory() as scratch:
        for group in groups:
            specs = [spec for path in group for spec in (sorted(path.glob("*.json")) if path.is_dir() else [path])]
            results = search(specs, arguments.db or Path(scratch) / "bench.db")
            backward = [result for result in results if result["pass"] == "backward"]
            print_table(" and ".join(path.stem for path in group).capitalize(), backward or results)


if __name__ == "__main__":
    main()
