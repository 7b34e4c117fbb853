"""Runs the unit tests and the end-to-end tests, several at a time.

Usage: run.py [PATTERN...]      Only the tests whose names match one of these regular expressions.
"""

import collections
import concurrent.futures
import functools
import gc
import multiprocessing
import os
import re
import subprocess
import sys
import time
import unittest

from support import ROOT, SANITISED

TESTS = ROOT / "tests"
# Python's own is 700 or 2000, at which it keeps looking through all that PyTorch has imported.
OBJECTS_BETWEEN_COLLECTIONS = 100_000
# CPython rounds a block of frames up to a power of two, so one frame of this many slots leaves nearly as many spare.
ROOMY_FRAME_SLOTS = 1 << 16


def flatten(suite):
    for item in suite:
        yield from flatten(item) if isinstance(item, unittest.TestSuite) else [item]


def load(module):
    """A file that cannot be imported comes back as one failing test, and one that skips itself as one skipped."""
    try:
        return flatten(unittest.defaultTestLoader.loadTestsFromName(module))
    except unittest.SkipTest as reason:
        return [unittest.FunctionTestCase(unittest.skip(str(reason))(lambda: None))]


@functools.cache
def find_tests():
    """Each test's name, and how to run it."""
    found = {f"{path.parent.name}.{path.stem}": SANITISED.with_name(path.stem) for path in TESTS.glob("*/test_*.c")}
    for path in sorted(TESTS.glob("*/test_*.py")):
        module = f"{path.parent.name}.{path.stem}"
        for test in load(module):
            found[test.id() if test.id().startswith(module) else module] = test
    return found


def run_program(path):
    done = subprocess.run(
        [path], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, errors="replace", cwd=ROOT
    )
    counts = collections.Counter(passed=done.stdout.count("[       OK ]"))
    if done.returncode or not counts["passed"]:
        return counts + collections.Counter(failed=1), done.stdout
    return counts, ""


def with_room_for_frames(function):
    """CPython maps and unmaps memory whenever calls cross the end of a block of frames, as Dynamo's often do."""
    function.__code__ = function.__code__.replace(co_stacksize=ROOMY_FRAME_SLOTS)
    return function


def run_case(test):
    result = unittest.TestResult()
    unittest.TestSuite([test]).run(result)
    problems = [f"{failed}\n{trace}" for failed, trace in result.failures + result.errors]
    if problems:
        return collections.Counter(failed=1), "\n".join(problems)
    if result.skipped:
        return collections.Counter(skipped=1), result.skipped[0][1]
    return collections.Counter(passed=1), ""


@with_room_for_frames
def run_one(name):
    start = time.monotonic()
    test = find_tests()[name]
    counts, detail = run_case(test) if isinstance(test, unittest.TestCase) else run_program(test)
    return name, counts, detail, time.monotonic() - start


def runs_alone(name):
    return hasattr(getattr(find_tests()[name], name.rpartition(".")[2], None), "runs_alone")


def choose(patterns):
    """The names of the tests that can run together, and of the others."""
    names = [name for name in find_tests() if not patterns or any(re.search(pattern, name) for pattern in patterns)]
    return [name for name in names if not runs_alone(name)], list(filter(runs_alone, names))


def prepare_worker():
    # There is a worker for each core, so more threads would only spin.
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)


def outcomes(patterns):
    workers = len(os.sched_getaffinity(0))
    # Importing a model library may start CUDA, which does not survive a fork.
    with concurrent.futures.ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), prepare_worker) as pool:
        # In a worker, which has to import the tests anyway.
        together, apart = pool.submit(choose, patterns).result()
        futures = [pool.submit(run_one, name) for name in together]
        yield from (future.result() for future in concurrent.futures.as_completed(futures))
    yield from map(run_one, apart)


def main(patterns):
    totals, skips = collections.Counter(), collections.Counter()
    for name, counts, detail, seconds in outcomes(patterns):
        totals += counts
        if counts["skipped"]:
            skips[detail] += 1
        else:
            print(f"{'FAILED' if counts['failed'] else 'ok':6} {name} ({seconds:.1f} s)\n{detail}".rstrip(), flush=True)
    for reason, count in skips.items():
        print(f"skipped {count}: {reason}")
    print(f"{totals['passed']} passed, {totals['failed']} failed, {totals['skipped']} skipped")
    return 1 if totals["failed"] or not totals else 0


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
