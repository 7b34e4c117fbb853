"""Traces a whole function to one kernel, with only views around it."""

import contextlib
import re
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, cast

import torch
from torch.fx import GraphModule, Node
from torch.fx.experimental import _config as shape_config
from torch.fx.experimental.proxy_tensor import make_fx
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import _disable_current_modes

from ..family import Family, Request, Search, dims_of, family_of
from ..language import CODES, FLOATS
from ..target import target_of
from .lookups import find_look_ups, table_and_indexes, take_look_ups
from .losses import is_loss
from .nodes import argument, example, value_inputs
from .norms import is_norm
from .over import LAST
from .prepare import prepare
from .specify import by_rows, specify
from .splice import splice
from .tidy import remove_unused
from .whole import whole_region

# Tracing keeps some of its state in globals.
_tracing = threading.RLock()


class _DataAsDetach(TorchFunctionMode):
    """`weight.data` would otherwise enter the graph as a tensor of its own, which nothing says how to find again."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        is_data = getattr(function, "__self__", None) is torch._C.TensorBase.data and function.__name__ == "__get__"
        return args[0].detach() if is_data else function(*args, **(kwargs or {}))


@contextlib.contextmanager
def _aside() -> Iterator[None]:
    """Out of the sight of whatever watches the caller's operations."""
    with _tracing, _disable_current_modes(), torch.inference_mode(False), torch.no_grad():
        yield


class Trace:
    """A function of `examples`, which also reads the tensors in `captured`. It raises Unfusable, a ValueError."""

    def __init__(
        self, function: Callable[..., Any], examples: Sequence[torch.Tensor], captured: Sequence[torch.Tensor]
    ) -> None:
        def call(*args: torch.Tensor) -> Any:
            with _DataAsDetach():
                return function(*args)

        # With symbolic sizes, so that the views around the op serve any length. Equal sizes stay distinct symbols.
        tracer = make_fx(call, tracing_mode="symbolic", pre_dispatch=True, _allow_non_fake_inputs=True)
        with _aside(), cast(Any, shape_config).patch(use_duck_shape=False), torch.enable_grad():
            self.module: GraphModule = tracer(*[tensor.detach() for tensor in examples])
        self._device = examples[0].device
        self._captured = list(captured)
        self.arguments = self.module.graph.find_nodes(op="placeholder")
        fake_mode = example(self.arguments[0]).fake_mode
        for node in self.module.graph.find_nodes(op="get_attr"):
            if example(node) is None:  # as PyTorch 2.7 leaves a parameter
                node.meta["val"] = fake_mode.from_tensor(self._constant(node), static_shapes=True).detach()
        self.norm_count = sum(map(is_norm, self.module.graph.nodes))
        look_ups = list(filter(None, map(table_and_indexes, self.module.graph.nodes)))
        # For each example, whether a table comes from it, and whether indexes or labels do.
        self.gives_table = self._arguments_behind([table for table, _ in look_ups])
        labels = [argument(node, 1, "target") for node in filter(is_loss, self.module.graph.nodes)]
        self.gives_indexes = self._arguments_behind([indexes for _, indexes in look_ups] + labels)

    def _arguments_behind(self, nodes: Sequence[Node]) -> list[bool]:
        roots = {root for node in nodes for root in _roots(node)}
        return [node in roots for node in self.arguments]

    def describe(
        self, names: Sequence[str], trained: Sequence[bool], *, backward: bool, is_by_rows: bool = False
    ) -> dict[str, Any]:
        """Its spec. `names` and `trained` go with the examples; the first may be empty."""
        graph = self.module.graph
        roots = {node for node, is_trained in zip(self.arguments, trained, strict=True) if is_trained}
        roots |= {node for node in graph.find_nodes(op="get_attr") if self._constant(node).requires_grad}
        with _aside():
            prepare(graph, lambda node: True)
            region = whole_region(graph)
            picked = find_look_ups(region, trains=lambda node: backward and bool(roots & _roots(node)))
            self.region = region = take_look_ups(region, picked)
        backward = backward and not any(example(output).dtype in CODES for output in region.outputs)
        floats = [node for node in region.reached_by_gradients() if example(node).dtype in FLOATS]
        differentiable = [node for node in floats if backward and roots & _roots(node)]
        labels = dict(zip(self.arguments, names, strict=False))
        # A second derivative works the statistics out again, and backward may not keep what several terms came from.
        is_lone = len(region.outputs) == 1 and sum(map(region.is_full, region.inputs)) == 1
        spec = specify(
            region,
            _input_names(region.inputs, labels),
            differentiable,
            with_strides=not is_by_rows,
            with_statistics=bool(differentiable) and is_lone,
        )
        is_dense = all(example(node).is_contiguous() for node in region.inputs + region.outputs)
        return by_rows(spec) if is_by_rows and is_dense and region.row == LAST else spec

    def _constant(self, node: Node) -> torch.Tensor:
        return cast(torch.Tensor, getattr(self.module, str(node.target)))

    def guard(self) -> Callable[[Sequence[torch.Tensor]], bool]:
        """Tells whether tensors have sizes and strides that would have been traced alike."""
        fakes = list(map(example, self.arguments))
        shapes = fakes[0].fake_mode.shape_env
        code = shapes.produce_guards_expression(fakes, ignore_static=False)
        return lambda tensors: not code or bool(shapes.evaluate_guards_expression(code, tensors))

    def request(self, spec: Mapping[str, Any], search: Search) -> tuple[Family, list[Request]]:
        """The family, and what it needs for calls like the examples."""
        with _aside():
            family, target = family_of(spec, search), target_of(self._device)
        return family, [Request(family, dims_of(spec), target)] if target else []

    def finish(self, family: Family, *, match_order: bool) -> Callable[..., Any]:
        """A function of the arguments and then the captured tensors, which calls the family's op.

        Without `match_order`, the result of a spatial norm lies as its input does, whatever eager mode makes of it.
        """
        graph, op = self.module.graph, family.op
        reached = self.region.reached_by_gradients()
        is_detached = [node not in reached for node in self.region.inputs]

        def fused(*inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
            return op(*inputs)

        def fused_in_part_detached(*inputs: torch.Tensor) -> tuple[torch.Tensor, ...]:
            return op(
                *[each.detach() if detaches else each for each, detaches in zip(inputs, is_detached, strict=True)]
            )

        with _aside():
            splice(
                self.region,
                fused_in_part_detached if any(is_detached) else fused,
                match_requires_grad=False,
                match_order=match_order or self.region.row == LAST,
            )
        remove_unused(graph)
        # A contiguous() that did nothing to the examples is gone, and another call's tensors may have needed it.
        for view in graph.find_nodes(op="call_function", target=torch.ops.aten.view.default):
            view.target = torch.ops.aten.reshape.default
        with graph.inserting_before(self.arguments[-1].next):
            given = {id(tensor): graph.placeholder(f"captured{index}") for index, tensor in enumerate(self._captured)}
        for node in graph.find_nodes(op="get_attr"):
            if placeholder := given.get(id(self._constant(node))):
                node.replace_all_uses_with(placeholder)
                graph.erase_node(node)
                # Or a weight that has been offloaded or replaced would stay in memory.
                if not graph.find_nodes(op="get_attr", target=node.target):
                    delattr(self.module, node.target)
        self._captured.clear()
        codegen: Any = graph._codegen
        if tree := getattr(codegen, "pytree_info", None):
            return _unflattening(self.module, tree.out_spec)
        self.module.recompile()
        return self.module.forward


def _unflattening(module: GraphModule, results: Any) -> Callable[..., Any]:
    """make_fx's own code for nested results would also flatten the arguments, at the number that it traced."""
    module.graph.set_codegen(torch.fx.graph.CodeGen())
    module.recompile()
    forward = module.forward
    if results.is_leaf():
        return lambda *tensors: forward(*tensors)[0]
    return lambda *tensors: torch.utils._pytree.tree_unflatten(forward(*tensors), results)


def _roots(node: Node) -> set[Node]:
    """The arguments and captured tensors that a value's gradient would go to."""
    if node.target is torch.ops.aten.detach.default:
        return set()
    sources = value_inputs(node)
    return {root for source in sources for root in _roots(source)} if sources else {node}


def _input_names(inputs: Sequence[Node], labels: Mapping[Node, str]) -> dict[Node, str]:
    """The function's own names, where they are distinct and unlike those of dimensions, outputs and temporaries."""
    own = [labels.get(min(_roots(node), default=node), "") for node in inputs]
    return {
        node: name
        if own.count(name) == 1 and not re.fullmatch(r"|[A-Z]|x\d+|[yt]\d*|mean|rstd|peak|log_total|seed|inf", name)
        else f"x{index}"
        for index, (node, name) in enumerate(zip(inputs, own, strict=True))
    }
