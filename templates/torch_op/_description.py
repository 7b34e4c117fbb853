"""description.json: the op's operands, graphs and kernels."""

import functools
import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

ONE = -1  # a layout's entry that names no dimension
WHOLE_ROW = 0  # as a span or a width


@dataclass(frozen=True)
class Over:
    """Which elements make up a row. With no `dims` it is the last dimension at a fixed size; any other is spatial."""

    dims: Sequence[int] = ()
    free: Sequence[int] = ()  # those of them whose size comes with each call
    cut_dim: int = 0  # a row has one of `runs` equal runs of it
    runs: int = 0  # 0 if no dimension is cut

    def cuts(self, dim: int) -> bool:
        return self.runs > 0 and dim == self.cut_dim

    def fixed_dims(self, rank: int) -> list[int]:
        """Where a call must have the sizes of a tuned point."""
        return [dim for dim in self.dims or [rank - 1] if dim not in self.free]


@dataclass(frozen=True)
class Pick:
    """Along this entry of a layout, a row is at index / divisor % modulus."""

    entry: int
    index: str  # an input
    divisor: int
    modulus: int  # 0 for none


@dataclass(frozen=True)
class Operand:
    """`layout`, `span` and `period` are its view, as the launcher takes it. Only _shapes.py makes shapes of them."""

    name: str
    dtype: torch.dtype
    layout: list[int]  # the dimension of each entry; the picked ones come after those of the shape
    span: int  # columns that share a value
    period: int  # after how many columns its values repeat; 0 for never
    picks: list[Pick]
    is_4_bit: bool  # its tensor is uint8, with two columns in each element
    is_tiled: bool  # its tensor is flat
    is_scalar: bool
    is_written: bool
    is_gradient: bool
    is_statistic: bool
    node: int  # an output's value
    twin: str  # an earlier gradient that it equals, if any
    overwrites: str  # the input whose memory it takes, if any
    tuned_strides: list[int]
    over: Over


@dataclass(frozen=True)
class Node:
    """A step of an expanded graph, with what its row of the program's operation table says of it."""

    op: str  # as a formula writes it
    function: str  # of torch, if one does the same
    reduces: bool  # then `function` takes an axis
    term: str  # the function of torch, if any, that a reduction first applies to each value
    rounds_to: str  # the dtype of torch, if it is a rounding
    args: list[int]  # earlier nodes
    index: int  # a leaf's operand or dimension
    width: int  # of the groups that it reduces or rotates
    span: int
    constant: str


@dataclass(frozen=True)
class Routine:
    """One pass: its graph for _formula.py, and its kernels for launch.so."""

    operands: list[Operand]  # inputs first
    nodes: list[Node]
    cubins: list[str]  # for each point, packed and then strided, each for every architecture
    launcher_operands: str  # the launcher's own arrays of structs, in hex
    launcher_points: str
    point_count: int
    over: Over


@dataclass(frozen=True)
class Description:
    """All that differs between exported modules. src/export/torch.c writes it."""

    name: str
    spec: dict[str, Any]
    dims: list[str]
    picked_dims: list[str]
    over: Over
    archs: list[int]
    cuda_version: int  # of the oldest driver that loads the cubins, as cuDriverGetVersion counts; 0 with no kernels
    points: list[dict[str, int]]
    operands: list[Operand]  # in the interface's order
    passes: list[Routine]  # forward, and backward if there is one
    folder: Path
    digest: str  # of it and of these files


def _operands(fields: dict[str, Any], over: Over) -> list[Operand]:
    def operand(own: dict[str, Any]) -> Operand:
        picks = [Pick(**pick) for pick in own["picks"]]
        return Operand(**{**own, "dtype": getattr(torch, own["dtype"]), "picks": picks}, over=over)

    return [operand(each) for each in fields["operands"]]


def _routine(fields: dict[str, Any], over: Over) -> Routine:
    nodes = [Node(**node) for node in fields["nodes"]]
    return Routine(**{**fields, "operands": _operands(fields, over), "nodes": nodes}, over=over)


@functools.cache
def _runtime_hash() -> bytes:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("_*.py")))).digest()


def read_description(folder: Path) -> Description:
    text = (folder / "description.json").read_bytes()
    fields = json.loads(text)
    fields["over"] = over = Over(**fields["over"])
    fields["operands"] = _operands(fields, over)
    fields["passes"] = [_routine(routine, over) for routine in fields["passes"]]
    # torch.compile's caches know an op by its name alone, and hold code that these files generated.
    return Description(**fields, folder=folder, digest=hashlib.sha256(_runtime_hash() + text).hexdigest()[:12])
