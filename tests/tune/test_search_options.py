"""How much a search tries."""

from check import faults
from support import on_each_device
from tune.tiny import QUICK, THREE_VARIANTS, TinyCase, with_rows


@on_each_device
class SearchOptions(TinyCase):
    def tried(self, *arguments, status=0):
        return self.results("search", self.spec(space=THREE_VARIANTS), *arguments, status=status)[0]["tried"]

    def test_max_variants(self):
        self.assertEqual(self.tried("--max-variants", 2), 2)

    def test_exhaustive_tries_just_the_pinned_space(self):
        self.assertEqual(self.tried("--exhaustive", "--set", "space.rows=[1,2,3,4]"), 4)
        expected = [f"resident threads=32 rows={rows} vector=2" for rows in (1, 2, 3, 4)]
        self.assertCountEqual([trial["variant"] for trial in self.shown()["trials"]], expected)

    def test_of_two_variants_with_the_same_code_one_is_a_duplicate(self):
        space = THREE_VARIANTS | {"rows": [1, 2], "loads": ["late", "early"]}
        self.fntune("search", self.spec(weight=False, space=space), "--exhaustive")
        outcomes = [trial["outcome"] for trial in self.shown()["trials"]]
        self.assertCountEqual(outcomes, ["passed", "duplicate"] * 2)

    def test_a_spent_budget_stops_at_the_first_that_passes(self):
        self.assertEqual(self.tried("--budget", 1e-9), 1)

    def test_an_ample_budget_stops_nothing(self):
        self.assertEqual(self.tried("--budget", 1000), 3)

    def test_a_spent_budget_does_not_stop_a_search_that_has_nothing(self):
        self.change_template(*faults.skips_store())
        self.assertEqual(self.tried("--budget", 1e-9, status=1), 3)

    def test_force_searches_again_and_replaces_the_trials(self):
        self.tried("--exhaustive")
        self.assertEqual(self.tried(*QUICK, "--force"), 1)
        self.assertEqual(len(self.shown()["trials"]), 1)
        self.assertEqual(self.stored_rows(), [4])


class Shards(TinyCase):
    def shard(self, shard, **changes):
        results = self.results("search", self.spec(**changes), *QUICK, "--shard", shard)
        return [(result["sizes"]["M"], result["pass"]) for result in results]

    def test_they_share_out_the_points(self):
        points = with_rows([4, 5, 6])
        self.assertEqual(self.shard("0/2", **points), [(4, "forward"), (6, "forward")])
        self.assertEqual(self.stored_rows(), [4, 6])
        self.assertEqual(self.shard("1/2", **points), [(5, "forward")])

    def test_both_passes_of_a_point_stay_together(self):
        self.assertEqual(self.shard("1/2", **with_rows([4, 5]), backward=True), [(5, "forward"), (5, "backward")])

    def test_one_with_no_points_succeeds(self):
        self.assertEqual(self.shard("1/2"), [])
