"""Operands that an index picks: their kernels, what the checker sees of them, and their specs."""

import json
import struct

import support
from kernel.harness import ValueCase, one_test_each
from kernel.tensors import Tensor, to_safetensors

INDEX = {"shape": "[M]", "dtype": "int64"}
# A table that repeats along the row, scales and an embedding; a paged cache, and another of four bits with its scales.
SERVES = {
    "shape": "[M,H,D]",
    "sizes": {"M": 5, "H": 2, "D": 64, "P": 50, "N": 9, "S": 4},
    "dtype": "bf16",
    "inputs": {
        "x": True,
        "cos": "[P=at,D%32]",
        "scale": {"shape": "[H,P=at]", "dtype": "e8m0"},
        "at": {"shape": "[M]", "dtype": "int32"},
        "slots": INDEX,
    },
    "formula": ["k = rms_norm(x, 1e-6) * cos + scale", "peak = amax(x, 32)", "v = fp4_e2m1(x + at)"],
    "outputs": {
        "k": {"shape": "[N=slots/4,H,S=slots%4,D]"},
        "peak": {"shape": "[P=slots,H,D/32]"},
        "v": {"shape": "[P=slots,H,D]"},
    },
}
VARIANTS = {
    "resident": "resident threads=8 rows=4 vector=8 copy=realign",
    "persistent": "persistent threads=8 rows=4 vector=8 grid=2 stages=2",
    "streaming": "streaming threads=32 rows=1 vector=2 copy=bulk",
}
COPIES = {
    "shape": "[M,D]",
    "sizes": {"M": 4, "D": 2, "P": 30, "S": 40},
    "dtype": "fp32",
    "inputs": {"table": "[P=at,D]", "at": INDEX, "slots": INDEX},
    "formula": ["cache = table"],
    "outputs": {"cache": {"shape": "[S=slots,D]"}},
}
COPIES_VARIANT = "resident threads=1 rows=32 vector=2"
# Each is the template's text, what it becomes, and how the check must fail.
FAULTS = {
    "an_index_off_by_one": ("place * site", "(place ^ 1) % size * site", "outside its bound"),
    "an_ignored_skip": ("|= misses", "|= misses && pick.operand != Op::the_cache", "outside the picked rows|bound"),
    "the_row_past_the_end": ("place >= size", "place > size", "indexes that miss and repeat"),
    "an_index_cut_to_32_bits": (
        "= indexes[pick.index];",
        "= int(indexes[pick.index]);",
        "indexes that miss and repeat",
    ),
}


def int64s(*values):
    return Tensor("int64", [len(values)], struct.pack(f"<{len(values)}q", *values))


@support.on_each_device
class Kernels(ValueCase):
    @one_test_each(VARIANTS)
    def test_the_check_passes_with(self, name):
        self.check({"serves": SERVES}, "--variant", VARIANTS[name])

    def test_prefetching_stays_within_the_indexes_and_what_they_pick(self):
        """With waves so short, even a few rows have others to prefetch for. On the emulator a prefetch is a read."""
        self.change_template("indexes.cuh", "WAVE_THREADS = 1 << 18", "WAVE_THREADS = 16")
        self.check({"serves": SERVES}, "--variant", "resident threads=8 rows=4 vector=8")
        self.check({"copies": COPIES}, "--variant", "resident threads=1 rows=64 vector=2")

    @one_test_each(FAULTS)
    def test_the_check_catches(self, name):
        old, new, message = FAULTS[name]
        self.change_template("indexes.cuh", old, new)
        (result,) = self.results("check", self.write("spec.json", COPIES), "--variant", COPIES_VARIANT, status=1)
        self.assertRegex(result["message"], message)

    def test_a_slot_that_fp32_cannot_hold(self):
        slot, others = 2**24 + 1, 7
        spec = COPIES | {
            "sizes": {"M": 3, "D": 1, "S": 4},
            "inputs": {"x": True, "slots": INDEX},
            "formula": ["cache = uint8(x)"],
        }
        cache = Tensor("uint8", [slot + 2, 1], bytes([others]) * (slot + 2))
        x = Tensor("uint8", [3, 1], bytes([1, 2, 3]))
        inputs = to_safetensors({"x": x, "slots": int64s(slot, 2**32 + 1, -(2**63)), "cache": cache})
        for device in [self.device, "reference"]:
            got = self.outputs(spec, inputs, "--device", device)["cache"].data
            self.assertEqual((got[slot], got.count(others)), (1, slot + 1))

    def test_backward_reads_the_table_and_gives_it_no_gradient(self):
        spec = COPIES | {
            "inputs": {"x": True, "table": "[P=at,D]", "at": INDEX},
            "sizes": {"M": 4, "D": 2, "P": 30},
            "formula": ["y = x * table"],
            "outputs": {"y": True},
            "backward": True,
        }
        inputs = {"x": [[1, 1]] * 3, "table": [[2, 3], [4, 5]], "at": [1, 2, 0], "grad_y": [[1, 10]] * 3}
        for device in [self.device, "reference"]:
            got = self.compute(spec, inputs, "--backward", "--device", device)
            self.assertEqual(got, {"y": [[4, 5], [0, 0], [2, 3]], "grad_x": [[4, 50], [0, 0], [2, 30]]})


class Specs(ValueCase):
    def shown(self, spec):
        return json.loads(self.fntune("show", self.write("spec.json", spec), "--json").stdout)

    def key(self, spec):
        return self.shown(spec)["results"][0]["key"]

    def test_picks_are_in_the_key_and_survive_show(self):
        self.assertEqual(self.key(self.shown(SERVES)["spec"]), self.key(SERVES))
        text = json.dumps(SERVES)
        changes = [("[P=at,D", "[P=slots,D"), ("slots/4", "slots/8"), ("slots%4", "slots%2"), ('"N": 9', '"N": 10')]
        keys = {self.key(text.replace(*change)) for change in changes} | {self.key(SERVES)}
        self.assertEqual(len(keys), len(changes) + 1)

    def test_bytes_count_the_rows_that_are_touched(self):
        rows, row_bytes, index_bytes = 4, 8, 8
        self.assertEqual(self.shown(COPIES)["results"][0]["bytes"], 2 * rows * (row_bytes + index_bytes))

    def test_a_picked_output_must_be_given(self):
        inputs = self.write("in.json", {"table": [[1, 2]], "at": [0], "slots": [0]})
        done = self.fntune("run", self.write("spec.json", COPIES), "--in", inputs, "--out", "-", status=2)
        self.assertIn("no tensor named 'cache'", done.stderr)

    def test_a_check_file_may_not_name_a_row_twice(self):
        self.write("in.json", {"table": [[1, 2]], "at": [0, 0], "slots": [0, 0], "cache": [[0, 0]]})
        done = self.fntune("check", self.write("spec.json", COPIES | {"check": {"files": "in.json"}}), status=2)
        self.assertIn("no one right result", done.stderr)

    def test_refusals_name_their_cause(self):
        def inputs(**changes):
            return {"inputs": COPIES["inputs"] | changes}

        by_flags = {"formula": None, "inputs": None, "outputs": None, "sizes": {"M": 4, "D": 2, "P": 3}}
        for cause, changes in {
            "'P' needs a size": {"sizes": {"M": 4, "D": 2, "S": 40}},
            "shape has no such dimension": {"sizes": COPIES["sizes"] | {"Q": 2}},
            "M is in shape": inputs(table="[M=at,P=at,D]"),
            "the index 'where' is no input": inputs(table="[P=where,D]"),
            "must be int32 or int64": inputs(at="[M]"),
            "cannot have the last dimension": inputs(at={"dtype": "int64"}),
            "cannot itself be picked": inputs(at=INDEX | {"shape": "[P=slots]"}),
            "neither it nor its index has M": inputs(slots=INDEX | {"shape": "[1]"}),
            "'P' names a dimension already": inputs(P=True),
            "must be like the value": {"outputs": {"cache": {"shape": "[S=slots]"}}},
            "follows from its value": {
                "outputs": {"table2": {"shape": "[M,D]"}} | COPIES["outputs"],
                "formula": ["cache = table", "table2 = table"],
            },
            "only an input can be int64": {"outputs": {"cache": {"shape": "[S=slots,D]", "dtype": "int64"}}},
            "no backward beside an indexed output": {"backward": True},
            "in_place takes neither": {"in_place": {"cache": "table"}},
            "no index operands beside": {"free": "[D]"},
            "drawn to hit and miss": {"check": {"data": {"at": {"min": 0, "max": 1}}}},
            'only a spec with a "formula"': by_flags | {"norm": "rms", "weight": "[P=x,D]"},
        }.items():
            with self.subTest(cause):
                self.assertIn(cause, self.fntune("show", self.write("spec.json", COPIES | changes), status=2).stderr)
