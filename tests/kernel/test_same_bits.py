"""Where the contract promises the same bits: across variants, across batches, and run after run."""

import support
from kernel.harness import ValueCase, one_test_each
from kernel.tensors import noise, repeated


@support.on_each_device
class WithoutReductions(ValueCase):
    FORMULAS = {
        "products_that_could_fuse": ["y = x * gate + w * x - gate * step", "z = (x - w) / step + x / gate + w / 3"],
        "functions": ["y = gelu_tanh(x) * silu(gate) + exp(w * step)", "z = log(x * x + 1) * rsqrt(abs(w)) + gelu(x)"],
        "rotations": ["y = x * w + rotate_half(x * gate) * step", "z = rotate_pairs(y) * w + rotate_half(x, 8) * gate"],
    }
    VARIANTS = [
        "resident threads=32 rows=1 vector=1",
        "resident threads=8 rows=4 vector=2 loads=early",
        "resident threads=2 rows=16 vector=16",
        "persistent threads=4 rows=8 vector=4 loads=early grid=2 stages=2",
        "persistent threads=64 rows=2 vector=1 grid=1",
        "streaming threads=32 rows=1 vector=8",
    ]

    @one_test_each(FORMULAS)
    def test_every_variant_agrees_on(self, name):
        spec = {
            "shape": [2, 9, 96],
            "dtype": "fp32",
            "inputs": {"x": True, "gate": "[B,1,D]", "w": "[D]", "step": "[B,T,1]"},
            "formula": self.FORMULAS[name],
            "outputs": {"y": True, "z": True},
        }
        shapes = {"x": [2, 9, 96], "gate": [2, 1, 96], "w": [96], "step": [2, 9, 1]}
        inputs = {operand: repeated(shape, noise(2 * 9 * 96, operand)) for operand, shape in shapes.items()}
        first = self.outputs(spec, inputs, "--variant", self.VARIANTS[0])
        for variant in self.VARIANTS[1:]:
            self.assert_same_bits(self.outputs(spec, inputs, "--variant", variant), first, variant)


@support.on_each_device
class BatchInvariance(ValueCase):
    @one_test_each([512, 1000])
    def test_a_row_is_the_same_in_any_batch_at_width(self, columns):
        points = [2, 300, 4096]
        spec = {"shape": "[M,D]", "sizes": {"M": points, "D": columns}, "dtype": "fp32", "norm": "layer", "stats": True}
        path = self.write("invariant.json", spec | {"batch_invariant": True})
        self.fntune("search", path, "--max-variants", 3 if self.on_gpu else 1)

        def normalised(rows, values):
            return self.outputs(path, {"x": repeated([rows, columns], values)})

        # Another order of addition may well give one row the same bits, but hardly all of these.
        rows = [noise(columns, seed) for seed in range(7)]
        alone = [normalised(1, row) for row in rows]
        for batch in [point + step for point in points for step in [-1, 0, 1]]:
            for name, output in normalised(batch, sum(rows, [])).items():
                want = b"".join(alone[row % len(rows)][name].data for row in range(batch))
                self.assertTrue(output.data == want, f"{name} changes in a batch of {batch}")


@support.on_each_device
class RunAfterRun(ValueCase):
    @one_test_each(["persistent", "streaming"])
    def test_gradients_summed_over_thousands_of_rows_in(self, schedule):
        spec = {"shape": [3, 1000, 24], "dtype": "fp32", "norm": "layer", "affine": True, "scale": "[B,1,D]"}
        spec |= {"shift": "[1]", "backward": True, "space": {"schedule": schedule}}
        shapes = {"x": [3, 1000, 24], "grad_y": [3, 1000, 24], "weight": [24], "bias": [24], "scale": [3, 1, 24]}
        inputs = {name: repeated(shape, noise(1009, name)) for name, shape in (shapes | {"shift": [1]}).items()}
        first, second = (self.outputs(spec, inputs, "--backward") for _ in range(2))
        self.assert_same_bits(second, first, "the second run")
        for name, want in self.outputs(spec, inputs, "--backward", "--device", "reference").items():
            self.assert_close(first[name].values, want.values, name, rtol=1e-4, atol=2e-3)
        if self.on_gpu:  # There `check` makes twenty runs, at the full sizes.
            self.check({"many_rows": spec}, "--set", "shape=[3,4000,1024]", "--max-variants", 3)
