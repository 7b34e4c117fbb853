"""The rewrites that bring a graph's row-wise steps next to each other. None changes what the graph computes."""

from collections.abc import Callable

from torch.fx import Graph, Node

from .dropout import respell_dropouts
from .hoist import hoist_rotary
from .losses import respell_losses
from .partial import widen_partial_steps
from .pooled import respell_pooled_norms
from .reorder import move_views
from .respell import respell_neighbours, respell_reductions
from .rotary import rewrite_rotary
from .rows import rewrite_slices
from .tidy import tidy


def prepare(graph: Graph, is_wanted: Callable[[Node], bool], *, takes_dropout: bool = True) -> None:
    """Only norms, losses, and the steps on values that `is_wanted`, are touched."""
    respell_pooled_norms(graph)
    respell_reductions(graph)
    respell_losses(graph, is_wanted)
    tidy(graph)
    if takes_dropout:
        respell_dropouts(graph, is_wanted)
    rewrite_slices(graph)
    # Views can stand on either side of a concatenation of tokens.
    for rewrite in respell_neighbours, rewrite_rotary, widen_partial_steps, move_views, hoist_rotary, move_views:
        tidy(graph)
        rewrite(graph, is_wanted)
    tidy(graph)
