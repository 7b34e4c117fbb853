"""A formula as the PyTorch function that a person would write for it, for eager PyTorch and torch.compile.

It computes in the tensors' own dtypes, and hands a weight and a bias to F.rms_norm or F.layer_norm. Values that are one
a group make the rows they meet gain an axis, as a view into groups would, until an output or a norm flattens them.
"""

import ast
import operator

import torch
import torch.nn.functional as F

FLOATS = {"fp32": torch.float32, "fp16": torch.float16, "bf16": torch.bfloat16}
CODES = {"int8": torch.int8, "fp8_e4m3": torch.float8_e4m3fn, "fp8_e5m2": torch.float8_e5m2}
DTYPES = FLOATS | CODES
OPERATORS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Pow: "pow"}


def stored(value, dtype):
    if value.dtype == dtype or dtype.itemsize > 1:
        return value.to(dtype)
    if dtype.is_floating_point:
        return value.clamp(-torch.finfo(dtype).max, torch.finfo(dtype).max).to(dtype)
    return value.round().clamp(torch.iinfo(dtype).min, torch.iinfo(dtype).max).to(dtype)


def _vocabulary(rank, exact):
    def is_grouped(value):
        return isinstance(value, torch.Tensor) and value.dim() > rank

    def flat(value):
        return value.flatten(-2) if is_grouped(value) else value

    def grouped(value, width):
        return flat(value).unflatten(-1, (-1, width)) if width else flat(value)

    def grouped_as(value, other):
        if is_grouped(value) or not is_grouped(other) or not isinstance(value, torch.Tensor):
            return value
        return value.unsqueeze(-1) if value.size(-1) == 1 else value.unflatten(-1, (other.size(-2), -1))

    def binary(function):
        return lambda a, b: function(grouped_as(a, b), grouped_as(b, a))

    def norm(function):
        def apply(value, eps, *affine):
            # PyTorch's fused norms take tensors of one dtype.
            dtype = value.dtype if all(each.dtype == value.dtype for each in affine) else torch.float32
            value = flat(value).to(dtype)
            return function(value, value.shape[-1:], *[each.to(dtype) for each in affine], eps=eps)

        return apply

    def rotate_half(value):
        first, second = value.chunk(2, -1)
        return torch.cat((-second, first), -1)

    def rounding(dtype):
        return lambda value: stored(value, dtype).float() if exact else stored(value, dtype)

    return {
        **{f"_{name}": binary(getattr(operator, name)) for name in OPERATORS.values()},
        **{name: rounding(dtype) for name, dtype in DTYPES.items()},
        **{name: getattr(torch, name) for name in ("abs", "sqrt", "rsqrt", "exp", "tanh", "sigmoid", "relu", "clamp")},
        "_output": lambda value, name: flat(value) if exact else flat(stored(value, DTYPES[name])),
        "silu": F.silu,
        "gelu": F.gelu,
        "gelu_tanh": lambda value: F.gelu(value, approximate="tanh"),
        "max": binary(torch.clamp_min),
        "min": binary(torch.clamp_max),
        "sum": lambda value, width=0: grouped(value, width).sum(-1, keepdim=True),
        "mean": lambda value, width=0: grouped(value, width).mean(-1, keepdim=True),
        "amax": lambda value, width=0: grouped(value, width).abs().amax(-1, keepdim=True),
        "rms_norm": norm(F.rms_norm),
        "layer_norm": norm(F.layer_norm),
        "rotate_half": rotate_half,
        "rotate_pairs": lambda value: torch.stack((-value[..., 1::2], value[..., ::2]), -1).flatten(-2),
    }


class _Rewrite(ast.NodeTransformer):
    """Operators become calls, but for those that a norm takes in."""

    def __init__(self, vectors):
        self.vectors = vectors

    def visit_BinOp(self, node):
        self.generic_visit(node)
        match node:
            case ast.BinOp(ast.Call(ast.Name("rms_norm" | "layer_norm"), [_, _]), ast.Mult(), ast.Name(name)) | (
                ast.BinOp(ast.Call(ast.Name("layer_norm"), [_, _, _]), ast.Add(), ast.Name(name))
            ) if name in self.vectors:
                node.left.args.append(node.right)
                return node.left
        return ast.Call(ast.Name(f"_{OPERATORS[type(node.op)]}"), [node.left, node.right], [])


def natural_source(spec):
    """`spec` is as `fntune show --json` gives it. Layouts must line up from the right, as PyTorch broadcasts."""
    vector = f"[{spec['shape'].strip('[]').split(',')[-1]}]"
    rewrite = _Rewrite({name for name, operand in spec["inputs"].items() if operand["shape"] == vector})
    lines = [ast.unparse(rewrite.visit(ast.parse(line))) for line in spec["formula"]]
    outputs = [f"_output({name}, {output['dtype']!r})," for name, output in spec["outputs"].items()]
    return "\n    ".join([f"def _formula({', '.join(spec['inputs'])}):", *lines, f"return {' '.join(outputs)}"])


def natural_function(spec, exact=False):
    """Takes the inputs by name, and returns a tuple. With `exact`, fp32 inputs stay fp32 through every rounding."""
    namespace = {"__name__": __name__, **_vocabulary(spec["shape"].count(",") + 1, exact)}
    exec(natural_source(spec), namespace)
    return namespace["_formula"]
