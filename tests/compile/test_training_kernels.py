"""Softmax, dropout, the stash and the longer functions compile under the oldest NVRTC and for each kind of GPU."""

import support
from compile.toolkits import nvrtc_library
from kernel.harness import one_test_each

EVERYTHING = {
    "shape": "[M,D]",
    "sizes": {"M": 8, "D": 512},
    "dtype": "bf16",
    "inputs": {"x": True, "label": {"shape": "[M]", "dtype": "int64"}},
    "formula": ["y = softmax(sin(dropout(x, 0.1))) - (index(D) == label)", "z = round(expm1(log1p(logsumexp(x))))"],
    "outputs": {"y": True, "z": True},
}
ROWS = {
    "ordinary": ({}, "streaming threads=64 vector=1 cluster=2 keep=4"),
    "spatial": ({"free": "[D]"}, "chained threads=32 vector=1 grid=4 lanes=32 steps=1 turns=1"),
}
TARGETS = {"12.0": "sm_80", "12.8": "sm_90", "13.0": "sm_120"}


class TrainingKernels(support.Case):
    @one_test_each(TARGETS)
    def test_they_compile_under(self, version):
        self.environment["FNTUNE_NVRTC"] = str(nvrtc_library(version))
        for row, (keys, variant) in ROWS.items():
            options = "--compile-only", "--arch", TARGETS[version], "--variant", variant
            (result,) = self.results("check", self.write("spec.json", EVERYTHING | keys), *options)
            self.assertEqual(result["outcome"], "compiled", row)
