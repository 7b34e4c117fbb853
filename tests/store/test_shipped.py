"""The winners that come with the program, and the script that makes them."""

import json
import os
import re
import sys
import time

from check import faults
from support import ROOT, on_each_device
from tune.tiny import QUICK, TWO_WARPS, TinyCase, inputs, with_rows

MODEL = "NVIDIA Imaginary H100"


class StandIn(TinyCase):
    def setUp(self):
        super().setUp()
        self.search()
        self.sql("UPDATE winners SET device = ?, variant = ?, us = 2.5, copy_us = 2", MODEL, TWO_WARPS)
        self.fntune("db", "dump", "-o", "shipped.txt")
        self.database.unlink()
        self.environment["FNTUNE_SHIPPED"] = "shipped.txt"

    def test_export_run_and_show_use_it_with_no_database_and_say_so(self):
        exported = self.fntune("export", "--header", "tiny.json")
        self.assertIn(TWO_WARPS, exported.stdout)
        self.assertIn(f"using the shipped winners of {MODEL}", exported.stderr)
        self.assertTrue(self.results("export", "--header", "tiny.json", "-o", "tiny.cuh")[0]["shipped"])
        self.assertIn(f"on {MODEL} (shipped)", self.fntune("show", "tiny.json").stdout)
        done = self.fntune("run", "tiny.json", "--in", self.write("in.json", inputs()), "--out", "-")
        self.assertIn(f"{TWO_WARPS}, the shipped winner for {MODEL}", done.stderr)
        self.assertFalse(self.database.exists())

    def test_it_beats_the_users_untimed_winner_but_not_a_timed_one(self):
        self.search()
        self.assertTrue(self.shown()["shipped"])
        self.assertEqual(self.shown("--gpu", "B200")["device"], "emulator")
        self.sql("UPDATE winners SET device = ?, us = 9, copy_us = 2", MODEL)
        self.assertEqual((self.shown()["shipped"], self.shown()["us"]), (False, 9))

    def test_it_answers_no_search_and_is_in_no_list(self):
        self.search("--db", "shipped.txt")
        self.assertEqual(self.stored_rows(), [])
        self.assertFalse(self.search()["cached"])

    def test_it_serves_only_its_own_point(self):
        self.assert_refused(["export", "--header", self.spec(**with_rows([4, 5]))], "M=5", "no winner")

    def test_a_stand_in_that_is_not_there(self):
        self.environment["FNTUNE_SHIPPED"] = "absent.txt"
        self.assert_refused(["show", "tiny.json"], "FNTUNE_SHIPPED", "absent.txt")


class BuiltIn(TinyCase):
    def setUp(self):
        super().setUp()
        del self.environment["FNTUNE_SHIPPED"]
        self.dumps = sorted(ROOT.glob("tuning-db/*.txt"))
        if not self.dumps:
            self.skipTest("tuning-db is empty; `make tuning-db` fills it")

    def test_each_file_is_a_plain_dump_of_one_models_timed_winners(self):
        for path in self.dumps:
            self.assertEqual(self.fntune("db", "dump", "--db", path).stdout, path.read_text())
            winners = self.results("db", "list", "--db", path)
            self.assertEqual(len({winner["device"] for winner in winners}), 1)
            self.assertTrue(all(winner["us"] for winner in winners))

    def test_every_config_exports_with_no_database(self):
        # With no NVRTC, a winner from older templates is not compiled to see whether it is stale.
        self.environment["FNTUNE_NVRTC"] = "absent.so"
        for config in sorted(ROOT.glob("configs/*.json")):
            with self.subTest(config.stem):
                winners = self.results("export", "--header", config.stem, "-o", "op.cuh")
                self.assertTrue(all(winner["shipped"] and winner["us"] for winner in winners))


@on_each_device
class Script(TinyCase):
    def setUp(self):
        super().setUp()
        self.environment["FNTUNE"] = str(self.program)
        self.spec("configs/first.json")
        self.spec("configs/second.json", sizes={"M": 5, "D": 32})

    def command(self, *options):
        places = "--configs", "configs", "--folder", "out", "--device", self.device
        return sys.executable, ROOT / "src/make/tuning_db.py", *places, *QUICK, "--json", *options

    def searched(self, *options, status=0):
        """The names of the configs that were not current."""
        results = json.loads(self.call(*self.command(*options), status=status).stdout)["results"]
        return [result["name"] for result in results if not result["cached"]]

    def text(self):
        return "".join(path.read_text() for path in self.folder.glob("out/*.txt"))

    def test_it_skips_what_is_current_and_drops_what_is_gone(self):
        self.assertEqual(self.searched(), ["first", "second"])
        (dump,) = (self.folder / "out").iterdir()
        model = self.results("db", "list", "--db", dump)[0]["device"]
        self.assertEqual(dump.name, re.sub(r"\W+", "-", model.lower()) + ".txt")
        before = self.text()
        self.assertEqual((self.searched(), self.text()), ([], before))
        other = self.write("out/other.txt", before.replace(model, "Other GPU"))
        (self.folder / "configs/second.json").unlink()
        self.spec("configs/first.json", **with_rows(6))
        self.assertEqual(self.searched(), ["first"])
        self.assertEqual((self.stored_rows("--db", dump), self.stored_rows("--db", other)), ([6], []))
        self.assertNotIn("second", self.text())

    def test_it_searches_again_only_for_a_stale_winner(self):
        self.searched()
        self.change_template(*faults.after_store("block_sync();", "Op::D == 32 && site.rows() == 12345"))
        self.assertEqual(self.searched(), ["second"])
        self.assertEqual(self.searched(), [])

    def test_it_goes_on_from_where_it_was_killed(self):
        self.change_template(*faults.hangs("Op::D == 32"))
        script = self.start_program(*self.command("--timeout", 100))
        while "\nlast\t" not in self.text():
            self.assertIsNone(script.poll())
            time.sleep(0.05)
        script.kill()
        script.wait()
        del self.environment["FNTUNE_TEMPLATES"]
        self.assertEqual(self.searched(), ["second"])


class ScriptWithNoGpu(TinyCase):
    def test_it_writes_nothing(self):
        self.environment |= {"FNTUNE": str(self.program), "CUDA_VISIBLE_DEVICES": ""}
        done = self.call(sys.executable, ROOT / "src/make/tuning_db.py", "--folder", "out", status=3)
        self.assertIn("no GPU", done.stderr)
        self.assertEqual(os.listdir(self.folder), [])
