"""--help and --version."""

import re

from cli import safetensors
from tune.tiny import TinyCase, inputs


class Help(TinyCase):
    def commands(self):
        commands = re.findall(r"^  ([a-z]+) +[A-Z]", self.fntune("--help").stdout, re.MULTILINE)
        self.assertLessEqual(
            {"search", "export", "check", "run", "show", "regress", "report", "db", "doctor"}, set(commands)
        )
        return commands

    def test_each_commands_example_works_after_those_before_it(self):
        self.spec("spec.json", space={"schedule": "resident", "threads": 64, "rows": 1, "vector": 1})
        self.write("inputs.safetensors", safetensors.encode(inputs()))
        for command in self.commands():
            with self.subTest(command):
                usage, example = self.fntune(command, "--help").stdout.split("\nExample:\n")
                self.assertTrue(usage.startswith(f"Usage: fntune {command}"), usage)
                self.assertTrue(example.startswith(f"  fntune {command}"), example)
                self.paste(example.strip())

    def test_help_as_a_word_or_a_short_option(self):
        for arguments, usual in [(["help"], []), (["-h"], []), (["help", "search"], ["search"])]:
            with self.subTest(arguments):
                self.assertEqual(self.fntune(*arguments).stdout, self.fntune(*usual, "--help").stdout)

    def test_version(self):
        self.assertRegex(self.call(self.program, "--version").stdout, r"\Afntune \d+\.\d+\.\d+\n\Z")
