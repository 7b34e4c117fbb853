"""Has a kernel write its result straight into a concatenation, even when the result has other readers."""

import operator
from typing import Any

from torch.fx import Graph, Node

from ..runtime._library import NAMESPACE
from .effects import undisturbed, written_after
from .nodes import Inserter, argument, example, is_tensor, name_of, replace_uses, source_of, storage_of
from .tidy import remove_unused


def store_in_concatenations(graph: Graph) -> bool:
    """Inductor does that only for a result that it has not yet had to lay out, as it must for any view of it.

    Returns whether any other reader now reads a concatenation.
    """
    for node in list(graph.nodes):
        if (original := _behind_permutations(node)) and undisturbed([original, node]):
            replace_uses(node, original)
    remove_unused(graph)
    is_shared = False
    for cat in [node for node in graph.nodes if name_of(node) == "cat" and is_tensor(node)]:
        parts, dim = source_of(cat), argument(cat, 1, "dim", 0)
        if not isinstance(parts, list | tuple) or not isinstance(dim, int) or not all(map(is_tensor, parts)):
            continue
        if any(example(part).ndim != example(cat).ndim for part in parts):
            continue
        lengths = [example(part).shape[dim] for part in parts]
        for place, part in enumerate(parts):
            before, after = sum(lengths[:place]), sum(lengths[place + 1 :])
            is_placed = isinstance(before, int) and isinstance(after, int)
            if is_placed and _is_result(part) and parts.count(part) == 1 and _may_share(part, cat):
                index = (*[slice(None)] * (dim % example(cat).ndim), slice(before, -after or None))
                is_shared |= _read_from(cat, part, index)
    return is_shared


def _behind_permutations(node: Node) -> Node | None:
    """The result of a kernel, if this undoes a permutation of it."""
    inner: Any = source_of(node)
    if not name_of(node) == name_of(inner) == "permute" or not _is_result(source_of(inner)):
        return None
    first, second = argument(inner, 1, "dims"), argument(node, 1, "dims")
    if not isinstance(first, list | tuple) or not isinstance(second, list | tuple):
        return None
    return source_of(inner) if [first[dim] for dim in second] == list(range(len(first))) else None


def _is_result(node: Node) -> bool:
    return node.target is operator.getitem and getattr(source_of(node).target, "namespace", "") == NAMESPACE


def _may_share(part: Node, cat: Node) -> bool:
    returned = {storage_of(each) for each in cat.graph.output_node().all_input_nodes if is_tensor(each)}
    if example(cat).requires_grad or example(cat).dtype != example(part).dtype or storage_of(part) in returned:
        return False
    return len(part.users) > 1 and undisturbed([part, cat]) and not written_after(cat, [part, cat])


def _read_from(cat: Node, part: Node, index: tuple[slice, ...]) -> bool:
    """The part's other readers get their values from the concatenation, and so move below it, unless it needs them."""
    early: dict[Node, None] = {}
    node = part.next
    while node is not cat:
        if any(source is part or source in early for source in node.all_input_nodes):
            early[node] = None
        node = node.next
    if any(source in early for source in cat.all_input_nodes):
        return False
    following, parts = cat.next, (cat.args, cat.kwargs)
    replace_uses(part, Inserter(part, before=following)(operator.getitem, cat, index))
    cat.args, cat.kwargs = parts
    for node in early:
        following.prepend(node)
    return True
