"""Reads and makes FX nodes, alike for Dynamo's graphs (Python callables) and make_fx's (ATen operators)."""

import operator
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.fx.node import map_arg

from . import markers

CASTS = {"to", "_to_copy", "type", "type_as", "float", "half", "bfloat16"}
RESHAPES = {"view", "reshape", "unflatten", "flatten"}
SPLITS = {"chunk", "split", "split_with_sizes", "unbind"}
VIEWS = RESHAPES | SPLITS | {"getitem", "slice", "select", "narrow", "alias", "expand", "expand_as", "view_as"}
VIEWS |= {"squeeze", "unsqueeze", "transpose", "permute", "t", "numpy_T", "mT", "movedim"}
COMPLEX_VIEWS = {"view_as_complex", "view_as_real", "real", "imag"}
SIZE_QUERIES = {"size", "sym_size"}
JOINS = {"cat", "stack"}

_ALIASES = {
    "truediv": "div",
    "true_divide": "div",
    "divide": "div",
    "multiply": "mul",
    "subtract": "sub",
    "negative": "neg",
    "absolute": "abs",
    "clip": "clamp",
    "max": "maximum",
    "min": "minimum",
    "concat": "cat",
    "concatenate": "cat",
}


class Inexpressible(ValueError):
    """Something in a graph has no counterpart in a formula."""


def name_of(node: object) -> str:
    """The operation that a node calls, or "" unless it is PyTorch's, Python's or one of `markers`."""
    if not isinstance(node, Node) or node.op not in ("call_method", "call_function"):
        return ""
    target = node.target
    if isinstance(target, str):
        name = target
    elif isinstance(target, torch._ops.OpOverload):
        name = target._opname if target.namespace == "aten" else ""
    else:
        name = getattr(target, "__name__", "")
        public = any(getattr(home, name, None) is target for home in (torch, torch.nn.functional, operator))
        name = name if public or getattr(target, "__module__", "") == markers.__name__ else ""
    return _ALIASES.get(name, name)


def label_of(node: Node) -> str:
    """What to call a node's operation in a message."""
    return name_of(node) or str(getattr(node.target, "__name__", node.target))


def example(node: Node) -> Any:
    """The fake value that tracing left on a node."""
    return node.meta.get("example_value", node.meta.get("val"))


def is_tensor(node: object) -> bool:
    """Whether this is a node with a plain dense tensor. Subclasses, such as DTensor, are not."""
    value: Any = example(node) if isinstance(node, Node) else None
    return type(value) is FakeTensor and value.layout == torch.strided and not value.is_nested


def tensor_inputs(node: Node) -> list[Node]:
    return [source for source in node.all_input_nodes if isinstance(example(source), torch.Tensor)]


def value_inputs(node: Node) -> list[Node]:
    """Tensors, and lists of them such as a split gives."""
    return [source for source in node.all_input_nodes if isinstance(example(source), torch.Tensor | list | tuple)]


def argument(node: Node, position: int, keyword: str, default: Any = None) -> Any:
    return node.args[position] if position < len(node.args) else node.kwargs.get(keyword, default)


def source_of(node: Node) -> Any:
    """A node's first argument."""
    return argument(node, 0, "input", node.kwargs.get("tensors"))


def equal(a: Any, b: Any) -> bool:
    """Whether two sizes are equal in every call, without adding a guard."""
    return bool(statically_known_true(a == b))


def same_sizes(a: Sequence[Any], b: Sequence[Any]) -> bool:
    return len(a) == len(b) and all(map(equal, a, b))


def size_now(size: int | torch.SymInt) -> int:
    """A size in the call being compiled, without adding a guard."""
    hint = size if isinstance(size, int) else size.node.hint
    if hint is None:
        raise Inexpressible("a size depends on the data")
    return int(hint)


def fixed_width(node: Node) -> int:
    """The last size, which a kernel is compiled for. If it was symbolic, this guards on it."""
    value = example(node)
    if value.ndim == 0:
        return 1
    size_now(value.shape[-1])
    return int(value.shape[-1])


def storage_of(node: Node) -> int:
    """Equal for nodes that alias."""
    return int(example(node).untyped_storage()._cdata)


class Inserter:
    """Adds nodes, with their example values, to compute what `replaced` computes and in its grad mode."""

    def __init__(self, replaced: Node, before: Node | None = None) -> None:
        self._replaced = replaced
        self._before = before or replaced

    def __call__(self, target: str | Callable[..., Any], *args: Any, **kwargs: Any) -> Node:
        graph = self._replaced.graph
        with graph.inserting_before(self._before):
            node = graph.create_node(
                "call_method" if isinstance(target, str) else "call_function", target, args, kwargs
            )
        function = getattr(torch.Tensor, target) if isinstance(target, str) else target
        with torch.set_grad_enabled(example(self._replaced).requires_grad):
            node.meta["example_value"] = function(*map_arg(args, example), **map_arg(kwargs, example))
        return node

    def finish(self, result: Node) -> None:
        """Hands the replaced node's users to `result`, in the dtype and memory order that they expect."""
        expected = example(self._replaced)
        if example(result).dtype != expected.dtype:
            result = self("to", result, expected.dtype)
        order = memory_order(expected)
        if not is_dense_in(example(result), order):
            result = self(markers.with_memory_order, result, order)
        self._replaced.replace_all_uses_with(result)


def memory_order(value: torch.Tensor) -> list[int]:
    """The dimensions from outermost to innermost. Those of size 1 stay where they are."""
    real = [dim for dim in range(value.ndim) if size_now(value.shape[dim]) != 1]
    by_stride = iter(sorted(real, key=lambda dim: -size_now(value.stride()[dim])))
    return [next(by_stride) if dim in real else dim for dim in range(value.ndim)]


def is_dense_in(value: torch.Tensor, order: Sequence[int]) -> bool:
    stride = 1
    for dim in reversed(order):
        size = size_now(value.shape[dim])
        if size != 1 and size_now(value.stride()[dim]) != stride:
            return False
        stride *= size
    return True
