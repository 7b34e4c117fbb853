"""The object that users call. Dynamo traces its `__call__`, so that holds plain Python only."""

import threading
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.compiler import is_dynamo_compiling

from ._autograd import Autograd
from ._description import Description, read_description
from ._direct import DirectCall
from ._formula import evaluate
from ._library import NAMESPACE, Library
from ._random import SEED, draw_seed
from ._shapes import find_sizes

# Before it, F.rms_norm took another default eps.
if torch.__version__ < "2.7.0.dev":
    raise ImportError(f"fntune needs PyTorch 2.7 or later, and this is {torch.__version__}")


class Op:
    """Call it with its inputs, by name or in order. It returns a tuple, and `out={"y": t}` writes into `t`.

    An output whose rows an index picks is passed by name too. Dropout's `seed` is drawn if it is left out.
    """

    def __init__(self, description: Description) -> None:
        self.library = library = Library(description)
        self.description = description
        self.name = self.__name__ = description.name
        self.spec = description.spec
        self.input_names = tuple(operand.name for operand in library.inputs)
        self.output_names = tuple(operand.name for operand in library.outputs)
        self.overload = library.functional
        self._into = library.into
        self._is_scalar = tuple(operand.is_scalar for operand in library.inputs)
        self._overwrites = {output.name: output.overwrites for output in library.outputs if output.overwrites}
        self._picked_names = tuple(output.name for output in library.picked_outputs)
        self._has_seed = any(node.op == "random" for node in description.passes[0].nodes)
        self._direct = DirectCall(library, Autograd(library))
        # The function and arguments that make it again when it is unpickled.
        self.recipe: tuple[Callable[..., Any], tuple[Any, ...]] = (_exported_op, ())

    def __repr__(self) -> str:
        return f"<fntune op {self.name}({', '.join(self.input_names)}) -> ({', '.join(self.output_names)})>"

    def __deepcopy__(self, memo: dict[int, Any]) -> "Op":
        return self

    def __reduce__(self) -> tuple[Callable[..., Any], tuple[Any, ...]]:
        return self.recipe

    def forget_launches(self) -> None:
        """Has later calls ask the runners for their kernels again."""
        self._direct.forget_launches()
        for runner in self.library.runners:
            runner.forget_launches()

    def __call__(
        self, /, *args: Any, out: Mapping[str, torch.Tensor] | None = None, **kwargs: Any
    ) -> tuple[torch.Tensor, ...]:
        if self._picked_names:
            out = {**{name: kwargs[name] for name in self._picked_names if name in kwargs}, **(out or {})}
            kwargs = {name: value for name, value in kwargs.items() if name not in self._picked_names}
        if self._has_seed and len(args) < len(self.input_names) and kwargs.get(SEED) is None:
            kwargs[SEED] = draw_seed(self._device_of([*args, *kwargs.values()]))
        if out is None and not is_dynamo_compiling():
            outputs = self._direct.call(args, kwargs)
            if outputs is not None:
                return outputs
        inputs = [*args, *[kwargs[name] for name in self.input_names[len(args) :] if name in kwargs]]
        if not len(inputs) == len(self.input_names) == len(args) + len(kwargs):
            raise TypeError(f"{self.name} takes {', '.join(self.input_names)}, but got {self._given(args, kwargs)}")
        inputs = [self._checked(i, value) for i, value in enumerate(inputs)]
        if out or self._overwrites or self._picked_names:
            return self._write_into(inputs, out or {})
        if not is_dynamo_compiling() and (torch._C._are_functorch_transforms_active() or _has_tangents()):
            return self._evaluate(inputs)
        return tuple(self.overload(*inputs))

    def _device_of(self, inputs: Sequence[Any]) -> torch.device:
        for value in inputs:
            if isinstance(value, torch.Tensor):
                return value.device
        raise TypeError(f"{self.name} takes {', '.join(self.input_names)}, but got no tensor")

    def _evaluate(self, inputs: Sequence[Any]) -> tuple[torch.Tensor, ...]:
        values = dict(zip(self.input_names, inputs, strict=True))
        forward = self.description.passes[0]
        by_name = {operand.name: operand for operand in forward.operands}
        outputs = [by_name[name] for name in self.output_names]
        results = evaluate(forward, *find_sizes(self.description, values), values, outputs)
        return tuple(
            each.detach() if output.is_statistic else each for output, each in zip(outputs, results, strict=True)
        )

    def check(self, function: Callable[..., Any]) -> None:
        """Compares the op with a function of the same inputs, forward and backward. It needs the fntune package."""
        from fntune.agreement import check_against

        check_against(self, function)

    def _given(self, args: tuple[Any, ...], kwargs: Mapping[str, Any]) -> str:
        return ", ".join([f"{len(args)} by position"] * bool(args) + list(kwargs)) or "nothing"

    def _checked(self, index: int, value: Any) -> Any:
        is_scalar = self._is_scalar[index]
        if not isinstance(value, (int, float) if is_scalar else torch.Tensor):
            wanted = "a Python number" if is_scalar else "a tensor"
            raise ValueError(f"{self.input_names[index]} must be {wanted}, not {type(value).__name__}")
        return float(value) if is_scalar else value

    def _write_into(self, inputs: Sequence[Any], out: Mapping[str, torch.Tensor]) -> tuple[torch.Tensor, ...]:
        from_inputs = {name: inputs[self.input_names.index(source)] for name, source in self._overwrites.items()}
        for name, tensor in out.items():
            if name not in self.output_names:
                raise ValueError(f"out has {name}, but the outputs are {', '.join(self.output_names)}")
            if from_inputs.get(name, tensor) is not tensor:
                raise ValueError(f"{name} overwrites {self._overwrites[name]}, so it cannot go elsewhere")
        tensors = [value for value in [*inputs, *out.values()] if isinstance(value, torch.Tensor)]
        if torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors):
            raise ValueError(f"{self.name} has no gradient when it writes into a tensor; call it under torch.no_grad()")
        own_names = [name for name in self.output_names if name not in from_inputs]
        made = self._into(*inputs, *[out.get(name) for name in own_names])
        made = [made] if len(own_names) == 1 else made
        outputs = {**{name: made[i] for i, name in enumerate(own_names)}, **out, **from_inputs}
        return tuple([outputs[name] for name in self.output_names])


def _has_tangents() -> bool:
    return forward_ad._current_level >= 0


def _exported_op() -> Op:
    return load(Path(__file__).parent)


def load(folder: Path) -> Op:
    """An op is registered once in a process, however many copies of its module are imported."""
    description = read_description(folder)
    shared = vars(getattr(torch.ops, NAMESPACE))
    loaded: dict[str, Op] = shared.setdefault("_loaded_by_digest", {})
    with shared.setdefault("_loading", threading.Lock()):
        if description.digest not in loaded:
            loaded[description.digest] = Op(description)
    return loaded[description.digest]
