"""Lowers an op inside Inductor, whose code then allocates the outputs and calls the launcher with no dispatcher.

This is also the first place that knows how the operands really lie in memory.
"""

import functools
import hashlib
import operator
from collections.abc import Sequence
from typing import Any

import torch
from torch._inductor import ir, lowering
from torch._inductor.virtualized import V
from torch.fx import Node
from torch.fx.node import map_arg

from ._description import ONE, Operand
from ._library import NAMESPACE, Call, Library, Planner, as_returned, by_parameter
from ._shapes import new_output

# These classes are private, and their annotations change with each version of PyTorch.
_ir: Any = ir
_ExternKernel: Any = ir.ExternKernel
_InputsKernel: Any = ir.InputsKernel


def register_lowering(library: Library, overload: Any, plan: Planner) -> None:
    if overload not in lowering.lowerings:
        lowering.lowerings[overload] = functools.partial(_lower, library, overload, plan)


def _lower(library: Library, overload: Any, plan: Planner, *values: Any) -> Any:
    if V.graph.cpp_wrapper or getattr(V.graph, "fx_wrapper", False):
        return lowering.fallback_handler(overload, add_to_fallback_set=False)(*values)
    node = V.graph.current_node
    call = plan(by_parameter(overload, map_arg(node.args, lambda source: source.meta["val"])))
    runner = library.runners[call.direction]
    arguments = by_parameter(overload, values)
    for operand in runner.routine.operands:
        if isinstance(value := arguments.get(operand.name), ir.TensorBox):
            arguments[operand.name] = _in_memory(value, operand, may_copy=operand.name not in call.overwritten)
    if library.description.over.dims:
        # Inductor takes any four dimensions for [N,C,H,W], and would move the second last in what backward keeps.
        for result in node.users:
            V.graph.nodes_prefer_channels_last.discard(result)
    kernel = _Launch(library, call, arguments, node)
    results = [
        ir.TensorBox.create(kernel.made[output.name]) if output else _empty(call.device) for output in call.results
    ]
    return as_returned(overload, results)


def _empty(device: torch.device) -> Any:
    return lowering.empty_strided([0], [1], dtype=torch.get_default_dtype(), device=device)


def _in_memory(value: Any, operand: Operand, may_copy: bool) -> Any:
    """The fast kernels need columns that lie side by side, so whatever has no layout yet gets that one."""
    value = _ExternKernel.realize_input(value)
    if isinstance(value, ir.StorageBox) and isinstance(value.get_layout(), ir.FlexibleLayout):
        value.freeze_layout()
    ir.as_storage_and_layout(value, freeze=True)
    if _is_transposed(value, operand) and may_copy and not operand.tuned_strides:
        return _in_memory(_ExternKernel.copy_input(value), operand, may_copy=False)
    return _ExternKernel.unwrap_storage([value])[0]


def _is_transposed(value: Any, operand: Operand) -> bool:
    """The kernels of a spatial spec are tuned for the whole order of its shape, and others for the last dimension."""
    axes = list(zip(value.get_size(), value.get_stride(), strict=True))
    if operand.span != 1 or not operand.over.dims:
        return operand.span == 1 and any(size != 1 and stride not in (0, 1) for size, stride in axes[-1:])
    strides = [stride for size, stride in axes if size != 1 and stride != 0]
    is_less = V.graph.sizevars.statically_known_lt
    has_many_dims = sum(dim != ONE for dim in operand.layout) > 1
    return has_many_dims and (any(map(is_less, strides, strides[1:])) or 1 in strides[:-1])


def _expressions(sizes: Sequence[Any]) -> list[Any]:
    return list(_ir.convert_shape_to_inductor(sizes))


def _is_concatenated(call: Node, index: int, output: Operand) -> bool:
    """Only a dense part of the result will do for a spatial spec's kernels."""
    items = [user for user in call.users if user.target is operator.getitem and user.args[1] == index]
    cats = [user for item in items for user in item.users if user.target is torch.ops.aten.cat.default]
    return bool(cats) and (not output.over.dims or all(map(_has_dense_parts, cats)))


def _has_dense_parts(cat: Any) -> bool:
    dim = cat.args[1] if len(cat.args) > 1 else 0
    return all(isinstance(size, int) and size == 1 for size in cat.meta["val"].shape[:dim])


class _Output(_InputsKernel):
    """One of a launch's results, which Inductor allocates and reuses like any buffer of its own.

    It is no operation by itself, but Inductor takes only a few classes of buffer to be computed already.
    """

    def __init__(self, layout: Any, kernel: "_Launch") -> None:
        super().__init__(name=None, layout=layout, inputs=[])
        self.kernel = kernel
        self.name = V.graph.register_buffer(self)

    def get_defining_op(self) -> "_Launch":
        return self.kernel

    def get_operation_name(self) -> str:
        return str(self.kernel.get_operation_name())

    def should_allocate(self) -> bool:
        return True

    def decide_layout(self) -> None:
        self.freeze_layout()


class _Launch(_ExternKernel):
    def __init__(self, library: Library, call: Call, arguments: dict[str, Any], node: Node) -> None:
        runner = library.runners[call.direction]
        given = call.operands(runner, arguments, {})
        tensors = [value for value in given.values() if isinstance(value, ir.IRNode)]
        self.dims = _expressions(call.sizes.dims)
        self.rows = None if call.sizes.rows is None else _expressions(call.sizes.rows)
        super().__init__(None, _ir.NoneLayout(device=call.device), tensors, (*self.dims, *(self.rows or [])))
        self.name = V.graph.register_buffer(self)
        V.graph.register_operation(self)
        self.made = {
            output.name: _Output(self._layout_of(output, call, _is_concatenated(node, index, output)), self)
            for index, output in enumerate(call.results)
            if output
        }
        self.mutation_outputs = [
            _ir.MutationOutput(_ir.NoneLayout(device=call.device), arguments[name], self) for name in call.overwritten
        ]
        self.operands = list(call.operands(runner, arguments, self.made).values())
        self.is_backward = bool(call.direction)
        self.runner_source = f"torch.ops.{NAMESPACE}._loaded_by_digest[{library.description.digest!r}]"
        self.runner_source += f".library.runners[{call.direction}]"

    @staticmethod
    def _layout_of(output: Operand, call: Call, is_concatenated: bool) -> Any:
        with V.fake_mode:
            fake = new_output(output, call.sizes, call.device)
        # An open layout lets a concatenation have the kernel write straight into its result.
        if is_concatenated and not output.tuned_strides:
            return _ir.FlexibleLayout(call.device, output.dtype, _expressions(fake.shape))
        return _ir.FixedLayout(call.device, output.dtype, _expressions(fake.shape), _expressions(fake.stride()))

    def get_outputs(self) -> list[Any]:
        return [self, *self.made.values(), *self.mutation_outputs]

    def should_allocate(self) -> bool:
        return False

    def codegen(self, wrapper: Any) -> None:
        # Inductor does not allocate what nothing reads. Backward can skip such an output, but forward cannot.
        unread = {output.name: output for output in self.made.values() if output.name in V.graph.removed_buffers}
        skipped = {id(output) for output in unread.values() if self.is_backward}
        operands = [None if id(value) in skipped else value for value in self.operands]
        scratch = {} if self.is_backward else unread
        for output in scratch.values():
            wrapper.writeline(wrapper.make_buffer_allocation(output))

        layouts = [
            [*value.get_size(), *value.get_stride()] if isinstance(value, ir.IRNode) else [] for value in operands
        ]
        varying = dict.fromkeys(size for layout in layouts for size in layout if getattr(size, "free_symbols", None))
        shape = [
            "None" if sizes is None else wrapper.codegen_shape_tuple(sizes)
            for sizes in (self.dims, self.rows, list(varying))
        ]
        site = hashlib.sha256(f"{self.runner_source} {self.get_device()} {layouts}".encode()).hexdigest()[:12]
        wrapper.add_import_once(f"fntune_{site} = {self.runner_source}.call_site({site!r}).call")
        words = [value.codegen_reference() if isinstance(value, ir.IRNode) else repr(value) for value in operands]
        self.codegen_comment(wrapper)
        wrapper.writeline(f"fntune_{site}(({', '.join(shape)}), {', '.join(words)})")
        for name in scratch:
            wrapper.writeline(f"del {name}")
