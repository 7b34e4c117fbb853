"""Functions that rewrites put in a graph, and that a formula can say. Left unfused, they run as written here."""

import torch
from torch.nn.functional import cross_entropy, dropout, group_norm, instance_norm

_IGNORED = -1  # as a label


def rotate(x: torch.Tensor, width: int) -> torch.Tensor:
    """(-second half, first half) of each group of `width` columns."""
    groups = x.unflatten(-1, (-1, width))
    return torch.cat((-groups[..., width // 2 :], groups[..., : width // 2]), -1).flatten(-2)


def choose_columns(inside: torch.Tensor, outside: torch.Tensor, width: int, start: int, stop: int) -> torch.Tensor:
    """In each group of `width` columns, those from `start` up to `stop` are `inside`'s, and the rest `outside`'s."""
    inside, outside = inside.unflatten(-1, (-1, width)), outside.unflatten(-1, (-1, width))
    return torch.cat((outside[..., :start], inside[..., start:stop], outside[..., stop:]), -1).flatten(-2)


def repeat_along_row(table: torch.Tensor, times: int) -> torch.Tensor:
    return table.tile((times,))


def drop(x: torch.Tensor, share: float) -> torch.Tensor:
    return dropout(x, share)


def checked_indexes(indexes: torch.Tensor, table: torch.Tensor, counts_from_end: bool) -> torch.Tensor:
    """The numbers of the table's rows that they name, in int32.

    It is a look-up itself, so an index out of range fails as it would have, and on the device. Inductor makes it one
    small kernel, with no range in memory.
    """
    return _in_range(indexes, table.size(0), counts_from_end)


def _in_range(indexes: torch.Tensor, count: int, counts_from_end: bool) -> torch.Tensor:
    # Some versions of Inductor let even a gather count from the end.
    named = indexes if counts_from_end else indexes.masked_fill(indexes < 0, count)
    return torch.arange(count, dtype=torch.int32, device=indexes.device)[named]


def look_up(table: torch.Tensor, rows: torch.Tensor, repeats: int) -> torch.Tensor:
    """`rows` has a last size of 1. Each column comes `repeats` times."""
    return table[rows[..., 0]].repeat_interleave(repeats, -1)


def checked_labels(labels: torch.Tensor, classes: int, ignore_index: int) -> torch.Tensor:
    """In int32, and negative where they are ignored. Any other that is out of range fails, as in `checked_indexes`."""
    is_ignored = labels == ignore_index
    return _in_range(labels.masked_fill(is_ignored, 0), classes, counts_from_end=False).masked_fill(
        is_ignored, _IGNORED
    )


def cross_entropy_of_rows(logits: torch.Tensor, labels: torch.Tensor, smoothing: float) -> torch.Tensor:
    """Cross-entropy along the last dimension, in fp32. The labels and the result have a size of 1 there."""
    rows, flat = logits.float().reshape(-1, logits.size(-1)), labels.reshape(-1).long()
    return cross_entropy(rows, flat, ignore_index=_IGNORED, reduction="none", label_smoothing=smoothing).view_as(labels)


def normalize_groups(
    x: torch.Tensor, weight: torch.Tensor | None, bias: torch.Tensor | None, eps: float, groups: int
) -> torch.Tensor:
    """GroupNorm, with a weight and a bias that broadcast against `x`."""
    return group_norm(x, groups, _flat(weight), _flat(bias), eps)


def normalize_instances(
    x: torch.Tensor, weight: torch.Tensor | None, bias: torch.Tensor | None, eps: float
) -> torch.Tensor:
    """InstanceNorm, likewise."""
    return instance_norm(x, weight=_flat(weight), bias=_flat(bias), eps=eps)


def _flat(operand: torch.Tensor | None) -> torch.Tensor | None:
    return None if operand is None else operand.flatten()


def inverse(order: list[int]) -> list[int]:
    return [order.index(dim) for dim in range(len(order))]


def with_memory_order(value: torch.Tensor, order: list[int]) -> torch.Tensor:
    """A copy, whose dimensions lie in this order from outermost to innermost."""
    # Inductor checks the strides of a result that is a view in a way that can fail on sizes such as H - 2.
    if order == sorted(order):
        return value.clone(memory_format=torch.contiguous_format)
    return value.permute(order).clone(memory_format=torch.contiguous_format).permute(inverse(order))


def with_eager_order(value: torch.Tensor, order: list[int]) -> torch.Tensor:
    """The same, where a rewrite has changed strides that a user may rely on. Steps may read the original instead."""
    return with_memory_order(value, order)
