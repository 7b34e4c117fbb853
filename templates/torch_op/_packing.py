"""Codes that PyTorch cannot round to, and how they are packed: four bits, e8m0, and tiles of scales."""

import torch

COLUMNS_A_BYTE = 2  # of a 4-bit operand
_NIBBLE = 16
_E2M1_SIZES = [0, 0.5, 1, 1.5, 2, 3, 4, 6]  # by code; the sign is the next bit
_E8M0_BIAS, _E8M0_NAN = 127, 255
_TILE_ROWS, _TILE_GROUPS, _TILE_LINES = 128, 4, 32


def _e2m1_codes(value: torch.Tensor) -> torch.Tensor:
    """The codes are evenly spaced up to 2, from there to 4, and from there to 6."""
    value = value.double().nan_to_num(_E2M1_SIZES[-1])
    size = value.abs().clamp(max=_E2M1_SIZES[-1])
    code = torch.minimum(torch.minimum(2 * size, size + 2), size / 2 + 4).round()
    return code.long() + len(_E2M1_SIZES) * value.signbit()


def _e2m1_values(codes: torch.Tensor) -> torch.Tensor:
    sizes = torch.tensor(_E2M1_SIZES, dtype=torch.float32, device=codes.device)
    return torch.cat((sizes, -sizes))[codes.long()]


def round_to_e2m1(value: torch.Tensor) -> torch.Tensor:
    return _e2m1_values(_e2m1_codes(value))


def pack_e2m1(value: torch.Tensor) -> torch.Tensor:
    codes = _e2m1_codes(value)
    return (codes[..., 0::2] + _NIBBLE * codes[..., 1::2]).to(torch.uint8)


def unpack_e2m1(pairs: torch.Tensor) -> torch.Tensor:
    return _e2m1_values(torch.stack((pairs % _NIBBLE, pairs // _NIBBLE), -1).flatten(-2))


def to_e8m0(value: torch.Tensor) -> torch.Tensor:
    """Upwards, where a cast goes to the nearest."""
    fraction, exponent = torch.frexp(value.double().abs().clamp(2.0**-_E8M0_BIAS, 2.0**_E8M0_BIAS))
    codes = (exponent - (fraction == 0.5).int() + _E8M0_BIAS).masked_fill(value.isnan(), _E8M0_NAN)
    return codes.to(torch.uint8).view(torch.float8_e8m0fnu)


def _tile_counts(rows: int, groups: int) -> tuple[int, int]:
    return (rows + _TILE_ROWS - 1) // _TILE_ROWS, (groups + _TILE_GROUPS - 1) // _TILE_GROUPS


def tiled_bytes(rows: int, groups: int) -> int:
    down, across = _tile_counts(rows, groups)
    return down * across * _TILE_ROWS * _TILE_GROUPS


def to_tiles(matrix: torch.Tensor) -> torch.Tensor:
    rows, groups = matrix.shape
    down, across = _tile_counts(rows, groups)
    padding = 0, across * _TILE_GROUPS - groups, 0, down * _TILE_ROWS - rows
    padded = torch.nn.functional.pad(matrix.view(torch.uint8), padding)
    by_tile = padded.reshape(down, _TILE_ROWS // _TILE_LINES, _TILE_LINES, across, _TILE_GROUPS)
    return by_tile.transpose(1, 3).flatten().view(matrix.dtype)


def from_tiles(flat: torch.Tensor, rows: int, groups: int) -> torch.Tensor:
    down, across = _tile_counts(rows, groups)
    by_tile = flat.reshape(down, across, _TILE_LINES, _TILE_ROWS // _TILE_LINES, _TILE_GROUPS)
    return by_tile.transpose(1, 3).reshape(down * _TILE_ROWS, across * _TILE_GROUPS)[:rows, :groups]
