"""Matching tensors to layouts. Sizes may be symbolic here, so they are only compared and multiplied."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import torch

from ._description import ONE, WHOLE_ROW, Description, Operand
from ._packing import COLUMNS_A_BYTE, tiled_bytes


@dataclass(frozen=True)
class Sizes:
    """Those of one call. An [M,D] spec also takes a [B,T,D] tensor: `dims` is then [B * T, D], and `rows` [B, T]."""

    dims: Sequence[int]  # of the spec's shape
    rows: Sequence[int] | None = None  # the axes that the M of an [M,D] spec stands for, unless they are just one
    picked: Sequence[int] = ()  # only to make tensors by; in a call, each picked operand brings its own


def layout_text(description: Description, operand: Operand) -> str:
    *leading, last = description.dims
    last += f"%{operand.period}" if operand.period else f"/{operand.span}" if operand.span > 1 else ""
    names = [*leading, last, *description.picked_dims]
    text = f"[{','.join('1' if dim == ONE else names[dim] for dim in operand.layout)}]"
    return text + " at two columns a byte" * operand.is_4_bit


def _packing(operand: Operand) -> int:
    """How many of its values one element of its tensor has. Modules from earlier releases do not say."""
    return COLUMNS_A_BYTE if getattr(operand, "is_4_bit", False) else 1


def input_sizes(operand: Operand, sizes: Sizes) -> list[int]:
    """`entry_sizes` for an input of forward, which may be that of a module from an earlier release."""
    of_dim = [
        *sizes.dims[:-1],
        (operand.period or sizes.dims[-1] // max(operand.span, 1)) // _packing(operand),
        *sizes.picked,
    ]
    return [1 if dim == ONE else of_dim[dim] for dim in operand.layout]


def input_shape(operand: Operand, sizes: Sizes) -> list[int]:
    """Of a tensor for that input."""
    is_tiled = getattr(operand, "is_tiled", False)
    return [tiled_bytes(*tiled_matrix(operand, sizes))] if is_tiled else input_sizes(operand, sizes)


def tiled_matrix(operand: Operand, sizes: Sizes) -> tuple[int, int]:
    """The rows and groups of a tiled operand, without its padding."""
    return math.prod(sizes.dims[:-1]), sizes.dims[-1] // operand.span


def counts_runs(operand: Operand, dim: int) -> bool:
    """Whether it has an element for each run of a dimension that is cut, as GroupNorm's rstd has."""
    return operand.span == WHOLE_ROW and operand.over.cuts(dim)


def entry_sizes(operand: Operand, sizes: Sizes) -> list[int]:
    """The full size of each entry of the operand's layout."""
    entries = zip(operand.layout, input_sizes(operand, sizes), strict=True)
    return [operand.over.runs if counts_runs(operand, dim) else size for dim, size in entries]


def entry_axes(operand: Operand, shape: Sequence[int], rows: Sequence[int] | None) -> list[list[int]] | None:
    """The tensor's axes that each entry of the layout stands for, or None if it cannot have that layout."""
    axes = [[axis] for axis in range(len(shape))]
    if rows is not None and 0 in operand.layout and len(shape) >= len(rows) and list(shape[: len(rows)]) == list(rows):
        axes[: len(rows)] = [list(range(len(rows)))]
    # Spare axes of size 1 go from the front and, where there is one value a row, first from the back.
    # A spatial spec's [C] may also be the [C,1,1] that broadcasts in PyTorch.
    for end in (-1, 0) if operand.span == WHOLE_ROW else (0, -1) if operand.over.dims else (0,):
        while len(axes) > len(operand.layout) and math.prod(shape[axis] for axis in axes[end]) == 1:
            del axes[end]
    for entry, dim in enumerate(operand.layout):
        if dim == ONE and len(axes) < len(operand.layout):
            axes.insert(entry, [])
    return axes if len(axes) == len(operand.layout) else None


def given_sizes(operand: Operand, shape: Sequence[int], rows: Sequence[int] | None) -> list[int] | None:
    """What a tensor of this shape has for each entry of the layout: the full size, or 1 to broadcast."""
    axes = entry_axes(operand, shape, rows)
    return None if axes is None else [math.prod(shape[axis] for axis in entry) for entry in axes]


def _row_axes(description: Description, tensors: Sequence[tuple[Operand, torch.Tensor]]) -> Sequence[int] | None:
    if len(description.dims) != 2 or description.over.runs:
        return None
    leading = [tensor.shape[:-1] for operand, tensor in tensors if operand.layout == [0, 1]]
    rows = next((shape for shape in leading if math.prod(shape) != 1), leading[0] if leading else None)
    return None if rows is None or len(rows) == 1 else list(rows)


def _learn_sizes(operand: Operand, given: Sequence[int], dims: list[int]) -> bool:
    """Fills in those of `dims` that are still 1, and says whether the others agree."""
    for dim, size in zip(operand.layout, given, strict=True):
        if dim >= len(dims):
            continue
        is_last_dim = dim == len(dims) - 1
        size = size * _packing(operand) if is_last_dim else size
        if size == 1:
            continue
        if dim == ONE or (is_last_dim and operand.period):
            if dim == ONE or size != operand.period:
                return False
            continue
        full = size * max(operand.span, 1) if is_last_dim else size
        if dims[dim] != 1 and dims[dim] != full:
            return False
        dims[dim] = full
    return True


def check_tensor(operand: Operand, tensor: Any, device: torch.device | None) -> None:
    if not isinstance(tensor, torch.Tensor):
        raise ValueError(f"{operand.name} must be a tensor, not {type(tensor).__name__}")
    is_mask = tensor.dtype == torch.bool and operand.dtype == torch.uint8 and not operand.is_4_bit
    if tensor.dtype != operand.dtype and not (is_mask and not operand.is_written):
        raise ValueError(f"{operand.name} must be {operand.dtype}, not {tensor.dtype}")
    if device is not None and tensor.device != device:
        raise ValueError(f"{operand.name} is on {tensor.device}, but the operands before it are on {device}")
    if operand.is_4_bit and tensor.dim() > 0 and tensor.size(-1) > 1 and tensor.stride(-1) != 1:
        raise ValueError(f"{operand.name} has two columns in a byte, so its last stride must be 1")


def _check_tiles(operand: Operand, tensor: torch.Tensor, sizes: Sizes) -> None:
    wanted = tiled_bytes(*tiled_matrix(operand, sizes))
    if tensor.numel() != wanted or not tensor.is_contiguous():
        raise ValueError(
            f"{operand.name} is in tiles, so it must be {wanted} contiguous elements; "
            f"it has shape {list(tensor.shape)} and strides {list(tensor.stride())}"
        )


def picked_sizes(
    description: Description, operands: Sequence[Operand], values: Mapping[str, Any], rows: Sequence[int] | None
) -> list[int]:
    """From the tensors of those of the operands that are picked, which must agree. 0 for one that none of them has."""
    found: dict[str, int] = {}
    for operand in operands:
        tensor = values.get(operand.name)
        if not operand.picks or tensor is None:
            continue
        given = given_sizes(operand, tensor.shape, rows)
        for pick in operand.picks:
            name = description.picked_dims[operand.layout[pick.entry] - len(description.dims)]
            if given is None or found.setdefault(name, given[pick.entry]) != given[pick.entry]:
                raise ValueError(
                    f"{operand.name} has shape {list(tensor.shape)}, which does not fit "
                    + layout_text(description, operand)
                    + (f" with {name}={found[name]}" if name in found else "")
                )
    return [found.get(name, 0) for name in description.picked_dims]


def find_sizes(description: Description, inputs: Mapping[str, Any]) -> tuple[Sizes, torch.device]:
    """From the forward's inputs, which must agree."""
    tensors = [(each, inputs[each.name]) for each in description.operands if not (each.is_written or each.is_scalar)]
    device = None
    for operand, tensor in tensors:
        check_tensor(operand, tensor, device)
        device = tensor.device
    if device is None:
        raise ValueError(f"{description.name} has no tensor input to take its sizes from")
    sizes = _sizes_of(description, [(operand, tensor) for operand, tensor in tensors if not operand.is_tiled])
    for operand, tensor in tensors:
        if operand.is_tiled:
            _check_tiles(operand, tensor, sizes)
    picked_sizes(description, description.operands, inputs, sizes.rows)
    return sizes, device


def _sizes_of(description: Description, tensors: Sequence[tuple[Operand, torch.Tensor]]) -> Sizes:
    if not tensors:
        raise ValueError(f"{description.name} has only inputs in tiles, which do not tell its sizes")
    rows = _row_axes(description, tensors)
    dims = [1] * len(description.dims)
    for operand, tensor in tensors:
        known = [f"{name}={size}" for name, size in zip(description.dims, dims, strict=True) if isinstance(size, int)]
        given = given_sizes(operand, tensor.shape, rows)
        if given is None or not _learn_sizes(operand, given, dims):
            others = ", ".join(size for size in known if not size.endswith("=1"))
            raise ValueError(
                f"{operand.name} has shape {list(tensor.shape)}, which does not fit {layout_text(description, operand)}"
                + (f" with {others}" if others else "")
            )
    if description.over.dims:
        lead = max(tensors, key=lambda each: sum(dim != ONE for dim in each[0].layout))[0]
        return Sizes(_at_tuned_row(description, dims, lead.name), rows)
    widths = sorted({point[description.dims[-1]] for point in description.points})
    width = next((width for width in widths if dims[-1] == width), None)
    if width is None:
        name = next((operand.name for operand, _ in tensors if operand.span != WHOLE_ROW), tensors[0][0].name)
        raise ValueError(f"{name} has rows of {dims[-1]}, but {description.name} was tuned for {widths}")
    return Sizes([*dims[:-1], width], rows)


def _at_tuned_row(description: Description, dims: Sequence[int], name: str) -> list[int]:
    """The sizes of a call of a spatial spec, with those that a point fixes as plain numbers."""
    names, over = description.dims, description.over
    for dim in over.free:
        if dims[dim] == 0:
            raise ValueError(f"{name} has {names[dim]}=0, but a row of {description.name} cannot be empty")
    fixed = over.fixed_dims(len(dims))
    tuned = [{dim: point[names[dim]] for dim in fixed} for point in description.points]
    for row in tuned:
        if all(dims[dim] == size for dim, size in row.items()):
            return [row.get(dim, size) for dim, size in enumerate(dims)]

    def text(sizes: Mapping[int, int] | Sequence[int]) -> str:
        return ", ".join(f"{names[dim]}={sizes[dim]}" for dim in fixed)

    choices = " or ".join(dict.fromkeys(map(text, tuned)))
    raise ValueError(f"{name} has {text(dims)}, but {description.name} was tuned for {choices}")


def output_shape(operand: Operand, sizes: Sizes) -> list[int]:
    if operand.is_tiled:
        return input_shape(operand, sizes)
    shape = entry_sizes(operand, sizes)
    return [*sizes.rows, *shape[1:]] if sizes.rows is not None and operand.layout[0] == 0 else shape


def new_output(operand: Operand, sizes: Sizes, device: torch.device) -> torch.Tensor:
    """Dense, with its dimensions in the order that it was tuned for."""
    shape = output_shape(operand, sizes)
    if not operand.tuned_strides:
        return torch.empty(shape, dtype=operand.dtype, device=device)
    extra = len(shape) - len(operand.layout)
    strides = [operand.tuned_strides[0]] * (extra + 1) + operand.tuned_strides[1:]
    order = sorted(range(len(shape)), key=lambda axis: -strides[axis])
    return torch.empty_permuted(shape, order, dtype=operand.dtype, device=device)


def check_output(operand: Operand, tensor: torch.Tensor, sizes: Sizes, device: torch.device) -> None:
    name = operand.overwrites or operand.name
    check_tensor(operand, tensor, device)
    if operand.is_tiled:
        return _check_tiles(operand, tensor, sizes)
    if given_sizes(operand, tensor.shape, sizes.rows) != entry_sizes(operand, sizes):
        raise ValueError(
            f"{name} is written, so it needs shape {output_shape(operand, sizes)}, not {list(tensor.shape)}"
        )
    if any(size > 1 and stride == 0 for size, stride in zip(tensor.shape, tensor.stride(), strict=True)):
        raise ValueError(f"{name} is written, so it must not overlap itself")


def entry_strides(operand: Operand, tensor: torch.Tensor, sizes: Sizes) -> list[int] | None:
    """A stride for each entry of the layout, or None if the axes that M stands for do not line up as one."""
    if operand.is_tiled:
        return [0] * len(operand.layout)
    strides = []
    for axes in entry_axes(operand, tensor.shape, sizes.rows) or []:
        axes = [axis for axis in axes if tensor.size(axis) > 1]
        pairs = zip(axes, axes[1:], strict=False)
        if any(tensor.stride(outer) != tensor.stride(inner) * tensor.size(inner) for outer, inner in pairs):
            return None
        strides.append(tensor.stride(axes[-1]) if axes else 0)
    return [COLUMNS_A_BYTE * stride for stride in strides[:-1]] + [1] if operand.is_4_bit else strides
