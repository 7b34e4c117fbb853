"""Reads and makes FX nodes, alike for Dynamo's graphs (Python callables) and make_fx's (ATen operators)."""

import functools
import operator
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import torch
from torch._subclasses.fake_tensor import FakeTensor
from torch.fx import Node, Proxy
from torch.fx.experimental.symbolic_shapes import statically_known_true
from torch.fx.node import map_arg
from torch.fx.proxy import GraphAppendingTracer
from torch.utils._pytree import tree_leaves

from . import markers

CASTS = {"to", "_to_copy", "type", "type_as", "float", "half", "bfloat16"}
COPIES = {"contiguous", "clone", "with_memory_order", "with_eager_order"}
RESHAPES = {"view", "reshape", "unflatten", "flatten", "view_as", "reshape_as", "squeeze", "unsqueeze"}
PERMUTATIONS = {"transpose", "permute", "t", "numpy_T", "mT", "movedim", "swapaxes", "swapdims"}
BROADCASTS = {"expand", "expand_as", "broadcast_to"}
SPLITS = {"chunk", "split", "split_with_sizes", "unbind"}
VIEWS = RESHAPES | PERMUTATIONS | BROADCASTS | SPLITS | {"getitem", "slice", "select", "narrow", "alias", "rearrange"}
COMPLEX_VIEWS = {"view_as_complex", "view_as_real", "real", "imag"}
SIZE_QUERIES = {"size", "sym_size"}
JOINS = {"cat", "stack"}
CONVOLUTIONS = {"conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "conv_transpose3d"}

# Marks a value that the program cast to the dtype it already had: the formula still rounds it.
CAST_EXPLICITLY = "fntune_cast_explicitly"

# What Dynamo leaves of F.pad.
_PAD = torch._C._nn.pad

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
    "linalg_vector_norm": "vector_norm",
    "linalg_norm": "vector_norm",
    "norm": "vector_norm",
    "_fused_rms_norm": "native_rms_norm",
    "cross_entropy_loss": "cross_entropy",
    "nll_loss_nd": "nll_loss",
    "sgn": "sign",
}
_LABELS = {
    "drop": "dropout",
    "normalize_groups": "group_norm",
    "normalize_instances": "instance_norm",
    "cross_entropy_of_rows": "cross_entropy",
}


class Unfusable(ValueError):
    """Why something stays as it is: a formula cannot say it, its kernel would be slower, or none was found."""


def name_of(node: object) -> str:
    """The operation that a node calls, or "" unless it is PyTorch's, Python's or one of `markers`."""
    if not isinstance(node, Node) or node.op not in ("call_method", "call_function"):
        return ""
    try:
        return _name_of_target(node.target)
    except TypeError:  # a callable that cannot be hashed is none of those
        return ""


@functools.lru_cache(maxsize=1024)
def _name_of_target(target: Any) -> str:
    if isinstance(target, str):
        name = target
    elif isinstance(target, torch._ops.OpOverload):
        name = target._opname if target.namespace == "aten" else ""
    else:
        name = getattr(target, "__name__", "")
        public = any(getattr(home, name, None) is target for home in (torch, torch.nn.functional, operator))
        is_known = getattr(target, "__module__", "") in (markers.__name__, "torch._C._linalg", "einops.einops")
        name = name if public or is_known or target is _PAD else ""
    return _ALIASES.get(name, name)


def label_of(node: Node) -> str:
    """What to call a node's operation in a message."""
    return _LABELS.get(name_of(node)) or name_of(node) or str(getattr(node.target, "__name__", node.target))


def example(node: Node) -> Any:
    """The fake value that tracing left on a node."""
    return node.meta.get("example_value", node.meta.get("val"))


def is_tensor(node: object) -> bool:
    """Whether this is a node with a plain dense tensor. Subclasses, such as DTensor, are not."""
    return isinstance(node, Node) and is_plain(example(node))


def is_plain(value: Any) -> bool:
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


def is_one(size: Any) -> bool:
    return equal(size, 1)


def same_sizes(a: Sequence[Any], b: Sequence[Any]) -> bool:
    return len(a) == len(b) and all(map(equal, a, b))


def size_now(size: int | torch.SymInt) -> int:
    """A size in the call being compiled, without adding a guard."""
    hint = size if isinstance(size, int) else size.node.hint
    if hint is None:
        raise Unfusable("a size depends on the data")
    return int(hint)


def fixed_width(node: Node) -> int:
    """The last size, which a kernel is compiled for. If it was symbolic, this guards on it."""
    value = example(node)
    if value.ndim == 0:
        return 1
    size_now(value.shape[-1])
    return int(value.shape[-1])


def has_adjacent_columns(value: torch.Tensor) -> bool:
    return value.ndim == 0 or size_now(value.shape[-1]) == 1 or size_now(value.stride()[-1]) == 1


def arranged(value: Any, rank: int, order: list[int]) -> Any:
    """An operand of this rank, viewed to broadcast against a tensor that was permuted so. It may be a Proxy."""
    if rank == 0 or (rank == 1 and order[-1] == len(order) - 1):
        return value.reshape(1) if rank == 0 else value
    if order == sorted(order):
        return value
    return (value[(None,) * (len(order) - rank)] if rank < len(order) else value).permute(order)


def storage_of(node: Node) -> int:
    """Equal for nodes that alias."""
    return int(example(node).untyped_storage()._cdata)


def is_only_a_view(node: Node) -> bool:
    source = source_of(node)
    if name_of(node) not in VIEWS | COMPLEX_VIEWS:
        return False
    return not is_tensor(node) or not is_tensor(source) or storage_of(node) == storage_of(source)


def readers_of(node: Node) -> Iterator[Node]:
    """Those of its values, directly or through views."""
    for user in node.users:
        if is_only_a_view(user):
            yield from readers_of(user)
        elif name_of(user) not in SIZE_QUERIES:
            yield user


class Inserter:
    """Adds nodes, with their example values, to compute what `replaced` computes and in its grad mode."""

    def __init__(self, replaced: Node, before: Node | None = None) -> None:
        self._replaced = replaced
        self.place = before or replaced

    def __call__(self, target: str | Callable[..., Any], *args: Any, **kwargs: Any) -> Node:
        graph = self._replaced.graph
        with graph.inserting_before(self.place):
            node = graph.create_node(
                "call_method" if isinstance(target, str) else "call_function", target, args, kwargs
            )
        self._describe(node)
        return node

    def repeat(self, step: Node, adapt: Callable[[Node], Node]) -> Node:
        """Adds the same step, on other operands."""
        args, kwargs = map_arg((step.args, step.kwargs), adapt)
        node = self(step.target, *args, **kwargs)
        node.meta |= {key: step.meta[key] for key in (CAST_EXPLICITLY, "nn_module_stack") if key in step.meta}
        return node

    def trace(self, function: Callable[..., Any], *args: Any) -> Node:
        """Adds the calls that a function makes, in place of a call of it."""
        graph, previous = self._replaced.graph, self.place.prev
        as_proxy: Any = functools.partial(Proxy, tracer=GraphAppendingTracer(graph))
        with graph.inserting_before(self.place):
            result: Node = function(*map_arg(args, as_proxy)).node
        while (previous := previous.next) is not self.place:
            self._describe(previous)
        return result

    def _describe(self, node: Node) -> None:
        with example(self._replaced).fake_mode:
            work_out_example(node, example(self._replaced).requires_grad)
        if "nn_module_stack" in self._replaced.meta:
            node.meta["nn_module_stack"] = self._replaced.meta["nn_module_stack"]

    def finish(self, result: Node) -> None:
        """Hands the replaced node's users to `result`, in the dtype and memory order that they expect."""
        expected = example(self._replaced)
        if example(result).dtype != expected.dtype:
            result = self("to", result, expected.dtype)
        order = memory_order(expected)
        if not is_dense_in(example(result), order):
            result = self(markers.with_eager_order, result, order)
        replace_uses(self._replaced, result)


def work_out_example(node: Node, is_grad_enabled: bool) -> None:
    function: Any = getattr(torch.Tensor, node.target) if isinstance(node.target, str) else node.target
    with torch.set_grad_enabled(is_grad_enabled):
        node.meta["example_value"] = function(*map_arg(node.args, example), **map_arg(node.kwargs, example))


def replace_uses(old: Node, new: Node) -> None:
    """Views are told by their examples' storage, so those of the old node get new examples."""
    waiting = old.replace_all_uses_with(new)
    while waiting:
        view = waiting.pop()
        if name_of(view) in VIEWS | COMPLEX_VIEWS and (tensors := tree_leaves(example(view))):
            work_out_example(view, any(getattr(tensor, "requires_grad", False) for tensor in tensors))
            waiting += view.users


def memory_order(value: torch.Tensor) -> list[int]:
    """The dimensions from outermost to innermost. Those of size 1 stay where they are."""
    real = [dim for dim in range(value.ndim) if size_now(value.shape[dim]) != 1]
    by_stride = iter(sorted(real, key=lambda dim: -size_now(value.stride()[dim])))
    return [next(by_stride) if dim in real else dim for dim in range(value.ndim)]


def lies_in(value: torch.Tensor, order: Sequence[int]) -> bool:
    """Whether this is its order in memory. Dimensions of size 1 may be anywhere."""
    real = [dim for dim in order if size_now(value.shape[dim]) != 1]
    return real == [dim for dim in memory_order(value) if dim in real]


def is_dense_in(value: torch.Tensor, order: Sequence[int]) -> bool:
    stride = 1
    for dim in reversed(order):
        size = size_now(value.shape[dim])
        if size != 1 and size_now(value.stride()[dim]) != stride:
            return False
        stride *= size
    return True
