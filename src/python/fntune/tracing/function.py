"""`from_torch`: a PyTorch function, traced to a formula, tuned, and checked against itself."""

import inspect
import os
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

import torch
from torch.fx import GraphModule, Node
from torch.fx.experimental import _config as shape_config
from torch.fx.experimental.proxy_tensor import make_fx

from .. import agreement, tuning
from .nodes import example, value_inputs
from .prepare import prepare
from .region import Region
from .shapes import TracedShapes
from .specify import specify
from .splice import splice
from .steps import CODES, FLOATS
from .tidy import remove_unused
from .whole import whole_region


class TracedOp:
    """Called like the function that it was traced from. `op` is the tuned op inside, and `spec` its spec."""

    def __init__(self, op: tuning.Op, module: GraphModule, shapes: TracedShapes, examples: Sequence[torch.Tensor]):
        self.op = op
        self.spec: dict[str, Any] = op.spec
        self._forward = module.forward
        self._shapes = shapes
        self._names = shapes.names
        self._blanks = [agreement.Blank.like(tensor) for tensor in examples]

    def __call__(self, *args: torch.Tensor, **kwargs: torch.Tensor) -> Any:
        rest = self._names[len(args) :]
        if len(args) > len(self._names) or set(rest) != set(kwargs):
            raise TypeError(f"the op takes {', '.join(self._names)}")
        tensors = [*args, *[kwargs[name] for name in rest]]
        self._shapes.check(tensors)
        return self._forward(*tensors)

    def check(self, function: Callable[..., Any]) -> None:
        """Raises AssertionError unless the function agrees, forward and backward, on tensors like the examples."""
        agreement.compare(
            lambda **inputs: self(*inputs.values()),
            lambda **inputs: function(*inputs.values()),
            dict(zip(self._names, self._blanks, strict=True)),
            " ".join(self.spec["formula"]),
        )


def from_torch(
    function: Callable[..., Any],
    *examples: torch.Tensor,
    backward: bool = True,
    db: str | os.PathLike[str] | None = None,
    max_variants: int | None = None,
) -> TracedOp:
    """An op that computes `function` in one kernel, tuned for tensors like the examples, on their device.

    The examples that require grad get a gradient, and if none does, all do. `backward=False` tunes the forward alone.
    An operation that a formula cannot express raises ValueError, which names it.
    """
    if not examples or not all(isinstance(tensor, torch.Tensor) for tensor in examples):
        raise TypeError("from_torch takes example tensors; bind other arguments with functools.partial")
    module = _trace(function, examples)
    prepare(module.graph, lambda node: True)
    region = whole_region(module.graph)

    names = _parameter_names(function, len(examples))
    arguments = module.graph.find_nodes(op="placeholder")
    backward = backward and not any(example(output).dtype in CODES for output in region.outputs)
    every = not any(tensor.requires_grad for tensor in examples)
    trains = [backward and tensor.dtype in FLOATS and (every or tensor.requires_grad) for tensor in examples]
    trained = {node for node, train in zip(arguments, trains, strict=True) if train}
    trained |= {node for node in module.graph.find_nodes(op="get_attr") if backward and _is_trained(module, node)}
    differentiable = [node for node in region.inputs if example(node).dtype in FLOATS and trained & _roots(node)]

    def tuned(labels: Mapping[Node, str]) -> tuning.Op:
        spec = specify(region, _input_names(region, labels), differentiable)
        return tuning.tune(spec, device=examples[0].device, db=db, max_variants=max_variants)

    try:
        op = tuned(dict(zip(arguments, names, strict=True)))
    except ValueError as error:
        if "cannot be a name" not in str(error):
            raise
        op = tuned({})
    shapes = TracedShapes(module.graph, names)
    splice(region, op.overload, match_requires_grad=False)
    remove_unused(module.graph)
    # A contiguous() that did nothing to the examples is gone, and another call's tensors may have needed it.
    for view in module.graph.find_nodes(op="call_function", target=torch.ops.aten.view.default):
        view.target = torch.ops.aten.reshape.default
    module.recompile()
    traced = TracedOp(op, module, shapes, [x.detach().requires_grad_(t) for x, t in zip(examples, trains, strict=True)])
    traced.check(function)
    return traced


def _trace(function: Callable[..., Any], examples: Sequence[torch.Tensor]) -> GraphModule:
    """With symbolic sizes, so that the views around the op serve any length. Equal sizes stay distinct symbols."""
    tracer = make_fx(
        lambda *args: function(*args), tracing_mode="symbolic", pre_dispatch=True, _allow_non_fake_inputs=True
    )
    with cast(Any, shape_config).patch(use_duck_shape=False):
        return tracer(*[tensor.detach() for tensor in examples])


def _is_trained(module: GraphModule, attribute: Node) -> bool:
    return bool(getattr(module, str(attribute.target)).requires_grad)


def _parameter_names(function: Callable[..., Any], count: int) -> list[str]:
    try:
        parameters = list(inspect.signature(getattr(function, "forward", function)).parameters.values())
    except ValueError:
        parameters = []
    names = [each.name for each in parameters if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD)]
    return [*names, *(f"argument{index}" for index in range(len(names), count))][:count]


def _roots(node: Node) -> set[Node]:
    """The arguments and captured tensors that a value comes from."""
    return {root for source in value_inputs(node) for root in _roots(source)} or {node}


def _input_names(region: Region, labels: Mapping[Node, str]) -> dict[Node, str]:
    """The function's own names, where they are distinct and unlike those of dimensions, outputs and temporaries."""
    own = [labels.get(min(_roots(node)), "") for node in region.inputs]
    return {
        node: name if own.count(name) == 1 and not re.fullmatch(r"|[A-Z]|x\d+|[yt]\d*", name) else f"x{index}"
        for index, (node, name) in enumerate(zip(region.inputs, own, strict=True))
    }
