"""Indexes, block formats and tiles compile for the GPUs that serve, and Blackwell rounds to four bits in hardware."""

import os

import support
from compile.toolkits import nvrtc_library
from kernel.harness import one_test_each
from models import serving

# One kernel with all of it, since each takes a second to compile.
EVERYTHING = {
    "shape": "[M,D]",
    "sizes": {"M": 8, "D": 96, "N": 4, "S": 16},
    "dtype": "bf16",
    "inputs": {"x": {"dtype": "fp4_e2m1"}, "table": "[N=at/16,S=at%16,D]", "at": {"shape": "[M]", "dtype": "int64"}},
    "formula": ["y = x + table", "codes = fp4_e2m1(y)", "cache = uint8(y)"],
    "outputs": {"y": True, "codes": True, "cache": {"shape": "[N=at,D]"}},
    "quant": {"format": "mxfp8", "scale_round": "floor", "scale_layout": "128x4"},
}
VARIANT = "resident threads=32 rows=1 vector=4"
HARDWARE_CONVERSION = "cvt.rn.satfinite.e2m1x2.f32 a,"
BLACKWELL = ["sm_100", "sm_120"]
ARCHS = ["sm_80", "sm_89", *BLACKWELL]
ROUNDS = int(os.environ.get("FNTUNE_TEST_ROUNDS", 1))


def share_of(names, arch, archs):
    """The architectures take turns. With as many rounds as there are of them, each gets all the specs."""
    return [name for place, name in enumerate(names) if (place - archs.index(arch)) % len(archs) < ROUNDS]


class ServingKernels(support.Case):
    def compile(self, arch, status=0):
        options = "--compile-only", "--arch", arch, "--variant", VARIANT
        (result,) = self.results("check", self.write("spec.json", EVERYTHING), *options, status=status)
        return result

    @one_test_each(ARCHS)
    def test_they_compile_for(self, arch):
        self.assertEqual(self.compile(arch)["outcome"], "compiled")

    def test_only_family_targets_reach_the_hardware_conversion(self):
        """The assembler refuses the misspelt instruction just where it is reached."""
        self.change_template("primitives.cuh", HARDWARE_CONVERSION, "cvt.misspelt a,")
        self.environment["FNTUNE_NVRTC"] = str(nvrtc_library("13.0"))
        for arch in BLACKWELL:
            self.assertIn("misspelt", self.compile(arch, status=1)["message"])
        self.environment["FNTUNE_NVRTC"] = str(nvrtc_library("12.8"))
        self.compile("sm_100")

    def compile_specs(self, names, arch, status=0):
        paths = [self.write(f"{name}.json", serving.spec_of(name)) for name in names]
        results = self.results("check", *paths, "--compile-only", "--arch", arch, "--max-variants", 1, status=status)
        self.assertEqual([result["name"] for result in results], names)
        return results

    @one_test_each(ARCHS)
    def test_the_engines_specs_compile_for(self, arch):
        for result in self.compile_specs(share_of(serving.NAMES, arch, ARCHS), arch):
            self.assertEqual(result["outcome"], "compiled")

    @one_test_each(BLACKWELL)
    def test_the_engines_specs_reach_the_hardware_conversion_on(self, arch):
        self.change_template("primitives.cuh", HARDWARE_CONVERSION, "cvt.misspelt a,")
        self.environment["FNTUNE_NVRTC"] = str(nvrtc_library("13.0"))
        names = share_of([name for name in serving.NAMES if "fp4" in name], arch, BLACKWELL)
        for result in self.compile_specs(names, arch, status=1):
            self.assertIn("misspelt", result["message"])
