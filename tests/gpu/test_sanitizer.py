"""compute-sanitizer finds nothing in any schedule, forward or backward."""

import random
import shutil
import unittest

import support
from export.headers import NVCC, toolkit
from kernel.harness import one_test_each
from kernel.test_indexes import SERVES

SANITIZER = shutil.which("compute-sanitizer") or (NVCC and shutil.which("compute-sanitizer", path=toolkit() / "bin"))
CLEAN = {
    "memcheck": "ERROR SUMMARY: 0 errors",
    "racecheck": "RACECHECK SUMMARY: 0 hazards",
    "synccheck": "ERROR SUMMARY: 0 errors",
}
FOUND_A_FAULT = 99

TWO_NORMS = ["h = residual + gate * layer_norm(x, 1e-5)", "y = rms_norm(h, 1e-5) * weight"]
GROUPS = ["h = rms_norm(x * gate + residual, 1e-5) * weight", "y = h * rsqrt(mean(h * h, 64) + amax(h, 512) + 1)"]

# Formula, dtype, D, and the threads, rows and vector of a block. No number of rows here divides a batch's.
WIDE = TWO_NORMS, "bf16", 1536, 96, 2, 8
BLOCKS = [
    WIDE,
    (GROUPS, "bf16", 1024, 64, 3, 8),
    (TWO_NORMS, "fp32", 1, 1, 32, 1),
    (TWO_NORMS, "bf16", 8, 2, 16, 4),
    (TWO_NORMS, "fp32", 33, 16, 4, 1),
]
# A schedule, whether backward runs too, and a block with more of its variant.
TILES_AND_CLUSTERS = [
    ("persistent", True, (TWO_NORMS, "bf16", 1600, 96, 2, 8, "copy=bulk")),
    ("persistent", True, (TWO_NORMS, "bf16", 1608, 64, 1, 8, "copy=bulk cluster=2")),
    ("persistent", True, (TWO_NORMS, "bf16", 1001, 64, 2, 8, "copy=realign stages=0")),
    ("persistent", True, (TWO_NORMS, "bf16", 1005, 64, 2, 8, "copy=realign stages=1")),
    ("resident", False, (TWO_NORMS, "bf16", 1003, 64, 1, 4, "copy=realign cluster=2")),
    ("resident", False, (TWO_NORMS, "fp32", 35, 4, 8, 4, "copy=realign launch=dependent")),
    ("streaming", False, (TWO_NORMS, "bf16", 4040, 64, 1, 8, "copy=bulk cluster=4")),
]


# A shape, and a variant. The chained ones have trees of two levels, and the last one's sizes take the strided kernel.
GROUP_NORMS = {
    "cluster": ("[N,C,L]", 256, "onchip threads=64 vector=8 lanes=32 steps=1 cluster=3"),
    "cluster_channels_last": ("[N,L,C]", 40, "onchip threads=64 vector=8 lanes=3 steps=1 cluster=2"),
    "chained": ("[N,C,L]", 2048, "chained threads=32 vector=8 lanes=32 steps=1 turns=1 grid=4"),
    "chained_channels_last": ("[N,L,C]", 1200, "chained threads=32 vector=8 lanes=3 steps=1 turns=2 grid=4"),
    "strided": ("[N,C,L]", 333, "chained threads=64 vector=8 lanes=16 steps=2 turns=2 grid=4"),
}


# With one column a thread, two lanes share each byte.
SERVING_VARIANTS = {
    "one_column_a_thread": "resident threads=32 rows=2 vector=1",
    "realigned": "resident threads=8 rows=4 vector=8 copy=realign",
    "in_a_cluster": "resident threads=32 rows=1 vector=1 cluster=2",
    "in_a_ring": "persistent threads=4 rows=8 vector=16 grid=2 stages=2",
    "streamed": "streaming threads=32 rows=1 vector=2",
}


# A softmax of a costly value, with a mask of its own.
TRAINING_VARIANTS = {
    "held": "resident threads=96 rows=2 vector=4",
    "kept_in_part": "streaming threads=64 rows=1 vector=2 keep=4",
    "kept_by_a_cluster": "streaming threads=64 rows=1 vector=8 cluster=2 copy=bulk keep=2",
}


def variant(schedule, backward, threads, rows, vector, more=""):
    """With a grid of two, each block takes rows again and again."""
    if schedule == "streaming":
        return f"streaming threads={max(threads, 64)} rows=1 vector={vector} grid={2 * backward} {more}"
    looping = " loads=early grid=2 stages=2" if schedule == "persistent" else ""
    return f"{schedule} threads={threads} rows={rows} vector={vector}{looping} {more}"


def drawn(generator, size, *rest):
    return [drawn(generator, *rest) if rest else round(generator.gauss(0, 1), 2) for _ in range(size)]


@support.needs_gpu
@unittest.skipUnless(SANITIZER, "there is no compute-sanitizer")
class Sanitizer(support.Case):
    device = "cuda"

    def command(self, schedule, backward, block):
        """A `fntune run`, which has been run once so that its kernels are compiled."""
        formula, dtype, columns, threads, rows, *rest = block
        batches, tokens = 2, 4 * rows + 5
        spec = {
            "shape": [batches, tokens, columns],
            "dtype": dtype,
            "inputs": {"x": True, "residual": True, "gate": "[B,1,D]", "weight": "[D]"},
            "formula": formula,
            "outputs": {"y": True},
            "backward": ["x", "residual"] if schedule == "resident" else True,
        }
        full = batches, tokens, columns
        shapes = {"x": full, "residual": full, "gate": (batches, 1, columns), "weight": (columns,)}
        shapes |= {"grad_y": full} if backward else {}
        generator = random.Random(0)
        inputs = self.write("in.json", {name: drawn(generator, *shape) for name, shape in shapes.items()})
        command = [self.program, "--device", self.device, "run", self.write("spec.json", spec), "--in", inputs]
        command += ["--out", "out.safetensors", "--variant", variant(schedule, backward, threads, rows, *rest)]
        command += ["--backward"] * backward
        self.call(*command)
        return command

    def group_norm_commands(self, shape, length, variant):
        sizes = {"N": 2, "C": 24, "L": length}
        spec = {"shape": shape, "sizes": sizes, "dtype": "bf16", "norm": "group", "groups": 4, "affine": True}
        spec |= {"activation": "silu", "backward": True}
        full = [sizes[dim] for dim in shape[1:-1].split(",")]
        shapes = {"x": full, "grad_y": full, "weight": [sizes["C"]], "bias": [sizes["C"]]}
        generator = random.Random(0)
        inputs = self.write("in.json", {name: drawn(generator, *shape) for name, shape in shapes.items()})
        command = [self.program, "--device", self.device, "run", self.write("spec.json", spec), "--in", inputs]
        command += ["--out", "out.safetensors", "--variant", variant]
        return [command, [*command, "--backward"]]

    @one_test_each(list(GROUP_NORMS))
    def test_a_group_norm_is_clean_when(self, name):
        for command in self.group_norm_commands(*GROUP_NORMS[name]):
            self.call(*command)
            for tool, summary in CLEAN.items():
                with self.subTest(tool, backward="--backward" in command):
                    self.assertIn(summary, self.sanitize(tool, command))

    @one_test_each(list(SERVING_VARIANTS))
    def test_indexes_four_bits_and_tiles_are_clean_when(self, name):
        spec = SERVES | {"formula": [*SERVES["formula"], "y = k"], "outputs": SERVES["outputs"] | {"y": True}}
        spec["quant"] = {"format": "mxfp4", "scale_layout": "128x4"}
        shapes = {
            "x": [5, 2, 64],
            "cos": [6, 32],
            "scale": [2, 6],
            "k": [2, 2, 4, 64],
            "peak": [6, 2, 2],
            "v": [6, 2, 64],
        }
        inputs = {name: drawn(random.Random(0), *shape) for name, shape in shapes.items()}
        inputs |= {"at": [5, 6, -1, 0, 5], "slots": [7, -1, 0, 8, 2**32 + 1]}
        command = [self.program, "--device", self.device, "run", self.write("spec.json", spec)]
        command += [
            "--in",
            self.write("in.json", inputs),
            "--out",
            "out.safetensors",
            "--variant",
            SERVING_VARIANTS[name],
        ]
        self.assert_command_is_clean(command)

    @one_test_each(TRAINING_VARIANTS)
    def test_softmax_and_dropout_are_clean_when(self, name):
        shape = [5, 1304]
        spec = {"shape": shape, "dtype": "bf16", "inputs": {"x": True}, "outputs": {"y": True}}
        spec["formula"] = "y = softmax(tanh(dropout(x, 0.1)))"
        inputs = self.write("in.json", {"x": drawn(random.Random(0), *shape), "seed": [1]})
        command = [self.program, "--device", self.device, "run", self.write("spec.json", spec), "--in", inputs]
        self.assert_command_is_clean([*command, "--out", "out.safetensors", "--variant", TRAINING_VARIANTS[name]])

    def assert_command_is_clean(self, command):
        """It is run once first, so that its kernels are compiled."""
        self.call(*command)
        for tool, summary in CLEAN.items():
            with self.subTest(tool):
                self.assertIn(summary, self.sanitize(tool, command))

    def sanitize(self, tool, command, status=0):
        options = "--tool", tool, "--error-exitcode", FOUND_A_FAULT, "--print-limit", 3
        done = self.call(SANITIZER, *options, *command, status=status, timeout=120)
        return done.stdout + done.stderr

    def assert_clean(self, schedule, backward, block):
        self.assert_command_is_clean(self.command(schedule, backward, block))

    def test_racecheck_sees_a_missing_barrier(self):
        self.change_template("primitives.cuh", "__syncthreads();", "")
        report = self.sanitize("racecheck", self.command("resident", False, WIDE), status=FOUND_A_FAULT)
        self.assertIn("row_kernel", report)


def add_test(schedule, backward, block):
    name = f"test_{schedule}_{'backward' if backward else 'forward'}_{block[2]}_wide_is_clean"
    setattr(Sanitizer, name, lambda self: self.assert_clean(schedule, backward, block))


for schedule in ("resident", "persistent", "streaming"):
    for backward in (False, True):
        for block in BLOCKS:
            add_test(schedule, backward, block)
for case in TILES_AND_CLUSTERS:
    add_test(*case)
