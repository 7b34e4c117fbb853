"""A part of a graph that one kernel computes."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from torch.fx import Node

from .nodes import example, is_dense_in, lies_in, memory_order, name_of, same_sizes, source_of, tensor_inputs
from .over import CHANNELS, LAST, Row


@dataclass
class Region:
    steps: list[Node]  # in the graph's order
    outputs: list[Node]
    shape: Sequence[Any]  # of a value with every row and every column
    row: Row = LAST
    spatial_order: list[int] | None = None  # in memory, of the input of a norm with any other row

    @functools.cached_property
    def inputs(self) -> list[Node]:
        read = dict.fromkeys(source for step in self.steps for source in tensor_inputs(step))
        return [source for source in read if source not in self.steps]

    @functools.cached_property
    def tables(self) -> dict[Node, Node]:
        """The inputs whose rows are picked, each with the step that looks them up."""
        return {source_of(step): step for step in self.steps if name_of(step) == "look_up"}

    @functools.cached_property
    def order(self) -> list[int]:
        """The kernel's order of dimensions: that of the result in memory, so that a transposed one needs no copy."""
        if self.spatial_order:
            return self.spatial_order
        columns = len(self.shape) - 1
        return [dim for dim in memory_order(example(self.outputs[-1])) if dim != columns] + [columns]

    @property
    def has_ordinary_row(self) -> bool:
        """Whether the kernel's row is its last dimension, as that across channels is when they lie last."""
        return not self.row.is_pooled and (self.row == LAST or self.order[-1] == CHANNELS)

    def reached_by_gradients(self) -> list[Node]:
        """The inputs that lead to an output other than through `detach`."""
        reached = set(self.outputs)
        for step in reversed(self.steps):
            if step in reached and name_of(step) != "detach":
                reached.update(tensor_inputs(step))
        return [node for node in self.inputs if node in reached]

    def is_full(self, node: Node) -> bool:
        return same_sizes(example(node).shape, self.shape)

    def lies_well(self, node: Node) -> bool:
        """Whether a full-size operand of a spatial norm suits the fast kernels."""
        return (lies_in if self.has_ordinary_row else is_dense_in)(example(node), self.order)

    def early_dependents(self) -> list[Node]:
        """What is computed from the outputs, up to the last step."""
        dependents: dict[Node, None] = {}
        node = min(self.outputs, default=self.steps[-1])
        while node is not self.steps[-1]:
            node = node.next
            if any(source in dependents or source in self.outputs for source in node.all_input_nodes):
                dependents[node] = None
        return list(dependents)
