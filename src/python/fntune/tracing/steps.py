"""The table of PyTorch operations that a formula can express. Each rule has its operation's signature."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import free_symbols
from torch.fx.node import map_arg

from ..language import CODES, DTYPES, FLOATS
from .expression import Expression, Operand, apply, dropout, variable
from .nodes import (
    CASTS,
    COPIES,
    Unfusable,
    example,
    is_tensor,
    label_of,
    name_of,
    same_sizes,
    source_of,
    tensor_inputs,
)
from .over import LAST, POOLED_NORMS, Row, reduced_dims, row_of_pooled_norm, row_of_reduction

NORMS = {"layer_norm", "rms_norm", "normalize", "cross_entropy_of_rows"} | POOLED_NORMS
REDUCTIONS = {"mean", "sum", "amax", "amin", "logsumexp", "var", "std", "vector_norm"}
SOFTMAXES = {"softmax", "log_softmax"}
WITHIN_GROUPS = {"rotate", "choose_columns"}  # their groups' width is the first number among their arguments
ACROSS_COLUMNS = NORMS | REDUCTIONS | SOFTMAXES | WITHIN_GROUPS

# What F.rms_norm adds when it is given no eps: that of the type it computes in.
DEFAULT_RMS_EPS = torch.finfo(torch.float32).eps

# Past this, softplus is the identity to fp32's precision.
_SOFTPLUS_THRESHOLD = 20

ROW_LENGTH = variable("D")

_OBJECTIONS = "fntune_objections"
_FUNCTIONS = ["abs", "sqrt", "rsqrt", "exp", "exp2", "expm1", "log", "log2", "log1p", "sin", "cos", "tanh", "sigmoid"]
_FUNCTIONS += ["floor", "ceil", "trunc", "round", "sign", "neg", "detach"]
_COMPARISONS = {"lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!="}


def _require(condition: object, otherwise: str) -> None:
    if not condition:
        raise Unfusable(otherwise)


def _power(input: Expression, exponent: Operand) -> Expression:
    _require(not isinstance(exponent, Expression), "its exponent is not a constant")
    return apply("**", input, exponent)


def _divide(input: Operand, other: Operand, rounding_mode: str | None = None) -> Expression:
    _require(rounding_mode is None, "it has a rounding mode")
    return apply("/", input, other)


def _clamp(input: Expression, min: Operand | None = None, max: Operand | None = None) -> Expression:
    # With one bound, `where` keeps clamp's gradient at a tie, which max and min would halve.
    if min is not None and max is not None:
        return apply("clamp", input, min, max)
    comparison, bound = ("<", min) if max is None else (">", max)
    assert bound is not None
    return apply("where", apply(comparison, input, bound), bound, input)


def _activation(word: str, input: Expression, inplace: bool = False) -> Expression:
    _require(not inplace, "it works in place")
    return apply(word, input)


def _affine(normalized: Expression, shape: Sequence[int], weight: Operand | None, bias: Operand | None) -> Expression:
    _require(len(shape) == 1, "it normalises over more than the last dimension")
    return _scaled(normalized, weight, bias)


def _scaled(normalized: Expression, weight: Operand | None, bias: Operand | None) -> Expression:
    scaled = normalized if weight is None else apply("*", normalized, weight)
    return scaled if bias is None else apply("+", scaled, bias)


def _layer_norm(
    input: Expression,
    normalized_shape: Sequence[int],
    weight: Operand | None = None,
    bias: Operand | None = None,
    eps: float = 1e-5,
    cudnn_enable: bool = True,
) -> Expression:
    return _affine(apply("layer_norm", input, eps), normalized_shape, weight, bias)


def _rms_norm(
    input: Expression, normalized_shape: Sequence[int], weight: Operand | None = None, eps: float | None = None
) -> Expression:
    return _affine(apply("rms_norm", input, DEFAULT_RMS_EPS if eps is None else eps), normalized_shape, weight, None)


def _pooled_norm(
    input: Expression, weight: Operand | None, bias: Operand | None, eps: float, groups: int = 1
) -> Expression:
    return _scaled(apply("layer_norm", input, eps), weight, bias)


def _amax(input: Expression, dim: Any = None, keepdim: bool = False) -> Expression:
    return apply("amax", input.args[0]) if input.word == "abs" else apply("max", input)


def _softplus(input: Expression, beta: float = 1.0, threshold: float = _SOFTPLUS_THRESHOLD) -> Expression:
    scaled = apply("*", input, beta)
    smooth = apply("/", apply("softplus", scaled), beta)
    return smooth if threshold >= _SOFTPLUS_THRESHOLD else apply("where", apply(">", scaled, threshold), input, smooth)


def _softmax(
    word: str, input: Expression, dim: int, *options: Any, _stacklevel: int = 0, dtype: Any = None
) -> Expression:
    """Its spellings have the dtype in different places."""
    dtypes = [each for each in (*options, dtype) if isinstance(each, torch.dtype)]
    return apply(word, functools.reduce(rounded, dtypes, input))


def _cross_entropy(logits: Expression, labels: Expression, smoothing: float) -> Expression:
    wanted = apply("sum", apply("where", apply("==", apply("index", ROW_LENGTH), labels), logits, 0))
    if smoothing:
        wanted = apply("+", apply("*", wanted, 1 - smoothing), apply("*", apply("mean", logits), smoothing))
    return apply("where", apply(">=", labels, 0), apply("-", apply("logsumexp", logits), wanted), 0)


def _variance(
    input: Expression, dim: Any = None, unbiased: bool = True, keepdim: bool = False, *, correction: Any = None
) -> Expression:
    squares = apply("**", apply("-", input, apply("mean", input)), 2)
    lost = int(unbiased) if correction is None else correction
    return apply("/", apply("sum", squares), apply("-", ROW_LENGTH, lost)) if lost else apply("mean", squares)


def _deviation(input: Expression, *args: Any, **kwargs: Any) -> Expression:
    return _root(_variance(input, *args, **kwargs))


def _root(squares: Expression) -> Expression:
    """The square root that PyTorch's lengths and deviations take, whose gradient at 0 is 0."""
    is_zero = apply("==", squares, 0)
    return apply("where", is_zero, 0, apply("sqrt", apply("where", is_zero, 1, squares)))


def _length(input: Expression, order: Any) -> Expression:
    _require(order in (None, "fro", 1, 2), "it is neither the 1-norm nor the 2-norm")
    return apply("sum", apply("abs", input)) if order == 1 else _root(apply("sum", apply("**", input, 2)))


def _vector_norm(
    input: Expression, ord: Any = 2, dim: Any = None, keepdim: bool = False, *, p: Any = 2, dtype: Any = None
) -> Expression:
    return _length(input, p if ord == 2 else ord)


def _normalize(input: Expression, p: float = 2.0, dim: Any = 1, eps: float = 1e-12) -> Expression:
    return apply("/", input, _clamp(_length(input, p), min=eps))


def _choose_columns(inside: Expression, outside: Expression, width: int, start: int, stop: int) -> Expression:
    column = apply("index", variable("D"))
    # Multiplying is quicker, and exact for a power of two.
    groups = apply("*", column, 1 / width) if width.bit_count() == 1 else apply("/", column, width)
    place = apply("-", column, apply("*", apply("floor", groups), width))
    return apply("where", apply("<", place, stop) if start == 0 else apply(">=", place, start), inside, outside)


def _rotate(input: Expression, width: int) -> Expression:
    return apply("rotate_pairs", input) if width == 2 else apply("rotate_half", input, width)


def _unary(word: str, input: Expression) -> Expression:
    return apply(word, input)


def _binary(word: str, input: Operand, other: Operand) -> Expression:
    return apply(word, input, other)


_RULES: dict[str, Callable[..., Expression]] = {
    **{word: functools.partial(_unary, word) for word in _FUNCTIONS},
    **{name: functools.partial(_binary, word) for name, word in _COMPARISONS.items()},
    "add": lambda input, other, *, alpha=1: apply("+", input, apply("*", other, alpha)),
    "sub": lambda input, other, *, alpha=1: apply("-", input, apply("*", other, alpha)),
    "rsub": lambda input, other, alpha=1: apply("-", other, apply("*", input, alpha)),
    "addcmul": lambda input, tensor1, tensor2, *, value=1: apply(
        "+", input, apply("*", apply("*", tensor1, tensor2), value)
    ),
    "mul": functools.partial(_binary, "*"),
    "maximum": functools.partial(_binary, "max"),
    "minimum": functools.partial(_binary, "min"),
    "div": _divide,
    "pow": _power,
    "square": lambda input: apply("**", input, 2),
    "reciprocal": lambda input: apply("/", 1, input),
    "clamp": _clamp,
    "clamp_min": lambda input, min: _clamp(input, min=min),
    "clamp_max": lambda input, max: _clamp(input, max=max),
    "where": lambda condition, input, other: apply("where", condition, input, other),
    "masked_fill": lambda input, mask, value: apply("where", mask, value, input),
    "softplus": _softplus,
    "silu": functools.partial(_activation, "silu"),
    "relu": functools.partial(_activation, "relu"),
    "gelu": lambda input, approximate="none": apply("gelu" if approximate == "none" else "gelu_tanh", input),
    "mean": lambda input, dim=None, keepdim=False, *, dtype=None: apply("mean", input),
    "sum": lambda input, dim=None, keepdim=False, *, dtype=None: apply("sum", input),
    "amax": _amax,
    "amin": lambda input, dim=None, keepdim=False: apply("min", input),
    "logsumexp": lambda input, dim, keepdim=False: apply("logsumexp", input),
    **{word: functools.partial(_softmax, word) for word in SOFTMAXES},
    "cross_entropy_of_rows": _cross_entropy,
    "var": _variance,
    "std": _deviation,
    "vector_norm": _vector_norm,
    "normalize": _normalize,
    "layer_norm": _layer_norm,
    "rms_norm": _rms_norm,
    **dict.fromkeys(POOLED_NORMS, _pooled_norm),
    "drop": dropout,
    "rotate": _rotate,
    "choose_columns": _choose_columns,
    **dict.fromkeys(COPIES, lambda input, *args, **kwargs: input),
    "repeat_along_row": lambda table, times: table,  # the operand's layout does the repeating
    "look_up": lambda table, rows, repeats: table,  # and the picking
}

# What `detach` gives is a view, which no kernel could store. So it is a step only where a whole function is one kernel.
STEPS = (_RULES.keys() | CASTS) - {"detach"}


def rounded(value: Expression, dtype: torch.dtype) -> Expression:
    """The value as a tensor of this dtype holds it."""
    if dtype == torch.int8 and value.word != "int8":
        return apply("int8", _before_rounding(value) or apply("trunc", value))
    return value if DTYPES[dtype] in ("fp32", value.word) else apply(DTYPES[dtype], value)


def _before_rounding(value: Expression) -> Expression | None:
    """v of round(v). A clamp to whole numbers may come before or after the rounding."""
    if value.word == "clamp" and all(bound.value is not None and bound.value % 1 == 0 for bound in value.args[1:]):
        inner = value.args[0].argument_of("round")
        return inner and apply("clamp", inner, *value.args[1:])
    return value.argument_of("round")


def _width_symbols(step: Node, row: Row) -> set[Any]:
    """Those of the row's fixed sizes, in the tensors that a step comes from by steps alone."""
    waiting, seen = [step], {step}
    while waiting:
        sources = set(tensor_inputs(waiting.pop())) - seen
        seen |= sources
        waiting += [source for source in sources if name_of(source) in STEPS]
    shapes = [example(node).shape for node in seen]
    return set(free_symbols([shape[dim] for shape in shapes for dim in row.fixed_dims() if dim >= -len(shape)]))


def _constant(step: Node, number: Node, row: Row) -> Any:
    """Taking a symbolic number's value guards on it, and a new value then costs a new search.

    That is right for the width, and for eps, which Dynamo makes symbolic as it does any float attribute. It is wrong
    for a sequence length or for a factor on a schedule.
    """
    value = example(number)
    if not isinstance(value, torch.SymFloat | torch.SymInt) or value.node.hint is None:
        _require(isinstance(value, int | float | torch.Size), "one of its arguments depends on the data")
        return value
    shape = example(step).shape
    along_row = [shape[dim] for dim in row.dims if dim >= -len(shape)]
    may_be_eps = name_of(step) in NORMS or same_sizes(along_row, [1] * len(row.dims))
    varying = [symbol for symbol in free_symbols(value) if symbol.is_integer or not may_be_eps]
    is_fixed = not varying or (name_of(step) in NORMS and row == LAST) or _width_symbols(step, row).issuperset(varying)
    _require(is_fixed, "it uses a leading size, or another number that may change from call to call")
    return float(value) if isinstance(value, torch.SymFloat) else int(value)


def _check_tensors(node: Node, row: Row) -> None:
    name, sources = name_of(node), tensor_inputs(node)
    _require(name in _RULES or name in CASTS, "a formula has no such operation")
    _require(sources and all(map(is_tensor, [node, *sources])), "it does not work on plain tensors")
    result = example(node)
    _require(all(example(source).device == result.device for source in sources), "it spans two devices")
    allowed = {torch.bool} if name in _COMPARISONS else FLOATS | CODES if name in CASTS else FLOATS
    _require(result.dtype in allowed, f"its result is {result.dtype}")
    _require(name != "drop" or row == LAST, "it joins only a norm along the last dimension")
    if name in ACROSS_COLUMNS:
        _require(row_of(node), "it does not reduce the last dimension, the channels or a channel's pixels")
        _require(row_of(node) == row, "it works on other rows than the norm beside it")
        _require(result.ndim == example(sources[0]).ndim, "it needs keepdim=True")


def reduces_last_dimension(node: Node) -> bool:
    return reduced_dims(node) == LAST.dims


def row_of(node: Node) -> Row | None:
    """Of a norm or a reduction. None if a kernel has no such rows."""
    name = name_of(node)
    if not is_tensor(source_of(node)):
        return None
    if name in POOLED_NORMS:
        return row_of_pooled_norm(node)
    return row_of_reduction(node) if name in REDUCTIONS | SOFTMAXES | {"normalize", "var_mean", "std_mean"} else LAST


def translate(node: Node, value_of: Callable[[Node], Expression], row: Row) -> Expression:
    """One step, given the expressions of the tensors that it reads."""
    try:
        _check_tensors(node, row)
        if name_of(node) in CASTS:
            return rounded(value_of(source_of(node)), example(node).dtype)
        values: dict[Node, Any] = {source: value_of(source) for source in tensor_inputs(node)}
        args, kwargs = map_arg((node.args, node.kwargs), lambda arg: values.get(arg) or _constant(node, arg, row))
        if node.op == "call_method" and name_of(node) == "where" and len(args) > 1:
            args = (args[1], args[0], *args[2:])
        return _RULES[name_of(node)](*args, **kwargs)
    except TypeError as error:
        raise Unfusable(f"cannot express {label_of(node)} with these arguments") from error
    except Unfusable as error:
        raise Unfusable(f"cannot express {label_of(node)}: {error}") from None


def objection_to(node: Node, row: Row = LAST) -> str | None:
    """Why a node cannot be a step between stored floating-point tensors, if it cannot."""
    known: dict[Row, str | None] = node.meta.setdefault(_OBJECTIONS, {})
    if row not in known:
        known[row] = _find_objection(node, row)
    return known[row]


def forget_objections(node: Node) -> None:
    node.meta.pop(_OBJECTIONS, None)


def _find_objection(node: Node, row: Row) -> str | None:
    try:
        translate(node, lambda source: variable(source.name), row)
    except Unfusable as error:
        return str(error)
    storable = all(example(source).dtype in DTYPES for source in tensor_inputs(node)) and example(node).dtype in FLOATS
    return None if storable and name_of(node) in STEPS else f"{label_of(node)} is not floating-point arithmetic"


def is_upcast(node: Node) -> bool:
    """A cast that changes no value."""
    return name_of(node) in CASTS and objection_to(node) is None and example(node).dtype == torch.float32
