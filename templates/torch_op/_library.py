"""The torch.library ops behind an exported op: a functional one, one that writes into tensors, and the backward."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.autograd import forward_ad

from ._description import Description, Operand
from ._runner import Runner
from ._shapes import Sizes, check_output, find_sizes, new_output, picked_sizes

NAMESPACE = "fntune"


@dataclass(frozen=True)
class Call:
    """What the arguments of a library op ask for."""

    direction: int  # 0 for forward, 1 for backward
    sizes: Sizes
    device: torch.device
    results: list[Operand | None]  # the outputs to make and return; None stands for an empty tensor
    overwritten: Sequence[str] = ()  # the arguments that are written into

    def operands(self, runner: Runner, arguments: Mapping[str, Any], made: Mapping[str, Any]) -> dict[str, Any]:
        """The value of each of the routine's operands; None for a gradient that is absent or not wanted."""
        return {
            operand.name: made.get(operand.name, arguments.get(operand.overwrites or operand.name))
            for operand in runner.routine.operands
        }


Planner = Callable[[Mapping[str, Any]], Call]


def _parameter(operand: Operand, alias: int | None = None) -> str:
    kind = "float" if operand.is_scalar else "Tensor" if alias is None else f"Tensor(a{alias}!)"
    return f"{kind}{'?' if operand.is_gradient or operand.is_written else ''} {operand.name}"


def by_parameter(overload: Any, values: Sequence[Any]) -> dict[str, Any]:
    return {parameter.name: value for parameter, value in zip(overload._schema.arguments, values, strict=True)}


def as_returned(overload: Any, results: Sequence[Any]) -> Any:
    returns = overload._schema.returns
    if len(returns) != 1:
        return tuple(results) or None
    return list(results) if isinstance(returns[0].type, torch.ListType) else results[0]


class Library:
    def __init__(self, description: Description) -> None:
        self.description = description
        self.inputs = [operand for operand in description.operands if not operand.is_written]
        self.outputs = [operand for operand in description.operands if operand.is_written]
        self.own_outputs = [output for output in self.outputs if not output.overwrites]
        self.picked_outputs = [output for output in self.outputs if output.picks]
        self.runners = [Runner(description, routine) for routine in description.passes]
        self.library = torch.library.Library(NAMESPACE, "FRAGMENT")
        written = [output.overwrites or output.name for output in self.outputs]
        parameters = [
            _parameter(operand, written.index(operand.name) if operand.name in written else None)
            for operand in self.inputs + self.own_outputs
        ]
        # A list would be simpler, but torch.compile takes none from an op that writes into its arguments.
        results = f"({', '.join(['Tensor'] * len(self.own_outputs))})"
        self.into = self._define("_into", parameters, results, self._plan_into)
        self.functional = self._define("", [_parameter(each) for each in self.inputs], "Tensor[]", self._plan_forward)
        of_backward = description.passes[1].operands if len(self.runners) > 1 else []
        self.backward_inputs = [operand for operand in of_backward if not operand.is_written]
        self.gradients = [operand for operand in of_backward if operand.is_written]
        if of_backward:
            parameters = ["SymInt[] _sizes", "SymInt[] _rows", "bool _has_rows", "bool[] _wanted", "Device _device"]
            parameters += [_parameter(operand) for operand in self.backward_inputs]
            self.backward = self._define("_backward", parameters, "Tensor[]", self._plan_backward)

    def _define(self, suffix: str, parameters: Sequence[str], result: str, plan: Planner) -> Any:
        # The digest keeps two formulas of one name apart.
        name = f"{self.description.name.lstrip('_')}_{self.description.digest}{suffix}"
        name = name if name[0].isalpha() else f"op_{name}"
        self.library.define(f"{name}({', '.join(parameters)}) -> {result}", tags=(torch.Tag.pt2_compliant_tag,))
        overload = getattr(getattr(torch.ops, NAMESPACE), name).default

        def fake(*values: Any) -> Any:
            # Inductor takes seconds to import, and always calls this before it lowers a graph.
            if "torch._inductor.lowering" in sys.modules:
                from ._inductor import register_lowering

                register_lowering(self, overload, plan)
            return self._carry_out(overload, plan, values, is_real=False)

        def real(*values: Any) -> Any:
            return self._carry_out(overload, plan, values, is_real=True)

        self.library.impl(name, real, "CompositeExplicitAutograd")
        torch.library.register_fake(f"{NAMESPACE}::{name}", fake, lib=self.library)
        return overload

    def _carry_out(self, overload: Any, plan: Planner, values: Sequence[Any], is_real: bool) -> Any:
        # PyTorch would drop the tangents without a word.
        if forward_ad._current_level >= 0:
            raise RuntimeError(f"{self.description.name} has no forward-mode derivative when it is called like this")
        arguments = by_parameter(overload, values)
        call = plan(arguments)
        made = {output.name: new_output(output, call.sizes, call.device) for output in call.results if output}
        if is_real:
            runner = self.runners[call.direction]
            runner.run(call.sizes, call.device, call.operands(runner, arguments, made))
            torch.autograd.graph.increment_version([arguments[name] for name in call.overwritten])
        results = [made[output.name] if output else torch.empty(0, device=call.device) for output in call.results]
        return as_returned(overload, results)

    def _require_picked_outputs(self, arguments: Mapping[str, Any]) -> None:
        for output in self.picked_outputs:
            if arguments.get(output.name) is None:
                raise ValueError(f"{self.description.name} writes only some rows of {output.name}, so pass it by name")

    def _plan_forward(self, arguments: Mapping[str, Any]) -> Call:
        self._require_picked_outputs(arguments)
        return Call(0, *find_sizes(self.description, arguments), list(self.outputs))

    def _plan_into(self, arguments: Mapping[str, Any]) -> Call:
        self._require_picked_outputs(arguments)
        sizes, device = find_sizes(self.description, arguments)
        with_picked = replace(sizes, picked=picked_sizes(self.description, self.outputs, arguments, sizes.rows))
        overwritten = []
        for output in self.outputs:
            name = output.overwrites or output.name
            if arguments[name] is not None:
                check_output(output, arguments[name], with_picked, device)
                overwritten.append(name)
        results = [None if output.name in overwritten else output for output in self.own_outputs]
        return Call(0, sizes, device, results, overwritten)

    def _plan_backward(self, arguments: Mapping[str, Any]) -> Call:
        sizes = Sizes(arguments["_sizes"], arguments["_rows"] if arguments["_has_rows"] else None)
        wanted = zip(self.gradients, arguments["_wanted"], strict=True)
        return Call(1, sizes, arguments["_device"], [gradient for gradient, is_wanted in wanted if is_wanted])
