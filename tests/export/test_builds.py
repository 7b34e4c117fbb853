"""Exported headers build with no warning, and answer what needs no GPU."""

from pathlib import Path

from export.headers import ADD_RMS, FLUX, NVCC, HeaderCase, toolkit

HOST_CALLS = Path(__file__).with_name("host_calls.c")
SEVERAL_ARCHS = ("-gencode=arch=compute_80,code=sm_80", "-gencode=arch=compute_90,code=sm_90")
FP8 = {
    "name": "rms_fp8",
    "shape": "[M,D]",
    "sizes": {"M": 64, "D": 256},
    "dtype": "fp16",
    "norm": "rms",
    "eps": "[]",
    "weight": {"dtype": "fp8_e5m2"},
    "quant": {"dtype": "fp8_e4m3", "per": 128},
}
EVERY_FUNCTION = {
    "name": "every_function",
    "shape": "[M,D]",
    "sizes": {"M": 64, "D": [64, 128]},
    "dtype": "fp32",
    "inputs": {"x": True},
    "formula": [
        "a = gelu(x) + gelu_tanh(x) + silu(x) + tanh(x) + exp(x) + exp2(x) + log(abs(x) + 1) + log2(abs(x) + 1)",
        "a = softmax(dropout(a + sin(x) + cos(x) + expm1(x) + softplus(x) + round(x), 0.1)) + logsumexp(x)",
        "b = rotate_half(a) + rotate_pairs(a) + sqrt(abs(x)) + index(M) + index(D)",
        "y = where(x > 0, b / amax(b), clamp(floor(x) + ceil(x) + trunc(x), -1, 1))",
    ],
    "outputs": {"y": {"dtype": "int8"}},
}


class BothHeaders:
    """Each builds a program of tests/gpu."""

    def test_forward_builds(self):
        self.export(FLUX)
        self.build_gpu_program("forward")

    def test_streaming_backward_builds(self):
        self.export({**ADD_RMS, "space": {"schedule": "streaming"}})
        self.build_gpu_program("backward")

    def test_a_spatial_row_builds(self):
        self.export_group_norm({"schedule": "onchip", "cluster": 2, "steps": 3}, channels_last=self.cubin)
        self.build_gpu_program("spatial")

    def test_headers_share_files_and_names(self):
        self.export_multipliers()
        self.build_gpu_program("coexist")


class SourceHeader(BothHeaders, HeaderCase):
    def compile_alone(self, spec):
        self.export(spec)
        self.build("-c", self.write("unused.cu", f'#include "{spec["name"]}.h"\n' * 2))

    def test_answers_on_the_host_with_no_link_flag(self):
        self.nvcc_flags = SEVERAL_ARCHS
        self.export(ADD_RMS)
        self.call(self.build(HOST_CALLS))

    def test_fp8_builds_for_gpus_with_and_without_it(self):
        self.nvcc_flags = SEVERAL_ARCHS
        self.compile_alone(FP8)

    def test_a_cluster_builds_for_gpus_with_and_without_them(self):
        self.nvcc_flags = SEVERAL_ARCHS
        self.compile_alone(
            FP8 | {"space": {"schedule": "streaming", "cluster": 2, "copy": "bulk", "launch": "dependent"}}
        )

    def test_it_says_that_an_older_architecture_is_too_old(self):
        self.export(FP8)
        source = self.write("unused.cu", '#include "rms_fp8.h"\n')
        for flags in ([], ["-arch=sm_75"], ["-gencode=arch=compute_75,code=sm_75", *SEVERAL_ARCHS]):
            with self.subTest(flags):
                messages = self.call(NVCC, "-c", *flags, source, status=1).stderr
                self.assertIn("need sm_80 or later", messages)
                self.assertNotIn("ptxas", messages)

    def test_every_function_builds_under_fast_math(self):
        self.nvcc_flags = ("--use_fast_math",)
        self.compile_alone(EVERY_FUNCTION)


class CubinHeader(BothHeaders, HeaderCase):
    cubin = True

    def test_answers_on_the_host(self):
        self.export(ADD_RMS)
        self.call(self.build(HOST_CALLS, *self.driver_library()))

    def test_holds_each_arch_and_builds_as_c_and_cpp(self):
        self.export(FP8, "--arch", "sm_80,sm_89", "--arch", "sm_90")
        for arch in (80, 89, 90):
            self.assertIn(f"_sm{arch}[]", (self.folder / "rms_fp8.h").read_text())
        source = self.write("unused.c", '#include "rms_fp8.h"\n' * 2)
        self.build("-c", source)
        self.call("g++", "-Wall", "-Wextra", "-Werror", "-isystem", toolkit() / "include", "-x", "c++", "-c", source)
