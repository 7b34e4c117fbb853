"""`replace`: swaps a model's norm modules for fused ones."""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import nn
from torch.autograd import forward_ad

from . import tuning
from .tracing.steps import DEFAULT_RMS_EPS, FLOATS

# Returns the module to put in its argument's place, or None to leave that one alone.
Maker = Callable[[Any], nn.Module | None]


class _Fused(nn.Module):
    """Runs a tuned op in place of the norm that follows it in a subclass's bases."""

    norm: str
    op: tuning.Op
    tuned_for: tuple[torch.device, torch.dtype, int]  # device, dtype, rows
    tuned_with: tuple[Any, ...]  # settings() as they were then

    def operands(self) -> dict[str, torch.Tensor]:
        return {name: value for name in ("weight", "bias") if (value := getattr(self, name, None)) is not None}

    def settings(self, row_shape: Sequence[int]) -> tuple[Any, ...]:
        norm: Any = self
        return *row_shape, norm.eps, *self.operands()

    def tune(self) -> None:
        device, dtype, rows = self.tuned_for
        norm: Any = self
        self.tuned_with = self.settings(norm.normalized_shape)
        flags = dict.fromkeys(self.operands(), True)
        eps = DEFAULT_RMS_EPS if norm.eps is None else norm.eps
        self.op = _norm_op(device, FLOATS[dtype], rows, norm.normalized_shape[0], self.norm, eps, **flags)

    def can_use_op(self, operands: Mapping[str, torch.Tensor]) -> bool:
        device, dtype, _ = self.tuned_for
        x = operands["x"]
        if isinstance(x, torch.fx.Proxy) or x.is_nested or self.settings(x.shape[-1:]) != self.tuned_with:
            return False
        # The op has no rule for these, and forward-mode differentiation would lose its tangents without a word.
        if torch._C._are_functorch_transforms_active() or forward_ad._current_level >= 0:
            return False
        as_tuned = all(tensor.device == device and tensor.dtype == dtype for tensor in operands.values())
        return as_tuned and not torch.is_autocast_enabled(device.type)

    def forward(self, input: torch.Tensor) -> torch.Tensor:
        operands = {"x": input, **self.operands()}
        output: torch.Tensor = self.op(**operands)[0] if self.can_use_op(operands) else super().forward(input)
        return output

    # An op cannot be pickled, so a copy looks its own up.
    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in super().__getstate__().items() if name != "op"}

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        self.tune()


class FusedLayerNorm(_Fused, nn.LayerNorm):
    norm = "layer"


class FusedRMSNorm(_Fused, nn.RMSNorm):
    norm = "rms"

    def forward(self, x: torch.Tensor) -> torch.Tensor:  # nn.RMSNorm's name for the argument
        return super().forward(x)


@functools.cache
def _norm_op(
    device: torch.device, dtype: str, rows: int, width: int, norm: str, eps: float, **flags: bool
) -> tuning.Op:
    spec = {"shape": "[M,D]", "sizes": {"M": rows, "D": width}, "dtype": dtype, "norm": norm, "eps": eps, **flags}
    return tuning.tune({"name": f"{norm}_norm_module", **spec, "backward": True}, device=device)


def _fuse_norm(kind: type[_Fused], model: nn.Module, rows: int, norm: nn.LayerNorm | nn.RMSNorm) -> nn.Module | None:
    # A norm with no weight is taken to run where the model's other parameters are.
    like = next(itertools.chain(norm.parameters(), model.parameters()), torch.empty(0))
    if len(norm.normalized_shape) != 1 or like.dtype not in FLOATS or like.device.type not in ("cuda", "cpu"):
        return None
    fused = kind.__new__(kind)
    fused.__setstate__({**vars(norm), "tuned_for": (like.device, like.dtype, rows)})
    return fused


def replace(model: nn.Module, makers: Mapping[type[nn.Module], Maker] | None = None, *, rows: int = 4096) -> list[str]:
    """Swaps each submodule whose exact type is in `makers` for what its maker returns, and lists their names.

    nn.LayerNorm and nn.RMSNorm need no entry; they are tuned for `rows` rows. A new module must hold the old one's
    parameters under the same keys. If one does not, this raises ValueError and leaves the model as it was.
    """
    makers = {
        nn.LayerNorm: functools.partial(_fuse_norm, FusedLayerNorm, model, rows),
        nn.RMSNorm: functools.partial(_fuse_norm, FusedRMSNorm, model, rows),
        **(makers or {}),
    }
    if type(model) in makers:
        raise ValueError(f"the model itself is a {type(model).__name__}; only submodules can be replaced")
    made: dict[nn.Module, nn.Module | None] = {}
    swaps: dict[str, nn.Module] = {}
    for name, module in model.named_modules(remove_duplicate=False):
        if type(module) not in makers or any(name.startswith(f"{outer}.") for outer in swaps):
            continue
        if module not in made:
            made[module] = makers[type(module)](module)
        if (new := made[module]) is not None:
            _check_state(name, module, new)
            new.training = module.training
            swaps[name] = new
    for name, new in swaps.items():
        parent, _, attribute = name.rpartition(".")
        setattr(model.get_submodule(parent), attribute, new)
    return list(swaps)


def _check_state(name: str, old: nn.Module, new: nn.Module) -> None:
    """Checkpoints depend on the keys, and an optimiser on the parameters' identity."""
    if not isinstance(new, nn.Module):
        raise TypeError(f"the replacement of {name} is a {type(new).__name__}, not a module")
    before, after = old.state_dict(keep_vars=True), new.state_dict(keep_vars=True)
    if before.keys() != after.keys():
        raise ValueError(f"the replacement of {name} has the state_dict keys {list(after)}, not {list(before)}")
    for key, tensor in before.items():
        if isinstance(tensor, torch.Tensor) and after[key] is not tensor:
            raise ValueError(f"the replacement of {name} must hold the old module's own '{key}', not a copy")
