"""The `torch.compile` backend: fuses the chain around each norm, and hands the rest to Inductor."""

import concurrent.futures
import functools
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch
import torch._dynamo
from torch._inductor import config as inductor_config
from torch._inductor import list_mode_options
from torch._inductor.compile_fx import compile_fx
from torch._inductor.exc import InductorError
from torch.fx import Graph, GraphModule

from ..family import Search, provide
from ..outcomes import Outcome, Report, record, report
from .convolutions import is_convolution
from .fuse import Fusion

__all__ = ["Outcome", "Report", "compile_graph", "report"]

Compiler = Callable[[GraphModule, Sequence[Any]], Any]

_SEARCH_OPTION = "fntune.search"
_LAYOUT_OPTION = "layout_optimization"
# Inductor counts no memory for a concatenation that is being filled. Free to reorder, it keeps them all alive at once.
_IN_PROGRAM_ORDER = {"reorder_for_peak_memory": False, "reorder_for_locality": False}


def compile_graph(
    module: GraphModule,
    example_inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    downstream: Compiler | None = None,
) -> Any:
    """`mode` and `options` are torch.compile's, and go to Inductor. `downstream` takes Inductor's place."""
    options = dict(options or {})
    search = Search.asked_for(options.pop(_SEARCH_OPTION, None))
    if unknown := next((name for name in options if name.startswith("fntune")), None):
        raise ValueError(f"unknown option '{unknown}'; fntune's only one is '{_SEARCH_OPTION}'")
    settings = {**(list_mode_options(mode) if mode else {}), **options}
    may_convert = settings.get(_LAYOUT_OPTION, inductor_config.layout_optimization)
    takes_dropout = not settings.get("fallback_random", inductor_config.fallback_random)
    # A search is done while Inductor compiles, unless Inductor too times kernels then.
    is_overlapped = "autotune" not in f"{mode} {options}"
    originals = {part: _copy_of(part.graph) for part in module.modules() if isinstance(part, GraphModule)}
    failures: dict[str, str] = {}
    while True:
        fusion = Fusion(module, search, failures, may_convert, takes_dropout)
        patches = dict(settings)
        if not any(outcome.spec for outcome in fusion.outcomes):
            _restore(originals)
        elif _has_laid_out_convolutions(fusion, originals):
            # Inductor must then keep to those strides. Its own pass takes any four dimensions for [N,C,H,W].
            patches[_LAYOUT_OPTION] = False
        if fusion.shares_concatenations:
            patches = _IN_PROGRAM_ORDER | patches
        compile_rest: Compiler = downstream or functools.partial(compile_fx, config_patches=patches)
        refused: dict[str, str] = {}
        with concurrent.futures.ThreadPoolExecutor(1) as background:
            searching = background.submit(provide, fusion.requests)
            if is_overlapped or not searching.result():
                try:
                    compiled = compile_rest(module, example_inputs)
                except InductorError as error:
                    refused = _blame_rewrites(fusion, error)
        if not searching.result() and not refused:
            # Not before: the downstream compiler may have Dynamo trace the frame again.
            record(*fusion.outcomes)
            return compiled
        failures |= refused | {family.spec["name"]: reason for family, reason in searching.result().items()}
        _restore(originals)


def _blame_rewrites(fusion: Fusion, error: InductorError) -> dict[str, str]:
    """New strides can meet a fault in Inductor that the model itself does not. Otherwise the error is the user's."""
    names = [outcome.spec["name"] for outcome in fusion.outcomes if outcome.spec]
    if not names or not fusion.laid_out:
        raise error
    return dict.fromkeys(names, f"Inductor failed on the rewritten graph, with {error.inner_exception!r}")


def _has_laid_out_convolutions(fusion: Fusion, parts: Iterable[GraphModule]) -> bool:
    with_convolutions = [part for part in parts if any(map(is_convolution, part.graph.nodes))]
    return bool(with_convolutions) and set(with_convolutions) <= set(fusion.laid_out)


def _copy_of(graph: Graph) -> Graph:
    copy = Graph()
    copies: dict[Any, Any] = {}
    copy.output(copy.graph_copy(graph, copies)).meta = dict(graph.output_node().meta)
    for node, its_copy in copies.items():
        vars(its_copy).update({name: value for name, value in vars(node).items() if name.startswith("_dynamo")})
    return copy


def _restore(originals: dict[GraphModule, Graph]) -> None:
    for part, graph in originals.items():
        part.graph = _copy_of(graph)


# When the package is installed, its entry point has already claimed the name.
if "fntune" not in torch._dynamo.list_backends(exclude_tags=()):
    torch._dynamo.register_backend(compile_graph, name="fntune")
