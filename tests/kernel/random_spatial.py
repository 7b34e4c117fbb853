"""Seeded random specs over any dimensions, and what PyTorch makes of them in fp64."""

import math
import random
from dataclasses import dataclass

from python.exported import torch

NAMES = ["N", "C", "T", "H", "W"]
SIZES = [1, 2, 3, 4, 5, 7, 8, 8, 12, 16, 16, 24, 32, 63, 64]
# Each is Python too. `x` and `r` are full, and `a`, `b` and `c` have random layouts. FIRST and LAST become dimensions.
FORMULAS = [
    ["y = silu(layer_norm(x, 0.125) * a + b)"],
    ["y = layer_norm(x + c, 0.125) * (1 + a) + b"],
    ["z = x * c + r", "y = gelu(rms_norm(z, 0.125) * a)"],
    ["y = x / max(sqrt(sum(x ** 2)), 1e-12) * sqrt(FIRST) * a"],
    ["z = mean(x)", "u = rsqrt(mean((x - z) ** 2) + 0.125)", "y = relu((x - z) * u * a + b)"],
    ["z = amax(x * a)", "y = x / (z + 1)"],
    ["e = exp(x - max(x))", "y = e / sum(e) * a"],
    ["z = sum(x * r) / LAST", "y = tanh(x * a) - min(r + b) + z"],
    ["y = rms_norm(layer_norm(x, 0.125) * a + r, 0.125) * b"],
    ["y = layer_norm(x + index(FIRST) / FIRST, 0.125) * (index(LAST) + 1) / LAST"],
    ["y = x * a + b"],
    ["z = mean(x * a + b)", "y = mean((x + r) ** 2)"],
]
INPUTS, OUTPUTS = "xrabc", "yzu"


def layout(names):
    return f"[{','.join(names)}]"


def mentions(formula, name):
    return name in "".join(letter if letter.isalnum() else " " for letter in " ".join(formula)).split()


@dataclass
class Draw:
    """`sizes` are in the order of the shape, and `layouts` has each input's entries."""

    sizes: dict
    over: list
    cut: str | None
    runs: int
    free: list
    dtype: str
    layouts: dict
    formula: list
    strides: dict

    @property
    def outputs(self):
        return [name for name in OUTPUTS if mentions(self.formula, name)]

    def shape_of(self, name):
        return [self.sizes.get(entry, 1) for entry in self.layouts[name]]

    def spec(self, name="spatial"):
        inputs = {input: {"shape": layout(entries)} for input, entries in self.layouts.items()}
        for input, strides in self.strides.items():
            inputs[input]["strides"] = strides
        return {
            "name": name,
            "shape": layout(self.sizes),
            "sizes": self.sizes,
            "dtype": self.dtype,
            "over": layout(f"{dim}/{self.runs}" if dim == self.cut else dim for dim in self.over),
            "free": layout(self.free),
            "inputs": inputs,
            "formula": self.formula,
            "outputs": dict.fromkeys(self.outputs, True),
            "backward": True,
        }


def random_strides(generator, shape):
    """Its dimensions in any order, with gaps."""
    strides, stride = [0] * len(shape), generator.choice([1, 1, 2])
    for entry in generator.sample(range(len(shape)), len(shape)):
        strides[entry] = stride
        stride = stride * shape[entry] + generator.choice([0, 0, 1, 16])
    return strides


def random_sizes(generator, most_elements):
    sizes = {name: generator.choice(SIZES) for name in generator.sample(NAMES, generator.choice([1, 2, 3, 4, 4, 4, 5]))}
    while math.prod(sizes.values()) > most_elements:
        name = generator.choice(list(sizes))
        sizes[name] = max(sizes[name] // 2, 1)
    name = generator.choice(list(sizes))
    sizes[name] *= generator.randint(1, most_elements // math.prod(sizes.values())) if generator.random() < 0.5 else 1
    return sizes


def random_draw(seed, most_elements):
    generator = random.Random(seed)
    sizes = random_sizes(generator, most_elements)
    dims = list(sizes)
    over = generator.sample(dims, generator.randint(1, len(dims)))
    cut = generator.choice([*over, None])
    runs = generator.choice([n for n in range(1, 65) if sizes[cut] % n == 0]) if cut else 1
    free = [dim for dim in over if dim != cut and generator.random() < 0.6]
    if over == dims[-1:] and runs == 1:  # Else it would be the ordinary row.
        cut, free = None, over
    first, last = generator.choice(dims), generator.choice(dims)
    formula = [line.replace("FIRST", first).replace("LAST", last) for line in FORMULAS[seed % len(FORMULAS)]]
    layouts = {}
    for name in INPUTS:
        entries = [dim if name in "xr" or generator.random() < 0.4 else "1" for dim in dims]
        if mentions(formula, name):
            layouts[name] = entries if generator.random() < 0.5 else [dim for dim in entries if dim != "1"] or ["1"]
    draw = Draw(sizes, over, cut, runs, free, generator.choice(["fp32", "fp32", "fp16"]), layouts, formula, {})
    draw.strides = {
        name: random_strides(generator, draw.shape_of(name)) for name in layouts if generator.random() < 0.3
    }
    return draw


class Meaning:
    """A draw's formula in PyTorch. Each dimension becomes two, its runs and what lies within one."""

    def __init__(self, draw):
        self.draw = draw
        self.reduced = [2 * number + 1 for number, dim in enumerate(draw.sizes) if dim in draw.over]

    def split(self, tensor, entries):
        shape = []
        for dim, size in self.draw.sizes.items():
            runs = self.draw.runs if dim == self.draw.cut else 1
            shape += [runs, size // runs] if dim in entries else [1, 1]
        return tensor.reshape(shape)

    @staticmethod
    def joined(tensor):
        return tensor.reshape([runs * size for runs, size in zip(tensor.shape[::2], tensor.shape[1::2], strict=True)])

    def functions(self, device):
        def reduction(function):
            return lambda value: function(value, self.reduced, keepdim=True)

        def index(dim):
            return self.split(torch.arange(dim, dtype=torch.float64, device=device), [dim.name])

        def rms_norm(value, eps):
            return value * (mean(value**2) + eps).rsqrt()

        mean, largest = reduction(torch.mean), reduction(torch.amax)
        return {name: getattr(torch.nn.functional, name) for name in ("silu", "gelu", "relu", "tanh")} | {
            "exp": torch.exp,
            "rsqrt": torch.rsqrt,
            "sqrt": lambda value: value**0.5,
            "sum": reduction(torch.sum),
            "mean": mean,
            "min": reduction(torch.amin),
            "max": lambda value, least=None: largest(value) if least is None else value.clamp(min=least),
            "amax": lambda value: largest(value.abs()),
            "rms_norm": rms_norm,
            "layer_norm": lambda value, eps: rms_norm(value - mean(value), eps),
            "index": index,
        }

    def results(self, inputs):
        """The outputs; random gradients for them; and then the inputs' gradients. Each is a dictionary by name."""
        leaves = {name: tensor.detach().double().requires_grad_() for name, tensor in inputs.items()}
        names = self.functions(inputs["x"].device) | {
            dim: Dimension(dim, size) for dim, size in self.draw.sizes.items()
        }
        names |= {name: self.split(leaf, self.draw.layouts[name]) for name, leaf in leaves.items()}
        exec("\n".join(self.draw.formula), names)
        outputs = {name: self.joined(names[name]) for name in self.draw.outputs}
        seeds = {f"grad_{name}": torch.randn_like(value).to(inputs["x"].dtype) for name, value in outputs.items()}
        gradients = torch.autograd.grad(
            list(outputs.values()), list(leaves.values()), [s.double() for s in seeds.values()]
        )
        return outputs, seeds, {f"grad_{name}": gradient for name, gradient in zip(leaves, gradients, strict=True)}


class Dimension(int):
    """Its size, which remembers its name for `index`."""

    def __new__(cls, name, size):
        dimension = super().__new__(cls, size)
        dimension.name = name
        return dimension
