"""Times fntune and its peers on the workloads, and appends the results to a file for peers_report.py.

A point whose results are in the file is skipped. Winners come from $FNTUNE_DB; those it lacks are searched first.
"""

import argparse
import concurrent.futures
import fcntl
import multiprocessing
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

from bench.points import KINDS, WORKLOADS, find_points  # noqa: E402
from bench.results import NAMES, RESULTS, append_results, cell, read_results  # noqa: E402
from support import PROGRAM  # noqa: E402

SILENT_SECONDS = 30  # after which a process that should have answered has hung
SECONDS_TO_RESTART = 45


def serve(pipe, point, names, lock, deadline):
    """The child's side. It sends who is running, and "done" after each of its two steps."""
    try:
        from bench.heat import Heat

        heat = Heat(point, lock, lambda name: pipe.send(("running", name)))
        pipe.send(("done", heat.compile(names, deadline)))
        pipe.recv()
        pipe.send(("done", heat.time()))
    except Exception:
        pipe.send(("crashed", traceback.format_exc()))


class Entry:
    """The parent's side of one point. A contestant that crashes the process is left out of the next."""

    def __init__(self, point, names):
        self.point, self.names = point, set(names)
        self.outcomes = {}
        self.is_finished = False

    def _await(self, deadline):
        """Whether the step was done. If not, the process is gone."""
        running, kind, content = None, "running", None
        while kind == "running":
            running = content
            try:
                answered = self.pipe.poll(deadline + SILENT_SECONDS - time.time())
                kind, content = self.pipe.recv() if answered else ("crashed", "it hung")
            except EOFError:
                kind, content = "crashed", "the process died"
        if kind == "done":
            self.outcomes |= content or {}
            return True
        self._stop()
        print(f"{self.point.label}: {running or 'the benchmark'} crashed: {content}", file=sys.stderr)
        self.is_finished = running is None
        if running:
            self.names.remove(running)
            self.outcomes[running] = {"status": "failed", "detail": content}
        return False

    def _stop(self):
        self.process.kill()
        self.process.join()

    def compile(self, lock, deadline):
        """Whether it is ready to be timed."""
        context = multiprocessing.get_context("spawn")
        self.is_finished = time.time() >= deadline
        while not self.is_finished and time.time() < deadline:
            self.pipe, theirs = context.Pipe()
            self.process = context.Process(target=serve, args=(theirs, self.point, self.names, lock, deadline))
            self.process.daemon = True
            self.process.start()
            theirs.close()
            if self._await(deadline):
                return True
        return False

    def time(self):
        self.pipe.send("time")
        if not self._await(time.time()):
            return False
        self._stop()
        self.is_finished = True
        return True


def search(entries, held):
    """`held` is the lock, which keeps the children off the GPU until this closes it."""
    with held:
        specs = dict.fromkeys(entry.point.path for entry in entries)
        subprocess.run([PROGRAM, "search", "--device", "cuda", *specs], stdout=subprocess.DEVNULL)


def run(entries, options, lock):
    """All compile before any is timed, so that nothing else is on the GPU then. Returns how many were timed."""
    started, timed = time.time(), 0
    deadline = started + options.compile_seconds
    held = lock.open("w")
    fcntl.flock(held, fcntl.LOCK_EX)
    threading.Thread(target=search, args=(entries, held)).start()
    while entries := [entry for entry in entries if not entry.is_finished]:
        with concurrent.futures.ThreadPoolExecutor(options.jobs) as pool:
            compiling = [pool.submit(entry.compile, lock, deadline) for entry in entries]
        ready = [entry for entry, future in zip(entries, compiling, strict=True) if future.result()]
        print(f"{time.time() - started:4.0f} s  {len(ready)} of {len(entries)} points compiled", flush=True)
        for entry in filter(Entry.time, ready):
            append_results(options.results, entry.point, entry.outcomes, started)
            cells = [f"{name} {text}" for name, each in entry.outcomes.items() if (text := cell(each))]
            print(f"{time.time() - started:4.0f} s  {entry.point.label}: {', '.join(cells)}", flush=True)
            timed += 1
        deadline = max(deadline, time.time() + SECONDS_TO_RESTART)
    return timed


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("paths", nargs="*", type=Path, help="folders or specs (the workloads)")
    parser.add_argument("--only", default="", metavar="REGEX", help='of points such as "rms 1024×4096"')
    parser.add_argument("--peers", nargs="*", choices=list(NAMES)[1:], default=list(NAMES)[1:], help="(all)")
    parser.add_argument("--again", action="store_true", help="time points that the file has, too")
    parser.add_argument("--results", type=Path, default=RESULTS, metavar="FILE")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="points that compile at once")
    parser.add_argument("--compile-seconds", type=float, default=3600, help="then time what is ready")
    options = parser.parse_args()
    # The processes already fill the cores.
    os.environ.update(TORCHINDUCTOR_COMPILE_THREADS="1", OMP_NUM_THREADS="1")
    names, known = ["fntune", *options.peers], {} if options.again else read_results(options.results)
    entries = [
        Entry(point, names)
        # The last kinds take longest to compile.
        for point in find_points(options.paths or [WORKLOADS / kind for kind in reversed(KINDS)])
        if re.search(options.only, point.label)
        and any(known.get(point.label, {}).get(name, {"status": "late"})["status"] == "late" for name in names)
    ]
    with tempfile.TemporaryDirectory() as scratch:
        left = entries and len(entries) - run(entries, options, Path(scratch) / "gpu.lock")
    return f"{left} points were not timed; the same command tries them again" if left else 0


if __name__ == "__main__":
    sys.exit(main())
