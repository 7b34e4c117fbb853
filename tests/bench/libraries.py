"""Liger, cuDNN and Quack, on the formulas that they have one kernel for: a norm, perhaps after a residual add.
`softmax_libraries.py` has the others.

Each function takes a Trial, and returns one that makes a call from a set. Whatever a model could do to its weights
once, such as a cast or adding 1 to a scale, is done outside the call. So one batch's modulation counts as a weight.
"""

import math
import re
from dataclasses import dataclass

from bench.softmax_libraries import is_softmax, liger_loss, liger_softmax, loss_cap, quack_loss, quack_softmax

_PLAIN_NORM = re.compile(
    r"((?P<sum>\w+) = \w+\((?P<addend>\w+) \+ (?P<residual>\w+)\)\n)?"
    r"y = \w+16\((?P<kind>rms|layer)_norm\((?P<x>\w+), (?P<eps>[-.\de]+)\)"
    r" \* (?P<offset>\(1 \+ )?(?P<weight>\w+)(?(offset)\))( \+ (?P<bias>\w+))?\)"
)


class NoSuchOp(Exception):
    pass


@dataclass(frozen=True)
class Norm:
    """The operands' names, with None for those that it lacks."""

    is_layer: bool
    eps: float
    has_offset: bool
    x: str
    residual: str | None
    weight: str
    bias: str | None

    def take(self, tensors):
        """x, residual, weight and bias."""
        weight = tensors[self.weight].flatten()
        bias = tensors[self.bias].flatten() if self.bias else None
        return tensors[self.x], tensors.get(self.residual), 1 + weight if self.has_offset else weight, bias

    def gradients(self, trial, *gradients):
        """From the order of `take` to the trial's."""
        by_name = dict(zip((self.x, self.residual, self.weight, self.bias), gradients, strict=True))
        return [by_name[each.name] for each in trial.trained]


def plain_norm(trial):
    found = _PLAIN_NORM.fullmatch(trial.formula)
    if (
        not found
        or "over" in trial.point.spec
        or [each.name for each in trial.outputs] != ["y", *filter(None, [found["sum"]])]
    ):
        raise NoSuchOp
    affine = [each for each in trial.inputs if each.name in (found["weight"], found["bias"])]
    if any(math.prod(trial.shape(each)[:-1]) > 1 for each in affine) or found["sum"] not in (None, found["x"]):
        raise NoSuchOp
    # None of the three has a bias after RMSNorm, or a residual or no bias with LayerNorm, in all of its passes.
    is_layer = found["kind"] == "layer"
    if is_layer != bool(found["bias"]) or (is_layer and found["sum"]):
        raise NoSuchOp
    names = found["addend"] or found["x"], found["residual"], found["weight"], found["bias"]
    return Norm(is_layer, float(found["eps"]), bool(found["offset"]), *names)


def _through_autograd(trial, norm, function):
    """`function` takes what `Norm.take` gives, and returns a tuple."""

    def call_of(tensors):
        arguments = norm.take(tensors)
        if not trial.point.is_backward:
            return lambda: function(*arguments)
        return trial.call_of(lambda **inputs: function(*norm.take(inputs)), tensors)

    return call_of


def liger(trial):
    if is_softmax(trial):
        return liger_softmax(trial)
    if loss_cap(trial) is not None:
        return liger_loss(trial)
    norm = plain_norm(trial)
    from liger_kernel import ops
    from liger_kernel.ops.utils import calculate_settings

    try:
        calculate_settings(trial.shape(trial.outputs[0])[-1])
    except RuntimeError as too_wide:
        raise NoSuchOp from too_wide

    def apply(x, residual, weight, bias):
        if norm.is_layer:
            return (ops.LigerLayerNormFunction.apply(x, weight, bias, norm.eps),)
        settings = norm.eps, 0.0, "llama", False  # no offset, and not in place: that would overwrite grad_y
        if residual is None:
            return (ops.LigerRMSNormFunction.apply(x, weight, *settings),)
        return ops.LigerFusedAddRMSNormFunction.apply(x, residual, weight, *settings)

    return _through_autograd(trial, norm, apply)


def quack(trial):
    if is_softmax(trial):
        return quack_softmax(trial)
    if loss_cap(trial) == 0:
        return quack_loss(trial)
    norm = plain_norm(trial)
    from quack.rmsnorm import layernorm_bwd, layernorm_fwd, rmsnorm

    def apply_rms(x, residual, weight, _):
        outputs = rmsnorm(x, weight, residual=residual, eps=norm.eps, prenorm=residual is not None)
        return (outputs,) if residual is None else outputs

    def call_of_rms(tensors):
        x, residual, weight, _ = norm.take(tensors)
        if x.is_contiguous() or trial.point.is_backward:
            return _through_autograd(trial, norm, apply_rms)(tensors)
        by_head = weight.repeat(x.size(-2), 1)  # only with a weight for each head does it read a view uncopied
        return lambda: apply_rms(x, residual, by_head, None)

    def call_of_layer(tensors):
        x, _, weight, bias = norm.take(tensors)
        arguments = x.flatten(0, -2), weight.float(), bias.float(), norm.eps
        if not trial.point.is_backward:
            return lambda: (layernorm_fwd(*arguments),)
        _, rstd, mean = layernorm_fwd(*arguments, return_rstd=True, return_mean=True)

        def call():
            dx, dweight, dbias = layernorm_bwd(arguments[0], weight, tensors["grad_y"].flatten(0, -2), rstd, mean)
            return norm.gradients(trial, dx, None, dweight, dbias)

        return call

    return call_of_layer if norm.is_layer else call_of_rms
