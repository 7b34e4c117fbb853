"""The rewrites that bring a graph's row-wise steps next to each other. None changes what the graph computes."""

from collections.abc import Callable

from torch.fx import Graph, Node

from .hoist import hoist_rotary
from .rotary import rewrite_rotary
from .tidy import tidy


def prepare(graph: Graph, is_wanted: Callable[[Node], bool]) -> None:
    """Only the rotary embeddings of values that `is_wanted` are touched."""
    tidy(graph)
    rewrite_rotary(graph, is_wanted)
    tidy(graph)
    hoist_rotary(graph, is_wanted)
    tidy(graph)
