"""What is missing on this machine is exit 3, and `doctor` says how to mend it."""

import unittest

from support import has_gpu, needs_gpu
from tune.tiny import QUICK, TinyCase, inputs

without_gpu = unittest.skipIf(has_gpu(), "there is a GPU")


class Missing(TinyCase):
    def assert_work_refused(self, arguments, *phrases, commands=("search", "check")):
        for command in commands:
            with self.subTest(command):
                self.assert_refused([command, self.spec(), "--json", *arguments], *phrases, status=3)

    def doctor(self, *arguments, status=0):
        return {result["part"]: result for result in self.results("doctor", *arguments, status=status)}

    @without_gpu
    def test_the_gpu(self):
        self.assert_work_refused(["--device", "cuda"], "--device emulator")
        self.write("in.json", inputs())
        self.assert_work_refused(["--device", "cuda", "--in", "in.json", "--out", "-"], commands=["run"])
        self.assertFalse(self.doctor("--device", "cuda", status=3)["GPU"]["ok"])

    @needs_gpu
    def test_a_gpu_past_the_last(self):
        self.assert_work_refused(["--device", "cuda:99"], "99")

    @without_gpu
    def test_auto_says_that_it_uses_the_emulator(self):
        done = self.call(self.program, "search", self.spec(), *QUICK)
        self.assertRegex(done.stderr, "no GPU.*emulator")
        self.assertRegex(done.stdout, "(?s)emulator.*untimed")

    def test_nvrtc(self):
        self.environment["FNTUNE_NVRTC"] = "/no/such/libnvrtc.so"
        self.assert_work_refused([], "FNTUNE_NVRTC", "/no/such/libnvrtc.so")
        nvrtc = self.doctor(status=3)["NVRTC"]
        self.assertFalse(nvrtc["ok"])
        self.assertIn("FNTUNE_NVRTC", nvrtc["detail"])

    def test_an_nvrtc_that_knows_the_architecture(self):
        self.assertTrue(self.doctor("--arch", "sm_80")["NVRTC"]["ok"])
        self.assertIn("cannot compile for sm_999", self.doctor("--arch", "sm_999", status=3)["NVRTC"]["detail"])

    def test_the_cpp_compiler(self):
        self.environment["CXX"] = "/no/such/c++"
        self.assert_work_refused([], "CXX", "/no/such/c++")
        compiler = self.doctor("--device", "emulator", status=3)["C++ compiler"]
        self.assertFalse(compiler["ok"])
        self.assertIn("install g++", compiler["detail"])

    def test_the_cpp_compiler_may_be_several_words_or_a_path_with_a_space(self):
        self.write("my tools/c++", '#!/bin/sh\nexec c++ "$@"\n').chmod(0o755)
        self.environment["CXX"] = str(self.folder / "my tools/c++")
        self.assertTrue(self.doctor()["C++ compiler"]["ok"])
        self.environment["CXX"] = "env c++  -O0"
        self.assertEqual(self.search()["rejected"], 0)

    def test_a_place_for_compiled_kernels(self):
        self.environment["FNTUNE_CACHE"] = str(self.write("file", "") / "cache")
        self.assert_work_refused([], "FNTUNE_CACHE", "file/cache")
        self.assertFalse(self.doctor(status=3)["cache"]["ok"])

    def test_showing_exporting_and_the_reference_need_no_compiler(self):
        self.search()
        self.environment |= {"FNTUNE_NVRTC": "/no/such/libnvrtc.so", "CXX": "/no/such/c++"}
        self.assertIsNone(self.shown()["stale"])
        self.assertIn("tiny_args", self.fntune("export", "--header").stdout)
        self.assertIn("y", self.run_on(inputs(), "--device", "reference"))

    def test_doctor_lists_what_it_found(self):
        self.search()
        printed = self.fntune("doctor").stdout
        for line in ("driver ", "GPU ", r"NVRTC +ok +\d+\.\d+", r"C\+\+ compiler +ok", r"database +ok +fntune\.db, 1 "):
            self.assertRegex(printed, f"(?m)^{line}")

    def test_doctor_reports_a_damaged_database(self):
        self.write("fntune.db", "Not a database at all.\n" * 50)
        database = self.doctor(status=2)["database"]
        self.assertFalse(database["ok"])
        self.assertIn("--db", database["detail"])
