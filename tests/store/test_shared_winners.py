"""One winner may serve several specs, processes and files, and none of them may spoil it for the others."""

from tune.tiny import QUICK, TinyCase, inputs

LOOSE = {"tolerance": {"y": {"rtol": 0.1}}}
IMPOSSIBLE = {"tolerance": {"y": {"rtol": 1e-9}}}


class SeveralChecks(TinyCase):
    def test_a_shipped_winner_does_not_stand_in_for_a_check_that_it_never_took(self):
        self.search(check=LOOSE)
        self.sql("UPDATE winners SET us = 2.5, copy_us = 2")
        self.fntune("db", "dump", "-o", "shipped.txt")
        self.database.unlink()
        self.environment["FNTUNE_SHIPPED"] = "shipped.txt"
        for check in (None, LOOSE):
            self.fntune("export", "--header", self.spec(check=check))
        self.assert_refused(["export", "--header", self.spec(check=IMPOSSIBLE)], "has no winner")

    def test_two_checks_of_one_winner_leave_a_dump_settled(self):
        search = "search", self.spec(), self.spec("loose.json", check=LOOSE), *QUICK, "--db", "winners.txt"
        self.fntune(*search)
        before = self.snapshot()
        self.fntune(*search)
        self.assertEqual(self.snapshot(), before)

    def test_regress_judges_it_by_each_check_in_any_order(self):
        self.search(dtype="fp32")
        specs = "tiny.json", self.spec("strict.json", dtype="fp32", check=IMPOSSIBLE)
        for order in (specs, specs[::-1]):
            verdicts = {found["name"]: found["verdict"] for found in self.results("regress", *order, status=1)}
            self.assertEqual(verdicts, {"tiny": "ok", "strict": "wrong"})
        self.assertEqual(len(self.results("report", *specs, "-o", "report.html")), 1)

    def test_another_seed_or_driver_checks_it_again(self):
        self.search()
        for _ in range(2):
            self.assertTrue(self.search("--seed", 2)["cached"])
        self.sql("UPDATE winners SET driver = '12.0'")
        self.search()
        self.assertEqual(self.sql("SELECT revision FROM winners"), [(2,)])

    def test_a_search_follows_check_files_that_have_moved(self):
        self.write("old/in.json", inputs())
        self.fntune("search", self.spec("old/tiny.json", check={"files": ["in.json"]}), *QUICK)
        (self.folder / "old").rename(self.folder / "new")
        self.fntune("search", "new/tiny.json", *QUICK)
        self.fntune("regress")


class SeveralCopies(TinyCase):
    def test_an_update_made_in_a_dump_keeps_the_trials_when_it_comes_back(self):
        self.search()
        self.sql("UPDATE winners SET nvrtc = '12.0', stored_at = stored_at - 100")
        self.fntune("db", "dump", "-o", "winners.txt")
        self.fntune("regress", "--update", "--db", "winners.txt")
        self.fntune("db", "import", "winners.txt")
        self.assertEqual(self.sql("SELECT nvrtc = '12.0', (SELECT count(*) FROM trials) FROM winners"), [(0, 1)])

    def test_an_update_leaves_a_winner_that_was_stored_meanwhile(self):
        self.search()
        self.sql("UPDATE winners SET nvrtc = '12.0'")
        newer = "UPDATE winners SET stored_at = 2000000000"
        replace = f"import sqlite3; c = sqlite3.connect('fntune.db'); c.execute('{newer}'); c.commit()"
        self.write("meddling", f'#!/bin/sh\npython3 -c "{replace}"\nexec c++ "$@"\n').chmod(0o755)
        self.environment["CXX"] = str(self.folder / "meddling")
        self.fntune("regress", "--update")
        self.assertEqual(self.sql("SELECT stored_at, revision FROM winners"), [(2000000000, 0)])

    def test_a_dump_from_a_fast_clock_does_not_undo_a_later_search(self):
        self.search()
        self.sql("UPDATE winners SET stored_at = stored_at + 3600")
        self.fntune("db", "dump", "-o", "ahead.txt")
        self.search("--force")
        self.assertEqual(self.results("db", "import", "ahead.txt")[0]["replaced"], 0)

    def test_no_output_overwrites_another_database(self):
        self.search()
        self.fntune("db", "dump", "-o", "other.txt")
        self.fntune("db", "import", "other.txt", "--db", "other.db")
        for command in (["report", "-o"], ["export", "--header", "-o"], ["regress", "--junit"]):
            for other in ("other.db", "other.txt"):
                self.assert_refused([*command, other], "would overwrite a database")

    def test_an_empty_file_is_no_source_and_empties_no_dump(self):
        self.search()
        self.fntune("db", "dump", "-o", "winners.txt")
        self.write("cut.db", "")
        self.assert_refused(["db", "merge", "cut.db"], "cut.db", "empty")
        self.assert_refused(["db", "dump", "--db", "cut.db", "-o", "winners.txt"], "would be emptied")

    def test_a_shard_with_no_points_can_be_merged(self):
        shards = "0.db", "1.db", "2.txt"
        for index, shard in enumerate(shards):
            self.fntune("search", self.spec(), *QUICK, "--shard", f"{index}/3", "--db", shard)
        self.fntune("db", "merge", *shards)
        self.assertEqual(self.stored_rows(), [4])


class NotTheWinnersFault(TinyCase):
    def test_a_compiler_that_always_fails_is_no_regression(self):
        self.search()
        self.environment["CXX"] = "false"
        self.assertIn("set CXX", self.fntune("regress", status=3).stderr)

    def test_a_junit_file_with_no_folder_is_refused_before_the_run(self):
        self.search()
        self.assert_refused(["regress", "--junit", "absent/junit.xml"], "make its directory")
