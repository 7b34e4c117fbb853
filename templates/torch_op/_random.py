"""Dropout's seed, and the random numbers that the kernels make from it."""

import math
from collections.abc import Sequence

import torch

SEED = "seed"

_ROUNDS = 7
_MULTIPLIERS = 0xD2511F53, 0xCD9E8D57
_KEY_STEPS = 0x9E3779B9, 0xBB67AE85
_WORD_BITS, _NUMBER_BITS = 32, 16
_NUMBERS_A_COUNTER = 8


def draw_seed(device: torch.device) -> torch.Tensor:
    """From the device's generator, which checkpointing rewinds and a replayed CUDA graph moves on."""
    return torch.randint(torch.iinfo(torch.int64).max, (1,), device=device)


def _split(value: torch.Tensor, bits: int) -> tuple[torch.Tensor, torch.Tensor]:
    """The lowest bits, and as many above them."""
    mask = (1 << bits) - 1
    return value & mask, value >> bits & mask


def random_numbers(seed: torch.Tensor, dropout: int, shape: Sequence[int]) -> torch.Tensor:
    """Philox 4x32, with each word in an int64, where a product keeps all its bits."""
    count = math.prod(shape)
    counters = torch.arange(-(-count // _NUMBERS_A_COUNTER), device=seed.device)
    words = [*_split(counters, _WORD_BITS), torch.full_like(counters, dropout), torch.zeros_like(counters)]
    key = _split(seed.reshape(()), _WORD_BITS)
    for turn in range(_ROUNDS):
        keys = [_split(word + turn * step, _WORD_BITS)[0] for word, step in zip(key, _KEY_STEPS, strict=True)]
        first_low, first_high = _split(words[0] * _MULTIPLIERS[0], _WORD_BITS)
        second_low, second_high = _split(words[2] * _MULTIPLIERS[1], _WORD_BITS)
        words = [second_high ^ words[1] ^ keys[0], second_low, first_high ^ words[3] ^ keys[1], first_low]
    numbers = torch.stack([half for word in words for half in _split(word, _NUMBER_BITS)], -1)
    return numbers.flatten()[:count].reshape(shape)
