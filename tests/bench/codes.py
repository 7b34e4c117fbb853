"""Storing values as a person would in PyTorch, in operations that Inductor can fuse, and reading them back."""

import itertools

import torch
import torch.nn.functional as F

DTYPES = {
    "fp32": torch.float32,
    "fp16": torch.float16,
    "bf16": torch.bfloat16,
    "int8": torch.int8,
    "fp8_e4m3": torch.float8_e4m3fn,
    "fp8_e5m2": torch.float8_e5m2,
}
E2M1_SIZES = 0, 0.5, 1, 1.5, 2, 3, 4, 6  # by code; the next bit is the sign
NIBBLE = 16
FP32_FRACTION_BITS = 23
TILE_ROWS, TILE_GROUPS, TILE_LINES = 128, 4, 32


def stored(value, dtype):
    if value.dtype == dtype or dtype.itemsize > 1:
        return value.to(dtype)
    if dtype.is_floating_point:
        return value.clamp(-torch.finfo(dtype).max, torch.finfo(dtype).max).to(dtype)
    return value.round().clamp(torch.iinfo(dtype).min, torch.iinfo(dtype).max).to(dtype)


def next_power_of_two(value):
    """In fp32, which unlike e8m0 has arithmetic."""
    fraction = (1 << FP32_FRACTION_BITS) - 1
    return ((value.float().view(torch.int32) + fraction) & ~fraction).view(torch.float32)


def e8m0_of(power):
    return (power.view(torch.int32) >> FP32_FRACTION_BITS).to(torch.uint8).view(torch.float8_e8m0fnu)


def e2m1_codes(value):
    """One in each byte. A tie goes to the even code."""
    size, codes = value.abs(), (value < 0).to(torch.uint8) * len(E2M1_SIZES)
    for code, (below, above) in enumerate(itertools.pairwise(E2M1_SIZES)):
        middle = (below + above) / 2
        codes = codes + (size >= middle if code % 2 else size > middle)
    return codes


def e2m1_values(codes):
    sizes = torch.tensor(E2M1_SIZES, device=codes.device)
    return torch.cat((sizes, -sizes))[codes.int()]


def in_pairs(codes):
    return codes[..., ::2] + NIBBLE * codes[..., 1::2]


def from_pairs(pairs):
    return torch.stack((pairs % NIBBLE, pairs // NIBBLE), -1).flatten(-2)


def in_tiles(scales):
    matrix = scales.view(torch.uint8).flatten(0, -2)
    matrix = F.pad(matrix, (0, -matrix.size(1) % TILE_GROUPS, 0, -matrix.size(0) % TILE_ROWS))
    by_tile = matrix.view(-1, TILE_ROWS // TILE_LINES, TILE_LINES, matrix.size(1) // TILE_GROUPS, TILE_GROUPS)
    return by_tile.transpose(1, 3).flatten().view(scales.dtype)


def from_tiles(flat, shape):
    rows, groups = shape.numel() // shape[-1], shape[-1]
    across = -(-groups // TILE_GROUPS)
    by_tile = flat.view(-1, across, TILE_LINES, TILE_ROWS // TILE_LINES, TILE_GROUPS)
    return by_tile.transpose(1, 3).reshape(-1, across * TILE_GROUPS)[:rows, :groups].reshape(shape)
