"""Loads and stores of an operand that indexes pick, in PyTorch's own operations."""

from collections.abc import Mapping, Sequence

import torch

from ._description import ONE, Operand
from ._shapes import Sizes, given_sizes


def _by_entry(operand: Operand, tensor: torch.Tensor, sizes: Sizes) -> torch.Tensor:
    """With an axis for each entry of the layout. PyTorch cannot index some one-byte dtypes, so those are uint8."""
    tensor = tensor.view(torch.uint8) if tensor.dtype.itemsize == 1 else tensor
    return tensor.view(given_sizes(operand, tensor.shape, sizes.rows) or [])


def _locate(
    operand: Operand, table: torch.Tensor, rank: int, indexes: Mapping[str, torch.Tensor]
) -> tuple[Sequence[torch.Tensor], torch.Tensor]:
    """The coordinates along each entry, and where they are within the table. All have an axis for each dimension."""
    picks = {pick.entry: pick for pick in operand.picks}
    coordinates, hits = [], torch.ones([1] * rank, dtype=torch.bool, device=table.device)
    for entry, (dim, size) in enumerate(zip(operand.layout, table.shape, strict=True)):
        if pick := picks.get(entry):
            index = indexes[pick.index].long()
            place = index // pick.divisor % pick.modulus if pick.modulus else index // pick.divisor
            hits = hits & (index >= 0) & (place < size)
            coordinates.append(place.clamp(0, max(size - 1, 0)))
        else:
            shape = [size if dim != ONE and axis == dim else 1 for axis in range(rank)]
            coordinates.append(torch.arange(size, device=table.device).reshape(shape))
    return coordinates, hits


def gather(
    operand: Operand, tensor: torch.Tensor, sizes: Sizes, indexes: Mapping[str, torch.Tensor]
) -> tuple[torch.Tensor, torch.Tensor]:
    """The rows that are picked, and which of them exist. The others hold anything."""
    table = _by_entry(operand, tensor, sizes)
    coordinates, hits = _locate(operand, table, len(sizes.dims), indexes)
    if table.numel() == 0:
        return tensor.new_zeros(torch.broadcast_tensors(*coordinates)[0].shape), hits
    rows = table[tuple(coordinates)]
    return rows if rows.dtype == tensor.dtype else rows.view(tensor.dtype), hits


def scatter(
    operand: Operand, tensor: torch.Tensor, sizes: Sizes, indexes: Mapping[str, torch.Tensor], rows: torch.Tensor
) -> None:
    table = _by_entry(operand, tensor, sizes)
    coordinates, hits = _locate(operand, table, len(sizes.dims), indexes)
    hits = hits.expand(rows.shape)
    table[tuple(each.expand(rows.shape)[hits] for each in coordinates)] = rows.view(table.dtype)[hits]
