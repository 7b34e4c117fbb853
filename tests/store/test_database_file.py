"""Where the database is, who may make it, and which files are refused."""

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
        for arguments in (["check", spec, *QUICK], ["show", spec], ["db", "list"], ["doctor"]):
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

    def test_eight_searches_at_once_on_a_new_database(self):
        rows = list(range(1, 9))
        searches = [self.start("search", self.spec(f"op{m}.json", **with_rows(m)), *QUICK) for m in rows]
        self.assertEqual([(search.communicate()[1], search.returncode) for search in searches], [("", 0)] * 8)
        self.assertEqual(self.stored_rows(), rows)
        self.assertEqual([self.shown(f"op{m}")["sizes"]["M"] for m in rows], rows)


class Unusable(TinyCase):
    def assert_every_command_refuses(self, *phrases):
        spec = self.spec()
        for arguments in (["search", spec], ["show", spec], ["export", "--header", spec], ["db", "list"]):
            with self.subTest(arguments):
                self.assert_refused(arguments, "fntune.db", *phrases)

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
