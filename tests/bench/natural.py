"""A formula as the PyTorch function that a person would write for it, for eager PyTorch and torch.compile.

It computes in the tensors' own dtypes, and hands a weight and a bias to F.rms_norm, F.layer_norm or F.group_norm.
Values that are one a group make the rows they meet gain an axis, as a view into groups would, until an output or a norm
flattens them.
"""

import ast
import operator
import re

import torch
import torch.nn.functional as F

from bench import codes

OPERATORS = {ast.Add: "add", ast.Sub: "sub", ast.Mult: "mul", ast.Div: "truediv", ast.Pow: "pow"}
COMPARISONS = {ast.Eq: "eq", ast.NotEq: "ne", ast.Lt: "lt", ast.LtE: "le", ast.Gt: "gt", ast.GtE: "ge"}
SAME_IN_TORCH = "abs", "sqrt", "rsqrt", "exp", "tanh", "sigmoid", "relu", "clamp"


def entries(layout):
    return [entry for entry in layout.strip("[]").split(",") if entry]


def dim_of(entry):
    """`D` of `D/32` and of `D%64`."""
    return re.match(r"\w+", entry)[0]


def index_of(entry):
    """`slots` of `S=slots`, and empty for an entry that nothing picks."""
    return entry.partition("=")[2]


def _as_number(value):
    """PyTorch has no subtraction of truth values, and no arithmetic in fp8."""
    if not isinstance(value, torch.Tensor):
        return value
    if value.dtype == torch.bool:
        return value.to(torch.int8)
    return value.float() if value.is_floating_point() and value.itemsize == 1 else value


class _Rows:
    """The functions that must know what a row is."""

    def __init__(self, spec):
        dims = entries(spec["shape"])
        over = entries(spec["over"]) if "over" in spec else dims[-1:]
        self.rank = len(dims)
        self.axes = [dims.index(dim_of(entry)) - self.rank for entry in over]
        cut = next((entry for entry in over if "/" in entry), None)
        self.channels, self.groups = (dims.index(dim_of(cut)), int(cut.partition("/")[2])) if cut else (None, None)

    def is_grouped(self, value):
        return isinstance(value, torch.Tensor) and value.dim() > self.rank

    def flat(self, value):
        return value.flatten(-2) if self.is_grouped(value) else value

    def grouped_as(self, value, other):
        if self.is_grouped(value) or not self.is_grouped(other) or not isinstance(value, torch.Tensor):
            return value
        return value.unsqueeze(-1) if value.size(-1) == 1 else value.unflatten(-1, (other.size(-2), -1))

    def binary(self, function):
        return lambda a, b: function(self.grouped_as(_as_number(a), b), self.grouped_as(_as_number(b), a))

    def reduction(self, function):
        def apply(value, width=0):
            if width:
                return function(self.flat(value).unflatten(-1, (-1, width)), -1, keepdim=True)
            return function(self.flat(value), self.axes, keepdim=True)

        return apply

    def norm(self, function):
        def apply(value, eps, *affine):
            # PyTorch's fused norms take tensors of one dtype.
            dtype = value.dtype if all(each.dtype == value.dtype for each in affine) else torch.float32
            value, affine = self.flat(value).to(dtype), [each.to(dtype).flatten() for each in affine]
            if self.groups:
                channels_second = value.movedim(self.channels, 1)
                return F.group_norm(channels_second, self.groups, *affine, eps=eps).movedim(1, self.channels)
            return function(value, value.shape[-1:], *affine, eps=eps)

        return apply


def _rotate_half(value):
    first, second = value.chunk(2, -1)
    return torch.cat((-second, first), -1)


def _vocabulary(spec, exact):
    rows = _Rows(spec)

    def rounding(dtype):
        return lambda value: codes.stored(value, dtype).float() if exact else codes.stored(value, dtype)

    def output(value, dtype, is_tiled):
        value = rows.flat(value)
        if exact:
            return value
        store = {"fp4_e2m1": codes.in_pairs, "e8m0": codes.e8m0_of}.get(dtype)
        value = store(value) if store else codes.stored(value, codes.DTYPES[dtype])
        return codes.in_tiles(value) if is_tiled else value.contiguous()

    return {
        **{f"_{name}": rows.binary(getattr(operator, name)) for name in [*OPERATORS.values(), *COMPARISONS.values()]},
        **{name: rounding(dtype) for name, dtype in codes.DTYPES.items()},
        **{name: getattr(torch, name) for name in SAME_IN_TORCH},
        "_output": output,
        "_arange": torch.arange,
        "e8m0": codes.next_power_of_two,
        "fp4_e2m1": lambda value: codes.e2m1_values(codes.e2m1_codes(value)) if exact else codes.e2m1_codes(value),
        "silu": F.silu,
        "gelu": F.gelu,
        "gelu_tanh": lambda value: F.gelu(value, approximate="tanh"),
        "dropout": lambda value, p: value / (1 - p) if exact else F.dropout(value, p),
        "where": torch.where,
        "max": rows.binary(torch.clamp_min),
        "min": rows.binary(torch.clamp_max),
        "sum": rows.reduction(torch.sum),
        "mean": rows.reduction(torch.mean),
        "amax": lambda value, width=0: rows.reduction(torch.amax)(value.abs(), width),
        "logsumexp": rows.reduction(torch.logsumexp),
        "softmax": lambda value: value.softmax(-1),
        "rms_norm": rows.norm(F.rms_norm),
        "layer_norm": rows.norm(F.layer_norm),
        "rotate_half": _rotate_half,
        "rotate_pairs": lambda value: torch.stack((-value[..., 1::2], value[..., ::2]), -1).flatten(-2),
    }


class _Rewrite(ast.NodeTransformer):
    """Operators become calls, but for those that a norm takes in. Sizes are those of the input `lead`."""

    def __init__(self, vectors, dims, lead):
        self.vectors, self.dims, self.lead = vectors, dims, lead

    def visit_BinOp(self, node):
        self.generic_visit(node)
        match node:
            case ast.BinOp(ast.Call(ast.Name("rms_norm" | "layer_norm"), [_, _]), ast.Mult(), ast.Name(name)) | (
                ast.BinOp(ast.Call(ast.Name("layer_norm"), [_, _, _]), ast.Add(), ast.Name(name))
            ) if name in self.vectors:
                node.left.args.append(node.right)
                return node.left
        return ast.Call(ast.Name(f"_{OPERATORS[type(node.op)]}"), [node.left, node.right], [])

    def visit_Compare(self, node):
        self.generic_visit(node)
        return ast.Call(ast.Name(f"_{COMPARISONS[type(node.ops[0])]}"), [node.left, *node.comparators], [])

    def visit_Call(self, node):
        match node:
            case ast.Call(ast.Name("index"), [ast.Name(dim)]):
                positions = f"_arange({self._size(dim)}, device={self.lead}.device)"
                return ast.parse(positions + _lining_up([dim], self.dims), mode="eval").body
            case ast.Call(ast.Name("sqrt"), [ast.Name(dim)]) if dim in self.dims:
                return ast.parse(f"{self._size(dim)} ** 0.5", mode="eval").body
        return self.generic_visit(node)

    def _size(self, dim):
        return f"{self.lead}.size({self.dims.index(dim)})"


def _lining_up(own, dims):
    """The subscript, if any, after which a tensor with these of the dimensions broadcasts as its layout says."""
    if "1" in own or own == dims[len(dims) - len(own) :]:
        return ""
    return f"[{', '.join(':' if dim in own else 'None' for dim in dims)}]"


def _loads(spec):
    """Statements that look up, repeat and line up the inputs. Those that pick are left as they are."""
    dims, inputs = entries(spec["shape"]), spec["inputs"]
    layouts = {name: entries(each.get("shape", "")) for name, each in (inputs | spec["outputs"]).items()}
    indexes = {index_of(entry) for layout in layouts.values() for entry in layout}
    for name in (name for name in inputs if name not in indexes and layouts[name]):
        layout, value = layouts[name], name
        if index := index_of(layout[0]):
            layout, value = layouts[index] + layout[1:], f"{value}[{index}]"
        if period := layout[-1].partition("%")[2]:
            value += f".tile({spec['sizes'][dims[-1]] // int(period)})"
        value += _lining_up([dim_of(entry) for entry in layout], dims)
        if value != name:
            yield f"{name} = {value}"


def natural_source(spec):
    """`spec` is as `fntune show --json` gives it. An index must pick the first entry of a layout, undivided."""
    dims, inputs, outputs = entries(spec["shape"]), spec["inputs"], spec["outputs"]
    channels = _Rows(spec).channels
    vectors = {name for name, each in inputs.items() if entries(each["shape"]) == [dims[channels or -1]]}
    lead = next(name for name, each in inputs.items() if each["shape"] == spec["shape"])
    picks = {name: index_of(entries(each["shape"])[0]) for name, each in outputs.items() if "shape" in each}
    formula = [ast.unparse(_Rewrite(vectors, dims, lead).visit(ast.parse(line))) for line in spec["formula"]]
    lines = [f"def _formula({', '.join([*inputs, *picks])}):", *(f"_{name} = {name}" for name in picks)]
    lines += [*_loads(spec), *formula]
    lines += [f"{name} = _output({name}, {each['dtype']!r}, {'tiles' in each})" for name, each in outputs.items()]
    lines += [f"{name} = _{name}.index_copy_(0, {index}, {name})" for name, index in picks.items()]
    return "\n    ".join([*lines, f"return {', '.join(outputs)},"])


def natural_function(spec, exact=False):
    """Takes the inputs and the picked outputs by name, and returns a tuple.

    With `exact`, fp32 inputs stay fp32 through every rounding, nothing is packed or tiled, and dropout drops nothing.
    """
    namespace = {"__name__": __name__, **_vocabulary(spec, exact)}
    exec(natural_source(spec), namespace)
    return namespace["_formula"]
