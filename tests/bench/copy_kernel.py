"""The yardstick: a kernel that copies one 16-byte vector a thread."""

import functools

import torch
import triton
import triton.language as tl

THREADS = 128, 512
WORDS_A_THREAD = 4


@triton.jit
def _copy(source, target, words, BLOCK: tl.constexpr):
    index = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(target + index, tl.load(source + index, index < words), index < words)


def draw_copy(moved, device):
    """A source and a target, which share the bytes. Triton loads vectors only if their length is a multiple of 16."""
    words = 16 * triton.cdiv(moved, 2 * 4 * 16)
    return [torch.empty(words, dtype=torch.int32, device=device).random_(-(2**31), 2**31) for _ in range(2)]


def call_of_copy(source, target, threads):
    block = WORDS_A_THREAD * threads
    launch = _copy[(triton.cdiv(len(source), block),)]
    return functools.partial(launch, source, target, len(source), BLOCK=block, num_warps=threads // 32)
