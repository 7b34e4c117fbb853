"""Format 1 must open for ever. The files in format_1 hold the same rows, with made-up times; never write them again."""

import shutil

from support import ROOT
from tune.tiny import QUICK, TinyCase

FIXTURES = ROOT / "tests" / "store" / "format_1"
FORWARD = "resident threads=8 rows=4 vector=8 loads=early"
BACKWARD = "persistent threads=32 rows=1 vector=2 loads=early grid=1056"


def rows(text):
    return [set(line.split("\t")) for line in text.splitlines()[1:]]


class Database(TinyCase):
    name = "winners.db"

    def setUp(self):
        super().setUp()
        shutil.copytree(FIXTURES, self.folder, dirs_exist_ok=True, copy_function=shutil.copyfile)
        self.environment["FNTUNE_DB"] = self.name

    def assert_holds_every_field(self):
        found = rows(self.fntune("db", "dump", "--full").stdout)
        for row in rows((FIXTURES / "winners.txt").read_text()):
            self.assertTrue(any(row <= other for other in found), row)

    def test_it_opens_whole(self):
        self.assert_holds_every_field()
        self.assertEqual(len(self.results("db", "list")), 5)

    def test_its_specs_still_find_their_winners(self):
        found = [(w["variant"], w["us"], w["copy_us"], len(w["trials"])) for w in self.results("show", "train")]
        untimed, timed = (None, None, 2), (12.345, 11.5, 2)
        self.assertEqual(found, [(FORWARD, *untimed), (BACKWARD, *untimed), (FORWARD, *timed), (BACKWARD, *timed)])
        self.assertIn('A "tab"\t, a back\\slash and µ', self.fntune("show", "train").stdout)
        self.assertIn(BACKWARD, self.fntune("export", "--header", "train").stdout)
        last = self.shown()
        self.assertEqual((last["name"], last["cache"]), ("pinned", "warm"))
        self.assertEqual(self.results("check", "pinned", "--variant", last["variant"])[0]["stages"]["files"], 1)

    def test_it_takes_new_winners_and_loses_nothing(self):
        self.fntune("search", self.spec(), *QUICK)
        self.fntune("search", "pinned", *QUICK)
        self.assert_holds_every_field()
        self.assertEqual(len(self.results("db", "list")), 7)

    def test_it_can_be_imported(self):
        self.environment["FNTUNE_DB"] = "new.db"
        self.fntune("db", "import", self.name)
        self.assert_holds_every_field()


class Dump(Database):
    name = "winners.txt"
