"""A family is one formula at one width, for all other sizes. It is one op, which gets kernels as sizes turn up."""

import concurrent.futures
import functools
import json
import math
import os
import tempfile
import threading
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from . import program, tuning
from .runtime._description import Description, read_description
from .runtime._kernels import Kernels
from .runtime._shapes import Sizes, entry_sizes
from .target import Target, target_of

EFFORTS = ("none", "quick", "full")  # from least to most
_REACH = 4  # a winner serves calls of up to this many times more, or fewer, bytes
# A kernel may keep a row on the chip, and has a slower way for one that outgrows what it was tuned for. So where a
# row's length is free, it may be only so many times longer, or shorter, unless both lengths are past all such room.
_ROW_GROWTH, _ROW_SHRINKAGE = 1.5, 3
_LONG_ROW = 2**20

# Two searches at once would spoil each other's timing.
_searching = threading.RLock()


@dataclass(frozen=True)
class Search:
    """How kernels are looked for."""

    effort: str
    db: Path
    max_variants: int | None = None

    @classmethod
    def asked_for(
        cls, effort: str | None = None, db: str | os.PathLike[str] | None = None, max_variants: int | None = None
    ) -> "Search":
        source = "fntune.search" if effort else "FNTUNE_SEARCH"
        word = str(effort or os.environ.get(source) or "quick").strip().lower()
        if word not in EFFORTS:
            raise ValueError(f"{source} is {word!r}, but it must be 'quick', 'full' or 'none'")
        return cls(word, program.database_path(db), max_variants)


@dataclass(frozen=True)
class _Extent:
    """What the best kernel for a call depends on."""

    bytes: int
    row: int  # its length

    def serves(self, call: "_Extent", target: Target) -> bool:
        """Past the L2 cache, the bytes make no more difference."""
        fewer, more = sorted((self.bytes, call.bytes))
        fits_row = self.row / _ROW_SHRINKAGE <= call.row <= self.row * _ROW_GROWTH
        is_alike = more <= _REACH * fewer or fewer >= target.l2_bytes
        return is_alike and (fits_row or min(self.row, call.row) >= _LONG_ROW)

    def remoteness(self, other: "_Extent") -> float:
        return abs(math.log(self.bytes / other.bytes)) + abs(math.log(self.row / other.row))


@dataclass(frozen=True)
class _Tuned:
    extent: _Extent  # of the point
    effort: str
    kernels: list[Kernels]  # of each pass


def entries_of(layout: str) -> list[str]:
    return layout.strip("[]").split(",")


def dims_of(spec: Mapping[str, Any]) -> tuple[int, ...]:
    """The sizes of its shape, without the lengths of its tables."""
    return tuple(spec["sizes"][name] for name in entries_of(spec["shape"]))


def fixed_sizes(spec: Mapping[str, Any]) -> dict[str, int]:
    """Those that its kernels are compiled for."""
    shape = entries_of(spec["shape"])
    row = [entry.partition("/")[0] for entry in entries_of(spec["over"])] if "over" in spec else shape[-1:]
    return {name: spec["sizes"][name] for name in row if name not in entries_of(spec.get("free", ""))}


class Family:
    def __init__(self, spec: Mapping[str, Any], search: Search) -> None:
        self.spec = spec
        self.search = search
        self.op = tuning.tune(spec, device="cpu")
        self.op.recipe = _op_of, (spec,)
        self._tuned: dict[str, list[_Tuned]] = {}  # by GPU model
        for direction, runner in enumerate(self.op.library.runners):
            runner.kernels_for = functools.partial(self._kernels_for, direction)

    def spec_at(self, dims: Sequence[int]) -> dict[str, Any]:
        return {**self.spec, "sizes": self.spec["sizes"] | dict(zip(self.op.description.dims, dims, strict=True))}

    def extent_at(self, dims: Sequence[int]) -> _Extent:
        over = self.op.description.over
        tensors = [operand for operand in self.op.description.operands if not operand.is_scalar]
        sizes = Sizes(dims, picked=[1] * len(self.op.description.picked_dims))
        size = sum(math.prod(entry_sizes(each, sizes)) * each.dtype.itemsize for each in tensors)
        row = math.prod(dims[dim] for dim in over.dims or [-1]) // max(1, over.runs)
        return _Extent(max(1, size), max(1, row))

    def has_point(self, sizes: Mapping[str, int]) -> bool:
        return sizes.keys() == self.spec["sizes"].keys() and fixed_sizes(self.spec).items() <= sizes.items()

    def serves(self, dims: Sequence[int], target: Target) -> bool:
        return bool(self._suitable(self.extent_at(dims), target))

    def add(self, dims: Sequence[int], target: Target, kernels: list[Kernels]) -> None:
        self._tuned.setdefault(target.model, []).append(_Tuned(self.extent_at(dims), self.search.effort, kernels))

    def _suitable(self, size: _Extent, target: Target) -> list[_Tuned]:
        enough = EFFORTS[EFFORTS.index(self.search.effort) :]
        loaded = self._tuned.get(target.model, [])
        return [each for each in loaded if each.effort in enough and each.extent.serves(size, target)]

    def _kernels_for(self, direction: int, dims: Sequence[int], device: torch.device) -> Kernels:
        target, size = target_of(device), self.extent_at(dims)
        assert target
        loaded = self._tuned.setdefault(target.model, [])

        def nearest(candidates: Sequence[_Tuned]) -> _Tuned:
            return min(candidates, key=lambda each: each.extent.remoteness(size))

        must_make_do = loaded and (0 in dims or torch.cuda.is_current_stream_capturing())
        if not must_make_do and (failure := provide([Request(self, tuple(dims), target)]).get(self)):
            if not loaded:
                raise RuntimeError(failure)
            warnings.warn(f"fntune goes on with a kernel for another size: {failure}", stacklevel=1)
            self.add(dims, target, nearest(loaded).kernels)
        return nearest(self._suitable(size, target) or loaded).kernels[direction]


_families: dict[str, Family] = {}
_founding = threading.Lock()


def family_of(spec: Mapping[str, Any], search: Search) -> Family:
    """`spec` has one point, and a name that it shares with just the specs that differ in free sizes or backward."""
    # With no trace of this call's sizes, the op has the same name in each run, as torch.compile's caches need.
    general = {**spec, "sizes": spec["sizes"] | dict.fromkeys(entries_of(spec["shape"]), 1) | fixed_sizes(spec)}
    key = json.dumps(general)
    with _founding:
        if key not in _families:
            _families[key] = Family(general, search)
        family = _families[key]
    if family.search != search:
        family.search = search
        family.op.forget_launches()
    return family


def _op_of(spec: Mapping[str, Any]) -> Any:
    return family_of(spec, Search.asked_for()).op


@dataclass(frozen=True)
class Request:
    """A family needs kernels for calls of these sizes."""

    family: Family
    dims: tuple[int, ...]
    target: Target


def provide(requests: Sequence[Request]) -> dict[Family, str]:
    """Loads kernels for each request that has none, from one search of them all. Returns why any family failed."""
    batches: dict[tuple[Target, Search], list[Request]] = {}
    failures: dict[Family, str] = {}
    if all(request.family.serves(request.dims, request.target) for request in requests):
        return failures
    with _searching:
        for request in requests:
            if not request.family.serves(request.dims, request.target):
                batches.setdefault((request.target, request.family.search), []).append(request)
        for (target, search), batch in batches.items():
            try:
                stored, unsearched = choose_points(batch, target.winners(search.db))
                if search.effort == "none":
                    # Apart from the user's database, where it would pass for the result of a search.
                    private = Search("none", program.cache_folder() / "unsearched.db", max_variants=1)
                    failures |= _load(stored, search) | _load(unsearched, private)
                else:
                    failures |= _load(stored + unsearched, search)
            except (ValueError, RuntimeError, OSError) as error:
                failures |= {request.family: str(error) for request in batch}
    return failures


def choose_points(
    requests: Sequence[Request], winners: Sequence[Mapping[str, Any]]
) -> tuple[list[Request], list[Request]]:
    """A few points that serve all the requests: those that have a winner, and those that need one."""
    stored: list[Request] = []
    unsearched: list[Request] = []
    for request in sorted(requests, key=lambda each: -each.family.extent_at(each.dims).bytes):
        family, target, size = request.family, request.target, request.family.extent_at(request.dims)
        chosen = [each.dims for each in stored + unsearched if each.family is family]
        if any(family.extent_at(dims).serves(size, target) for dims in chosen):
            continue
        candidates = []
        for winner in winners:
            is_ours = (winner["name"], winner["pass"], winner["cache"]) == (family.spec["name"], "forward", "cold")
            if not is_ours or not family.has_point(winner["sizes"]):
                continue
            is_quick, dims = winner["us"] is None, tuple(winner["sizes"][name] for name in family.op.description.dims)
            if family.extent_at(dims).serves(size, target) and not (is_quick and family.search.effort == "full"):
                candidates.append((is_quick, family.extent_at(dims).remoteness(size), dims))
        if candidates:
            stored.append(Request(family, min(candidates)[-1], target))
        else:
            unsearched.append(Request(family, tuple(max(1, size) for size in request.dims), target))
    return stored, unsearched


def _load(points: Sequence[Request], search: Search) -> dict[Family, str]:
    if not points:
        return {}
    target = points[0].target
    failures: dict[Family, str] = {}
    options = [] if search.effort == "full" else ["--quick"]
    if limit := 1 if search.effort == "none" else search.max_variants:
        options.append(f"--max-variants={limit}")
    with tuning.scratch_folder() as scratch:
        files = {
            point: tuning.spec_file(point.family.spec_at(point.dims), Path(tempfile.mkdtemp(dir=scratch)))
            for point in points
        }
        for result in json.loads(target.run_search(list(files.values()), search.db, options))["results"]:
            if result["error"]:
                failures |= {
                    each.family: result["error"] for each in points if each.family.spec["name"] == result["name"]
                }

        def export(point: Request) -> Description:
            return read_description(target.export(files[point], search.db, files[point].parent))

        found = [point for point in points if point.family not in failures]
        with concurrent.futures.ThreadPoolExecutor() as pool:
            for point, description in zip(found, pool.map(export, found), strict=True):
                point.family.add(point.dims, target, [Kernels(description, each) for each in description.passes])
    return failures
