"""The online softmax, against Python's own arithmetic, on rows that move its pivot in every way."""

import math

import support
from kernel.harness import ValueCase, one_test_each
from kernel.tensors import fp32_rows, noise, stored, to_safetensors

# A row's width, and a variant that leaves some lanes idle. With none, the row is spatial.
CASES = {
    "part_of_a_warp": (21, "resident threads=8 rows=4 vector=1"),
    "two_warps": (150, "persistent threads=64 rows=1 vector=2 grid=2"),
    "eleven_warps": (390, "resident threads=352 rows=1 vector=1"),
    "last_vector_cut_short": (77, "resident threads=32 rows=1 vector=4 copy=realign"),
    "thousands_of_steps": (70001, "streaming threads=32 rows=1 vector=1"),
    "streamed_by_a_cluster": (2400, "streaming threads=96 rows=1 vector=2 cluster=3 copy=bulk"),
    "held_in_a_slab": (333, "onchip threads=64 rows=1 vector=1 lanes=32 steps=8"),
    "chained": (5001, "chained threads=64 rows=1 vector=1 grid=4 lanes=32 steps=2 turns=3"),
}


def rows_of(columns):
    mixed, half = noise(columns, "x"), columns // 2
    rows = [
        [value - 1000 for value in mixed],
        [*[-math.inf] * half, *mixed[half:]],
        [*[-math.inf] * (columns - 1), -3.0],
        [*mixed[1:], 30.0],
        [*mixed[1:], 1e30],
        [-3e38, *[3e38] * (columns - 1)],
        [column * 1e-6 for column in range(columns)],  # a pivot that followed the maximum would round at each step
        [column * 80 / columns for column in range(columns)],
        [-math.inf] * columns,
        [*mixed[1:], math.nan],
    ]
    return [[stored("fp32", value) for value in row] for row in rows]


def softmax_and_logsumexp(row):
    top = max(row)
    if top == -math.inf or math.isnan(row[-1]):
        return [math.nan] * len(row), row[-1]
    terms = [math.exp(value - top) for value in row]
    total = math.fsum(terms)
    return [term / total for term in terms], top + math.log(total)


@support.on_each_device
class Softmax(ValueCase):
    @one_test_each(CASES)
    def test_extreme_rows_in(self, case):
        columns, variant = CASES[case]
        rows = rows_of(columns)
        spec = {
            "shape": "[M,D]",
            "sizes": {"M": len(rows), "D": columns},
            "free": "[D]" if "lanes" in variant else None,
            "dtype": "fp32",
            "inputs": {"x": True},
            "formula": ["y = softmax(x)", "lse = logsumexp(x)"],
            "outputs": {"y": True, "lse": True},
        }
        inputs = to_safetensors({"x": fp32_rows([value for row in rows for value in row], columns)})
        outputs = self.outputs(spec, inputs, "--variant", variant)
        wanted = [softmax_and_logsumexp(row) for row in rows]
        self.assert_close(outputs["y"].values, [value for y, _ in wanted for value in y], "y", rtol=3e-6, atol=1e-9)
        self.assert_close(outputs["lse"].values, [lse for _, lse in wanted], "lse", rtol=1e-6)

    def test_a_label_is_hot_at_its_own_column_and_only_if_it_is_whole(self):
        columns = 40
        labels = [0.0, -0.0, 7.0, 8.0, 39.0, 40.0, -1.0, 2.5, 9.000001, 1e-45, -1e-45, 3e38, math.inf, math.nan]
        spec = {
            "shape": [len(labels), columns],
            "dtype": "fp32",
            "inputs": {"x": True, "label": "[M,1]"},
            "formula": ["y = x * (index(D) == label)", "z = where(label == index(D), 0, x)"],
            "outputs": {"y": True, "z": True},
        }
        inputs = to_safetensors({"x": fp32_rows([1] * len(labels) * columns, columns), "label": fp32_rows(labels, 1)})
        hot = [float(column == label) for label in labels for column in range(columns)]
        for vector in [1, 8]:
            outputs = self.outputs(spec, inputs, "--variant", f"resident threads=32 rows=1 vector={vector}")
            self.assertEqual(outputs["y"].values, hot)
            self.assertEqual(outputs["z"].values, [1 - value for value in hot])


class Sweeps(ValueCase):
    def test_a_softmax_has_one_before_its_output_however_it_is_written(self):
        for formula in ["y = softmax(x)", "y = log_softmax(2 * x)", "e = exp(x - max(x))\ny = e / sum(e)"]:
            for row in [{}, {"over": "[M]"}]:
                spec = {"shape": "[M,D]", "sizes": {"M": 64, "D": 64}, "dtype": "bf16", "inputs": {"x": True}, **row}
                path = self.write("spec.json", spec | {"formula": formula, "outputs": {"y": True}})
                self.assertIn("SWEEPS = 2,", self.fntune("show", path, "--source").stdout, formula)
