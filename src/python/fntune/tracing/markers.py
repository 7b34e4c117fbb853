"""Steps that rewrites put in a graph. A formula has a word for each; left unfused, they run as written here."""

import torch


def rotate(x: torch.Tensor, width: int) -> torch.Tensor:
    """(-second half, first half) of each group of `width` columns."""
    first, second = torch.unflatten(x, -1, (-1, width)).chunk(2, -1)
    return torch.cat((-second, first), -1).flatten(-2)


def repeat_along_row(table: torch.Tensor, times: int) -> torch.Tensor:
    return table.tile((times,))
