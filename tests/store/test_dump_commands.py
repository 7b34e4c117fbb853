"""`db dump`, `db import` and `db merge`, and a dump in place of the database."""

import shutil

from check import faults
from tune.tiny import QUICK, TinyCase, inputs, with_rows

TEXT = "--db", "winners.txt"


class DumpCase(TinyCase):
    def dump(self, *arguments):
        return self.fntune("db", "dump", *arguments).stdout

    @property
    def text(self):
        return (self.folder / "winners.txt").read_text()


class Commands(DumpCase):
    def test_a_full_dump_brings_back_all_that_was_there(self):
        self.fntune("search", self.spec(**with_rows([4, 5]), description='a\t"b"\n\\ é'), "--max-variants", 2)
        self.fntune("regress")
        self.assertEqual(self.dump("--full", "-o", "winners.txt"), "")
        self.assertEqual(self.text, self.dump("--full"))
        kinds = [line.split("\t")[0] for line in self.text.splitlines()[1:]]
        self.assertEqual(kinds, ["winner", "trial", "trial"] * 2 + ["spec", "last", "run", "run", "end"])
        counts = self.results("db", "import", "winners.txt", "--db", "new.db")
        self.assertEqual(counts, [{"added": 2, "replaced": 0, "passed_over": 0}])
        for command in (["db", "dump", "--full"], ["db", "list"], ["show", "--json"], ["export", "--header"]):
            expected = self.fntune(*command).stdout
            for database in ("new.db", "winners.txt"):
                self.assertEqual(self.fntune(*command, "--db", database).stdout, expected)

    def test_a_new_point_adds_one_winners_line_and_leaves_the_others(self):
        self.search()
        before = self.dump().splitlines()
        self.fntune("search", self.spec(**with_rows([4, 5])), *QUICK)
        after = self.dump().splitlines()
        self.assertEqual((len(after), after[:2]), (len(before) + 1, before[:2]))
        self.assertNotIn(str(self.folder), self.dump("--full"))

    def test_importing_a_plain_dump_keeps_the_trials_that_are_there(self):
        self.search()
        before = self.dump("--full")
        self.dump("-o", "winners.txt")
        self.assertIn("0 added, 0 replaced, 1 no newer", self.fntune("db", "import", "winners.txt").stdout)
        self.assertEqual(self.dump("--full"), before)

    def test_a_pipe_can_be_imported_but_cannot_be_the_database(self):
        self.search()
        self.paste("fntune db dump | fntune db import - --db new.db")
        self.assertEqual(self.dump("--db", "new.db"), self.dump())
        self.assertIn("a pipe cannot", self.paste("echo | fntune db list --db /dev/stdin", status=2).stderr)
        self.assertIn("not a dump", self.paste("true | fntune db import -", status=2).stderr)

    def test_shards_merge_in_any_order_to_every_point_once(self):
        specs = self.spec("a.json", **with_rows([4, 5])), self.spec("b.json", **with_rows([6, 7, 8]))
        for shard, name in enumerate(["0.db", "1.txt", "2.db"]):
            self.fntune("search", *specs, *QUICK, "--shard", f"{shard}/3", "--db", name)
        counts = self.results("db", "merge", "0.db", "1.txt", "2.db")
        self.assertEqual(counts, [{"added": 5, "replaced": 0, "passed_over": 0}])
        self.fntune("db", "merge", "2.db", "1.txt", "2.db", "0.db", *TEXT)
        self.assertEqual(self.text, self.dump())
        self.assertEqual([result["cached"] for result in self.results("search", "a", "b")], [True] * 5)

    def test_a_checkout_that_has_moved_still_finds_its_check_files(self):
        self.write("here/specs/layer.json", inputs())
        self.fntune("search", self.spec("here/specs/tiny.json", check={"files": ["layer.json"]}), *QUICK)
        (self.folder / "here/tuned").mkdir()
        self.paste("fntune db dump > here/tuned/winners.txt")
        shutil.move(self.folder / "here", self.folder / "there")
        self.fntune("db", "import", "there/tuned/winners.txt", "--db", "new.db")
        for database in ("there/tuned/winners.txt", "new.db"):
            self.assertEqual(self.results("check", "tiny", "--db", database, *QUICK)[0]["stages"]["files"], 1)
            self.assertEqual(self.results("regress", "--db", database)[0]["verdict"], "ok")

    def test_misuse(self):
        self.search()
        self.dump("-o", "winners.txt")
        shutil.copy(self.database, self.folder / "other.db")
        for arguments, phrase in [
            ([], "import FILE"),
            (["dump", "out.txt"], "-o"),
            (["dump", "--json"], "not JSON"),
            (["dump", "-o", "fntune.db"], "overwrite"),
            (["dump", "-o", "other.db"], "overwrite"),
            (["dump", "--db", "misspelt.db", "-o", "winners.txt"], "would be emptied"),
            (["import"], "one file"),
            (["import", "absent.txt"], "No such file"),
            (["import", "tiny.json"], "not a database"),
            (["merge"], "needs"),
            (["merge", "winners.txt", "-o", "new.db"], "--db"),
            (["merge", "winners.txt", "absent.db", "--db", "new.db"], "absent.db"),
        ]:
            with self.subTest(arguments):
                self.assert_refused(["db", *arguments], phrase)


class DumpAsDatabase(DumpCase):
    def test_a_search_makes_it_and_adds_to_it(self):
        self.search(*TEXT, name="first")
        self.search(*TEXT, name="second", **with_rows(5))
        self.assertEqual(self.text, self.dump(*TEXT))
        self.assertEqual(self.stored_rows(*TEXT), [4, 5])
        self.assertEqual((self.shown(*TEXT)["name"], self.shown("first", *TEXT)["sizes"]["M"]), ("second", 4))
        self.assertEqual([path.name for path in self.folder.glob("winners*")], ["winners.txt"])

    def test_commands_that_find_nothing_new_leave_it_as_it_was(self):
        specs = self.spec("a.json"), self.spec("b.json", **with_rows(5))
        self.fntune("search", *specs, *QUICK, *TEXT)
        before = self.write("winners.txt", self.text.replace("\tat=20", "\tat=19")).read_text()
        for command in (["search", *specs], ["regress"], ["export", "--header"], ["db", "import", "winners.txt"]):
            self.fntune(*command, *TEXT)
            self.assertEqual(self.text, before)

    def test_it_is_known_by_its_text_and_keeps_its_kind_its_mode_and_its_link(self):
        self.search()
        self.dump("--full", "-o", "real")
        (self.folder / "real").chmod(0o664)
        (self.folder / "link").symlink_to("real")
        self.search("--db", "link", **with_rows(5))
        self.assertEqual(self.stored_rows("--db", "real"), [4, 5])
        self.assertEqual(len(self.shown("--db", "real")["trials"]), 1)
        self.assertEqual((self.folder / "real").stat().st_mode & 0o777, 0o664)

    def test_a_winner_in_it_goes_stale_is_updated_and_is_dropped_when_wrong(self):
        self.search(*TEXT)
        self.change_template(*faults.after_store("block_sync();", "site.rows() == 12345"))
        self.assertIn("templates", self.shown(*TEXT)["stale"])
        self.assertIn("passed its check again", self.fntune("search", "tiny", *TEXT).stderr)
        self.fntune("regress", "--update", *TEXT)
        self.assertIsNone(self.shown(*TEXT)["stale"])
        self.change_template(*faults.skips_store())
        self.search(*TEXT, status=1)
        self.assertEqual(self.stored_rows(*TEXT), [])
