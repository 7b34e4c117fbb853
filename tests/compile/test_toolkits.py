"""Every schedule compiles under old and new versions of NVRTC, and calls nothing outside its cubin."""

import re

from compile.toolkits import nvrtc_library
from kernel.harness import one_test_each
from support import Case

PLAIN = {"shape": [8, 1024], "dtype": "bf16", "norm": "rms", "weight": True}
FP8 = PLAIN | {"weight": {"dtype": "fp8_e4m3"}, "quant": {"dtype": "fp8_e4m3", "per": "token"}}
TRAINED = PLAIN | {"backward": True}
GROUPED = TRAINED | {"shape": "[N,C,L]", "sizes": {"N": 2, "C": 4, "L": 256}, "norm": "group", "groups": 2}
# Between them they have each schedule, each kind of copy, clusters, dependent launch and sums over rows.
KERNELS = {
    "resident": (FP8, "resident threads=64 vector=8 cluster=2 copy=realign"),
    "ring": (PLAIN, "persistent threads=128 vector=8 grid=2 stages=2"),
    "bulk_ring": (TRAINED, "persistent threads=64 vector=8 grid=2 stages=2 cluster=2 copy=bulk launch=dependent"),
    "onchip_and_chained": (GROUPED, "onchip threads=32 vector=8 cluster=2 lanes=32 steps=1"),
    "streaming": (PLAIN, "streaming threads=64 vector=8 copy=bulk"),
}


class Toolkits(Case):
    def setUp(self):
        super().setUp()
        self.environment["FNTUNE_CACHE"] = str(self.folder / "cache")

    def use(self, version):
        self.environment["FNTUNE_NVRTC"] = str(nvrtc_library(version))

    def compile(self, arch, *names):
        for name in names:
            spec, variant = KERNELS[name]
            options = "--compile-only", "--variant", variant, "--arch", arch
            results = self.results("check", self.write("spec.json", spec), *options)
            self.assertEqual({result["outcome"] for result in results}, {"compiled"})

    def imports(self):
        """The functions that the cubins so far leave to the driver."""
        cubins = list(self.folder.glob("cache/**/*.cubin"))
        self.assertTrue(cubins)
        symbols = self.call("readelf", "--symbols", "--wide", *cubins).stdout
        self.assertIn("row_kernel", symbols)
        return set(re.findall(r" FUNC .* UND (\S+)", symbols))

    @one_test_each(["12.0", "13.0"])
    def test_every_schedule_compiles_under(self, version):
        self.use(version)
        self.compile("sm_90", *KERNELS)

    @one_test_each(["12.0", "12.1"])
    def test_fp8_compiles_for_sm_89_under(self, version):
        self.use(version)
        self.compile("sm_89", "resident")

    def test_no_cubin_for_sm_120_imports_a_driver_call(self):
        self.compile("sm_120", *KERNELS)
        self.assertEqual(self.imports(), set())

    def test_nor_under_the_first_nvrtc_that_knows_it(self):
        self.use("12.8")
        self.compile("sm_120", "streaming")
        self.assertEqual(self.imports(), set())

    def test_a_driver_call_would_be_seen(self):
        self.change_template("primitives.cuh", "cp.async.bulk.shared::cta", "cp.async.bulk.shared::cluster")
        self.compile("sm_120", "streaming")
        self.assertEqual(self.imports(), {"__cuda_syscall_cp_async_bulk_unicast"})
