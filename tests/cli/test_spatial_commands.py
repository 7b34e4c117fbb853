"""Each command, on a group norm with free sizes."""

import json

from kernel.tensors import noise, repeated
from support import alone, on_each_device
from tune.tiny import QUICK, TinyCase

GROUP_NORM = {
    "name": "gn",
    "shape": "[N,C,H,W]",
    "sizes": {"N": 1, "C": 4, "H": 4, "W": 8},
    "dtype": "fp32",
    "norm": "group",
    "groups": 2,
    "stats": True,
    "free": "[H,W]",
    "space": {"schedule": "chained", "threads": 32, "vector": 1, "lanes": 32, "steps": 1},
}


def image(*shape):
    return {"x": repeated(shape, noise(13, seed=0))}


class SpatialCase(TinyCase):
    def spec(self, path="gn.json", /, sizes=None, **changes):
        self.write(path, GROUP_NORM | {"sizes": GROUP_NORM["sizes"] | (sizes or {})} | changes)
        return path

    def run_arguments(self, tensors):
        return ["run", "gn.json", "--in", self.write("in.json", tensors), "--out", "-"]


@on_each_device
class Commands(SpatialCase):
    @alone
    def test_winners_serve_the_other_commands(self):
        spec = self.spec(sizes={"H": [4, 400]})
        winners = self.results("search", spec, *QUICK)
        self.assertEqual([winner["sizes"]["H"] for winner in winners], [4, 400])
        self.assertEqual([shown["variant"] for shown in self.results("show", "gn")], [w["variant"] for w in winners])
        self.assertEqual(len(self.results("regress")), 2)
        self.fntune("report", "-o", "report.html")
        self.assertIn("N=1 C=4 H=400 W=8", (self.folder / "report.html").read_text())
        self.write("dump.txt", self.fntune("db", "dump").stdout)
        self.fntune("db", "merge", "dump.txt", "--db", "other.db")
        self.assertEqual(len(self.results("db", "list", "--db", "other.db")), 2)
        # The nearest point by elements, though these rows are as short as the first one's.
        for shape, point in [((1, 4, 3, 5), "H=4 "), ((90, 4, 4, 8), "H=400 "), ((1, 8, 4, 8), "the default variant")]:
            done = self.fntune(*self.run_arguments(image(*shape)))
            self.assertIn(point, done.stderr)
            self.assertEqual(len(json.loads(done.stdout)["rstd"]), shape[0])

    def test_a_file_with_other_free_sizes_is_checked(self):
        self.write("layer.json", image(2, 4, 5, 3))
        (result,) = self.results("check", self.spec(check={"files": ["layer.json"]}), *QUICK)
        self.assertEqual(result["stages"]["files"], 1)

    def test_no_samples_give_empty_outputs(self):
        self.spec()
        done = self.fntune(*self.run_arguments({"x": []}))
        self.assertEqual(json.loads(done.stdout), {"y": [], "mean": [], "rstd": []})


class Refusals(SpatialCase):
    def test_a_free_size_of_zero(self):
        self.spec()
        self.assert_refused(self.run_arguments(image(1, 4, 0, 8)), "H is 0", "cannot be empty")

    def test_channels_that_the_groups_do_not_divide(self):
        self.spec()
        self.assert_refused(self.run_arguments(image(1, 3, 4, 8)), "C is 3", "2 equal groups")

    def test_a_file_with_other_fixed_sizes(self):
        self.write("layer.json", image(1, 2, 8, 8))
        self.assert_refused(["check", self.spec(check={"files": ["layer.json"]})], "layer.json", "C=2", "fixed")


class Show(SpatialCase):
    def test_it_prints_the_row_and_the_shape_of_its_statistics(self):
        text = self.fntune("show", self.spec()).stdout
        self.assertIn("Row: [C/2,H,W], of which [H,W] come with each call", text)
        self.assertRegex(text, r"rstd +fp32 +\[N,2,1,1\]")
