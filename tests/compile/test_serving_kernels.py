"""The serving workloads compile for the GPUs that serve them, and Blackwell's round to four bits in hardware."""

import json

import support
from compile.toolkits import nvrtc_library
from kernel.harness import one_test_each

WORKLOADS = support.ROOT / "tests" / "bench" / "workloads" / "serving"
HARDWARE_CONVERSION = "cvt.rn.satfinite.e2m1x2.f32 a,"


class ServingKernels(support.Case):
    def compile(self, name, arch, status=0):
        """At a width that takes one step, which compiles quickly."""
        options = (
            "--compile-only",
            "--arch",
            arch,
            "--set",
            "sizes.D=128",
            "--variant",
            "resident threads=8 rows=4 vector=16",
        )
        return self.fntune("check", WORKLOADS / f"{name}.json", *options, "--json", status=status)

    @one_test_each(["sm_80", "sm_89", "sm_100", "sm_120"])
    def test_they_compile_for(self, arch):
        for name in ["rms_mxfp8", "rms_nvfp4"]:
            results = json.loads(self.compile(name, arch).stdout)["results"]
            self.assertEqual({result["outcome"] for result in results}, {"compiled"})

    def test_only_family_targets_reach_the_hardware_conversion(self):
        """The assembler refuses the misspelt instruction just where it is reached."""
        self.change_template("primitives.cuh", HARDWARE_CONVERSION, "cvt.misspelt a,")
        self.environment["FNTUNE_NVRTC"] = str(nvrtc_library("13.0"))
        for arch in ["sm_100", "sm_120"]:
            self.assertIn("misspelt", self.compile("rms_mxfp4", arch, status=1).stdout)
        self.environment["FNTUNE_NVRTC"] = str(nvrtc_library("12.8"))
        self.compile("rms_mxfp4", "sm_100")
