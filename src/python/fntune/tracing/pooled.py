"""GroupNorm and InstanceNorm: as steps whose operands broadcast, and as a kernel for their statistics alone."""

import operator
from collections.abc import Callable
from typing import Any

import torch
from torch.fx import Graph, Node

from . import markers
from .nodes import Inserter, argument, example, is_tensor, name_of, same_sizes, source_of, tensor_inputs
from .over import CHANNELS, row_of_pooled_norm, spatial_order
from .region import Region
from .splice import call_before
from .steps import ACROSS_COLUMNS, objection_to

_DEFAULT_EPS = 1e-5


def respell_pooled_norms(graph: Graph) -> None:
    for node in list(graph.nodes):
        if not is_tensor(node) or not is_tensor(source := source_of(node)):
            continue
        if name_of(node) == "group_norm":
            groups = argument(node, 1, "num_groups")
            groups = example(groups) if isinstance(groups, Node) else groups
            affine, eps = _per_channel(node, 2), argument(node, 4, "eps", _DEFAULT_EPS)
            _become(node, markers.normalize_groups, source, *affine, eps, int(groups))
        elif name_of(node) == "instance_norm" and not keeps_running_statistics(node):
            affine, eps = _per_channel(node, _instance_places(node)[0]), argument(node, 7, "eps", _DEFAULT_EPS)
            _become(node, markers.normalize_instances, source, *affine, eps)


def _instance_places(norm: Node) -> tuple[int, int]:
    """Of its weight and its running mean, which torch.nn.functional has the other way round from the operator."""
    return (3, 1) if norm.target is torch.nn.functional.instance_norm else (1, 3)


def keeps_running_statistics(norm: Node) -> bool:
    place = _instance_places(norm)[1]
    return argument(norm, place, "running_mean") is not None or argument(norm, place + 1, "running_var") is not None


def _per_channel(norm: Node, place: int) -> list[Node | None]:
    shape = [-1] + [1] * (example(norm).ndim - CHANNELS - 1)
    given = argument(norm, place, "weight"), argument(norm, place + 1, "bias")
    return [each and Inserter(norm)("reshape", each, shape) for each in given]


def _become(node: Node, marker: Callable[..., Any], *args: Any) -> None:
    node.op, node.target, node.args, node.kwargs = "call_function", marker, args, {}


def statistics_region(norm: Node, is_step: Callable[[Node], bool]) -> Region:
    """Has no outputs but the statistics. Steps that read no more than the norm would are done in it too."""
    row, source = row_of_pooled_norm(norm), source_of(norm)
    shape = example(source).shape
    steps = [Inserter(norm)(norm.target, source, None, None, *norm.args[3:])]
    while is_step(source) and name_of(source) not in ACROSS_COLUMNS and objection_to(source, row) is None:
        full = [each for each in tensor_inputs(source) if same_sizes(example(each).shape, shape)]
        if len(full) != 1 or spatial_order(example(full[0])) != spatial_order(example(source)):
            break
        steps.insert(0, source)
        source = full[0]
    return Region(steps, [], shape, row, spatial_order(example(source)))


def splice_statistics(norm: Node, region: Region, op: Callable[..., Any]) -> None:
    """What is left of the norm is element-wise."""
    insert, (source, weight, bias) = Inserter(norm), norm.args[:3]
    like, groups = example(norm), region.row.groups
    shape = [1 if dim - like.ndim in region.row.dims else size for dim, size in enumerate(like.shape)]
    shape[CHANNELS] *= groups
    call = call_before(norm, norm, region, op)
    statistic = like.new_empty([shape[dim] for dim in region.order], dtype=torch.float32)
    call.meta["example_value"] = [statistic, statistic.clone()]

    def per_channel(index: int) -> Node:
        value = insert("permute", insert(operator.getitem, call, index), markers.inverse(region.order))
        return (
            insert("repeat_interleave", value, int(like.shape[CHANNELS]) // groups, CHANNELS) if groups > 1 else value
        )

    result = insert(operator.mul, insert(operator.sub, source, per_channel(0)), per_channel(1))
    for function, operand in (operator.mul, weight), (operator.add, bias):
        result = result if operand is None else insert(function, result, operand)
    insert.finish(result)
