"""Indexed operands against PyTorch's own indexing: seeded random layouts, and the ways to call such an op."""

import itertools
import os
import random

import support
from kernel.harness import SCHEDULES, ValueCase, one_test_each
from python.exported import OpCase, torch

SHAPE = {"B": 3, "T": 4, "D": 8}
TABLES = {"P": 5, "N": 4, "S": 3}
SEEDS = range(int(os.environ.get("FNTUNE_TEST_INDEXED_LAYOUTS", len(SCHEDULES))))
APPENDS = {
    "name": "appends",
    "shape": "[M,D]",
    "sizes": {"M": 4, "D": 8, "P": 9},
    "dtype": "fp32",
    "inputs": {"x": True, "table": "[P=at,D]", "at": {"shape": "[M]", "dtype": "int64"}},
    "formula": ["y = x * table", "cache = y + 1"],
    "outputs": {"y": True, "cache": {"shape": "[P=at,D]"}},
}


def random_layout(generator, picks, leading, columns):
    """The picked entries go anywhere among the others, which keep their order."""
    entries = [*leading, *columns]
    for pick in picks:
        entries.insert(generator.randint(0, len(entries)), pick)
    return entries


def random_case(seed):
    """The layouts of two tables, a cache and their indexes."""
    generator = random.Random(seed)
    of_slots = generator.choice([["B", "T"], ["B"], ["T"]])
    layouts = {"at": generator.choice([["B", "T"], ["B"], ["T"], ["1"]]), "slots": of_slots}
    for name in ["first", "second"]:
        picks = generator.choice([["P=at"], ["N=at/3", "S=at%3"], ["P=at", "N=slots/2"], ["S=slots%4"]])
        columns = generator.choice([["D"], ["D"], ["D%4"], ["D/2"], []])
        layouts[name] = random_layout(generator, picks, generator.choice([[], ["B"], ["T"], ["B", "T"]]), columns)
    picks = generator.choice([["P=slots"], ["N=slots/3", "S=slots%3"]])
    layouts["cache"] = random_layout(generator, picks, [dim for dim in "BT" if dim not in of_slots], ["D"])
    return layouts


def size_of(entry):
    name = entry.partition("=")[0]
    return (SHAPE | TABLES | {"1": 1, "D%4": 4, "D/2": SHAPE["D"] // 2})[name]


def place_of(layout, tensors, layouts, at):
    """By Python's own arithmetic on the entries' text. None if an index misses."""
    place = []
    for entry in layout:
        expression = entry.rpartition("=")[2].replace("/", "//")
        names = [name for name in ("at", "slots") if name in expression]
        indexes = {name: int(tensors[name][place_of(layouts[name], tensors, layouts, at)]) for name in names}
        place.append(0 if entry == "1" else eval(expression, at | indexes))
        if min(indexes.values(), default=0) < 0 or place[-1] >= size_of(entry):
            return None
    return tuple(place)


@support.on_each_device
class Indexes(OpCase, ValueCase):
    @one_test_each(SEEDS)
    def test_random_layouts(self, seed):
        torch.manual_seed(seed)
        layouts = random_case(seed)
        dtypes = {"at": ["int32", "int64"][seed % 2], "slots": ["int64", "int32"][seed % 2]}
        operands = {name: {"shape": layout, "dtype": dtypes.get(name, "fp32")} for name, layout in layouts.items()}
        used = {entry.partition("=")[0] for layout in layouts.values() for entry in layout}
        spec = {
            "name": "random_layouts",
            "shape": list(SHAPE),
            "sizes": SHAPE | {name: size for name, size in TABLES.items() if name in used},
            "dtype": "fp32",
            "outputs": {"y": True, "cache": operands.pop("cache")},
            "inputs": {"x": True} | operands,
            "formula": ["y = x + first * 2 + second + at", "cache = y - amax(x)"],
            "space": {"schedule": SCHEDULES[seed % len(SCHEDULES)]},
        }
        shapes = {"x": list(SHAPE.values())} | {name: [*map(size_of, layout)] for name, layout in layouts.items()}
        tensors = {name: torch.randint(-99, 99, shape).float() for name, shape in shapes.items()}
        tensors["at"] = torch.randint(-1, TABLES["P"] + 2, shapes["at"], dtype=getattr(torch, dtypes["at"]))
        slots = torch.randperm(tensors["slots"].numel() + 3, dtype=getattr(torch, dtypes["slots"])) - 1
        tensors["slots"] = slots[3:].reshape(shapes["slots"])

        y, cache = tensors["x"].clone(), tensors["cache"].clone()
        for b, t, d in itertools.product(*map(range, SHAPE.values())):
            places = {
                name: place_of(each, tensors, layouts, {"B": b, "T": t, "D": d}) for name, each in layouts.items()
            }
            for name, factor in {"first": 2, "second": 1, "at": 1}.items():
                y[b, t, d] += factor * tensors[name][places[name]] if places[name] else 0
            if places["cache"]:
                cache[places["cache"]] = y[b, t, d] - tensors["x"][b, t].abs().max()

        wanted, inputs = (
            {"y": y.tolist(), "cache": cache.tolist()},
            {name: each.tolist() for name, each in tensors.items()},
        )
        for device in [self.device, "reference"]:
            self.assertEqual(self.compute(spec, inputs, "--device", device), wanted, f"{layouts} on {device}")
        got = self.op(spec)(**{name: tensor.to(self.where) for name, tensor in tensors.items()})
        self.assertEqual([tensor.tolist() for tensor in got], list(wanted.values()), layouts)

    def test_the_cache_is_passed_by_name_and_returned(self):
        op, at = self.op(APPENDS), torch.tensor([[5, -1], [0, 6]], device=self.where)
        x, table = self.random(2, 2, 8), self.random(6, 8)
        for call in [
            op,
            torch.compile(lambda *inputs, cache: op(*inputs, cache=cache), backend="aot_eager", fullgraph=True),
        ]:
            pool = torch.zeros(6, 2, 8, device=self.where)
            y, cache = call(x, table, at, cache=pool[:, 1])
            wanted = torch.zeros_like(pool)
            wanted[[5, 0], 1] = x[:, 0] * table[[5, 0]] + 1
            self.assert_close(pool, wanted)
            self.assertEqual((cache.data_ptr(), y[:, 1].count_nonzero()), (pool[:, 1].data_ptr(), 0))
        with self.assertRaisesRegex(ValueError, "only some rows of cache"):
            op(x, table, at)
        with self.assertRaisesRegex(ValueError, r"cache has shape \[7, 8\], which does not fit \[P,D\] with P=6"):
            op(x, table, at, cache=self.random(7, 8))
        with self.assertRaisesRegex(ValueError, "cache is written, so it needs shape"):
            op(x, table, at, cache=self.random(6, 1))

    def test_an_op_is_checked_against_a_function(self):
        def appends(x, table, at, cache, offset=1):
            return x * table[at], cache.index_copy(0, at, x * table[at] + offset)

        op = self.op(APPENDS)
        op.check(appends)
        with self.assertRaisesRegex(AssertionError, "output 1 differs"):
            op.check(lambda **inputs: appends(**inputs, offset=2))

    def test_gradients_pass_a_table_by(self):
        op = self.op(APPENDS, formula=["y = x * table"], outputs={"y": True}, backward=True)
        inputs = {"x": self.random(3, 8, grad=True), "table": self.random(6, 8)}
        at = torch.tensor([4, 4, 1], device=self.where)
        self.assert_agrees(op, lambda x, table, at: (x * table[at],), inputs | {"at": at})

    def test_a_row_past_2_to_the_31_elements(self):
        """Only the last row is ever touched, so on the CPU the rest takes no memory."""
        rows = 2**28 + 2
        spec = APPENDS | {"inputs": APPENDS["inputs"] | {"table": False}, "formula": ["y = x", "cache = uint8(x)"]}
        cache, x = (
            torch.empty(rows, 8, dtype=torch.uint8, device=self.where),
            torch.full((1, 8), 3.0, device=self.where),
        )
        cache[-2:] = 0
        self.op(spec)(x, torch.tensor([rows - 1], device=self.where), cache=cache)
        self.assertEqual(cache[-2:].tolist(), [[0] * 8, [3] * 8])

    def test_a_replayed_graph_follows_its_indexes(self):
        if self.where != "cuda":
            self.skipTest("only a GPU has CUDA graphs")
        op, at = self.op(APPENDS), torch.tensor([-1, -1], device=self.where)
        x, table, cache = self.random(2, 8), self.random(6, 8), torch.zeros(6, 8, device=self.where)
        op(x, table, at, cache=cache)
        with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
            op(x, table, at, cache=cache)
        at.copy_(torch.tensor([4, 2]))
        graph.replay()
        self.assert_close(cache, torch.zeros_like(cache).index_copy(0, at, x * table[at] + 1))
