"""What the flags mean, written out from the contract in plain Python, one row at a time."""

import math
import operator
from typing import NamedTuple

from kernel.tensors import FORMATS, REAL_DTYPES, stored

DEFAULT_EPS = {"layer": 1e-5, "rms": 1e-6}
OUTPUT_ORDER = ["y", "updated", "y_scale", "y_sum", "mean", "rstd"]


class Row(NamedTuple):
    values: list
    dtype: str | None  # None for a plain number


def promoted(a, b):
    """As in PyTorch: a floating tensor decides, two that differ meet in fp32, and a number leaves the choice open."""
    real = {dtype for dtype in [a, b] if dtype in REAL_DTYPES}
    if len(real) == 1:
        return real.pop()
    return "fp32" if a or b else None


def combined(operation, a, b):
    return a if b is None else Row(list(map(operation, a.values, b.values)), promoted(a.dtype, b.dtype))


def rounded(dtype, row):
    """Like the reference, this keeps fp64 in place of fp32."""
    return Row(row.values if dtype == "fp32" else [stored(dtype, value) for value in row.values], dtype)


def plus_number(number, row):
    return row and Row([number + value for value in row.values], row.dtype)


def mean(values):
    return math.fsum(values) / len(values)


def quantised(quant, y, operands):
    values = combined(operator.mul, y, operands.get("smooth")).values
    scale_dtype, outputs = quant["scale_dtype"], {}
    if quant["per"] == "tensor":
        scales = operands["y_scale"].values
    else:
        width = len(values) if quant["per"] == "token" else quant["per"]
        peaks = [max(map(abs, values[first : first + width])) for first in range(0, len(values), width)]
        floor = 2**-14 if scale_dtype == "fp16" else 2**-40
        steps = [max(peak / FORMATS[quant["dtype"]].largest, floor) for peak in peaks]
        outputs["y_scale"] = rounded(scale_dtype, Row(steps, None))
        scales = [scale for scale in outputs["y_scale"].values for _ in range(width)]
    if quant["sum"]:
        outputs["y_sum"] = rounded(scale_dtype, Row([math.fsum(values)], None))
    return outputs | {"y": rounded(quant["dtype"], Row(list(map(operator.truediv, values, scales)), None))}


def stated_outputs(spec, operands):
    """One row of each output, in their order, from one row of each operand, spread over the columns."""
    roundings = ["updated"] if spec["round"] is None else spec["round"]
    outputs = {}

    def end_step(row):
        return rounded(row.dtype, row) if roundings == "all" and row.dtype in REAL_DTYPES else row

    def step(operation, a, b):
        return a if b is None else end_step(combined(operation, a, b))

    row = step(operator.mul, operands["x"], operands.get("x_scale"))
    row = step(operator.mul, row, operands.get("gate"))
    row = step(operator.add, row, operands.get("residual"))

    feeds_norm = "residual" in operands and spec["norm"] != "none"
    updated_dtype = (spec.get("updated") or spec.get("residual") or spec)["dtype"]
    if spec.get("updated", feeds_norm):
        outputs["updated"] = rounded(updated_dtype, row)
    if feeds_norm and "updated" in roundings:
        row = rounded(updated_dtype, row)

    if spec["norm"] != "none":
        centre = mean(row.values) if spec["norm"] == "layer" else 0
        eps = operands["eps"].values[0] if "eps" in operands else spec["eps"] or DEFAULT_EPS[spec["norm"]]
        rstd = 1 / math.sqrt(mean([(value - centre) ** 2 for value in row.values]) + eps)
        row = Row([(value - centre) * rstd for value in row.values], row.dtype)
        if spec["stats"]:
            outputs["rstd"] = Row([rstd], "fp32")
            outputs |= {"mean": Row([centre], "fp32")} if spec["norm"] == "layer" else {}
    if "normalized" in roundings:
        row = rounded(spec["dtype"], row)
    row = combined(operator.mul, row, plus_number(spec.get("weight_offset", 0), operands.get("weight")))
    row = end_step(combined(operator.add, row, operands.get("bias")))

    if "scale" in operands:
        row = step(operator.mul, row, end_step(plus_number(1, operands["scale"])))
    row = step(operator.add, row, operands.get("shift"))
    if "y" in roundings:
        row = rounded(spec["dtype"], row)

    if "quant" in spec:
        outputs |= quantised(spec["quant"], row, operands)
    else:
        outputs["y"] = rounded(spec.get("y", spec)["dtype"], row)
    return {name: outputs[name] for name in OUTPUT_ORDER if name in outputs}
