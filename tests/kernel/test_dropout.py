"""Dropout's masks: the same in every kernel and in backward, and unlike each other."""

import json
import math
import statistics

import support
from kernel.harness import ValueCase, one_test_each
from kernel.philox import mask, philox

SEED = -0x123456789ABCD
P = 0.25


def spec_of(sizes, formula, **more):
    outputs = {line.partition(" = ")[0]: True for line in formula}
    shape = {"shape": f"[{','.join(sizes)}]", "sizes": sizes, "dtype": "fp32"}
    return {"name": "dropped", **shape, "inputs": {"x": True}, "formula": formula, "outputs": outputs, **more}


def filled(sizes, *values):
    return {"shape": list(sizes.values()), "repeat": list(values)}


IMAGE = {"N": 2, "C": 6, "H": 3, "W": 5}
# Vectors that start anywhere among a counter's eight numbers, and that take up to three counters.
CASES = {
    "one_by_one": ({"B": 2, "T": 3, "D": 21}, {}, "resident threads=8 rows=4 vector=1"),
    "pairs": ({"M": 5, "D": 42}, {}, "persistent threads=32 rows=1 vector=2 grid=2"),
    "fours": ({"M": 3, "D": 300}, {}, "streaming threads=32 rows=1 vector=4 cluster=2"),
    "sixteens": ({"M": 3, "D": 48}, {}, "resident threads=2 rows=16 vector=16"),
    "odd_rows": ({"M": 9, "D": 37}, {}, "resident threads=4 rows=8 vector=16 copy=realign"),
    "channels_first": (IMAGE, {"over": "[C/2,H,W]"}, None),
    "channels_last": ({"N": 2, "H": 3, "W": 5, "C": 16}, {"over": "[C/4,H,W]", "free": "[H,W]"}, None),
    "across_channels": (IMAGE | {"W": 8}, {"over": "[C]"}, None),
}


@support.on_each_device
class Masks(ValueCase):
    wants_cubins = False

    def assert_dropped_by(self, output, kept, label):
        self.assert_close(output.values, [4 * each for each in kept], label, rtol=1e-6)

    @one_test_each(CASES)
    def test_they_are_the_manuals_in(self, case):
        sizes, row, variant = CASES[case]
        spec = spec_of(sizes, [f"y = dropout(x, {P})", f"z = dropout(x, {P})"], **row)
        inputs = {"x": filled(sizes, 3), "seed": [SEED]}
        for place in [["--variant", variant] if variant else [], ["--device", "reference"]]:
            outputs = self.outputs(spec, inputs, *place)
            for number, name in enumerate("yz"):
                self.assert_dropped_by(outputs[name], mask(SEED, number, P, math.prod(sizes.values())), name)

    def test_backward_makes_the_same_one_again(self):
        sizes = {"M": 7, "D": 24}
        spec = spec_of(sizes, [f"y = dropout(x, {P})"], backward=True)
        outputs = self.outputs(spec, {"x": filled(sizes, 3), "grad_y": filled(sizes, 3), "seed": [5]}, "--backward")
        for name in ["y", "grad_x"]:
            self.assert_dropped_by(outputs[name], mask(5, 0, P, 7 * 24), name)

    def test_what_is_dropped_is_zero_even_if_it_is_nan_and_the_ends_are_exact(self):
        sizes = {"M": 2, "D": 64}
        spec = spec_of(sizes, ["y = dropout(x, p)", "all = dropout(x, 0)", "none = dropout(x, 1)"])
        spec["inputs"]["p"] = "[]"
        outputs = self.outputs(spec, {"x": filled(sizes, "nan", "inf"), "p": P, "seed": [1]})
        values = [math.nan, math.inf] * 64
        kept = mask(1, 0, P, len(values))
        self.assert_close(outputs["y"].values, [values[i] if kept[i] else 0 for i in range(len(values))], "y")
        self.assert_close(outputs["all"].values, values, "all")
        self.assert_close(outputs["none"].values, [0] * len(values), "none")

    def test_the_flag_passes_the_check_in_both_kinds_of_row(self):
        flags = {"dtype": "bf16", "affine": True, "residual": True, "backward": True}
        rows = {"shape": [5, 96], "norm": "layer", "dropout": 0.1}
        image = {"shape": "[N,C,H,W]", "sizes": IMAGE, "norm": "group", "groups": 2, "dropout": "[]"}
        self.check({"rows": flags | rows, "image": flags | image}, "--max-variants", 1)

    def test_a_check_finds_a_kernel_that_forgets_half_of_the_seed(self):
        self.change_template("random.cuh", "static_cast<u32>(key >> 32)", "(static_cast<int>(key) >> 31)")
        spec = self.write("spec.json", spec_of({"M": 4, "D": 32}, [f"y = dropout(x, {P})"]))
        self.assertIn("outside its bound", self.fntune("check", spec, "--max-variants", 1, status=1).stdout)


@support.needs_gpu
class PastFourBillionElements(ValueCase):
    device = "cuda"

    def test_positions_have_64_bits(self):
        spec = spec_of({"M": 2**22 + 1, "D": 2**13}, [f"y = sum(dropout(x, {P}))"], inputs={"x": "[D]"})
        self.check({spec["name"]: spec}, "--max-variants", 1)


class Randomness(ValueCase):
    def test_the_generator_gives_the_answers_published_with_random123(self):
        self.assertEqual(philox([0] * 4, [0] * 2), [0x5F6FB709, 0x0D893F64, 0x4F121F81, 0x4F730A48])
        counter, key = [0x243F6A88, 0x85A308D3, 0x13198A2E, 0x03707344], [0xA4093822, 0x299F31D0]
        self.assertEqual(philox(counter, key), [0x4DFCCABA, 0x190A87F0, 0xC47362BA, 0xB6B5242A])

    def test_rows_seeds_and_dropouts_do_not_correlate(self):
        sizes = {"M": 2, "D": 2**14}
        spec = spec_of(sizes, [f"y = dropout(x, {P})", f"z = dropout(x, {P})"])
        masks = []
        for seed in [0, 1, 2**32]:
            for output in self.outputs(spec, {"x": filled(sizes, 1 - P), "seed": [seed]}).values():
                masks += [output.values[: sizes["D"]], output.values[sizes["D"] :]]
        four_deviations = 4 / math.sqrt(sizes["D"])
        for place, own in enumerate(masks):
            self.assertAlmostEqual(statistics.mean(own), 1 - P, delta=four_deviations * math.sqrt(P * (1 - P)))
            for other in [*masks[:place], own[1:] + own[:1], own[8:] + own[:8]]:
                self.assertLess(abs(statistics.correlation(own, other)), four_deviations)


class Specs(ValueCase):
    SIZES = {"M": 2, "D": 32}

    def shown(self, spec):
        shown = json.loads(self.fntune("show", self.write("spec.json", spec), "--json").stdout)
        return {"spec": shown["spec"], "key": shown["results"][0]["key"]}

    def test_numbers_follow_the_text_and_survive_show(self):
        formula = ["unused = dropout(x, 0.5)", "z = dropout(dropout(x, 0.5) + 1, 0.5)", "y = dropout(x, 0.5)"]
        spec = spec_of(self.SIZES, formula, outputs={"y": True, "z": True})
        shown = self.shown(spec)
        self.assertIn("z = dropout(dropout(x, 0.5, number=2) + 1, 0.5, number=1)", shown["spec"]["formula"])
        self.assertEqual(self.shown(shown["spec"])["key"], shown["key"])
        self.assertNotEqual(self.shown(spec | {"formula": formula[1:]})["key"], shown["key"])

    def test_the_seed_is_the_last_input_and_the_flag_is_its_formula(self):
        flags = {"shape": [2, 32], "dtype": "bf16", "norm": "rms", "gate": True, "residual": True, "dropout": 0.1}
        shown = self.shown(flags | {"quant": "nvfp4"})
        self.assertEqual(list(shown["spec"]["inputs"])[-2:], ["global_scale", "seed"])
        self.assertIn("updated = bf16(dropout(x * gate, 0.1) + residual)", shown["spec"]["formula"])
        self.assertEqual(self.shown(shown["spec"])["key"], shown["key"])

    def test_the_new_names_are_still_free(self):
        spec = spec_of(self.SIZES, ["y = where(seed, -inf, cos * cos(dropout))", "inf = cos"])
        shown = self.shown(spec | {"inputs": {"seed": True, "cos": True, "dropout": True}})
        self.assertEqual(self.shown(shown["spec"])["key"], shown["key"])

    def test_a_seed_that_json_would_round_is_refused(self):
        spec = self.write("spec.json", spec_of(self.SIZES, ["y = dropout(x, 0.5)"]))
        inputs = self.write("in.json", {"x": filled(self.SIZES, 1), "seed": [2**53 + 1]})
        self.assertIn("only below 2^53", self.fntune("run", spec, "--in", inputs, "--out", "-", status=2).stderr)

    def test_refusals_name_the_cause(self):
        def formula(text, **inputs):
            return spec_of(self.SIZES, [text], inputs={"x": True} | inputs)

        flags = {"shape": [2, 32], "dtype": "bf16", "norm": "rms"}
        for cause, spec in [
            ("from 0 to 1", formula("y = dropout(x, 1.5)")),
            ("from 0 to 1", flags | {"dropout": 10}),
            ("expected a number", flags | {"dropout": True}),
            ("an input of layout []", formula("y = dropout(x, p)", p="[1]")),
            ("a value and a probability", formula("y = dropout(x)")),
            ("write only the value", formula("y = dropout(x, p=0.1)")),
            ("another dropout has the number 0", formula("y = dropout(x, 0.1) + dropout(x, 0.1, number=0)")),
            ("adds the last input itself", formula("y = dropout(x, 0.1) + seed", seed=True)),
        ]:
            with self.subTest(cause):
                self.assertIn(cause, self.fntune("show", self.write("spec.json", spec), status=2).stderr)
