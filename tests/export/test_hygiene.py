"""An exported header adds nothing to its includer but its own interface."""

import re

from export.headers import ADD_RMS, HeaderCase, multiplier, toolkit


class SourceHeader(HeaderCase):
    def preprocess(self, text, *options):
        language = ["-x", "c", "-std=c11"] if self.cubin else ["-x", "c++", "-trigraphs"]
        source = self.write("includer", text)
        return self.call(
            "gcc", *language, "-Wall", "-Werror", "-isystem", toolkit() / "include", "-E", *options, source
        )

    def macros(self, text, *options):
        return set(self.preprocess(text, "-dM", *options).stdout.splitlines())

    def test_a_description_stays_a_comment(self):
        def code(description):
            self.export({**multiplier("described", 2), "description": description})
            return self.preprocess('#include "described.h"\n', "-P").stdout

        plain = code("plain")
        for hostile in ("a\nint b;", "a\rint b;", "*/ int b; /*", "ends in \\", "ends in \\ ", "??/", "???/\n#error"):
            with self.subTest(hostile):
                self.assertEqual(code(f"Its purpose: {hostile}"), plain)
                self.assertIn("Its purpose", (self.folder / "described.h").read_text())

    def test_only_the_guard_is_defined(self):
        self.export(ADD_RMS)
        header = (self.folder / "add_rms.h").read_text()
        includes = "\n".join(re.findall(r"^#include <.*>$", header, re.MULTILINE)) + "\n"
        guard = re.search(r"^#ifndef (\w+)", header, re.MULTILINE)[1]
        for target in ([], ["-D__CUDA_ARCH__=800"], ["-D__CUDA_ARCH__=900"]):
            changed = self.macros(header, *target) ^ self.macros(includes, *target)
            self.assertEqual({line.split()[1] for line in changed}, {guard})


class CubinHeader(SourceHeader):
    cubin = True
