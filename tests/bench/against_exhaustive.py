"""Prints how the default search's winner compares with --exhaustive's, the two timed again side by side.

With --sample, the other winner is the best of so many variants from the whole legal space.
The default's winners come from $FNTUNE_DB, and the exhaustive ones are kept apart, so a second run searches nothing.
A run of all the usual points replaces this GPU's table in the manual.
"""

import argparse
import re
import sys
import tempfile
import time
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import torch  # noqa: E402

from bench import manual  # noqa: E402
from bench.points import WORKLOADS, find_points  # noqa: E402
from bench.stopwatch import Recording, count_sets, race  # noqa: E402
from bench.trial import Trial, export_op  # noqa: E402
from support import ROOT  # noqa: E402

DEVICE = "cuda"
HEADINGS = ["point", "default's winner", "exhaustive's", "default µs", "exhaustive µs", "ratio", "tried", "space"]
# One of each kind, by their labels.
POINTS = (
    "rms 4096×",
    "flux_gated_adaln ",
    "llama_add_rms 256×",
    "rms_ragged ",
    "rms_widest ",
    "layer_int8_static ",
    "add_rms_fp8 ",
    "qwen_qk_rope ",
    "sandwich ",
    "flux_train ",
)


def times_side_by_side(point, databases):
    with tempfile.TemporaryDirectory() as scratch:
        ops = [export_op(point, DEVICE, f"{scratch}/{index}", *each) for index, each in enumerate(databases)]
        trial = Trial(point, ops[0], DEVICE)
        sets = [trial.draw() for _ in range(count_sets(point.bytes))]
        recordings = [Recording([trial.call_of(op, tensors) for tensors in sets], point.bytes) for op in ops]
        return race(dict(enumerate(recordings))).values()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("patterns", nargs="*", default=POINTS, help='how labels start, as in "rms 1024×4096"')
    parser.add_argument("--specs", nargs="+", type=Path, metavar="PATH", help="all the points of these instead")
    parser.add_argument("--sample", metavar="N")
    parser.add_argument("--exhaustive-db", metavar="FILE", help="(build/exhaustive.db, or sample.db)")
    parser.add_argument("--seconds", type=float, default=float("inf"), help="after which no new point is started")
    options = parser.parse_args()
    deadline = time.time() + options.seconds
    torch.cuda.set_stream(torch.cuda.Stream())
    rival, how = ("sample", ["--sample", options.sample]) if options.sample else ("exhaustive", ["--exhaustive"])
    databases = [], ["--db", options.exhaustive_db or ROOT / "build" / f"{rival}.db"]
    points = find_points(options.specs or [WORKLOADS])
    if not options.specs:
        points = [point for pattern in options.patterns for point in points if re.match(pattern, point.label)]
    rows, headings = [], [heading.replace("exhaustive", rival) for heading in HEADINGS]
    print(manual.table(headings, 3, rows))
    for point in points:
        if time.time() > deadline:
            return f"time ran out before {point.label}; the same command searches only what is left"
        default = point.result("search", "--device", DEVICE, *databases[0])
        best = point.result("search", "--device", DEVICE, *how, *databases[1])
        variants = [len(point.result("show", *each)["trials"]) for each in databases]
        default_us, best_us = times_side_by_side(point, databases)
        winners = default["variant"], "the same" if best["variant"] == default["variant"] else best["variant"]
        figures = f"{default_us:.2f}", f"{best_us:.2f}", f"{default_us / best_us:.3f}"
        rows.append([point.label, *winners, *figures, *map(str, variants)])
        print(manual.row(rows[-1]), flush=True)
    if options.patterns == POINTS and not (options.specs or options.sample):
        manual.put_points(manual.PAGE, "Against `--exhaustive`", default["device"], manual.table(HEADINGS, 3, rows))
    return 0


if __name__ == "__main__":
    sys.exit(main())
