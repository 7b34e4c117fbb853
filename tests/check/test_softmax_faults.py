"""The checker catches the usual faults of a softmax and of a loss, in a row as wide as a small vocabulary."""

import support
from kernel.harness import one_test_each

VARIANT = "streaming threads=64 rows=1 vector=1"
LOSS = {
    "shape": "[M,D]",
    "sizes": {"M": 4, "D": 5001},
    "dtype": "bf16",
    "inputs": {"x": True, "label": {"shape": "[M]", "dtype": "int64"}},
    "formula": [
        "hot = index(D) == label",
        "loss = where(label >= 0, logsumexp(x) - sum(where(hot, x, 0)), 0)",
        "slope = where(label >= 0, softmax(x) - hot, 0)",
    ],
    "outputs": {"loss": {"dtype": "fp32"}, "slope": True},
}

FIRST_COLUMN = "add(static_cast<float>(io.column), "
FAULTS = {
    "padding_of_zero": ("reducers.cuh", "return float_of(SIGN_BIT | INFINITY_BITS);", "return 0;"),
    "a_pivot_of_minus_infinity": ("reducers.cuh", "= Exponentials::LOWEST;", "= Max::identity();"),
    "a_sum_that_is_not_rescaled": ("reducers.cuh", "fma(sum, exp_below(old, pivot),", "fma(sum, 1,"),
    "batches_that_are_not_rescaled": ("streaming.cuh", "wide[I] *= ", ""),
    "a_label_off_by_one": ("io.cuh", FIRST_COLUMN, "add(static_cast<float>(io.column + 1), "),
    "a_label_cut_to_12_bits": ("io.cuh", FIRST_COLUMN, "add(static_cast<float>(io.column % 4096), "),
    "the_last_label_missed": ("io.cuh", FIRST_COLUMN, "add(io.column == 5000 ? -9.0F : io.column, "),
    "an_ignored_label_that_counts": ("math.cuh", "return less_equal(b, a);", "return 1;"),
}


@support.on_each_device
class Faults(support.Case):
    wants_cubins = False

    def verdict(self, status):
        return self.results("check", self.write("loss.json", LOSS), "--variant", VARIANT, status=status)[0]

    def test_the_right_kernel_passes_with_every_side_taken(self):
        done = self.fntune("check", self.write("loss.json", LOSS), "--variant", VARIANT)
        self.assertNotIn("warning", done.stderr)

    @one_test_each(FAULTS)
    def test_the_check_catches(self, fault):
        self.change_template(*FAULTS[fault])
        self.assertEqual(self.verdict(1)["outcome"], "wrong")
