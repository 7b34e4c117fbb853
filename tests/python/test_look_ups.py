"""Rows that PyTorch code looks up in a table are picked by the kernel, and keep PyTorch's meaning."""

import functools

import support
from python.exported import torch
from python.norms import layer, rms, rotary_halves
from python.test_fusion import FusionCase
from python.test_tracing import TracingCase

F = torch and torch.nn.functional
ROWS = 11
SPELLINGS = {
    "indexing": lambda table, at: table[at],
    "indexing with a slice": lambda table, at: table[at, :],
    "embedding": lambda table, at: F.embedding(at, table),
    "index_select": lambda table, at: table.index_select(0, at.flatten()).view(*at.shape, -1),
}


def tables_of(spec):
    return [operand["shape"] for operand in spec["inputs"].values() if "=" in operand["shape"]]


def added(look_up, x, table, at):
    return layer(x + look_up(table, at))


def rotary_by_position(is_interleaved, qk, table, positions):
    """As vLLM's PyTorch code has it."""
    cos, sin = (half.unsqueeze(-2).to(qk.dtype) for half in table.index_select(0, positions).chunk(2, -1))
    results = []
    for heads in map(rms, qk.split([3, 1], 1)):
        a, b = (heads[..., ::2], heads[..., 1::2]) if is_interleaved else heads.chunk(2, -1)
        parts = a * cos - b * sin, b * cos + a * sin
        results.append(torch.stack(parts, -1).flatten(-2) if is_interleaved else torch.cat(parts, -1))
    return results


class LookUpCase(FusionCase):
    def indexes(self, *shape, least=0):
        return torch.randint(least, ROWS, shape, device=self.where)

    def tables(self, function, *inputs, **options):
        return [tables_of(spec) for spec in self.fused(function, *inputs, **options)]


class InTheBackend(LookUpCase):
    def test_each_spelling(self):
        for name, look_up in SPELLINGS.items():
            at = self.indexes(2, 5, least=-ROWS if "indexing" in name else 0)
            with self.subTest(name):
                inputs = *self.rows(), self.random(ROWS, 64), at.int() if name == "embedding" else at
                self.assertEqual(self.tables(functools.partial(added, look_up), *inputs), [["[P=x1,D]"]])

    def test_q_and_k_share_a_rotary_table_at_any_length(self):
        for is_interleaved, layout in (False, "[P=x1,D%8]"), (True, "[P=x2,D/2]"):
            self.forget()
            function = functools.partial(rotary_by_position, is_interleaved)
            compiled = self.compiled(function, dynamic=True)
            for tokens, rows in (5, ROWS), (7, 2 * ROWS):
                self.assert_same(
                    compiled, function, self.random(tokens, 4, 16), self.random(rows, 16), self.indexes(tokens)
                )
            self.assertEqual([tables_of(each.spec) for each in self.backend.report()], [[layout] * 2] * 2)

    def test_the_kernel_stores_rows_that_are_also_the_residual(self):
        def function(table, at, matrix):
            residual = F.embedding(at, table)
            return (rms(residual) @ matrix).cumsum(-1) + residual

        (spec,) = self.fused(function, self.random(ROWS, 64), self.indexes(2, 5), self.random(64, 64, grad=True))
        self.assertEqual(spec["formula"], ["y = x0", "y1 = rms_norm(x0, 1e-06)"])

    def test_a_table_that_trains_stays_outside(self):
        function = functools.partial(added, SPELLINGS["embedding"])
        inputs = *self.rows(), self.random(ROWS, 64, grad=True), self.indexes(2, 5)
        self.assertEqual([*map(tables_of, self.fused_however_cut(function, *inputs))], [[]])
        self.assertEqual(self.fused(function, *inputs), [])
        self.assertIn("the table of embedding trains", str(self.backend.report()))
        with torch.no_grad():
            self.assertEqual(self.tables(function, *inputs), [["[P=x1,D]"]])

    def test_nothing_is_read_later_than_a_write_to_it(self):
        def writes(which, x, table, at):
            rows = table[at]
            {"table": table, "indexes": at, "rows": rows}[which].mul_(-1)
            return layer(x + rows), layer(x * table[at])

        def cut_to_length(x, table, at):
            return layer(x + table[at]), F.embedding(at, table, max_norm=1.0)

        for function in *[functools.partial(writes, which) for which in ["table", "indexes", "rows"]], cut_to_length:
            self.fused_however_cut(function, *self.rows(), self.random(ROWS, 64), self.indexes(2, 5))

    def test_views_of_the_rows(self):
        """Each gives [2, 4, 16], or what broadcasts to it."""
        views = [
            lambda table, at: table[at][..., 8:24],
            lambda table, at: table[at.t()][..., 16:].transpose(0, 1),
            lambda table, at: table[at.flatten()].view(2, 4, 32).chunk(2, -1)[1],
            lambda table, at: table[:, 4:20][at[0]],
            lambda table, at: table[:, None, :16][at[:, 0]],
            lambda table, at: table[at][..., :8].repeat_interleave(2, -1),
            lambda table, at: table[at[:1]].view(4, 2, 16).transpose(0, 1),
            lambda table, at: table[at].flip(0)[..., ::2],
            lambda table, at: table[at][1:, :, :16],
            lambda table, at: table[at[:, :2]].view(2, 4, 16),
            lambda table, at: table[at[:, :2].t().contiguous()].view(4, 2, 16).transpose(0, 1),
            lambda table, at: table[at][..., :16].repeat_interleave(2, -1)[..., 1:17],
            lambda table, at: table[:5][at % 5][..., :16],
            lambda table, at: table[at, 3:19],
            lambda table, at: table[0][at.flatten().repeat(2)],
        ]
        taken = 0
        for three in zip(*[iter(views)] * 3, strict=True):

            def function(x, table, at, three=three):
                return layer(x + three[0](table, at)) * three[1](table, at) + three[2](table, at)

            inputs = self.random(2, 4, 16, grad=True), self.random(ROWS, 32), self.indexes(2, 4, least=-ROWS)
            taken += sum(len(tables_of(spec)) for spec in self.fused_however_cut(function, *inputs))
        self.assertEqual(taken, 7)

    def test_an_index_out_of_range_is_an_error_under_inductor(self):
        """Not on a GPU, where it would end the process's use of CUDA."""

        def function(x, table, from_either_end, from_the_front):
            return layer(x + table[from_either_end] + F.embedding(from_the_front, table))

        compiled, inputs = torch.compile(function, backend="fntune"), (self.random(2, 64), self.random(ROWS, 64))
        self.assert_same(compiled, function, *inputs, *torch.tensor([[-ROWS, -1], [0, ROWS - 1]]))
        self.assertEqual(len(tables_of(self.backend.report()[0].spec)), 2)
        for first, second in (ROWS, 0), (-ROWS - 1, 0), (2**32 + 1, 0), (0, ROWS), (0, -1):
            with self.assertRaisesRegex(RuntimeError, "index out of bounds"):
                compiled(*inputs, *torch.tensor([[0, first], [0, second]]))


@support.needs_gpu
class InCudaGraphs(LookUpCase):
    device = "cuda"

    def test_a_replay_follows_the_positions(self):
        from torch._dynamo.utils import counters

        counters.clear()
        function = functools.partial(rotary_by_position, False)
        compiled, table = torch.compile(function, backend="fntune", mode="reduce-overhead"), self.random(ROWS, 128)
        for _ in range(4):
            torch.compiler.cudagraph_mark_step_begin()
            inputs = self.random(9, 4, 128), table, self.indexes(9)
            self.assert_close(compiled(*inputs), function(*inputs))
        self.assertEqual([len(tables_of(each.spec)) for each in self.backend.report()], [2, 2])
        self.assertEqual(counters["inductor"]["cudagraph_skips"], 0)


@support.on_each_device
class FromTorch(TracingCase, LookUpCase):
    def test_tables_of_any_length_with_indexes_from_either_end(self):
        def function(x, cos, sin, positions):
            return rotary_halves(rms(x).transpose(1, 2), cos[positions][:, None], sin[positions][:, None])

        op = self.trace(function, self.random(2, 5, 3, 16), *self.random(2, ROWS, 16), self.indexes(2, 5))
        self.assertEqual((tables_of(op.spec), op.spec["backward"]), (["[P=x2,D]"] * 2, ["x"]))
        inputs = self.random(3, 4, 3, 16, grad=True), *self.random(2, 2 * ROWS, 16), self.indexes(3, 4, least=-ROWS)
        self.assert_same(op, function, *inputs)
        with self.assertRaisesRegex(ValueError, "does not fit"):
            op(*inputs[:2], self.random(ROWS, 16), inputs[3])
        if self.where == "cpu":
            with self.assertRaises(IndexError):
                op(*inputs[:3], inputs[3] + 3 * ROWS)

    def test_a_table_that_starts_to_train_gets_its_gradient(self):
        embedding = torch.nn.Embedding(ROWS, 64, padding_idx=0, device=self.where).requires_grad_(False)

        def function(tokens, weight):
            return rms(rows := embedding(tokens), weight), rows

        inputs = self.indexes(2, 5), self.random(64, grad=True)
        op = self.trace(function, *inputs)
        self.assertEqual((len(tables_of(op.spec)), len(op.spec["outputs"])), (1, 2))
        embedding.requires_grad_()
        self.assert_close(
            *[torch.autograd.grad(each(*inputs)[0].sin().sum(), embedding.weight) for each in (op, function)]
        )
