"""Norms and rotary embeddings, as libraries write them."""

from python.exported import torch


def rms(x, weight=None):
    wide = x.float()
    normalized = (wide * torch.rsqrt(wide.pow(2).mean(-1, keepdim=True) + 1e-6)).to(x.dtype)
    return normalized if weight is None else weight * normalized


def layer(x):
    return torch.nn.functional.layer_norm(x, x.shape[-1:])


def rotary_halves(x, cos, sin):
    half = x.shape[-1] // 2
    return x * cos + torch.cat((-x[..., half:], x[..., :half]), dim=-1) * sin


def rotary_pairs(x, cos, sin):
    real, imaginary = x.reshape(*x.shape[:-1], -1, 2).unbind(-1)
    return x * cos + torch.stack([-imaginary, real], dim=-1).flatten(-2) * sin


def rotary_assigned(x, cos, sin):
    even, odd = x.unflatten(-1, (-1, 2)).unbind(-1)
    cos, sin = cos[..., 0::2], sin[..., 1::2]
    out = torch.empty_like(x)
    out[..., 0::2] = even * cos - odd * sin
    out[..., 1::2] = even * sin + odd * cos
    return out


def rotary_products(x, cos, sin):
    left, right = x.chunk(2, -1)
    cos, sin = cos.chunk(2, -1)[0], sin.chunk(2, -1)[0]
    return torch.cat([left * cos - right * sin, right * cos + left * sin], -1)


def rotary_complex(x, turns):
    numbers = torch.view_as_complex(x.float().reshape(*x.shape[:-1], -1, 2))
    return torch.view_as_real(numbers * turns).flatten(-2).type_as(x)


ROTARY = rotary_halves, rotary_pairs, rotary_assigned, rotary_products
