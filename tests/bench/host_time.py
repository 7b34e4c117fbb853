"""Prints the host time of one eager call under no_grad, for an exported op and its peers.

The tensors are small, so that the GPU keeps up and only the host is timed.
"""

import importlib.util
import statistics
import sys
import time
from pathlib import Path

import torch

sys.path.insert(0, str(Path(__file__).resolve().parents[2] / "src" / "python"))

import fntune

CALLS, ROUNDS, WIDTH = 500, 21, 3072


def host_microseconds(call):
    times = []
    for _ in range(ROUNDS):
        torch.cuda.synchronize()
        start = time.perf_counter()
        for _ in range(CALLS):
            call()
        times.append((time.perf_counter() - start) / CALLS * 1e6)
    return statistics.median(times)


def main():
    op = fntune.tune("flux_gated_adaln")
    x, residual = torch.randn(2, 1, 16, WIDTH, device="cuda", dtype=torch.bfloat16)
    gate, scale, shift = torch.randn(1, 1, 3 * WIDTH, device="cuda", dtype=torch.bfloat16).chunk(3, -1)
    weight = gate.flatten()
    calls = {
        "fntune `flux_gated_adaln`": lambda: op(x=x, residual=residual, gate=gate, scale=scale, shift=shift),
        "`F.rms_norm`": lambda: torch.nn.functional.rms_norm(x, (WIDTH,), weight, 1e-6),
    }
    if importlib.util.find_spec("liger_kernel"):
        from liger_kernel.ops.rms_norm import LigerRMSNormFunction

        calls["Liger's RMSNorm"] = lambda: LigerRMSNormFunction.apply(x, weight, 1e-6)
    print("| call | host µs |\n|---|--:|")
    with torch.no_grad():
        for name, call in calls.items():
            print(f"| {name} | {host_microseconds(call):.1f} |")


if __name__ == "__main__":
    main()
