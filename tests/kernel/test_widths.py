"""No row width or group width falls in a gap between the shapes that get tuned."""

import random

import support
from kernel.harness import ValueCase, one_test_each

SMALL_WIDTHS = list(range(1, 301))
MODEL_WIDTHS = [384, 514, 768, 896, 1152, 1280, 1536, 1920, 2048, 2304, 2560, 2880, 3001, 3072, 3584, 3840]
MODEL_WIDTHS += [4096, 4097, 5120, 5376, 6144, 7168, 8192, 12288, 14336, 16384, 18432, 28672, 65537, 131072]
GROUPED = [(row, group) for row in [98, 240, 297, 3072, 5120] for group in range(1, row + 1) if row % group == 0]


def add_and_norm(columns):
    sizes = {"M": 4096 if columns <= 8192 else 64, "D": columns}
    return {"shape": "[M,D]", "sizes": sizes, "dtype": "bf16", "norm": "layer", "affine": True, "residual": True}


@support.on_each_device
class Widths(ValueCase):
    wants_cubins = False

    def share(self, items, part, parts):
        """A part's share: of everything on the GPU, and of a sample on the emulator."""
        return items[part::parts] if self.on_gpu else random.Random(part).sample(items[part::parts], 1)

    def check_rows(self, widths):
        self.check({f"width_{width}": add_and_norm(width) for width in widths}, "--max-variants", 1)

    @one_test_each(range(7))
    def test_up_to_300(self, part):
        self.check_rows(self.share(SMALL_WIDTHS, part, 7))

    @one_test_each(range(3))
    def test_of_real_models(self, part):
        self.check_rows(self.share(MODEL_WIDTHS, part, 3))

    @one_test_each(range(5))
    def test_groups_that_divide_the_row(self, part):
        specs = {
            f"width_{row}_group_{group}": add_and_norm(row) | {"quant": {"dtype": "fp8_e4m3", "per": group}}
            for row, group in self.share(GROUPED, part, 5)
        }
        self.check(specs, "--max-variants", 1)


@support.on_each_device
class PartFilledBlocks(ValueCase):
    """Most threads have no column, and the last block lacks rows, yet all must reach each shuffle and barrier."""

    wants_cubins = False

    @one_test_each([1, 8, 33])
    def test_rows_narrower_than_their_threads_at_width(self, columns):
        spec = {"shape": [5, columns], "dtype": "fp16", "norm": "layer", "affine": True}
        self.check({"narrow": spec}, "--variant", "resident threads=8 rows=12 vector=1")
        self.check({"narrow": spec}, "--variant", "resident threads=64 rows=3 vector=1")
        self.check({"narrow": spec}, "--variant", "streaming threads=96 rows=1 vector=1")
        both_passes = {"narrow": spec | {"backward": True}}
        self.check(both_passes, "--variant", "persistent threads=64 rows=3 vector=1 grid=2")
