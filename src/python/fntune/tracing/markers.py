"""Functions that rewrites put in a graph. A formula can say the first two; left unfused, all run as written here."""

import torch


def rotate(x: torch.Tensor, width: int) -> torch.Tensor:
    """(-second half, first half) of each group of `width` columns."""
    first, second = torch.unflatten(x, -1, (-1, width)).chunk(2, -1)
    return torch.cat((-second, first), -1).flatten(-2)


def repeat_along_row(table: torch.Tensor, times: int) -> torch.Tensor:
    return table.tile((times,))


def arranged(value: torch.Tensor, order: list[int]) -> torch.Tensor:
    """An operand, viewed to broadcast against a tensor that was permuted so."""
    if value.ndim <= 1:
        return value.reshape(1) if value.ndim == 0 else value
    return value if order == sorted(order) else value[(None,) * (len(order) - value.ndim)].permute(order)


def inverse(order: list[int]) -> list[int]:
    return [order.index(dim) for dim in range(len(order))]


def with_memory_order(value: torch.Tensor, order: list[int]) -> torch.Tensor:
    return value.permute(order).contiguous().permute(inverse(order))
