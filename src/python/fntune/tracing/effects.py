"""Which nodes have effects, so that no computation may be moved across them."""

import inspect
import operator
from collections.abc import Collection
from typing import Any

import torch
from torch.fx import Graph, Node

from .nodes import argument, example, is_tensor, label_of, name_of, storage_of, tensor_inputs

_ASSIGNMENTS = {"setitem", "delitem", "iadd", "isub", "imul", "itruediv", "ifloordiv", "imod", "ipow", "imatmul"}
_ASSIGNMENTS |= {"iand", "ior", "ixor", "ilshift", "irshift"}
_QUIET_WRITERS = {"batch_norm", "native_batch_norm", "instance_norm", "embedding_bag"}
_METADATA_WRITERS = {"squeeze_", "unsqueeze_", "transpose_", "t_", "swapaxes_", "swapdims_", "as_strided_", "resize_"}
_METADATA_WRITERS |= {"resize_as_", "set_", "detach_", "requires_grad_"}
_BOOKKEEPING = {"_log_api_usage_once", "_assert", "_check", "_check_is_size", "_assert_async", "_assert_scalar"}
_BOOKKEEPING |= {"sym_constrain_range", "sym_constrain_range_for_size", "_assert_tensor_metadata"}
_VALUES = (torch.Tensor, torch.SymInt, torch.SymFloat, torch.SymBool, int, float, tuple, list)


def _asks_for_in_place(node: Node) -> bool:
    if node.kwargs.get("inplace") or node.kwargs.get("out") is not None:
        return True
    if not inspect.isfunction(node.target):
        return False
    code = node.target.__code__
    return bool(dict(zip(code.co_varnames[: code.co_argcount], node.args, strict=False)).get("inplace"))


def may_write(node: Node) -> bool:
    """Whether a node is known to change one of its arguments."""
    target: Any = node.target
    if isinstance(target, torch._ops.OpOverload):
        return bool(target._schema.is_mutable)
    if isinstance(target, torch._ops.OpOverloadPacket):
        return any(getattr(target, overload)._schema.is_mutable for overload in target)
    name = name_of(node)
    in_place = name.endswith("_") and not name.endswith("__") and target not in (operator.and_, operator.or_)
    return in_place or name.strip("_") in _ASSIGNMENTS or _asks_for_in_place(node)


def _touches_no_tensor(node: Node) -> bool:
    """Bookkeeping, assertions, and arithmetic on sizes."""
    is_torchs = str(getattr(node.target, "__module__", "")).split(".")[0] == "torch"
    is_bookkeeping = is_torchs and label_of(node).split(".")[0] in _BOOKKEEPING
    is_about_sizes = isinstance(example(node), torch.SymInt | torch.SymFloat | torch.SymBool)
    return is_bookkeeping or (is_about_sizes and not tensor_inputs(node))


def is_barrier(node: Node) -> bool:
    """Writes, changes of mode (grad, autocast, stream), and calls that cannot be seen into."""
    if node.op in ("placeholder", "get_attr") or _touches_no_tensor(node):
        return False
    is_operator = isinstance(node.target, torch._ops.OpOverload | torch._ops.OpOverloadPacket)
    known = bool(name_of(node)) or is_operator or node.target is getattr
    return not known or not isinstance(example(node), _VALUES) or has_effect(node)


def _writes_quietly(node: Node) -> bool:
    """Running statistics, or a table whose rows are cut to a length."""
    if node.target is torch.nn.functional.embedding:
        return argument(node, 3, "max_norm") is not None
    return name_of(node) in _QUIET_WRITERS


def number_stretches(graph: Graph) -> dict[Node, int]:
    """Numbers the runs of nodes between barriers. The barriers themselves are left out."""
    stretches, current = {}, 0
    for node in graph.nodes:
        if is_barrier(node):
            current += 1
        else:
            stretches[node] = current
    return stretches


def undisturbed(nodes: Collection[Node]) -> bool:
    """Whether no barrier, other than these nodes, lies between the first and the last of them."""
    node, last = min(nodes), max(nodes)
    while node is not last:
        if node not in nodes and is_barrier(node):
            return False
        node = node.next
    return True


def has_effect(node: Node) -> bool:
    return may_write(node) or _writes_quietly(node)


def written_after(start: Node, values: Collection[Node]) -> bool:
    """Whether a later node may overwrite one of these values."""
    storages = {storage_of(value) for value in values}
    node = start.next
    while node.op != "output":
        if has_effect(node) and any(is_tensor(arg) and storage_of(arg) in storages for arg in _destinations(node)):
            return True
        node = node.next
    return False


def stays_unchanged(values: Collection[Node], start: Node, end: Node) -> bool:
    """Whether all the barriers between two nodes are writes to other tensors than these."""
    storages = set(map(storage_of, values))
    node = start
    while (node := node.next) < end:
        written = _destinations(node) if may_write(node) else []
        is_harmless = written and all(is_tensor(each) and storage_of(each) not in storages for each in written)
        if is_barrier(node) and not is_harmless:
            return False
    return True


def _destinations(writer: Node) -> list[Node]:
    if _writes_quietly(writer):
        return tensor_inputs(writer)[1:]
    writes_its_first = name_of(writer) and "out" not in writer.kwargs
    return tensor_inputs(writer)[:1] if writes_its_first else tensor_inputs(writer)


def changes_metadata(node: Node) -> bool:
    """Such a node also changes the example values of the nodes before it."""
    return name_of(node) in _METADATA_WRITERS
