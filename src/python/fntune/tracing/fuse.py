"""Replaces the chain around each norm of a Dynamo graph with a tuned op."""

import json
import re
import warnings
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import torch
from torch.autograd import forward_ad
from torch.fx import GraphModule, Node

from .. import tuning
from .chain import follows_norm, grow_chain
from .effects import changes_metadata, number_stretches, written_after
from .nodes import Inexpressible, example, label_of
from .prepare import prepare
from .specify import specify
from .splice import splice
from .steps import is_norm
from .tidy import remove_unused


@dataclass(frozen=True)
class Outcome:
    """What became of the chain around one norm, or around several that share a kernel."""

    norms: tuple[str, ...]  # the modules that they are in
    spec: dict[str, Any] | None = None  # when fused
    reason: str | None = None  # when left

    def __str__(self) -> str:
        if self.spec is None:
            return f"left  {', '.join(self.norms)}: {self.reason}"
        sizes = "x".join(map(str, self.spec["sizes"].values()))
        heading = f"fused {', '.join(self.norms)} ({sizes}{', with backward' if 'backward' in self.spec else ''})"
        return "\n        ".join([heading, *self.spec["formula"]])


# A model repeats a few chains many times.
_ops: dict[tuple[str, torch.device], tuning.Op] = {}


def fuse(module: GraphModule) -> Iterator[Outcome]:
    """Edits the module, and the checkpointed parts of it."""
    graph = module.graph
    for node in graph.find_nodes(op="get_attr"):
        if isinstance(part := getattr(module, node.target, None), GraphModule):
            callers = {label_of(user) for user in node.users}
            inside = f"it is inside {', '.join(sorted(callers))}"
            yield from fuse(part) if callers == {"tag_activation_checkpoint"} else _leave_all(part, inside)
    if not any(map(is_norm, graph.nodes)):
        return
    if culprit := next(filter(changes_metadata, graph.nodes), None):
        yield from _leave_all(module, f"the graph calls {label_of(culprit)}, so its traced shapes cannot be trusted")
        return
    if forward_ad._current_level >= 0 or "_enter_dual_level" in map(label_of, graph.nodes):
        yield from _leave_all(module, "an op has no forward-mode derivative")
        return

    prepare(graph, follows_norm)
    stretches = number_stretches(graph)
    for norm in list(filter(is_norm, graph.nodes)):
        if not norm._erased:
            try:
                yield _fuse_chain(norm, stretches)
            except Inexpressible as error:
                yield Outcome((_place_of(norm),), reason=str(error))
    graph.lint()
    module.recompile()


def _leave_all(module: GraphModule, reason: str) -> list[Outcome]:
    return [Outcome((_place_of(node),), reason=reason) for node in module.graph.nodes if is_norm(node)]


def _place_of(node: Node) -> str:
    modules = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
    return (
        re.sub(r"^L\['(\w+)'\]", r"\1", re.sub(r"\._modules\['(\w+)'\]", r".\1", modules[-1])) if modules else node.name
    )


def _fuse_chain(norm: Node, stretches: Mapping[Node, int]) -> Outcome:
    region = grow_chain(norm, stretches)
    device = example(norm).device
    if device.type not in ("cuda", "cpu"):
        raise Inexpressible(f"it runs on {device.type}")
    trains = any(example(output).requires_grad for output in region.outputs)
    if trains and written_after(region.steps[-1], region.inputs + region.outputs):
        raise Inexpressible("a tensor that its backward may read is later changed in place")
    names = {node: f"x{index}" for index, node in enumerate(region.inputs)}
    spec = specify(region, names, [node for node in region.inputs if trains and example(node).requires_grad])

    key = json.dumps(spec), device
    if key not in _ops:
        try:
            _ops[key] = tuning.tune(spec, device=device)
        except (ValueError, RuntimeError) as error:
            warnings.warn(f"fntune leaves {_place_of(norm)} to Inductor: {error}", stacklevel=1)
            raise Inexpressible(str(error)) from error
    outcome = Outcome(tuple(_place_of(step) for step in region.steps if is_norm(step)), spec)
    splice(region, _ops[key].overload, match_requires_grad=trains)
    remove_unused(norm.graph)
    return outcome
