"""The build fetches an NVRTC whose cubins the driver can load. Stand-ins play the driver, NVRTC and pip."""

import os

from support import ROOT, Case


class Nvrtc(Case):
    def library(self, name, source):
        self.call("cc", "-shared", "-fPIC", self.write("stand_in.c", source), "-o", name)

    def fetched(self, driver):
        self.library("libcuda.so.1", f"int cuDriverGetVersion(int *version) {{ *version = {driver}; return 0; }}")
        self.write("python3", '#!/bin/sh\necho "$@"\nmkdir "$8"\n').chmod(0o755)
        self.environment |= {"LD_LIBRARY_PATH": str(self.folder), "PATH": f"{self.folder}:{os.environ['PATH']}"}
        self.environment.pop("FNTUNE_NVRTC", None)
        return self.call(ROOT / "src/make/dependencies.sh", "deps", "nvrtc").stdout

    def test_it_fetches_12_only_for_a_driver_that_needs_it(self):
        self.library("libnvrtc.so.13", "int nothing;")
        self.assertEqual(self.fetched(13000), "")
        self.assertIn("nvidia-cuda-nvrtc-cu12", self.fetched(12040))
        self.library("deps/lib/libnvrtc.so.12", "int nothing;")
        self.assertEqual(self.fetched(12040), "")
