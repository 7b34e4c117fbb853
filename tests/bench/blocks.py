"""Times real blocks with random weights under eager PyTorch, torch.compile and fntune, and compares each with fp32.

Needs a GPU and tests/models/requirements.txt. An error is the distance from the fp32 result over that result's length.
"""

import argparse
import concurrent.futures
import functools
import multiprocessing
import sys
import traceback
from pathlib import Path

sys.path[:0] = [str(Path(__file__).resolve().parents[2] / folder) for folder in ("tests", "src/python")]

import torch  # noqa: E402

from bench.stopwatch import median_times  # noqa: E402
from fntune.tracing.backend import compile_graph, report  # noqa: E402
from python.real_blocks import BLOCKS, Trial  # noqa: E402

BACKENDS = "inductor", "fntune"
ROUNDS = 30


def capture(run):
    """As a CUDA graph, so that what is timed is the GPU's work and not Python's."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph, stream=torch.cuda.current_stream()):
        run()
    return graph.replay


def print_kernels(title, run):
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CUDA]) as profile:
        run()
        torch.cuda.synchronize()
    kernels = [event for event in profile.events() if event.device_type == torch.autograd.DeviceType.CUDA]
    print(title, *(f"{event.device_time:9.1f} {event.name[:90]}" for event in kernels), sep="\n", file=sys.stderr)


def measure(name, train, gpu, everyone, list_kernels):
    """A row of the table. Each runs in its own process: all compile at once, but search and time one at a time."""
    try:
        torch.cuda.set_stream(torch.cuda.Stream())  # the default stream cannot be captured
        trial = Trial(name, "cuda", train)
        with gpu:
            tune_only = functools.partial(compile_graph, downstream=lambda module, inputs: module)
            trial.run(torch.compile(trial.block, backend=tune_only, fullgraph=True))
            torch.cuda.synchronize()
        outcomes = report()
        torch._dynamo.reset()
    except Exception:
        everyone.wait()
        everyone.wait()
        raise
    everyone.wait()
    try:
        blocks = [trial.block, *(torch.compile(trial.block, backend=each, fullgraph=True) for each in BACKENDS)]
        for block in blocks:
            trial.run(block)
        torch.cuda.synchronize()
    finally:
        everyone.wait()
    with gpu:
        eager_errors, fused_errors = trial.errors(blocks[0]), trial.errors(blocks[2])
        print(f"{name}\n{outcomes}\neager's errors {eager_errors}\nfntune's {fused_errors}", file=sys.stderr)
        runs = [capture(functools.partial(trial.run, block)) for block in blocks]
        times = median_times(runs, ROUNDS)
        for backend, run in zip(BACKENDS, runs[1:], strict=True) if list_kernels else ():
            print_kernels(f"{name} under {backend}", run)
    norms = sum(len(outcome.norms) for outcome in outcomes.fused)
    worst = max(eager_errors, key=lambda key: fused_errors[key] / eager_errors[key] if eager_errors[key] else 0)
    cells = [name, trial.sizes, *(f"{time:.0f}" for time in times), f"{times[2] / times[1]:.3f}"]
    cells += [f"{norms} of {norms + len(outcomes.left)}", f"{eager_errors['output 0']:.2e}"]
    return [*cells, f"{fused_errors['output 0']:.2e}", f"{fused_errors[worst] / eager_errors[worst]:.2f} ({worst})"]


def print_table(options, rows):
    passes = "Forward and backward" if options.train else "Forward"
    print(f"\n### {passes}, bf16, on {torch.cuda.get_device_name()}, PyTorch {torch.__version__}\n")
    print(
        "| block | tokens × width | eager µs | torch.compile µs | fntune µs | fntune ÷ compile | norms fused"
        " | eager's error | fntune's error | worst error ÷ eager's |"
    )
    print("|---|---|" + "--:|" * 7 + "---|")
    for name, row in zip(options.blocks, rows, strict=True):
        if row.exception():
            traceback.print_exception(row.exception())
        print(f"| {name} | failed |" if row.exception() else f"| {' | '.join(row.result())} |")
        sys.stdout.flush()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--train", action="store_true", help="time forward and backward")
    parser.add_argument("--kernels", action="store_true", help="list each kernel and its time, on stderr")
    parser.add_argument("blocks", nargs="*", default=list(BLOCKS))
    options = parser.parse_args()
    context, count = multiprocessing.get_context("spawn"), len(options.blocks)
    with context.Manager() as manager, concurrent.futures.ProcessPoolExecutor(count, context) as pool:
        shared = options.train, manager.Lock(), manager.Barrier(count), options.kernels
        rows = [pool.submit(measure, name, *shared) for name in options.blocks]
        print_table(options, rows)
    return any(row.exception() for row in rows)


if __name__ == "__main__":
    sys.exit(main())
