"""Writes a region of a graph as a formula spec."""

import hashlib
import json
import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import torch
from torch.fx import Node

from ..family import entries_of, fixed_sizes
from ..language import DTYPES, FLOATS
from .expression import Expression, apply, count_uses, formula_lines, variable
from .losses import is_loss_of_rows
from .nodes import (
    CAST_EXPLICITLY,
    Unfusable,
    argument,
    arranged,
    equal,
    example,
    fixed_width,
    is_dense_in,
    label_of,
    name_of,
    size_now,
    source_of,
)
from .over import CHANNELS, LAST
from .region import Region
from .steps import ACROSS_COLUMNS, ROW_LENGTH, STEPS, rounded, translate

_LEADING_NAMES = {0: "", 1: "M", 2: "BT"}
_MANY_LEADING_NAMES = "BTHWUVS"
_SPATIAL_NAMES = {2: "NC", 3: "NCL", 4: "NCHW", 5: "NCTHW"}  # by rank
# Each call brings its own. Were it that of the examples, each length would be a new family.
_TIMED_TABLE_ROWS = 8192


def specify(
    region: Region,
    names: Mapping[Node, str],
    differentiable: Collection[Node],
    *,
    with_strides: bool,
    with_statistics: bool = False,
) -> dict[str, Any]:
    """`names` has one for each input. The spec lists the inputs and outputs in the region's order.

    `with_statistics` adds a pooled norm's `mean` and `rstd` after those, or what a loss's gradient needs, which a
    loss with a backward always has.

    Strides only say what to time, and they change with the leading sizes, so that each length would be a new family.
    """
    dims = _dimension_names(region)
    sizes = [size_now(region.shape[dim]) for dim in region.order]
    if 0 in sizes or _fixed_length(region) < 2:
        raise Unfusable("there are no rows, or they have fewer than two columns")

    values = _evaluate(region, names)
    outputs = {f"y{index or ''}": values[node] for index, node in enumerate(region.outputs)}
    declared = {name: {"dtype": _dtype_name(node)} for name, node in zip(outputs, region.outputs, strict=True)}
    statistics = _statistics(values.values()) if with_statistics and region.row.is_pooled else {}
    losses = list(filter(is_loss_of_rows, region.steps))
    if losses and (with_statistics or differentiable):
        statistics = _statistics_of_loss(values[source_of(losses[0])], bool(differentiable))
    outputs |= statistics
    declared |= {name: {"dtype": "fp32"} for name in statistics}
    used = count_uses(outputs.values())
    row = _row_keys(region)
    length = [f"D = {' * '.join(entries_of(row['over']))}"] if row and ROW_LENGTH in used else []
    dtypes = [example(node).dtype for node in region.inputs + region.outputs]
    picked = _picked_dimensions(region)
    inputs = {
        names[node]: _table(region, node, picked[node], names, with_strides)
        if node in picked
        else _operand(region, node, dims, with_strides)
        for node in region.inputs
    }
    spec: dict[str, Any] = {
        "shape": f"[{','.join(dims)}]",
        "sizes": dict(zip(dims, sizes, strict=True)) | dict.fromkeys(picked.values(), _TIMED_TABLE_ROWS),
        **row,
        "dtype": next((FLOATS[dtype] for dtype in dtypes if dtype in FLOATS), "fp32"),
        "inputs": inputs,
        "formula": length + formula_lines(outputs),
        "outputs": declared,
    }
    if differentiable:
        spec["backward"] = [names[node] for node in region.inputs if node in differentiable]
    return _named(spec)


def _dimension_names(region: Region) -> list[str]:
    """In the kernel's order."""
    rank = len(region.shape)
    if region.has_ordinary_row and 0 < rank <= len(_MANY_LEADING_NAMES) + 1:
        return [*_LEADING_NAMES.get(rank - 1, _MANY_LEADING_NAMES[: rank - 1]), "D"]
    if rank not in _SPATIAL_NAMES:
        raise Unfusable(f"a tensor has {rank} dimensions")
    return [_SPATIAL_NAMES[rank][dim] for dim in region.order]


def _fixed_length(region: Region) -> int:
    """A row's length. This guards on the sizes that a kernel is compiled for, which are all but the pixels'."""
    dims = [dim % len(region.shape) for dim in region.row.dims]
    is_free = [region.row.is_pooled and dim > CHANNELS for dim in dims]
    sizes = [
        size_now(region.shape[dim]) if free else int(region.shape[dim]) for dim, free in zip(dims, is_free, strict=True)
    ]
    return math.prod(sizes)


def _row_keys(region: Region) -> dict[str, str]:
    if region.has_ordinary_row:
        return {}
    names = [_SPATIAL_NAMES[len(region.shape)][dim] for dim in region.row.dims]
    over = [f"C/{region.row.groups}" if name == "C" and region.row.groups > 1 else name for name in names]
    free = [name for name in names if name != "C"]
    return {key: f"[{','.join(entries)}]" for key, entries in (("over", over), ("free", free)) if entries}


def _statistics(values: Iterable[Expression]) -> dict[str, Expression]:
    """Spelt as the program expands a norm, so that backward finds them. There are none unless it has one norm."""
    norms = [expression for expression in count_uses(values) if expression.word == "layer_norm"]
    if len(norms) != 1:
        return {}
    source, eps = norms[0].args
    mean = apply("mean", source)
    return {
        "mean": mean,
        "rstd": apply("rsqrt", apply("+", apply("mean", apply("**", apply("-", source, mean), 2)), eps)),
    }


def _statistics_of_loss(logits: Expression, has_backward: bool) -> dict[str, Expression]:
    if has_backward:
        # It reads a statistic whatever that costs, and knows one only by its name.
        return {"mean": apply("logsumexp", logits)}
    # Their sum, the logsumexp, would lose bits of the probabilities when the logits are far from 0, as GPT-2's are.
    peak = apply("max", logits)
    return {"peak": peak, "log_total": apply("log", apply("sum", apply("exp", apply("-", logits, peak))))}


def _named(spec: dict[str, Any]) -> dict[str, Any]:
    """Its family's winners are found by this name."""
    family = {key: value for key, value in spec.items() if key not in ("name", "backward")}
    family["sizes"] = fixed_sizes(spec) if "over" in spec else spec["sizes"]["D"]
    name = f"fused_{hashlib.sha256(json.dumps(family).encode()).hexdigest()[:12]}"
    return {"name": name} | spec | {"name": name}


def by_rows(spec: dict[str, Any]) -> dict[str, Any]:
    """As an [M,D] spec, which serves any rank, if each input is one row or is dense with all of them."""
    *leading, width = spec["sizes"].values()
    shapes = {spec["shape"]: "[M,D]", "[D]": "[D]"}
    if not leading or any(each["shape"] not in shapes or "strides" in each for each in spec["inputs"].values()):
        return spec
    inputs = {name: each | {"shape": shapes[each["shape"]]} for name, each in spec["inputs"].items()}
    return _named(spec | {"shape": "[M,D]", "sizes": {"M": math.prod(leading), "D": width}, "inputs": inputs})


def _dtype_name(node: Node) -> str:
    dtype = example(node).dtype
    if dtype == torch.bool and name_of(node) not in STEPS:
        return "uint8"
    if dtype not in DTYPES:
        raise Unfusable(f"{node.name} is {dtype}, which a kernel can neither load nor store")
    return DTYPES[dtype]


def _evaluate(region: Region, names: Mapping[Node, str]) -> dict[Node, Expression]:
    values = {node: variable(names[node]) for node in region.inputs}
    for step in region.steps:
        value = translate(step, values.__getitem__, region.row)
        if name_of(step) in ACROSS_COLUMNS and not _has_whole_rows(source_of(step), region):
            raise Unfusable(
                f"cannot express {label_of(step)}: it does not work on whole rows of {_fixed_length(region)}"
            )
        if name_of(step) == "drop" and not region.is_full(step):
            raise Unfusable("cannot express dropout: it works on an operand that is then broadcast")
        # Later steps go on from an output as it is stored, so backward can read it in place of the inputs.
        is_stored = step in region.outputs or step.meta.get(CAST_EXPLICITLY)
        values[step] = rounded(value, example(step).dtype) if is_stored and example(step).dtype in DTYPES else value
    return values


def _has_whole_rows(node: Node, region: Region) -> bool:
    return fixed_width(node) == int(region.shape[-1]) if region.row == LAST else region.is_full(node)


def _operand(region: Region, node: Node, dims: list[str], with_strides: bool) -> dict[str, Any]:
    value = arranged(example(node), example(node).ndim, region.order)
    layout = _layout(region, node, value, dims) if region.row == LAST else _spatial_layout(region, node, value, dims)
    return _declared(node, value, layout, with_strides)


def _declared(node: Node, value: torch.Tensor, layout: list[str], with_strides: bool) -> dict[str, Any]:
    operand: dict[str, Any] = {"shape": f"[{','.join(layout)}]", "dtype": _dtype_name(node)}
    if with_strides and not is_dense_in(value, range(value.ndim)):
        operand["strides"] = [size_now(stride) for stride in value.stride()]
    return operand


def _picked_dimensions(region: Region) -> dict[Node, str]:
    """For each table. Those whose indexes were checked together share one, so that they must stay equally long."""
    names: dict[Node, str] = {}
    picked = {}
    for table, step in region.tables.items():
        checked = argument(step, 1, "rows")
        while name_of(checked) != "checked_indexes":
            checked = source_of(checked)
        picked[table] = names.setdefault(checked, f"P{len(names) or ''}")
    return picked


def _table(region: Region, node: Node, dim: str, names: Mapping[Node, str], with_strides: bool) -> dict[str, Any]:
    step, value = region.tables[node], example(node)
    rows, repeats = argument(step, 1, "rows"), argument(step, 2, "repeats")
    columns = _columns(region, node) if repeats == 1 else f"D/{repeats}"
    return _declared(node, value, [f"{dim}={names[rows]}", columns], with_strides)


def _spatial_layout(region: Region, node: Node, value: torch.Tensor, dims: list[str]) -> list[str]:
    """A size of 1 is taken to broadcast, so that a single frame or pixel makes no new spec. The batch is not."""
    layout = []
    for place in range(-value.ndim, 0):
        size, dim = value.shape[place], region.order[place]
        if not equal(size, region.shape[dim]) and not equal(size, 1):
            raise Unfusable(f"cannot tell how {node.name} broadcasts")
        is_batch = dim == 0 and example(node).ndim == len(dims) and equal(size, region.shape[dim])
        layout.append(dims[place] if region.is_full(node) or is_batch or not equal(size, 1) else "1")
    return layout


def _layout(region: Region, node: Node, value: torch.Tensor, dims: list[str]) -> list[str]:
    full = [region.shape[dim] for dim in region.order]
    layout = []
    for dim in range(-value.ndim, -1):
        if not equal(value.shape[dim], full[dim]) and not equal(value.shape[dim], 1):
            raise Unfusable(f"cannot tell how {node.name} broadcasts")
        layout.append(dims[dim] if equal(value.shape[dim], full[dim]) else "1")
    return [*layout, _columns(region, node)]


def _columns(region: Region, node: Node) -> str:
    width = fixed_width(node)
    return "1" if width == 1 else "D" if equal(width, region.shape[region.order[-1]]) else f"D%{width}"
