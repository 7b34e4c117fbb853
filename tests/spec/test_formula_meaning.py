"""The formula language's operations along a row, against answers worked out by hand."""

import support
from kernel.harness import ValueCase

X = [[1, -2, 3, 4, -8, 5, 6, 7], [0, 0, 2, -2, 1, 1, 1, "nan"]]

ANSWERS = {
    "sum(x)": [[16], ["nan"]],
    "mean(x, 4)": [[1.5, 2.5], [0, "nan"]],
    "amax(x, 2)": [[2, 4, 8, 7], [0, 2, 1, "nan"]],
    "amax(mean(x, 2), 4)": [[3.5, 6.5], [0, "nan"]],
    "sum(amax(x, 2), 4)": [[6, 15], [2, "nan"]],
    "amax(x, 4) + sum(x, 2)": [[3, 11, 5, 21], [2, 2, "nan", "nan"]],
    "rotate_pairs(x)": [[2, 1, -4, 3, -5, -8, -7, 6], [0, 0, 2, 2, -1, 1, "nan", 1]],
    "rotate_half(x)": [[8, -5, -6, -7, 1, -2, 3, 4], [-1, -1, -1, "nan", 0, 0, 2, -2]],
    "rotate_half(x, 4)": [[-3, -4, 1, -2, -6, -7, -8, 5], [-2, 2, 0, 0, -1, "nan", 1, 1]],
    "index(M) * D + index(D)": [[0, 1, 2, 3, 4, 5, 6, 7], [8, 9, 10, 11, 12, 13, 14, 15]],
    "index(M) + M": [[2], [3]],
    "x * each + cycle": [[11, 18, 13, 24, -6, 30, 22, 34], [10, 20, 12, 18, 12, 22, 12, "nan"]],
}


@support.on_each_device
class FormulaMeaning(ValueCase):
    def test_reductions_rotations_positions_and_layouts(self):
        spec = {
            "shape": [2, 8],
            "dtype": "fp32",
            "inputs": {"x": True, "each": "[D/4]", "cycle": "[D%2]"},
            "formula": [f"y{number} = {expression}" for number, expression in enumerate(ANSWERS)],
            "outputs": {f"y{number}": True for number in range(len(ANSWERS))},
        }
        for device in [self.device, "reference"]:
            outputs = self.compute(spec, {"x": X, "each": [1, 2], "cycle": [10, 20]}, "--device", device)
            for (expression, want), got in zip(ANSWERS.items(), outputs.values(), strict=True):
                with self.subTest(expression, device=device):
                    self.assertEqual(got, want)
