"""A loss of logits as they are. Its kernel also gives their logsumexp, and the gradient is then left to Inductor.

Given that, the gradient is element-wise. In the same pass Inductor adds whatever else flows to the logits, as zeros do
when a model also returns them, and it may write over them. A kernel of its own could do neither.
"""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from . import markers
from .losses import is_loss_of_rows
from .nodes import COPIES, Inserter, example, name_of
from .region import Region
from .splice import call_before
from .steps import is_upcast

_RESULTS = range(3)  # of the op


class _KnownLosses(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, logits: Tensor, labels: Tensor, smoothing: float, losses: Tensor, *statistics: Tensor
    ) -> Tensor:
        ctx.save_for_backward(logits, labels, *statistics)
        ctx.smoothing = smoothing
        return losses.clone()

    @staticmethod
    def backward(ctx: Any, given: Tensor) -> tuple[Tensor | None, ...]:
        (logits, labels, peak, log_total), smoothing = ctx.saved_tensors, ctx.smoothing
        classes = logits.size(-1)
        is_label = torch.arange(classes, dtype=labels.dtype, device=labels.device) == labels
        wanted = torch.where(is_label, 1 - smoothing + smoothing / classes, smoothing / classes)
        gradient = torch.where(labels >= 0, given * ((logits.float() - peak - log_total).exp() - wanted), 0)
        return gradient.to(logits.dtype), None, None, None, None, None


# AOTAutograd caches a graph that calls an operator, but none that calls a function. It traces through this one.
_library = torch.library.Library("fntune", "FRAGMENT")
_library.define(
    "known_losses(Tensor logits, Tensor labels, float smoothing, Tensor losses, "
    "Tensor peak, Tensor log_total) -> Tensor"
)
_library.impl("known_losses", _KnownLosses.apply, "CompositeImplicitAutograd")


def is_plain_loss(region: Region) -> bool:
    """After any arithmetic, Inductor's logits could be rounded otherwise than those that the kernel added up."""
    *ahead, last = region.steps
    is_unchanged = all(is_upcast(step) or name_of(step) in COPIES for step in ahead)
    return is_loss_of_rows(last) and region.outputs == [last] and is_unchanged


def splice_plain_loss(region: Region, op: Callable[..., Any]) -> None:
    """`op` has no backward, and gives the losses and then the two parts of the logsumexp."""
    (loss,), (logits, labels) = region.outputs, region.inputs
    insert = Inserter(loss)
    call = call_before(loss, loss, region, op)
    call.update_arg(0, Inserter(loss, before=call)("detach", call.args[0]))
    call.meta["example_value"] = [example(loss).detach().permute(region.order).clone() for _ in _RESULTS]
    results = [
        insert("permute", insert(operator.getitem, call, index), markers.inverse(region.order)) for index in _RESULTS
    ]
    insert.finish(insert(torch.ops.fntune.known_losses.default, logits, labels, loss.args[2], *results))
