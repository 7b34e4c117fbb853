"""The method of docs/performance.md, for calls made from PyTorch. The current stream must not be the default one."""

import math
import random
import statistics

import torch

ROTATED_BYTES, RECORDED_BYTES, MOST_SETS = 1 << 30, 4 << 30, 256
ROUNDS = 15
HEAD_START_CYCLES, FLUSHED_BYTES = 6_000_000, 128 << 20


def count_sets(moved):
    return min(math.ceil(ROTATED_BYTES / moved), MOST_SETS)


class Recording:
    """Rounds of the calls, which each move so many bytes on a set of their own, as one CUDA graph."""

    def __init__(self, calls, moved):
        self.count = len(calls) * math.ceil(min(RECORDED_BYTES / moved, MOST_SETS) / len(calls))
        self.is_partly_cached = len(calls) * moved < ROTATED_BYTES
        self.calls = calls  # they own the tensors that the graph reads
        self.results = [None] * len(calls)
        self.graph = torch.cuda.CUDAGraph()
        calls[0]()
        self.graph.capture_begin(capture_error_mode="relaxed")  # a library may query the device as it launches
        for turn in range(self.count):
            # A set's outputs are held until its next turn, so the allocator rotates them as well.
            self.results[turn % len(calls)] = None
            self.results[turn % len(calls)] = calls[turn % len(calls)]()
        self.graph.capture_end()
        self.graph.replay()

    def replayed_results(self):
        """The last call's, as the graph itself writes them: a kernel that escaped the capture leaves zeros."""
        for result in self.results[-1]:
            (result.view(torch.uint8) if result.itemsize == 1 else result).zero_()
        self.graph.replay()
        return self.results[-1]


def median_times(runs, rounds, primed=False):
    """In microseconds. The runs take turns, in a changing order, since the GPU's clock drifts as it heats.

    If `primed`, each turn follows an untimed one of its own, so that what is in L2 does not depend on who ran before.
    """
    events, shuffler = [[] for _ in runs], random.Random(0)
    for _ in range(rounds):
        for index in shuffler.sample(range(len(runs)), len(runs)):
            start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
            if primed:
                runs[index]()
            start.record()
            runs[index]()
            end.record()
            events[index].append((start, end))
    torch.cuda.synchronize()
    return [statistics.median(1000 * start.elapsed_time(end) for start, end in pairs) for pairs in events]


def race(recordings):
    """Each one's microseconds a call, by the same keys."""
    primed = any(each.is_partly_cached for each in recordings.values())
    times = median_times([each.graph.replay for each in recordings.values()], ROUNDS, primed)
    return {key: time / each.count for (key, each), time in zip(recordings.items(), times, strict=True)}


def time_for_autotuner(call, *_, **__):
    """One cold call's milliseconds, for Inductor, whose own stopwatch times the host when all its cores are busy.

    The GPU waits while the calls are queued, and the least time leaves out those that another process interrupted.
    """
    flushed = torch.empty(FLUSHED_BYTES, dtype=torch.uint8, device="cuda")
    events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(ROUNDS)]
    call()
    torch.cuda._sleep(HEAD_START_CYCLES)
    for start, end in events:
        flushed.zero_()
        start.record()
        call()
        end.record()
    torch.cuda.synchronize()
    return min(start.elapsed_time(end) for start, end in events)
