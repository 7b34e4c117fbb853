"""Outputs that cannot be written: the old file stays whole, and no draft is left."""

import os
import resource
import signal
import unittest

from tune.tiny import TinyCase, inputs

EXPORT = "export", "--header"


class Outputs(TinyCase):
    def setUp(self):
        super().setUp()
        self.search()

    def ending(self, *arguments, **options):
        process = self.start(*arguments, **options)
        messages = process.communicate(timeout=60)[1]
        return process.returncode, messages

    def test_each_bad_place_gets_its_fix(self):
        self.write("folder/file", "")
        self.write("in.json", inputs())
        run = "run", "tiny.json", "--device", "reference", "--in", "in.json", "--out"
        before = self.snapshot()
        for arguments, fix in [
            ((*EXPORT, "-o", "nowhere/tiny.cuh"), "nowhere/tiny.cuh.*make its directory"),
            ((*EXPORT, "-o", "folder"), "folder.*name a file in it"),
            ((*EXPORT, "-o", "/dev/full"), "/dev/full.*free some space"),
            (("export", "--torch", "-o", "folder/file"), "folder/file.*another place"),
            ((*run, "nowhere/out.json"), "nowhere/out.json.*make its directory"),
        ]:
            with self.subTest(arguments):
                self.assertRegex(self.fntune(*arguments, status=2).stderr, fix)
        self.assertEqual(self.snapshot(), before)

    @unittest.skipIf(os.geteuid() == 0, "root may write any file")
    def test_a_read_only_file_is_not_replaced(self):
        self.write("tiny.cuh", "old").chmod(0o444)
        self.assertIn("Permission denied", self.fntune(*EXPORT, "-o", "tiny.cuh", status=2).stderr)
        self.assertEqual((self.folder / "tiny.cuh").read_text(), "old")

    def test_a_replaced_file_keeps_its_permissions_and_its_link(self):
        target = self.write("kept/tiny.cuh", "old")
        target.chmod(0o600)
        (self.folder / "link.cuh").symlink_to(target)
        self.fntune(*EXPORT, "-o", "link.cuh")
        self.assertIn("tiny_args", target.read_text())
        self.assertEqual(target.stat().st_mode & 0o777, 0o600)

    def test_a_signal_or_an_error_halfway_leaves_the_old_file(self):
        self.write("tiny.cuh", "old")
        before = self.snapshot()
        # Python ignores SIGXFSZ, and a child inherits that unless its signals are restored.
        for restore, status in [(True, -signal.SIGXFSZ), (False, 2)]:
            limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096))}
            self.assertEqual(self.ending(*EXPORT, "-o", "tiny.cuh", restore_signals=restore, **limit)[0], status)
            self.assertEqual(self.snapshot(), before)

    def test_a_full_standard_output_is_an_error(self):
        for command in (EXPORT, ["show"], ["db", "list", "--json"], ["--help"]):
            with self.subTest(command), open("/dev/full", "w") as full:
                status, messages = self.ending(*command, stdout=full)
                self.assertEqual(status, 2)
                self.assertRegex(messages, "standard output.*No space")

    def test_a_description_sends_the_terminal_no_command(self):
        shown = self.fntune("show", self.spec(description="red \x1b[31m\x07")).stdout
        self.assertIn("red  [31m", shown)

    def test_closed_standard_streams_lose_no_winner(self):
        self.environment["FNTUNE_CACHE"] = str(self.folder / "empty cache")
        self.paste(f"exec <&- >&- 2>&-; fntune search {self.spec(eps=0.5)} --max-variants 1", status=2, timeout=60)
        self.assertEqual(len(self.stored_rows()), 2)

    def test_a_closed_pipe_is_an_error_and_loses_no_winner(self):
        reader, writer = os.pipe()
        os.close(reader)
        self.addCleanup(os.close, writer)
        for command in (EXPORT, ["show"]):
            status, messages = self.ending(*command, stdout=writer)
            self.assertEqual(status, 2)
            self.assertRegex(messages, "Broken pipe.*write to a file")
        self.ending("search", self.spec(eps=0.5), "--max-variants", 1, stdout=writer)
        self.assertEqual(len(self.stored_rows()), 2)
