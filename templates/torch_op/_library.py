"""The torch.library ops behind an exported op: a functional one, one that writes into tensors, and the backward."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch.autograd import forward_ad

from ._description import Description, Operand
from ._runner import Runner
from ._shapes import Sizes, check_output, entry_sizes, find_sizes, given_sizes, new_output

NAMESPACE = "fntune"


def _parameter(operand: Operand, alias: int | None = None) -> str:
    kind = "float" if operand.is_scalar else "Tensor" if alias is None else f"Tensor(a{alias}!)"
    return f"{kind}{'?' if operand.is_gradient or operand.is_written else ''} {operand.name}"


def _by_name(operands: Sequence[Operand], values: Sequence[Any]) -> dict[str, Any]:
    return {operand.name: value for operand, value in zip(operands, values, strict=True)}


class Library:
    """Each implementation serves as its own fake rule, by leaving out the run."""

    def __init__(self, description: Description) -> None:
        self.description = description
        self.inputs = [operand for operand in description.operands if not operand.is_written]
        self.outputs = [operand for operand in description.operands if operand.is_written]
        self.own_outputs = [output for output in self.outputs if not output.overwrites]
        self.runners = [Runner(description, routine) for routine in description.passes]
        self.library = torch.library.Library(NAMESPACE, "FRAGMENT")
        written = [output.overwrites or output.name for output in self.outputs]
        parameters = [
            _parameter(operand, written.index(operand.name) if operand.name in written else None)
            for operand in self.inputs + self.own_outputs
        ]
        results = f"({', '.join(['Tensor'] * len(self.own_outputs))})"
        self.into = self._define("_into", parameters, results, self._into)
        self.functional = self._define("", [_parameter(each) for each in self.inputs], "Tensor[]", self._functional)
        if len(self.runners) > 1:
            self._define_backward()
        torch.library.register_autograd(self.functional, self._gradients, setup_context=self._save, lib=self.library)

    def _define(self, suffix: str, parameters: Sequence[str], result: str, function: Callable[..., Any]) -> Any:
        # The digest keeps two formulas of one name apart.
        name = f"{self.description.name.lstrip('_')}_{self.description.digest}{suffix}"
        name = name if name[0].isalpha() else f"op_{name}"
        self.library.define(f"{name}({', '.join(parameters)}) -> {result}", tags=(torch.Tag.pt2_compliant_tag,))
        self.library.impl(name, functools.partial(function, True), "CompositeExplicitAutograd")
        torch.library.register_fake(f"{NAMESPACE}::{name}", functools.partial(function, False), lib=self.library)
        return getattr(getattr(torch.ops, NAMESPACE), name).default

    def _refuse_forward_mode(self) -> None:
        """PyTorch would drop the tangents without a word."""
        if forward_ad._current_level >= 0:
            raise RuntimeError(f"{self.description.name} has no forward-mode derivative")

    def _refuse_second_derivative(self, ctx: Any, given: Any) -> None:
        """With no rule, PyTorch would warn and take it for zero."""
        raise RuntimeError(f"{self.description.name} has no second derivative")

    def _functional(self, real: bool, *inputs: Any) -> list[torch.Tensor]:
        self._refuse_forward_mode()
        values = _by_name(self.inputs, inputs)
        sizes, device = find_sizes(self.description, values)
        outputs = [new_output(output, sizes, device) for output in self.outputs]
        if real:
            self.runners[0].run(sizes, device, values | _by_name(self.outputs, outputs))
        return outputs

    def _into(self, real: bool, *arguments: Any) -> torch.Tensor | tuple[torch.Tensor, ...] | None:
        """Returns the outputs that it was not given, and an empty tensor for each that it was.

        A list would be simpler, but torch.compile takes none from an op that writes into its arguments.
        """
        self._refuse_forward_mode()
        values = _by_name(self.inputs + self.own_outputs, arguments)
        sizes, device = find_sizes(self.description, values)
        given = {output.name: values[output.overwrites or output.name] for output in self.outputs}
        for output in self.outputs:
            tensor = given[output.name]
            if tensor is not None:
                check_output(output, tensor, sizes, device)
            values[output.name] = new_output(output, sizes, device) if tensor is None else tensor
        if real:
            self.runners[0].run(sizes, device, values)
            torch.autograd.graph.increment_version([tensor for tensor in given.values() if tensor is not None])
        results = tuple(
            values[output.name] if given[output.name] is None else torch.empty(0, device=device)
            for output in self.own_outputs
        )
        return results[0] if len(results) == 1 else results or None

    def _define_backward(self) -> None:
        operands = self.description.passes[1].operands
        self.backward_inputs = [operand for operand in operands if not operand.is_written]
        self.gradients = [operand for operand in operands if operand.is_written]
        parameters = ["SymInt[] _sizes", "SymInt[] _rows", "bool _has_rows", "bool[] _wanted", "Device _device"]
        parameters += [_parameter(operand) for operand in self.backward_inputs]
        self.backward = self._define("_backward", parameters, "Tensor[]", self._backward)
        torch.library.register_autograd(self.backward, self._refuse_second_derivative, lib=self.library)

    def _backward(
        self,
        real: bool,
        dims: list[int],
        rows: list[int],
        has_rows: bool,
        wanted: list[bool],
        device: torch.device,
        *inputs: Any,
    ) -> list[torch.Tensor]:
        sizes = Sizes(dims, rows if has_rows else None)
        outputs = [
            new_output(gradient, sizes, device) if is_wanted else None
            for gradient, is_wanted in zip(self.gradients, wanted, strict=True)
        ]
        if real:
            values = _by_name(self.backward_inputs, inputs) | _by_name(self.gradients, outputs)
            self.runners[1].run(sizes, device, values)
        return [output for output in outputs if output is not None]

    def _save(self, ctx: Any, inputs: Sequence[Any], output: Sequence[torch.Tensor]) -> None:
        if len(self.runners) == 1:
            return
        values = _by_name(self.inputs, inputs) | _by_name(self.outputs, output)
        ctx.sizes, ctx.device = find_sizes(self.description, values)
        ctx.shapes = {each.name: values[each.name].shape for each in self.inputs if not each.is_scalar}
        ctx.scalars = {each.name: values[each.name] for each in self.inputs if each.is_scalar}
        ctx.saved_names = [each.name for each in self.backward_inputs if not (each.is_gradient or each.is_scalar)]
        ctx.save_for_backward(*(values[name] for name in ctx.saved_names))
        ctx.mark_non_differentiable(*(values[each.name] for each in self.outputs if each.is_statistic))
        ctx.set_materialize_grads(False)

    def _gradients(self, ctx: Any, given: Sequence[torch.Tensor | None]) -> tuple[torch.Tensor | None, ...]:
        available = {each.name: each.twin or each.name for each in self.gradients} if len(self.runners) > 1 else {}
        sources = {}
        for operand, is_needed in zip(self.inputs, ctx.needs_input_grad, strict=True):
            if is_needed and f"grad_{operand.name}" not in available:
                raise RuntimeError(f'{self.description.name}: {operand.name} needs a gradient; add it to "backward"')
            if is_needed:
                sources[operand.name] = available[f"grad_{operand.name}"]
        values = ctx.scalars | dict(zip(ctx.saved_names, ctx.saved_tensors, strict=True))
        values |= {f"grad_{output.name}": gradient for output, gradient in zip(self.outputs, given, strict=True)}
        wanted = [gradient.name in sources.values() for gradient in self.gradients]
        sizes = ctx.sizes
        arguments = [values[operand.name] for operand in self.backward_inputs]
        results = self.backward(sizes.dims, sizes.rows or [], sizes.rows is not None, wanted, ctx.device, *arguments)
        computed = _by_name([gradient for gradient in self.gradients if gradient.name in sources.values()], results)
        return tuple(
            _shaped_as(computed[sources[each.name]], each, ctx.shapes[each.name], sizes)
            if each.name in sources
            else None
            for each in self.inputs
        )


def _shaped_as(gradient: torch.Tensor, operand: Operand, shape: torch.Size, sizes: Sizes) -> torch.Tensor:
    """For an input that lacked its layout's `1`s, or that broadcast a size of 1."""
    if len(gradient.shape) == len(shape) and gradient.shape == shape:
        return gradient
    by_entry = gradient.reshape(entry_sizes(operand, sizes))
    return by_entry.sum_to_size(given_sizes(operand, shape, sizes.rows) or []).reshape(shape)
