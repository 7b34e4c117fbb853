"""An input with a value for a few columns is right under vectors that are wider than its groups, or straddle them."""

import random

import support
from kernel.harness import ValueCase, one_test_each
from kernel.tensors import CODE_DTYPES, REAL_DTYPES

SPANS = [2, 3, 4, 6, 8, 12, 24]
FORMULA = [
    "n = rms_norm(x * own, 1e-6)",
    "y = n * bf16(table * 0.5 + shared) + rotate_pairs(n * table) / (abs(shared) + 1)",
]
# A variant, and how many times the groups' common width a row is. An odd count cuts a realigned vector short.
CASES = {
    "resident": ("resident threads=8 rows=4 vector=16", 16),
    "resident_early": ("resident threads=32 rows=2 vector=8 loads=early", 24),
    "realigned": ("resident threads=4 rows=8 vector=16 loads=early copy=realign", 11),
    "persistent": ("persistent threads=16 rows=2 vector=8 loads=early grid=2 stages=2", 8),
    "persistent_late": ("persistent threads=32 rows=1 vector=4 grid=3", 20),
    "streaming": ("streaming threads=32 rows=1 vector=8 copy=bulk", 40),
}


def drawn(generator, span, count, backward):
    """`table` is one half of a complex table, so its values are not adjacent."""
    columns = span * count * (1 + span % 2)
    dtypes = REAL_DTYPES + CODE_DTYPES
    return {
        "shape": [2, 9, columns],
        "dtype": "bf16",
        "inputs": {
            "x": True,
            "own": {"shape": f"[B,T,D/{span}]", "dtype": generator.choice(dtypes)},
            "shared": {"shape": f"[D/{span}]", "dtype": generator.choice(dtypes)},
            "table": {"shape": f"[T,D/{span}]", "dtype": generator.choice(REAL_DTYPES), "strides": [2 * columns, 2]},
        },
        "formula": FORMULA,
        "outputs": {"y": True},
        "backward": backward and ["x"],
    }


@support.on_each_device
class NarrowGroups(ValueCase):
    wants_cubins = False

    @one_test_each(CASES)
    def test_passes_in(self, name):
        variant, count = CASES[name]
        generator, backward = random.Random(name), name == "persistent"
        spans = SPANS if self.on_gpu else [2, generator.choice(SPANS[1::2]), generator.choice(SPANS[2::2])]
        specs = {f"span_{span}": drawn(generator, span, count, backward) for span in spans}
        results = self.check(specs, "--variant", variant)
        self.assertEqual(len(results), len(specs) * (1 + backward))

    def test_a_vector_that_takes_one_value_for_all_its_columns_is_rejected(self):
        variant, count = CASES["resident"]
        self.change_template("io.cuh", "values.at[i / RUN]", "values.at[0]")
        spec = self.write("spec.json", drawn(random.Random(0), 2, count, False))
        (result,) = self.results("check", spec, "--variant", variant, status=1)
        self.assertEqual(result["outcome"], "wrong")
