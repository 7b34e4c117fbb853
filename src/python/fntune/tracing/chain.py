"""Grows the largest chain of row-wise steps around a norm that one kernel can compute."""

from collections.abc import Iterator, Mapping, Set

from torch.fx import Node
from torch.fx.experimental.symbolic_shapes import free_symbols

from .losses import is_loss_of_rows
from .nodes import COPIES, Unfusable, equal, example, lies_in, name_of, same_sizes, source_of, tensor_inputs
from .norms import is_norm, objection_to_norm
from .over import CHANNELS, LAST, Row, spatial_order
from .region import Region
from .steps import ACROSS_COLUMNS, NORMS, is_upcast, objection_to, row_of
from .traffic import is_transposed

# Each operand takes registers. Past this many, two kernels do better than one.
MOST_OPERANDS = 14
# A kernel may read a pooled row twice. Past this many full-size terms, storing their sum first moves fewer bytes.
_MOST_POOLED_TERMS = 2
# Of a small operand, a sine would be worked out again for each row. A dropout would get a second mask.
_NEVER_BORROWED = ACROSS_COLUMNS | {"sin", "cos", "drop"}
_SEQUENCE_RANK = 3
_ACROSS_TOKENS = Row((CHANNELS - _SEQUENCE_RANK,))


def grow_chain(norm: Node, stretches: Mapping[Node, int]) -> Region:
    """`stretches` numbers the runs of nodes that no barrier divides."""
    if reason := objection_to_norm(norm):
        raise Unfusable(reason)
    shape, row = example(source_of(norm)).shape, row_of(norm)
    # In a sequence, what stands in the channels' place is as likely its length, and each would need a kernel.
    if row == _ACROSS_TOKENS and len(shape) == _SEQUENCE_RANK and free_symbols(shape[CHANNELS]):
        raise Unfusable("the length of its rows may change from call to call")
    return _Chain(norm, stretches).grow()


class _Chain:
    """Its members move into the kernel. Cheap steps on their operands are borrowed: other users keep the originals."""

    def __init__(self, norm: Node, stretches: Mapping[Node, int]) -> None:
        self._norm = norm
        self._stretches = stretches
        self._shape = example(source_of(norm)).shape
        self._row = row_of(norm) or LAST
        self._order = None if self._row == LAST else spatial_order(example(source_of(norm)))

    def grow(self) -> Region:
        members, normalized, waiting = {self._norm}, {self._norm}, [self._norm]
        while waiting:
            node = waiting.pop(0)
            joining = []
            for producer in self._producers(node):
                if producer not in members and not is_norm(producer):
                    joining += self._join(producer, members)
            # What follows a loss has a value a row, and Inductor does that as it adds them up.
            for consumer in [] if is_loss_of_rows(node) else self._consumers(node):
                # Ahead of the norm only a second one joins, as in a block whose two branches start from one sum.
                if consumer not in normalized and (node in normalized or name_of(consumer) in NORMS):
                    joining += [consumer] if consumer in members else self._join(consumer, members)
                    if consumer in members:
                        normalized.add(consumer)
            waiting += joining
        if not is_loss_of_rows(self._norm) and not any(map(self._is_full, normalized)):
            raise Unfusable("its mean of squares scales no row that the same kernel could reach")
        return self._region(members)

    def _is_full(self, node: Node) -> bool:
        return same_sizes(example(node).shape, self._shape)

    def _is_step(self, node: Node) -> bool:
        return self._stretches.get(node) == self._stretches[self._norm] and objection_to(node, self._row) is None

    def _has_every_row(self, node: Node) -> bool:
        per_row = self._row.shape_of_statistic(self._shape)
        return self._is_full(node) or (per_row is not None and same_sizes(example(node).shape, per_row))

    def _is_borrowed(self, node: Node) -> bool:
        if not self._is_step(node) or len(tensor_inputs(node)) > 1 or name_of(node) in _NEVER_BORROWED:
            return False
        return (
            is_upcast(node)
            or (self._row == LAST and name_of(node) in ("repeat_along_row", "with_eager_order"))
            or not self._has_every_row(node)
        )

    def _producers(self, node: Node) -> Iterator[Node]:
        for source in tensor_inputs(node):
            yield from self._producers(source) if self._is_borrowed(source) else [source]

    def _consumers(self, node: Node) -> Iterator[Node]:
        for user in node.users:
            yield from self._consumers(user) if self._is_borrowed(user) else [user]

    def _fits(self, node: Node) -> bool:
        if not self._is_step(node) or not self._has_every_row(node):
            return False
        if name_of(node) == "drop" and not self._is_full(node):
            return False
        if self._order:
            return self._fits_spatial_row(node, self._order)
        if name_of(node) in ACROSS_COLUMNS and not equal(example(source_of(node)).shape[-1], self._shape[-1]):
            return False
        return not any(self._is_full(source) and is_transposed(source) for source in self._producers(node))

    def _fits_spatial_row(self, node: Node, order: list[int]) -> bool:
        name = name_of(node)
        if name == "repeat_along_row" or (name in ACROSS_COLUMNS and not self._is_full(source_of(node))):
            return False
        # A second pooled norm would take another trip through memory, and a clone is quicker beside its reader.
        if name == "clone" or (self._row.is_pooled and name in NORMS):
            return False
        if name in COPIES and not lies_in(example(node), order):
            return False
        # On a GPU, PyTorch's pooled norms give channels first, but a kernel's result lies as its input does.
        operands = [source for source in self._producers(node) if self._is_full(source) and source is not self._norm]
        return all(map(self._region({self._norm}).lies_well, operands))

    def _is_too_large(self, region: Region) -> bool:
        if len(region.inputs) + len(region.outputs) > MOST_OPERANDS:
            return True
        ahead = [step for step in region.steps if step <= self._norm]
        terms = {source for step in ahead for source in tensor_inputs(step) if source in region.inputs}
        return self._row.is_pooled and sum(map(self._is_full, terms)) > _MOST_POOLED_TERMS

    def _join(self, node: Node, members: set[Node]) -> list[Node]:
        """Adds a step if it can, with those that lead from the members to it. Returns all that it added."""
        joining = [node]
        while all(map(self._fits, joining)):
            region = self._region({*members, *joining})
            between = set(region.early_dependents()).intersection(region.inputs)
            if not between:
                if self._is_too_large(region):
                    break
                members.update(joining)
                return joining
            joining += sorted(between)
        return []

    def _region(self, members: Set[Node]) -> Region:
        steps, waiting = set(members), list(members)
        while waiting:
            borrowed = [node for node in tensor_inputs(waiting.pop()) if node not in steps and self._is_borrowed(node)]
            steps.update(borrowed)
            waiting += borrowed

        def is_used_outside(node: Node) -> bool:
            return any(user not in steps or (user not in members and is_used_outside(user)) for user in node.users)

        return Region(sorted(steps), sorted(filter(is_used_outside, members)), self._shape, self._row, self._order)
