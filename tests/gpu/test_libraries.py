"""The shapes that other libraries test pass at those libraries' tolerances."""

import json
import subprocess

import support
from gpu import library_specs

PASSES_A_TEST = 15


@support.needs_gpu
class Libraries(support.Case):
    device = "cuda"

    def assert_all_pass(self, specs):
        paths = [self.write(f"{index}.json", spec) for index, spec in enumerate(specs)]
        passes = [spec for spec in specs for _ in range(pass_count(spec))]
        command = [self.program, "--device", self.device, "check", *paths, "--max-variants", "1", "--json"]
        done = subprocess.run(
            command, cwd=self.folder, env=self.environment, capture_output=True, text=True, timeout=600
        )
        self.assertTrue(done.stdout, done.stderr)
        for spec, result in zip(passes, json.loads(done.stdout)["results"], strict=True):
            with self.subTest(json.dumps(spec), direction=result["pass"], variant=result["variant"]):
                self.assertIsNone(result.get("message"))
        self.assertEqual(done.returncode, 0, done.stderr)


def pass_count(spec):
    return 2 if spec.get("backward") else 1


def add_tests(source):
    specs = list(source())
    parts = -(-sum(map(pass_count, specs)) // PASSES_A_TEST)
    for part in range(parts):
        name = f"test_{source.__name__}_part_{part + 1}"
        setattr(Libraries, name, lambda self, own=specs[part::parts]: self.assert_all_pass(own))


add_tests(library_specs.flydsl_forward)
add_tests(library_specs.flydsl_quant)
add_tests(library_specs.flydsl_backward)
add_tests(library_specs.flydsl_fp32_weight)
add_tests(library_specs.tileops)
add_tests(library_specs.autokernel)
