"""`fntune export` as a command. What the header does is tested elsewhere."""

from tune.tiny import QUICK, TinyCase, with_rows


class ExportCommand(TinyCase):
    def test_a_point_with_no_winner_gets_a_search_command_that_works(self):
        arguments = self.spec("it's mine/tiny.json"), "--db", "our db", "--set", "sizes.M=[4, 5]"
        self.fntune("search", *arguments, "--shard", "0/2", *QUICK)
        self.assert_refused(["export", "--header", *arguments, "-o", "tiny.cuh"], "M=5", "no winner")
        self.paste(self.fntune("export", "--header", *arguments, status=2).stderr.partition("run: ")[2].strip(), *QUICK)
        self.fntune("export", "--header", *arguments)

    def test_an_untimed_winner_warns_here_and_in_the_header(self):
        self.search()
        done = self.fntune("export", "--header")
        self.assertRegex(done.stderr, "warning: .*untimed")
        self.assertRegex(done.stdout.partition("#ifndef")[0], "Warning: .*untimed")

    def test_the_same_winners_give_the_same_bytes(self):
        spec = self.spec(**with_rows([4, 5]))
        self.fntune("search", spec, *QUICK)
        for shard in ("1/2", "0/2"):
            self.fntune("search", spec, *QUICK, "--shard", shard, "--db", "other.db")
        for kind in (["--header"], ["--header", "--cubin"]):
            with self.subTest(kind):
                printed = self.fntune("export", *kind).stdout
                self.assertEqual(self.fntune("export", *kind, "--db", "other.db", "-o", "tiny.h").stdout, "")
                self.assertEqual((self.folder / "tiny.h").read_text(), printed)

    def test_a_stale_winner_warns(self):
        self.search()
        self.change_template("resident.cuh", "site.enter_row(", "block_sync(); site.enter_row(1 ^ ")
        self.assertRegex(self.fntune("export", "--header").stderr, "stale")

    def test_a_place_that_cannot_be_written(self):
        self.search()
        done = self.fntune("export", "--header", "-o", "nowhere/tiny.cuh", status=2)
        self.assertRegex(done.stderr, "nowhere/tiny.cuh.*No such file")
