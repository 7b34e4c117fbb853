"""Replaces the chain around each norm of a Dynamo graph with an op, whose kernels are yet to be found."""

import collections
import warnings
from collections.abc import Mapping
from typing import Any

from torch.autograd import forward_ad
from torch.fx import Graph, GraphModule, Node

from ..family import Request, Search, dims_of, family_of
from ..outcomes import Outcome
from ..target import target_of
from . import markers
from .chain import grow_chain
from .concatenation import store_in_concatenations
from .convolutions import respell_convolutions
from .dropout import Seeds, with_residual_sum
from .effects import changes_metadata, number_stretches, written_after
from .examples import mend_examples
from .layout import can_lay_out, lay_out
from .lookups import find_look_ups, take_look_ups
from .naming import Names, place_of
from .nodes import Unfusable, example, label_of, name_of
from .norms import follows_norm, is_norm, is_spatial_norm
from .over import POOLED_NORMS
from .plain_loss import is_plain_loss, splice_plain_loss
from .pooled import splice_statistics, statistics_region
from .prepare import prepare
from .region import Region
from .respell import respell_changing_numbers
from .specify import specify
from .splice import inline_markers, splice
from .tidy import remove_unused
from .traffic import CutShort, check_traffic


class Fusion:
    """Edits a module, and the checkpointed parts of it. `failures` says, by name, which specs have no kernel.

    With `may_convert`, convolutions beside a spatial norm may be put channels last. Without `takes_dropout`, PyTorch
    draws the masks. `laid_out` lists the graphs whose strides have been settled.
    """

    def __init__(
        self, module: GraphModule, search: Search, failures: Mapping[str, str], may_convert: bool, takes_dropout: bool
    ) -> None:
        self.laid_out: list[GraphModule] = []
        self.shares_concatenations = False  # between a kernel's result and its other readers
        self._may_convert = may_convert
        self._takes_dropout = takes_dropout
        self._seeds: dict[Graph, Seeds] = collections.defaultdict(Seeds)
        self.outcomes: list[Outcome] = []
        self.requests: list[Request] = []
        self._search = search
        self._failures = failures
        self._names = Names()
        self._fuse(module)

    def _note(self, norms: list[Node], spec: dict[str, object] | None = None, reason: str | None = None) -> None:
        self.outcomes.append(Outcome(tuple(map(place_of, norms)), spec, reason, tuple(map(self._names.of, norms))))

    def _leave_all(self, module: GraphModule, reason: str) -> None:
        for part in module.modules():
            for norm in filter(is_norm, part.graph.nodes) if isinstance(part, GraphModule) else ():
                self._note([norm], reason=reason)

    def _fuse(self, module: GraphModule) -> None:
        graph = module.graph
        if culprit := next(filter(changes_metadata, graph.nodes), None):
            self._leave_all(module, f"the graph calls {label_of(culprit)}, so its traced shapes cannot be trusted")
            return
        if forward_ad._current_level >= 0 or "_enter_dual_level" in map(label_of, graph.nodes):
            self._leave_all(module, "a kernel has no forward-mode derivative")
            return
        for name, part in module.named_children():
            callers = {label_of(user) for node in graph.find_nodes(op="get_attr", target=name) for user in node.users}
            if isinstance(part, GraphModule) and callers == {"tag_activation_checkpoint"}:
                self._fuse(part)
            elif isinstance(part, GraphModule) and callers:
                self._leave_all(part, f"it is inside {', '.join(sorted(callers))}")
        if not any(map(is_norm, graph.nodes)):
            return

        mend_examples(graph)
        prepare(graph, follows_norm, takes_dropout=self._takes_dropout)
        respell_changing_numbers(graph)
        if is_laid_out := any(map(is_spatial_norm, graph.nodes)) and can_lay_out(graph):
            respell_convolutions(graph)
            remove_unused(graph)
            lay_out(graph, may_convert=self._may_convert)
            self.laid_out.append(module)
        stretches = number_stretches(graph)
        for norm in list(filter(is_norm, graph.nodes)):
            if norm._erased:
                continue
            if not is_laid_out and is_spatial_norm(norm):
                self._note([norm], reason="a size in its graph depends on the data")
            else:
                self._fuse_or_leave(norm, stretches)
        if is_laid_out:
            self.shares_concatenations |= store_in_concatenations(graph)
        inline_markers(graph)
        graph.lint()
        module.recompile()

    def _fuse_or_leave(self, norm: Node, stretches: dict[Node, int]) -> None:
        try:
            self._fuse_chain(norm, stretches)
        except Unfusable as error:
            self._note([norm], reason=str(error))

    def _fuse_chain(self, norm: Node, stretches: dict[Node, int]) -> None:
        region = grow_chain(norm, stretches)
        device = example(norm).device
        if device.type not in ("cuda", "cpu"):
            raise Unfusable(f"it runs on {device.type}")
        trains = any(example(output).requires_grad for output in region.outputs)
        if trains and written_after(region.steps[-1], region.inputs + region.outputs):
            raise Unfusable("a tensor that its backward may read is later changed in place")
        trained = [node for node in region.inputs if trains and example(node).requires_grad]
        picked = find_look_ups(region, trains=lambda node: example(node).requires_grad)
        try:
            check_traffic(region, trained, picked)
        except CutShort:
            if name_of(norm) not in POOLED_NORMS or trains:
                raise
            # Inductor is slow only at the statistics. It applies them inside whatever kernel comes next.
            region = statistics_region(norm, lambda node: stretches.get(node) == stretches[norm])
            splice_statistics(norm, region, self._op_for(norm, region, [], with_statistics=True))
        else:
            if trains and is_plain_loss(region):
                splice_plain_loss(region, self._op_for(norm, region, [], with_statistics=True))
            else:
                region = take_look_ups(with_residual_sum(region) if trained else region, picked)
                # The statistics spare backward a pass over memory.
                op = self._op_for(norm, region, trained, with_statistics=bool(trained))
                splice(region, op, *self._seeds[norm.graph].for_kernel(region), match_requires_grad=trains)
        for copy in norm.graph.find_nodes(op="call_function", target=markers.with_eager_order):
            stretches.setdefault(copy, stretches[norm])
        remove_unused(norm.graph)

    def _op_for(self, norm: Node, region: Region, trained: list[Node], *, with_statistics: bool) -> Any:
        names = {node: f"x{index}" for index, node in enumerate(region.inputs)}
        spec = specify(region, names, trained, with_strides=False, with_statistics=with_statistics)
        try:
            if spec["name"] in self._failures:
                raise RuntimeError(self._failures[spec["name"]])
            family = family_of(spec, self._search)
        except (ValueError, RuntimeError, OSError) as error:
            warnings.warn(f"fntune leaves {self._names.of(norm)} to Inductor: {error}", stacklevel=1)
            raise Unfusable(str(error)) from error
        if target := target_of(example(norm).device):
            self.requests.append(Request(family, dims_of(spec), target))
        self._note(list(filter(is_norm, region.steps)), spec)
        return family.op.overload
