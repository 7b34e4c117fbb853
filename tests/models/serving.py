"""The configs for serving engines."""

import support

ENGINES = ["vllm", "sglang"]
ROTARY = [f"{engine}_qk_rope{form}" for engine in ENGINES for form in ["", "_interleaved"]]
CACHING = [f"{engine}_k_rope_cache{dtype}" for engine in ENGINES for dtype in ["", "_fp8"]]
CHAINS = ["rms_norm", "add_rms_norm", "silu_mul"]
QUANTISING = [
    "vllm_rms_norm_fp8_group",
    "vllm_silu_mul_fp8_group",
    *[f"vllm_{chain}_nvfp4" for chain in CHAINS],
    *[f"torchao_{chain}_{form}" for chain in CHAINS for form in ["mxfp8", "mxfp4"]],
    "flux_adaln_nvfp4",
]
NAMES = ROTARY + CACHING + QUANTISING


def spec_of(name, **sizes):
    """At its first point, but for these sizes."""
    spec = support.config(name)
    first = {dim: size[0] if isinstance(size, list) else size for dim, size in spec["sizes"].items()}
    return spec | {"sizes": first | sizes}
