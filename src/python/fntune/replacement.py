"""`replace`: has a model's norm modules run fused kernels."""

import itertools
import math
import warnings
from collections.abc import Callable, Mapping
from typing import Any

import torch
from torch import nn

from .family import Request, Search, family_of, provide
from .outcomes import Outcome, record
from .swapping import FusedLayerNorm, FusedRMSNorm, fuse_in_place, is_fused, wrapped_forwards
from .target import target_of
from .tracing.forward import NO_NORM, rehearse
from .tracing.nodes import Unfusable
from .tracing.surroundings import Surroundings

# The two classes are where saved models look for them.
__all__ = ["FusedLayerNorm", "FusedRMSNorm", "replace"]

# Returns the module to put in its argument's place, or None to leave that one alone.
Maker = Callable[[Any], nn.Module | None]

_BUILT_IN = (nn.LayerNorm, nn.RMSNorm)
# With how many dimensions of pixels each takes. GroupNorm takes any number.
_POOLED = {nn.GroupNorm: 2, nn.InstanceNorm1d: 1, nn.InstanceNorm2d: 2, nn.InstanceNorm3d: 3}
_NEVER_FUSED = (nn.LocalResponseNorm, nn.modules.batchnorm._BatchNorm)
_HOOKS = [name for name in vars(nn.Module()) if name.endswith("_hooks")]
_REHEARSED_ROWS = 2, 3  # sizes of 1 are traced as special cases
_REHEARSED_PIXELS = 5, 7, 11
_STAND_IN_WIDTH = 64  # for a norm that has no weight to tell its own


def replace(
    model: nn.Module,
    makers: Mapping[type[nn.Module], Maker] | None = None,
    *,
    rows: int = 4096,
    trace: bool = False,
) -> list[str]:
    """Fuses the model's LayerNorm and RMSNorm, tuned for `rows` rows, its GroupNorm and InstanceNorm. Lists them.

    With `trace`, so are the modules of other classes whose forward is one norm chain. Each submodule whose exact type
    is in `makers` is swapped for what its maker returns. That must hold the old one's parameters under the same keys;
    if it does not, this raises ValueError and leaves the model as it was. `fntune.report()` says what was left.
    """
    makers, search = makers or {}, Search.asked_for()
    if type(model) in (*makers, *_BUILT_IN, *_POOLED):
        raise ValueError(f"the model itself is a {type(model).__name__}; only submodules can be replaced")
    survey = _Survey(model, rows)
    chosen: dict[nn.Module, nn.Module | None] = {}  # what takes each module's place, which may be the module
    swaps: dict[str, nn.Module] = {}
    for name, module in model.named_modules(remove_duplicate=False):
        if any(".".join(name.split(".")[:end]) in swaps for end in range(1, name.count(".") + 1)):
            continue
        if module not in chosen:
            if type(module) in makers:
                chosen[module] = survey.make(name, module, makers[type(module)])
            else:
                chosen[module] = module if survey.can_fuse(name, module, trace) else None
        if (new := chosen[module]) is not None:
            swaps[name] = new

    provide([Request(family_of(spec, search), tuple(spec["sizes"].values()), gpu) for spec, gpu in survey.to_tune])
    for name, new in swaps.items():
        old = model.get_submodule(name)
        if type(old) in makers:
            new.training = old.training
            parent, _, attribute = name.rpartition(".")
            setattr(model.get_submodule(parent), attribute, new)
        elif old is new and not is_fused(old):
            fuse_in_place(old, name)
    record(*survey.outcomes)
    if trace and not swaps and survey.outcomes:
        warnings.warn("fntune.replace swapped nothing; print(fntune.report()) says why", stacklevel=2)
    return list(swaps)


class _Survey:
    """Decides on each module, and changes none."""

    def __init__(self, model: nn.Module, rows: int) -> None:
        self._model, self._rows = model, rows
        self._specs: dict[tuple[Any, ...], dict[str, Any] | str] = {}
        self.outcomes: list[Outcome] = []
        self.to_tune: list[tuple[dict[str, Any], Any]] = []

    def _leave(self, name: str, reason: str) -> None:
        self.outcomes.append(Outcome((name,), reason=reason, modules=(name,)))

    def make(self, name: str, old: nn.Module, maker: Maker) -> nn.Module | None:
        new = maker(old)
        if new is None:
            return None
        _check_state(name, old, new)
        if lost := _lost_with(old, new):
            self._leave(name, f"its replacement would lack {lost}")
            warnings.warn(f"fntune.replace leaves {name}, since its replacement would lack {lost}", stacklevel=3)
            return None
        return new

    def can_fuse(self, name: str, module: nn.Module, trace: bool) -> bool:
        is_built_in, is_leaf = type(module) in _BUILT_IN, not module._modules
        is_named_so = "norm" in type(module).__name__.lower()
        # Only the model's own classes are traced on the chance that they are norms.
        is_own = not type(module).__module__.startswith("torch.")
        may_be_one = trace and is_own and is_leaf and all(map(_is_vector, module.parameters()))
        if is_fused(module) or not (is_named_so or may_be_one):
            return False
        if isinstance(module, _NEVER_FUSED):
            found: dict[str, Any] | str = "it is not among the norms that are fused"
        elif getattr(module, "track_running_stats", False):
            found = "it has running statistics"
        elif not is_built_in and type(module) not in _POOLED and not trace:
            found = "it is of no class of PyTorch's own, and has no maker; try trace=True"
        elif not is_leaf:
            found = "it has modules of its own"
        elif "forward" in vars(module) and not wrapped_forwards(module):
            found = "its forward has been replaced"
        else:
            found = self._rehearse(module)
        if isinstance(found, str):
            if is_named_so:
                self._leave(name, found)
            return False
        self.outcomes.append(Outcome((name,), found, modules=(name,)))
        if is_built_in and (gpu := target_of(self._like(module).device)):
            self.to_tune.append((found, gpu))
        return True

    def _like(self, module: nn.Module) -> torch.Tensor:
        """A norm with no weight is taken to run as the model's other parameters do."""
        floats = (each for each in self._model.parameters() if each.is_floating_point())
        return next(itertools.chain(module.parameters(), module.buffers(), floats), torch.empty(0))

    def _rehearse(self, module: nn.Module) -> dict[str, Any] | str:
        """Its spec, or why it has none."""
        like, state = self._like(module), Surroundings(module, calls_forward=True).read(module)
        if not state or state[1] is None:
            return "its own tensors are of a subclass"
        key = type(module), state[1], like.dtype, like.device
        if key not in self._specs:
            self._specs[key] = self._first_spec(module, like)
        return self._specs[key]

    def _first_spec(self, module: nn.Module, like: torch.Tensor) -> dict[str, Any] | str:
        reasons = []
        for shape in _likely_shapes(module):
            try:
                spec = rehearse(module, like, shape)
            except Unfusable as error:
                if str(error) == NO_NORM:
                    return NO_NORM
                reasons.append(str(error))
                continue
            if "over" in spec:
                return spec
            first, others = next(iter(spec["sizes"])), math.prod(list(spec["sizes"].values())[1:-1])
            return spec | {"sizes": spec["sizes"] | {first: max(1, self._rows // others)}}
        return reasons[0]


def _is_vector(weight: torch.Tensor) -> bool:
    """Such as [D] or [C,1,1]. A lazy module's weight has no shape yet."""
    return not nn.parameter.is_lazy(weight) and sum(size != 1 for size in weight.shape) <= 1


def _likely_shapes(module: nn.Module) -> list[list[int]]:
    """Of its input. Its weight's size is that of a row, or else the number of channels."""
    own = next(itertools.chain(module.parameters(), module.buffers()), None)
    row = _STAND_IN_WIDTH if own is None or own.numel() == 1 else own.squeeze().shape
    is_pooled = isinstance(module, tuple(_POOLED))
    for name in ("num_channels", "num_features") if is_pooled else ("normalized_shape",):
        row = getattr(module, name, row)
    sizes, batch = [row] if isinstance(row, int) else list(row), _REHEARSED_ROWS[0]
    counts = [count for kind, count in _POOLED.items() if isinstance(module, kind)]
    images = [[batch, *sizes, *_REHEARSED_PIXELS[:count]] for count in counts or dict.fromkeys(_POOLED.values())]
    return images if counts else [[*_REHEARSED_ROWS, *sizes], *images]


def _lost_with(old: nn.Module, new: nn.Module) -> str | None:
    """What has been added to a module or its parts, and is not in the new one."""
    kept = set(new.modules())
    for part in old.modules():
        if part in kept:
            continue
        if any(getattr(part, name) and getattr(part, name) is not getattr(new, name) for name in _HOOKS):
            return "its hooks"
        if "forward" in vars(part):
            return "the wrapper around its forward"
    return None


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
