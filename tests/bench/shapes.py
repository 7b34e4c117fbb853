"""Real models' chains at sizes that a seed draws, for `sweep.py`."""

import json
import math
import random

from bench.points import find_points
from support import config

# Of the configs, one for each kind of chain that trains. Adding one changes what every seed draws.
CHAINS = (
    "llama_rms_norm",
    "llama_add_rms_norm",
    "gemma_sandwich",
    "tileops_layer_norm",
    "tileops_fused_add_layer_norm",
    "tileops_ada_layer_norm_zero",
    "dit_adaln",
    "flux_gated_adaln",
    "cogvideox_gated_adaln",
    "ltx_add_adaln",
    "wan21_gated_layer_norm",
    "z_image_sandwich",
    "cogvideox_qk_norm",
    "flux_qk_rope",
    "qwen3_qk_rope",
    "wan21_qk_rope",
)
NOT_TRAINED = "cos", "sin"
WIDTHS, WIDTH_STEP = (384, 12288), 128
HEAD_WIDTHS, HEADS = (64, 96, 128, 256), (4, 64)
BATCHES = 1, 64
SHORTEST_SAMPLE = 16
PROBED_LENGTH = 1024
MB = 1e6


def log_uniform(generator, least, most):
    return math.exp(generator.uniform(math.log(least), math.log(most)))


def trained_chain(name):
    """Dense, since its strides are those of other sizes."""
    spec = config(name)
    for operand in spec.get("inputs", {}).values():
        if isinstance(operand, dict):
            operand.pop("strides", None)
    is_all_trained = not any(table in spec.get("inputs", {}) for table in NOT_TRAINED)
    return spec | {"backward": is_all_trained or [name for name in spec["inputs"] if name not in NOT_TRAINED]}


def sizes_but_length(generator, dims):
    sizes = {"B": round(log_uniform(generator, *BATCHES))} if "B" in dims else {}
    if "H" in dims:
        return sizes | {"H": 2 * round(log_uniform(generator, *HEADS) / 2), "D": generator.choice(HEAD_WIDTHS)}
    return sizes | {"D": WIDTH_STEP * round(log_uniform(generator, *WIDTHS) / WIDTH_STEP)}


def write_shape(generator, chain, path, least_bytes, most_bytes):
    """The length is what brings the bytes of backward to a drawn number."""
    spec = trained_chain(chain) | {"name": path.stem}
    length = "T" if "T" in spec["sizes"] else "M"

    def backward_bytes(sizes):
        path.write_text(json.dumps(spec | {"sizes": {dim: sizes[dim] for dim in spec["sizes"]}}, indent=2))
        return find_points([path])[-1].bytes

    wanted = log_uniform(generator, least_bytes, most_bytes)
    while True:
        sizes = sizes_but_length(generator, spec["sizes"])
        sizes[length] = round(PROBED_LENGTH * wanted / backward_bytes(sizes | {length: PROBED_LENGTH}))
        if sizes[length] >= SHORTEST_SAMPLE and least_bytes <= backward_bytes(sizes) <= most_bytes:
            return path


def write_shapes(folder, seed, count, least_mb, most_mb):
    """Each chain comes once before any comes again, and a larger count starts with a smaller one's shapes."""
    folder.mkdir(parents=True, exist_ok=True)
    generator, paths = random.Random(seed), []
    while len(paths) < count:
        for chain in generator.sample(CHAINS, len(CHAINS))[: count - len(paths)]:
            path = folder / f"{chain}_{seed}_{len(paths)}.json"
            paths.append(write_shape(generator, chain, path, least_mb * MB, most_mb * MB))
    return paths
