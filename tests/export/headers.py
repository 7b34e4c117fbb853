"""Exports headers and builds programs around them. Each program is both C and CUDA, so it serves either header."""

import re
import shutil
import subprocess
import unittest
from pathlib import Path

import support

NVCC = shutil.which("nvcc") or shutil.which("nvcc", path="/usr/local/cuda/bin")
needs_nvcc = unittest.skipUnless(NVCC, "there is no nvcc")

# The depth to which `make lint` runs the analyser.
ANALYSIS = "-Xclang", "-analyzer-config", "-Xclang", "max-nodes=30000"
# An array that starts with ELF's magic number.
CUBIN_BYTES = r"\{\n127,69,76,70,[0-9,\n]+\}"
FLUX = support.config("flux_gated_adaln") | {"sizes": {"B": 1, "T": 4096, "D": 3072}}
ADD_RMS = {
    "name": "add_rms",
    "shape": "[M,D]",
    "sizes": {"M": 4096, "D": 3072},
    "dtype": "bf16",
    "norm": "rms",
    "eps": 1e-6,
    "residual": True,
    "weight": True,
    "backward": True,
}


GROUP_NORM = {
    "name": "group_norm",
    "sizes": {"N": 3, "C": 24, "H": 32, "W": 32},
    "dtype": "fp32",
    "norm": "group",
    "groups": 4,
    "weight": True,
    "free": "[H,W]",
    "backward": True,
}


def multiplier(name, factor):
    """The smallest op there is."""
    return {
        "name": name,
        "shape": "[M,D]",
        "sizes": {"M": 64, "D": 256},
        "dtype": "bf16",
        "inputs": {"x": True},
        "formula": [f"y = x * {factor}"],
        "outputs": {"y": True},
    }


def toolkit():
    return Path(NVCC).resolve().parent.parent


@needs_nvcc
class HeaderCase(support.Case):
    """Works with the source header, or with the --cubin one where `cubin` is set."""

    cubin = False
    nvcc_flags = ()
    max_variants = 1

    @property
    def wants_cubins(self):
        """nvcc compiles a source header's kernels."""
        return self.cubin

    def export(self, spec, *options, stem=None):
        """Searches the spec and writes STEM.h. Returns the search's results."""
        stem = stem or spec["name"]
        path = self.write(f"{stem}.json", spec)
        results = self.results("search", path, "--max-variants", self.max_variants)
        self.fntune("export", "--header", path, "-o", f"{stem}.h", *["--cubin"] * self.cubin, *options)
        return results

    def driver_library(self):
        """The flags that link the driver. Where there is no GPU, the toolkit's stub also stands in at run time."""
        stub = next(toolkit().glob("lib*/stubs/libcuda.so"), None)
        if not stub:
            return ["-l:libcuda.so.1"]
        if not support.has_gpu():
            shutil.copy(stub, self.folder / "libcuda.so.1")
            self.environment["LD_LIBRARY_PATH"] = f"{self.folder}:{self.environment.get('LD_LIBRARY_PATH', '')}"
        return [f"-L{stub.parent}", "-lcuda"]

    def arch(self):
        if self.device != "cuda":
            return "sm_90"
        report = subprocess.run([self.program, "doctor"], capture_output=True, text=True).stdout
        return re.search(r"sm_\d+", report)[0]

    def compiler(self):
        if self.cubin:
            return ["gcc", "-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-isystem", toolkit() / "include"]
        chosen = [] if any("arch" in flag for flag in self.nvcc_flags) else [f"-arch={self.arch()}"]
        return [NVCC, "-x", "cu", "-Xcompiler", "-Wall,-Wextra", *chosen, *self.nvcc_flags]

    def build(self, *arguments):
        """Builds ./program. A warning fails the tests of building, and does not keep those on the GPU from running."""
        done = self.call(*self.compiler(), "-I.", "-o", "program", *arguments)
        if self.device != "cuda":
            self.assertFalse(done.stdout + done.stderr, f"\n{done.stdout}{done.stderr}")
        return self.folder / "program"

    def lint(self, sources):
        """They need exported headers, so `make lint` cannot see them."""
        # Each check would visit each byte of the cubins.
        for header in self.folder.glob("*.h"):
            self.write(f"linted/{header.name}", re.sub(CUBIN_BYTES, "{0}", header.read_text()))
        # Their widths are small constants.
        checks = "--checks=-bugprone-implicit-widening-of-multiplication-result"
        includes = ["-isystem", "linted", "-isystem", toolkit() / "include"]
        self.call(
            "clang-tidy", "--quiet", checks, *sources, "--", "-std=c11", "-D_DEFAULT_SOURCE", *includes, *ANALYSIS
        )

    def build_gpu_program(self, name):
        """Builds tests/gpu/NAME.c, with the files NAME_*.c, around headers that have been exported."""
        sources = sorted((support.ROOT / "tests" / "gpu").glob(f"{name}*.c"))
        if self.cubin and self.device != "cuda" and shutil.which("clang-tidy"):
            self.lint(sources)
        return self.build("-O2", "-D_DEFAULT_SOURCE", *sources, *self.driver_library(), "-lm", "-lpthread")

    def export_group_norm(self, space, channels_last):
        """The headers of spatial.c."""
        self.write("layout.h", f"enum {{ CHANNELS_LAST = {int(channels_last)} }};\n")
        return self.export(GROUP_NORM | {"shape": "[N,H,W,C]" if channels_last else "[N,C,H,W]", "space": space})

    def export_multipliers(self):
        """The headers of coexist.c."""
        self.export(multiplier("rescale", 2), stem="twice")
        self.export(multiplier("rescale", 4), stem="four_times")
        self.export(multiplier("negated", -1))
