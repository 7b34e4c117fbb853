"""Prints how a GroupNorm's winner for 1024 × 1024 does at other resolutions, and how the backend does at 256 × 256.

Full winners come from $FNTUNE_DB. Set FNTUNE_SHIPPED=/dev/null, or shipped winners answer the searches.
"""

import json
import sys
import tempfile
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

import torch  # noqa: E402
import torch.nn.functional as F  # noqa: E402

import fntune as package  # noqa: E402
import fntune.tracing.backend  # noqa: E402, F401
from bench.points import WORKLOADS, fntune  # noqa: E402

ORDERS = {"vae_group_norm": torch.contiguous_format, "vae_group_norm_nhwc": torch.channels_last}
RESOLUTIONS = (1, 1), (63, 97), (832, 1216), (2048, 2048)
CHANNELS, GROUPS, LARGE, SMALL = 128, 32, 1024, 256


def search(spec, *options):
    return fntune("search", spec, "--device", "cuda", *options)["results"][0]


def sized(height, width):
    return "--set", f"sizes.H={height}", "--set", f"sizes.W={width}"


def pinned(variant):
    """A search of one variant gives it the full check and its time."""
    schedule, *settings = variant.split()
    space = {"grid": 0, "cluster": 1, "turns": 0, "blocks": 0} | dict(setting.split("=") for setting in settings)
    return "--set", f"space={json.dumps(space | {'schedule': schedule})}"


def share(result):
    return result["copy_us"] / result["us"]


def other_resolutions(name):
    spec = WORKLOADS / "spatial" / f"{name}.json"
    winner = search(spec)
    for height, width in RESOLUTIONS:
        there = search(spec, *sized(height, width), *pinned(winner["variant"]))
        print(f"| {name} | {height} × {width} | {share(there):.3f} | {share(there) / share(winner):.3f} |", flush=True)


@torch.no_grad()
def through_the_backend(name, scratch):
    """The op that a large image compiled goes on to a small one."""
    weight = torch.randn(CHANNELS, device="cuda", dtype=torch.bfloat16)
    compiled = torch.compile(lambda x: F.silu(F.group_norm(x, GROUPS, weight, weight)), backend="fntune")
    for side in LARGE, SMALL:
        image = torch.randn(1, CHANNELS, side, side, device="cuda", dtype=torch.bfloat16)
        compiled(image.contiguous(memory_format=ORDERS[name]))
    torch._dynamo.reset()
    spec = package.report(clear=True).fused[-1].spec
    database = package.program.database_path(None)
    ours = [each for each in fntune("db", "list", "--db", database)["results"] if each["name"] == spec["name"]]
    used = min(ours, key=lambda winner: winner["bytes"])
    path = Path(scratch) / "spec.json"
    path.write_text(json.dumps(spec))
    elsewhere = "--db", f"{scratch}/{name}.db"
    quick_us, full_us = search(path, *elsewhere, *pinned(used["variant"]))["us"], search(path, *elsewhere)["us"]
    print(f"| {name} | {list(spec['sizes'].values())} | {quick_us:.1f} | {full_us:.1f} | {quick_us / full_us:.3f} |")


def main():
    print("| workload | resolution | share of copy | of that at 1024 × 1024 |\n|---|---|--:|--:|")
    for name in ORDERS:
        other_resolutions(name)
    print("\n| order of | sizes | backend µs | searched µs | ratio |\n|---|---|--:|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in ORDERS:
            through_the_backend(name, scratch)


if __name__ == "__main__":
    main()
