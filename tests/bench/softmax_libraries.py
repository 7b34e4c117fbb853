"""Liger and Quack on a softmax, and on a cross-entropy with its gradient, as `libraries.py` has them on norms."""

import re

import torch

IGNORED_LABEL = -100
# What `cross_entropy_forward` of Liger 0.8.7 gives its kernel on an H100.
LIGER_WARPS = 32

_SOFTMAX = re.compile(r"y = \w+16\(softmax\(x\)\)")
_LOSS = re.compile(
    r"(t1 = tanh\(x / (?P<cap>[.\d]+)\)\n)?"
    r"(?P<hot>\w+) = index\(\w+\) == label\n(?P<counts>\w+) = label >= 0\n(?(cap)t4 = (?P=cap) \* t1\n)"
    r"loss = where\((?P=counts), logsumexp\((?P<logits>x|t4)\) - sum\(where\((?P=hot), (?P=logits), 0\)\), 0\)\n"
    r"slope = \w+16\(where\((?P=counts), \(?softmax\((?P=logits)\) - (?P=hot)(?(cap)\) \* \(1 - t1 \* t1\)), 0\)\)"
)


def is_softmax(trial):
    return bool(_SOFTMAX.fullmatch(trial.formula)) and not trial.point.is_backward


def loss_cap(trial):
    """None if it is no such loss, and 0 if it has no soft cap."""
    found = _LOSS.fullmatch(trial.formula)
    return float(found["cap"] or 0) if found and not trial.point.is_backward else None


def liger_softmax(_):
    from liger_kernel.ops import LigerSoftmaxFunction

    return lambda tensors: lambda: (LigerSoftmaxFunction.apply(tensors["x"]),)


def liger_loss(trial):
    """Its kernel alone, since its wrapper waits for the GPU to count the labels, and so cannot be captured."""
    import triton
    from liger_kernel.ops.cross_entropy import MAX_FUSED_SIZE, liger_cross_entropy_kernel

    cap = loss_cap(trial)

    def call_of(tensors):
        logits, label = tensors["x"].clone(), tensors["label"]
        rows, columns = logits.shape
        loss = torch.zeros(rows, device=logits.device)

        def call():
            liger_cross_entropy_kernel[(rows,)](
                X_ptr=logits,
                X_stride=columns,
                Y_ptr=label,
                Y_stride=1,
                loss_ptr=loss,
                loss_stride=1,
                n_cols=columns,
                n_non_ignore=rows,
                sum_non_ignore_weight=rows,
                ignore_index=IGNORED_LABEL,
                reduction="none",
                softcap=cap or None,
                HAS_SOFTCAPPING=cap > 0,
                HAS_GRADIENTS=True,
                BLOCK_SIZE=min(MAX_FUSED_SIZE, triton.next_power_of_2(columns)),
                num_warps=LIGER_WARPS,
                **dict.fromkeys(["weight_ptr", "z_loss_ptr", "token_accuracy_ptr", "predicted_tokens_ptr"]),
                **dict.fromkeys(["token_accuracy_stride", "predicted_tokens_stride"], 0),
                **dict.fromkeys(["weight_sum", "lse_square_scale", "label_smoothing"], 0.0),
                **dict.fromkeys(["RETURN_Z_LOSS", "RETURN_TOKEN_ACCURACY", "RETURN_PREDICTED_TOKENS"], False),
                HAS_WEIGHT=False,
            )
            return loss, logits

        call.overwrites_its_input = True
        return call

    return call_of


def quack_softmax(_):
    from quack.softmax import softmax_fwd

    return lambda tensors: lambda: (softmax_fwd(tensors["x"]),)


def quack_loss(_):
    from quack.cross_entropy import cross_entropy_fwd

    return lambda tensors: lambda: cross_entropy_fwd(tensors["x"], tensors["label"], return_dx=True)
