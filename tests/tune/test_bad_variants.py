"""A search rejects each variant that is wrong, faults or hangs, says why, and goes on."""

from check import faults
from check.faults import only_in
from support import on_each_device
from tune.tiny import THREE_VARIANTS, TinyCase

INT8 = {"quant": {"dtype": "int8", "per": "token"}}


@on_each_device
class BadVariants(TinyCase):
    def search_order(self, **changes):
        spec = self.spec(space=THREE_VARIANTS, **changes)
        return [result["variant"] for result in self.results("check", spec, "--compile-only", "--exhaustive")]

    def search_all(self, *arguments):
        """The result, and each variant's trial."""
        (result,) = self.results("search", "tiny.json", "--exhaustive", *arguments)
        return result, {trial["variant"]: trial for trial in self.shown()["trials"]}

    def assert_rejected_after_a_right_one(self, where, **changes):
        first, second, third = self.search_order(**changes)
        self.change_template(*faults.skips_store(f"{only_in(second)} && I == Op::the_y && {where}"))
        result, trials = self.search_all()
        self.assertEqual([trials[each]["outcome"] for each in (first, second, third)], ["passed", "wrong", "passed"])
        self.assertRegex(trials[second]["detail"], r"^y\b")
        self.assertIsNone(trials[second]["us"])
        self.assertEqual(result["rejections"], {"wrong": 1})

    def test_writing_nothing(self):
        self.assert_rejected_after_a_right_one("true")

    def test_skipping_a_row(self):
        self.assert_rejected_after_a_right_one("site.at[0] == 2")

    def test_writing_no_int8_codes(self):
        self.assert_rejected_after_a_right_one("true", **INT8)

    def test_skipping_a_row_of_int8_codes(self):
        self.assert_rejected_after_a_right_one("site.at[0] == 2", **INT8)

    def test_a_faulting_and_an_endless_variant_come_first(self):
        first, second, third = self.search_order()
        self.change_template(*faults.misaligned_store(only_in(first)))
        self.change_template(*faults.hangs(only_in(second)))
        result, trials = self.search_all("--timeout", 3)
        self.assertEqual((result["variant"], result["tried"], result["rejected"]), (third, 3, 2))
        self.assertEqual(result["rejections"], {"faulted": 1, "hung": 1})
        self.assertRegex(trials[first]["detail"], "(?i)misaligned")
        self.assertIn("after 3 s", trials[second]["detail"])
        self.assertIn(f"{second} (hung)", self.fntune("show").stdout)

    def test_a_crashing_variant_and_one_that_does_not_compile_come_first(self):
        first, second, third = self.search_order()
        self.change_template(*faults.null_store(only_in(first)))
        self.change_template(*faults.after_store(f'static_assert(!({only_in(second)}), "broken on purpose");'))
        result, trials = self.search_all()
        self.assertEqual(result["variant"], third)
        self.assertEqual([trials[each]["outcome"] for each in (first, second)], ["faulted", "did not compile"])
        self.assertIn("broken on purpose", trials[second]["detail"])

    def test_variants_that_are_right_only_at_the_tuned_layout_do_not_win(self):
        third = self.search_order()[2]
        self.change_template(*faults.skips_store(f"!K::PACKED && !({only_in(third)})"))
        self.assertEqual(self.search_all()[0]["variant"], third)

    def test_with_no_variant_passing_it_fails_and_stores_no_winner(self):
        self.change_template(*faults.skips_store())
        done = self.fntune("search", self.spec(space=THREE_VARIANTS), status=1)
        self.assertIn("3 wrong", done.stdout)
        self.assertRegex(done.stderr, "(?s)outside its bound.*no variant passed")
        self.assertEqual(self.stored_rows(), [])

    def test_a_point_that_fails_does_not_stop_the_next(self):
        self.change_template(*faults.skips_store("Op::D == 32"))
        spec = self.spec(sizes={"M": 4, "D": [32, 64]})
        failed, tuned = self.results("search", spec, "--max-variants", 1, status=1)
        self.assertIsNone(failed["variant"])
        self.assertEqual([winner["key"] for winner in self.results("db", "list")], [tuned["key"]])
