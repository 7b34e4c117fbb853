"""Where the database is, who may make it, and which files are refused."""

import os
import subprocess

from tune.tiny import QUICK, TinyCase, inputs, with_rows


class Place(TinyCase):
    def test_the_option_beats_the_variable_which_beats_the_default(self):
        self.environment["FNTUNE_DB"] = "variable.db"
        self.search(**with_rows(4))
        self.search("--db", "option.db", **with_rows(5))
        del self.environment["FNTUNE_DB"]
        self.search(**with_rows(6))
        found = [self.stored_rows("--db", name) for name in ("variable.db", "option.db", "fntune.db")]
        self.assertEqual(found, [[4], [5], [6]])

    def test_a_name_that_is_special_to_sqlite_is_a_plain_file(self):
        self.search("--db", ":memory:")
        self.assertEqual(self.stored_rows("--db", ":memory:"), [4])

    def test_only_a_search_makes_one(self):
        spec = self.spec()
        self.run_on(inputs())
        for arguments in (["check", spec, *QUICK], ["show", spec], ["db", "list"], ["db", "dump"], ["doctor"]):
            self.fntune(*arguments)
        self.fntune("export", "--header", spec, status=2)
        self.assertEqual(list(self.folder.glob("fntune.db*")), [])

    def test_only_a_search_changes_one(self):
        self.search()
        before = self.database.read_bytes()
        self.run_on(inputs())
        for arguments in (["check", "tiny", *QUICK], ["show"], ["db", "list"], ["doctor"], ["export", "--header"]):
            self.fntune(*arguments)
        self.assertEqual(self.database.read_bytes(), before)

    def test_a_folder_that_is_not_there(self):
        self.assert_refused(["search", self.spec(), "--db", "nowhere/a.db"], "nowhere/a.db", "No such file")


class Unusable(TinyCase):
    def assert_every_command_refuses(self, *phrases):
        spec = self.spec()
        self.write("in.json", inputs())
        self.write("good.txt", "fntune dump 1\nend\n")
        for arguments in (
            ["search", spec],
            ["show", spec],
            ["export", "--header", spec],
            ["run", spec, "--in", "in.json", "--out", "-"],
            ["regress"],
            ["db", "list"],
            ["db", "dump", "-o", "good.txt"],
            ["db", "import", "good.txt"],
            ["db", "merge", "good.txt", "fntune.db", "--db", "new.db"],
        ):
            with self.subTest(arguments):
                self.assert_refused(arguments, "fntune.db", *phrases)

    def replace_by_dump(self, old, new):
        self.search()
        text = self.fntune("db", "dump").stdout
        self.assertIn(old, text)
        self.write("fntune.db", text.replace(old, new))

    def test_a_damaged_dump(self):
        self.replace_by_dump("\tbytes=", "\tbytes=x")
        self.assert_every_command_refuses("fntune.db:2:", "damaged", "bytes")

    def test_a_cut_off_dump(self):
        self.replace_by_dump("\nend\n", "\n")
        self.assert_every_command_refuses("cut off")

    def test_a_dump_of_a_newer_format(self):
        self.replace_by_dump("fntune dump 1", "fntune dump 999")
        self.assert_every_command_refuses("999", "upgrade")

    def test_a_file_that_is_no_database(self):
        self.write("fntune.db", "Notes that someone wants to keep.\n" * 50)
        self.assert_every_command_refuses("not a database")

    def test_another_programs_database(self):
        self.sql("CREATE TABLE notes (text)")
        self.assert_every_command_refuses("not a fntune database")

    def test_a_newer_format(self):
        self.search()
        self.sql("PRAGMA user_version = 999")
        self.assert_every_command_refuses("999", "upgrade")

    def test_a_cut_off_file(self):
        self.search()
        whole = self.database.read_bytes()
        self.write("fntune.db", whole[: len(whole) // 2])
        self.assert_every_command_refuses("restore")

    def test_an_empty_file_is_a_new_database(self):
        self.write("fntune.db", "")
        self.search()
        self.assertEqual(self.stored_rows(), [4])


class Unwritable(TinyCase):
    def setUp(self):
        super().setUp()
        self.search("--db", "more.txt", **with_rows(5))
        for name in ("fntune.db", "winners.txt"):
            self.search("--db", name)

    def run_under(self, *prefix):
        """From here on the program is started by this command."""
        self.program = self.write("wrapper", f'#!/bin/sh\n{" ".join(prefix)} "{self.program}" "$@"\n')
        self.program.chmod(0o755)

    def assert_only_writes_are_refused(self, phrase):
        new_point = "search", "tiny.json", "--set", "sizes.M=5", *QUICK
        for name in ("fntune.db", "winners.txt"):
            for arguments in (new_point, ("db", "import", "more.txt")):
                with self.subTest(name=name, arguments=arguments):
                    self.assert_refused([*arguments, "--db", name], name, phrase)
            self.assertTrue(self.results("search", "tiny", "--db", name)[0]["cached"])
            self.fntune("export", "--header", "--db", name)
            self.fntune("regress", "--db", name)

    def test_a_read_only_file(self):
        if os.getuid() == 0:
            as_a_user = "setpriv", "--bounding-set=-dac_override"
            if subprocess.run([*as_a_user, "true"], capture_output=True).returncode:
                self.skipTest("root cannot give up its right to write any file")
            self.run_under(*as_a_user)
        for name in ("fntune.db", "winners.txt"):
            (self.folder / name).chmod(0o444)
        self.assert_only_writes_are_refused("Permission denied")

    def test_a_limit_on_the_size_of_files(self):
        self.run_under("trap '' XFSZ;", "ulimit -f 1;")
        self.assert_only_writes_are_refused("File too large")

    def test_a_full_disk(self):
        if subprocess.run(
            ["unshare", "-rm", "mount", "-t", "tmpfs", "none", self.folder], capture_output=True
        ).returncode:
            self.skipTest("no small file system can be mounted here")
        # A mount lasts only as long as its command, so each gets a copy of the files, and hands them back.
        self.write(
            "on_full_disk",
            """mount -t tmpfs -o size=256k none disk && cp *.db *.txt *.json disk && cd disk || exit 99
            cat /dev/zero >.filler 2>/dev/null
            "$@"; status=$?
            cp * ..; exit $status""",
        )
        (self.folder / "disk").mkdir()
        self.run_under("unshare -rm sh on_full_disk")
        self.assert_only_writes_are_refused("free some space")
