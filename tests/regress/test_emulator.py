"""`regress` with no GPU."""

import json
import os
import signal
import time
import unittest
import xml.etree.ElementTree as ET

import support
from check import faults
from cli import test_driver_faults
from regress.stored import AWKWARD, StoredCase
from tune.test_process import live_members
from tune.tiny import D, inputs, with_rows

# Enough rows to fill every multiprocessor many times over.
MANY_ROWS = with_rows(1 << 20)


def holds_registers(count):
    """Only where it is compiled for a GPU, so the emulator's values stay right."""
    return faults.after_store(f"""
#ifdef __CUDA_ARCH__
        volatile u32 *words = reinterpret_cast<volatile u32 *>(site.template address<I>(column));
        u32 held[{count}];
        _Pragma("unroll") for (int i = 0; i < {count}; i++) held[i] = words[i];
        _Pragma("unroll") for (int i = 0; i < {count}; i++) words[i] = held[i];
#endif
    """)


class Verdicts(StoredCase):
    def regress(self, *arguments, **options):
        (found,) = self.results("regress", *arguments, **options)
        return found

    def test_an_unchanged_winner_is_ok(self):
        stored, found = self.search(), self.regress()
        for field in ("name", "pass", "sizes", "device", "variant", "bytes", "us", "copy_us", "key"):
            self.assertEqual(found[field], stored[field], field)
        self.assertEqual(
            [found[field] for field in ("verdict", "detail", "changed", "same_code", "checked")],
            ["ok", "", [], True, True],
        )
        self.assertRegex(self.fntune("regress").stdout, r"tiny +forward +M=4 D=64 .* checked +ok\n\n1 ok\n")

    def test_a_wrong_winner_is_never_stored(self):
        self.search()
        before = self.sql("SELECT * FROM winners")
        self.change_template(*faults.skips_store(faults.LAST_ROW))
        found = self.regress("--update", status=1)
        self.assertEqual((found["verdict"], found["changed"], found["same_code"]), ("wrong", ["templates"], False))
        self.assertRegex(found["detail"], r"^smoke: .*; changed since it was stored: templates$")
        self.assertEqual(self.sql("SELECT * FROM winners"), before)

    def test_one_that_does_not_compile_or_faults_is_broken(self):
        self.search()
        before = self.sql("SELECT * FROM winners")
        for fault, cause in [(faults.null_store("true"), "crashed"), (faults.DOES_NOT_COMPILE, "no_such_function")]:
            self.change_template(*fault)
            found = self.regress("--update", status=1)
            self.assertEqual(found["verdict"], "broken")
            self.assertIn(cause, found["detail"])
        self.assertEqual(self.sql("SELECT * FROM winners"), before)

    def test_a_row_that_cannot_be_built_is_broken_and_the_others_go_on(self):
        self.search_rows(4, 5)
        good = self.database.read_bytes()
        for column, value, cause in [
            ("variant", "sideways threads=7", "is no variant"),
            ("variant", "resident threads=48 rows=1 vector=1", "cannot run it"),
            ("spec", "{", "its stored spec"),
            ("key", "0" * 32, "has its key"),
        ]:
            with self.subTest(cause):
                self.database.write_bytes(good)
                self.sql(f"UPDATE winners SET {column} = ? WHERE sizes LIKE '%:4,%'", value)
                broken, other = self.results("regress", status=1)
                self.assertEqual((broken["verdict"], other["verdict"]), ("broken", "ok"))
                self.assertIn(cause, broken["detail"])

    def test_lost_occupancy_is_slower_until_it_is_accepted(self):
        self.search(**MANY_ROWS)
        self.pretend_timed()
        before = self.sql("SELECT us, copy_us, source_hash, cubin_hash, driver FROM winners")
        self.change_template(*holds_registers(100))
        found = self.regress("--update", status=1)
        self.assertEqual((found["verdict"], found["spilled_bytes"], found["us"]), ("slower", 0, None))
        self.assertRegex(found["detail"], r"with 1\d\d registers, up from \d+, a multiprocessor runs \d+ blocks, down")
        self.assertEqual(self.regress()["verdict"], "ok")
        self.assertEqual(self.sql("SELECT us, copy_us, source_hash, cubin_hash, driver FROM winners"), before)

    def test_registers_do_not_matter_to_a_grid_that_leaves_the_gpu_idle(self):
        self.search()
        self.change_template(*holds_registers(100))
        found = self.regress()
        self.assertGreater(found["registers"], 100)
        self.assertEqual(found["verdict"], "ok")

    def test_new_spills_are_slower(self):
        self.search()
        self.change_template(*holds_registers(300))
        found = self.regress(status=1)
        self.assertEqual(found["verdict"], "slower")
        self.assertRegex(found["detail"], r"it spills \d+ bytes, up from 0; changed since it was stored: templates")

    def test_it_names_another_nvrtc_and_says_when_the_code_is_the_same(self):
        self.search()
        self.sql("UPDATE winners SET nvrtc = '12.0', driver = '12.0'")
        found = self.regress("--update")
        self.assertEqual(found["changed"], ["nvrtc"])
        self.assertRegex(found["detail"], r"NVRTC 12\.0 to \d+\.\d+ \(the code is the same\)")
        self.assertEqual(self.regress()["changed"], [])

    def test_each_winner_is_compiled_for_its_own_architecture(self):
        self.search()
        self.search("--arch", "sm_80")
        found = self.results("regress")
        self.assertEqual([(each["arch"], each["same_code"]) for each in found], [(80, True), (90, True)])
        self.assertEqual(self.regress("--arch", "sm_80")["arch"], 80)


class Choosing(StoredCase):
    def rows(self, *arguments):
        return [found["sizes"]["M"] for found in self.results("regress", *arguments)]

    def test_ops_choose_by_key_and_by_name(self):
        self.search_rows(4, 5)
        self.search_rows(6)
        self.search(name="other", **with_rows(7))
        self.assertEqual(self.rows(), [7, 4, 5, 6])
        self.assertEqual(self.rows("tiny"), [4, 5, 6])
        self.assertEqual(self.rows(self.spec("renamed.json", **with_rows(5)), "other", "other"), [7, 5])
        done = self.fntune("regress", "tiny", "--set", "sizes.M=[4,9]", "--json")
        self.assertEqual(len(json.loads(done.stdout)["results"]), 1)
        self.assertIn("tiny M=9 D=64 has no winner", done.stderr)

    def test_a_named_spec_brings_its_own_check(self):
        self.search()
        self.change_template(*faults.FAILS_ON_RARE_WEIGHT)
        self.write("rare.json", inputs() | {"weight": [faults.RARE] * D})
        strict = self.spec("strict.json", check={"files": ["rare.json"]})
        self.assertEqual(self.results("regress")[0]["verdict"], "ok")
        self.assertEqual(self.results("regress", strict, status=1)[0]["verdict"], "wrong")

    def test_a_sample_has_its_values_checked_and_the_seed_chooses_it(self):
        self.search_rows(4, 5, 6, 7)
        self.change_template(*faults.skips_store(faults.LAST_ROW))
        samples = set()
        for seed in range(4):
            found = self.results("regress", "--sample", 2, "--seed", seed, status=1)
            verdicts = [(each["verdict"], each["checked"]) for each in found]
            self.assertEqual(sorted(verdicts), [("ok", False)] * 2 + [("wrong", True)] * 2)
            samples.add(tuple(verdicts))
        self.assertGreater(len(samples), 1)

    def test_comparing_nothing_is_refused(self):
        self.assert_refused(["regress"], "has no winners", "fntune search")
        self.search()
        for narrowing in (["--gpu", "h100"], ["--arch", "sm_80"], ["--cache", "warm"]):
            self.assert_refused(["regress", *narrowing], "no winner in fntune.db suits", "emulator, sm_90, cold")
        self.assert_refused(["regress", "tiny", self.spec("unseen.json", dtype="fp16")], "fntune search unseen.json")

    def test_a_gpu_takes_only_its_own_models_winners(self):
        self.search_rows(4, 5)
        self.pretend_timed()
        test_driver_faults.DriverFaults.mock(self)
        self.assert_refused(["regress", "--device", "auto"], "suits Mock GPU", "Some GPU, sm_90, cold")
        self.sql("UPDATE winners SET device = 'Mock GPU' WHERE sizes LIKE '%:5,%'")
        self.environment["MOCK_BUSY_LOOKS"] = "1000"
        done = self.fntune("regress", "--device", "auto", status=1)
        # That GPU runs nothing, so no output is written.
        self.assertRegex(done.stdout, r"verdict\ntiny +forward +M=5 D=64 +cold +12.5( +-){4} +wrong\n\n")
        self.assertIn("driver 13.0 to 99.0", done.stdout)
        self.assertIn("87%", done.stderr)

    def test_bad_usage_is_refused(self):
        self.search()
        for arguments, phrase in [
            (["--threshold", "0"], "percentage"),
            (["--threshold", "nan"], "percentage"),
            (["--sample", "0"], "from 1 up"),
            (["--sample", "1", "--update"], "--sample"),
            (["--set", "dtype=fp16"], "needs a spec"),
            (["--junit", "fntune.db"], "overwrite"),
            (["tiny.json", "--junit", "tiny.json"], "overwrite"),
            (["--junit", "-"], "needs a file"),
            (["tinny"], "did you mean 'tiny'"),
        ]:
            with self.subTest(arguments):
                self.assert_refused(["regress", *arguments], phrase)

    @unittest.skipIf(support.has_gpu(), "there is a GPU")
    def test_it_never_falls_back_and_looks_for_the_gpu_first(self):
        self.write("fntune.db", "no database")
        self.assert_refused(["regress", "--device", "auto"], "--device emulator", status=3)


class Records(StoredCase):
    def test_each_run_is_recorded_and_changes_no_winner(self):
        self.search()
        before = self.sql("SELECT * FROM winners")
        self.fntune("regress")
        self.fntune("regress", "--update")
        self.change_template(*faults.skips_store(faults.LAST_ROW))
        self.fntune("regress", status=1)
        runs = self.sql("SELECT verdict, run_on, run_at FROM regressions ORDER BY run_at")
        self.assertEqual([run[:2] for run in runs], [("ok", "emulator"), ("ok", "emulator"), ("wrong", "emulator")])
        self.assertAlmostEqual(runs[-1][2], time.time(), delta=60)
        self.assertEqual(self.sql("SELECT * FROM winners"), before)

    def test_ctrl_c_stores_nothing(self):
        self.search()
        self.change_template(*faults.hangs())
        before = self.snapshot()
        process = self.start("regress", "--update", "--junit", "out.xml")
        while process.poll() is None and len(live_members(process.pid)) < 2:
            time.sleep(0.02)
        os.killpg(process.pid, signal.SIGINT)
        self.assertEqual((*process.communicate(timeout=60), process.returncode), ("", "fntune: interrupted\n", 130))
        self.assertEqual(self.snapshot(), before)

    def test_a_dump_changes_only_with_update_and_something_new(self):
        self.search()
        self.sql("UPDATE winners SET nvrtc = '12.0'")
        dump = self.write("winners.txt", self.fntune("db", "dump").stdout)
        before = self.snapshot()
        self.assertEqual(self.results("regress", "tiny", "--db", dump)[0]["changed"], ["nvrtc"])
        self.fntune("report", "--db", dump)
        self.assertEqual(self.snapshot(), before)
        self.fntune("regress", "--db", dump, "--update")
        updated = dump.read_bytes()
        self.assertEqual(self.results("regress", "--db", dump, "--update")[0]["changed"], [])
        self.assertEqual(dump.read_bytes(), updated)
        self.fntune("db", "import", dump)
        self.assertEqual(self.results("regress")[0]["changed"], [])

    def test_a_full_dump_keeps_the_runs(self):
        self.search()
        self.fntune("regress")
        self.fntune("db", "dump", "--full", "-o", "full.txt")
        self.fntune("regress", "--db", "full.txt")
        self.fntune("db", "import", "full.txt")
        self.assertEqual(self.sql("SELECT count(*) FROM regressions"), [(2,)])

    def test_a_history_that_cannot_be_written_fails_no_run(self):
        self.search()
        self.sql("CREATE TRIGGER full BEFORE INSERT ON regressions BEGIN SELECT raise(FAIL, 'no room'); END")
        self.assertIn("this run was not recorded", self.fntune("regress").stderr)

    def test_junit_has_a_case_for_each_winner_and_keeps_text_as_text(self):
        self.search_rows(4, 5, description=AWKWARD)
        self.sql("UPDATE winners SET variant = ? WHERE sizes LIKE '%:4,%'", AWKWARD)
        self.sql("UPDATE winners SET device = CAST(? AS TEXT)", b'"<\xff\xc0\x80\xed\xa0\x80\xef\xbf\xbf\xe2\x82')
        self.call("sh", "-c", '"$0" regress --device emulator --junit out.xml >/dev/null', self.program, status=1)
        suite = ET.parse(self.folder / "out.xml").getroot().find("testsuite")
        self.assertEqual((suite.get("tests"), suite.get("failures")), ("2", "1"))
        broken, passed = suite
        shown = AWKWARD.replace("\x1b", "\u241b")
        self.assertEqual(broken.find("failure").get("type"), "broken")
        self.assertIn(shown, broken.find("failure").get("message"))
        self.assertIsNone(passed.find("failure"))
        self.assertEqual(passed.get("classname"), "tiny")
        name, key = passed.get("name").rsplit(" ", 1)
        self.assertEqual([(key,)], self.sql("SELECT substr(key, 1, 8) FROM winners WHERE sizes LIKE '%:5,%'"))
        self.assertEqual(name, 'forward M=5 D=64 ("<' + "\ufffd" * 11 + ", sm_90, cold)")
        self.assertTrue(passed.findtext("system-out").startswith(shown))

    def test_results_are_printed_even_if_the_junit_file_cannot_be_written(self):
        self.search()
        done = self.fntune("regress", "--junit", "/dev/full", status=2)
        self.assertIn("1 ok", done.stdout)
        self.assertIn("/dev/full", done.stderr)
