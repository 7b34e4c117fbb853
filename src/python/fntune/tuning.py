"""From a spec to an op: search, export, import."""

import hashlib
import importlib.util
import json
import os
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from fntune import program

Op = Any  # each exported module has its own copy of the class


def cache_folder() -> Path:
    """The program's own."""
    home = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    folder = Path(os.environ.get("FNTUNE_CACHE") or Path(home) / "fntune")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _device_option(device: torch.device | str | None) -> str:
    chosen = torch.device(device or ("cuda" if torch.cuda.is_available() else "cpu"))
    if chosen.type != "cuda":
        return "reference"
    return f"cuda:{torch.cuda.current_device() if chosen.index is None else chosen.index}"


def _spec_file(spec: Mapping[str, Any], folder: Path) -> Path:
    """Saved under the name that a spec without one takes, and with its check files still found."""
    check = spec.get("check")
    if isinstance(check, Mapping) and isinstance(check.get("files"), list):
        spec = {**spec, "check": {**check, "files": [os.path.abspath(path) for path in check["files"]]}}
    path = folder / "op.json"
    path.write_text(json.dumps(spec, indent=1, default=str))
    return path


def _keep(package: Path) -> Path:
    """Moves an export to a place that its contents name, so that nothing ever changes under a loaded op."""
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sorted(package.iterdir()))).hexdigest()[:16]
    kept = cache_folder() / f"{package.name}_{digest}"
    try:
        package.rename(kept)
    except OSError:
        if not kept.is_dir():
            raise
    return kept


def _import(package: Path) -> Op:
    if package.name not in sys.modules:
        found = importlib.util.spec_from_file_location(package.name, package / "__init__.py")
        assert found and found.loader
        sys.modules[package.name] = importlib.util.module_from_spec(found)
        found.loader.exec_module(sys.modules[package.name])
    module = sys.modules[package.name]
    return getattr(module, module.__all__[0])


def tune(
    spec: Mapping[str, Any] | str | os.PathLike[str],
    *,
    device: torch.device | str | None = None,
    db: str | os.PathLike[str] | None = None,
    max_variants: int | None = None,
) -> Op:
    """The op of a spec, which is a dict, a path or a config's name. It is searched unless the database has it.

    `device` is the GPU to tune on, by default the current one. For "cpu", or with no GPU, nothing is searched, and
    the op takes only CPU tensors. `db` is by default $FNTUNE_DB, else fntune.db in the cache.
    """
    option = _device_option(device)
    common = ["--device", option, "--db", os.fspath(db or os.environ.get("FNTUNE_DB") or cache_folder() / "fntune.db")]
    with tempfile.TemporaryDirectory(dir=cache_folder()) as scratch:
        source = _spec_file(spec, Path(scratch)) if isinstance(spec, Mapping) else os.fspath(spec)
        if option != "reference":
            limit = [] if max_variants is None else ["--max-variants", str(max_variants)]
            program.run("search", *common, *limit, "--", source)
        program.run("export", "--torch", "-o", scratch, *common, "--", source)
        return _import(_keep(next(Path(scratch).glob("fntune_*"))))
