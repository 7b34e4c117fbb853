"""The formula language's dtypes and operations, from the program's own tables."""

import json

import torch

from .program import run

_TABLES = json.loads(run("--language"))

_TORCH_DTYPES: dict[str, torch.dtype] = {row["name"]: getattr(torch, row["torch"]) for row in _TABLES["dtypes"]}
# Only a spec can ask for these. PyTorch's casts to them mean something else, and a uint8 tensor may be two things.
_NEVER_TRACED = {"uint8", "int64", "e8m0", "fp4_e2m1"}

# From PyTorch's dtypes to the words of a spec: all that are traced, those that hold real values, and the 8-bit codes.
DTYPES = {dtype: word for word, dtype in _TORCH_DTYPES.items() if word not in _NEVER_TRACED}
_REAL_WORDS = {row["name"] for row in _TABLES["dtypes"] if row["is_real"]}
FLOATS = {dtype: word for dtype, word in DTYPES.items() if word in _REAL_WORDS}
CODES = {dtype: word for dtype, word in DTYPES.items() if dtype.itemsize == 1}

# The operations of an expanded graph whose value or slope jumps. So does a rounding to anything but a real dtype.
KINKS = {row["name"] for row in _TABLES["operations"] if row["has_kink"]} | (set(_TORCH_DTYPES) - _REAL_WORDS)
