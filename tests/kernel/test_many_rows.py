"""Leading sizes around 65535, where a grid's second and third dimensions end."""

import support
from kernel.harness import ValueCase, one_test_each
from kernel.tensors import repeated

COLUMNS = 2

# Every value is a small integer, so any order of addition is exact, and each row's result says where it is.
SPEC = {
    "shape": [2, 2, COLUMNS],
    "dtype": "fp32",
    "inputs": {"x": True, "by_batch": "[B,1,D]", "by_token": "[T,D]"},
    "formula": ["y = x * by_batch + sum(x * by_token) + index(B) + 2 * index(T)"],
    "outputs": {"y": True},
    "backward": ["x", "by_batch"],
}

# One row a block, so that there are as many blocks as there can be.
FORWARD_VARIANTS = {
    "resident": "resident threads=32 rows=1 vector=1",
    "persistent": "persistent threads=32 rows=1 vector=1 loads=early grid=64",
    "streaming": "streaming threads=32 rows=1 vector=1",
}
BACKWARD_VARIANTS = {
    "persistent": "persistent threads=32 rows=1 vector=1 grid=64",
    "streaming": "streaming threads=32 rows=1 vector=1 grid=64",
}


@support.on_each_device
class ManyRows(ValueCase):
    def compare(self, batches, tokens, variant, *arguments):
        inputs = {
            "x": repeated([batches, tokens, COLUMNS], [1, -2, 3, 5, -4, 2, 0]),
            "by_batch": repeated([batches, 1, COLUMNS], [2, -1, 3]),
            "by_token": repeated([tokens, COLUMNS], [1, 2, -3, 0, 1]),
            "grad_y": repeated([batches, tokens, COLUMNS], [1, -1, 2]),
        }
        got = self.outputs(SPEC, inputs, "--variant", variant, *arguments)
        for name, want in self.outputs(SPEC, inputs, "--device", "reference", *arguments).items():
            self.assert_close(got[name].values, want.values, f"{name} at B={batches} T={tokens}")

    def compare_each_size(self, sizes, *arguments):
        for size in sizes:
            self.compare(size, 1, *arguments)
            self.compare(1, size, *arguments)

    @one_test_each(FORWARD_VARIANTS)
    def test_forward(self, schedule):
        self.compare_each_size([65535, 65536, 65537], FORWARD_VARIANTS[schedule])

    @one_test_each(BACKWARD_VARIANTS)
    def test_backward(self, schedule):
        sizes = [65535, 65536, 65537] if self.on_gpu else [65537]
        self.compare_each_size(sizes, BACKWARD_VARIANTS[schedule], "--backward")
