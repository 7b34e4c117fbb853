"""When a stored winner answers a search, and when it must be checked or searched again."""

import json

from check import faults
from support import alone, on_each_device
from tune.tiny import QUICK, SPEC, THREE_VARIANTS, D, TinyCase, inputs, with_rows

OTHER_ANSWERS = [
    {"dtype": "fp16"},
    {"weight": "[M,D]"},
    {"weight": {"dtype": "fp32"}},
    {"x": {"strides": [2 * D, 1]}},
    {"eps": 1e-3},
    {"round": ["normalized"]},
    {"in_place": {"y": "x"}},
    {"batch_invariant": True},
    {"space": {"vector": 2}},
    with_rows(5),
]


class Keys(TinyCase):
    def test_whatever_changes_the_answer_misses(self):
        self.search()
        for change in OTHER_ANSWERS:
            with self.subTest(change):
                self.assertFalse(self.search(**change)["cached"])
        self.assertEqual(len(self.stored_rows()), 1 + len(OTHER_ANSWERS))

    def test_another_architecture_or_cache_state_misses(self):
        self.search()
        self.assertFalse(self.search("--arch", "sm_80")["cached"])
        self.assertFalse(self.search("--cache", "warm")["cached"])
        self.assertTrue(self.search()["cached"])

    def test_names_spellings_and_stated_defaults_hit(self):
        self.search()
        for change in [
            {"name": "other", "description": "The same op."},
            {"dtype": "torch.bfloat16", "norm": "RMSNorm"},
            {"shape": "[N,C]", "sizes": {"N": 4, "C": D}},
            {"eps": 1e-6, "x": {"strides": [D, 1]}},
        ]:
            with self.subTest(change):
                self.assertTrue(self.search(**change)["cached"])

    def test_key_order_hits(self):
        self.search()
        self.assertTrue(self.results("search", self.write("turned.json", dict(reversed(SPEC.items()))))[0]["cached"])

    def test_only_a_new_point_is_searched(self):
        self.search()
        results = self.results("search", self.spec(**with_rows([4, 5])), *QUICK)
        self.assertEqual([result["cached"] for result in results], [True, False])


@on_each_device
class Reuse(TinyCase):
    def test_a_second_search_compiles_nothing_and_is_quick(self):
        first = self.search()
        self.environment["FNTUNE_CACHE"] = str(self.folder / "empty")
        second = self.search()
        self.assertEqual((first["cached"], second["cached"], second["tried"]), (False, True, 0))
        self.assertEqual((second["variant"], second["us"]), (first["variant"], first["us"]))
        self.assertEqual(list(self.folder.glob("empty/*")), [])
        self.assertLess(second["seconds"], 1)

    def test_a_winner_from_other_templates_is_stale_and_checked_again(self):
        winner = self.search()["variant"]
        self.assertIsNone(self.shown()["stale"])
        self.change_template(*faults.after_store("block_sync();", "site.rows() == 12345"))
        self.assertRegex(self.fntune("show").stdout, "stale .*templates")
        done = self.fntune("search", "tiny.json")
        self.assertIn("passed its check again", done.stderr)
        self.assertRegex(done.stdout, f"{winner} .* cached")
        self.search("--force")
        self.assertIsNone(self.shown()["stale"])

    @alone
    def test_a_change_that_leaves_the_code_alone_makes_nothing_stale(self):
        self.search()
        self.change_template("io.cuh", faults.STORE, f"static_assert(MOST<I, 12345> > 0); {faults.STORE}")
        self.assertIsNone(self.shown()["stale"])
        self.assertEqual(self.fntune("search", "tiny.json").stderr, "")

    def test_a_winner_that_is_now_wrong_is_replaced(self):
        old = self.search(space=THREE_VARIANTS)["variant"]
        self.change_template(*faults.skips_store(faults.only_in(old)))
        done = self.fntune("search", "tiny.json")
        self.assertIn("no longer passes", done.stderr)
        shown = self.shown()
        self.assertNotIn(shown["variant"], (old, None))
        self.assertIsNone(shown["stale"])

    def test_a_winner_that_is_now_wrong_is_not_exported_though_nothing_replaces_it(self):
        self.search()
        self.change_template(*faults.skips_store())
        self.search(status=1)
        self.assert_refused(["export", "--header", "tiny.json"], "no winner")

    def test_a_changed_check_is_applied_to_the_stored_winner(self):
        loose, too_tight = ({"tolerance": {"y": {"rtol": rtol}}} for rtol in (1e-2, 1e-9))
        self.search(dtype="fp32")
        self.assertTrue(self.search(dtype="fp32", check=loose)["cached"])
        done = self.fntune("search", self.spec(dtype="fp32", check=too_tight), *QUICK, status=1)
        self.assertIn("no longer passes", done.stderr)
        self.assertEqual(self.stored_rows(), [4])

    def test_a_changed_file_is_applied_to_the_stored_winner(self):
        self.change_template(*faults.FAILS_ON_RARE_WEIGHT)
        self.write("layer.json", inputs())
        self.search(check={"files": ["layer.json"]})
        self.write("layer.json", inputs() | {"weight": [faults.RARE] * D})
        self.assertIn("no longer passes", self.fntune("search", "tiny.json", *QUICK, status=1).stderr)

    def test_other_lengths_use_the_winner_and_neither_compile_nor_store(self):
        self.environment["FNTUNE_CACHE"] = str(self.folder / "cache")
        winner = self.search()["variant"]
        for rows in (1, 3, 100):
            self.write(f"{rows}.json", inputs(rows))
        before = self.snapshot()
        for rows in (1, 3, 100):
            done = self.fntune("run", "tiny.json", "--in", f"{rows}.json", "--out", "-")
            self.assertIn(f"{winner}, the winner", done.stderr)
        self.assertEqual(self.snapshot(), before)

    def test_another_width_does_not_use_the_winner(self):
        self.search()
        tensors = self.write("in.json", {"x": [[1, -1, 1]], "weight": [1, 2, 3]})
        done = self.fntune("run", "tiny.json", "--in", tensors, "--out", "-")
        self.assertIn("the default variant", done.stderr)
        self.assertEqual(json.loads(done.stdout)["y"], [[1, -2, 3]])

    def test_an_in_place_op_is_tuned_on_fresh_data_and_spares_the_users_file(self):
        tensors = inputs() | {"residual": inputs()["x"]}
        original = self.write("live.json", tensors).read_bytes()
        spec = self.spec(residual=True, in_place={"y": "x", "updated": "residual"}, check={"files": ["live.json"]})
        (result,) = self.results("search", spec, "--max-variants", 2)
        self.assertEqual((result["tried"], result["rejected"]), (2, 0))
        self.assertEqual((self.folder / "live.json").read_bytes(), original)
        expected = self.run_on(tensors, "--device", "reference")
        self.assertEqual([self.run_on(tensors), self.run_on(tensors)], [expected, expected])
