"""A benchmark's run changes its own figures in the manual, and no others."""

import shutil

import support
from bench import manual, share_of_copy
from bench.points import LARGE_BYTES

H100 = "NVIDIA H100 80GB HBM3"


def result(device, us, size=LARGE_BYTES):
    names = {"name": "made_up", "sizes": {"M": 8, "D": 16}, "variant": "resident", "device": device, "pass": "forward"}
    return names | {"bytes": size, "us": us, "copy_us": 10.0, "cached": False, "seconds": 2.0}


class Recording(support.Case):
    def setUp(self):
        super().setUp()
        self.page = shutil.copytree(manual.PAGE.parent, self.folder / "docs") / manual.PAGE.name

    def changes(self, original):
        """The lines that have gone from a file of the manual, and those that have come."""
        copy = self.page.parent / original.relative_to(manual.PAGE.parent)
        before, after = (path.read_text("utf-8").splitlines() for path in (original, copy))
        return [line for line in before if line not in after], [line for line in after if line not in before]

    def test_a_set_replaces_only_its_own_figures_on_its_own_gpu(self):
        results = [result(H100, 10), result(H100, 40), result(H100, 100, size=1e6)]
        share_of_copy.record(self.page, "Backward", {"Backward": results})
        (gone,), (come,) = self.changes(manual.PAGE)
        self.assertIn(f"| Backward | {H100} |", gone)
        self.assertEqual(come, f"| Backward | {H100} | 2 | 0.500 | 0.250 |")
        points = manual.points_beside(manual.PAGE)
        section = points.read_text("utf-8").split(f"## Backward, on {H100}\n")[1].split("\n## ")[0]
        gone, come = self.changes(points)
        self.assertEqual(gone, section.strip().splitlines()[2:])
        self.assertEqual(len(come), len(results))
        self.assertEqual(come[-1], "| made_up † | 8×16 | resident | 1 | 10.0 | 100.0 | 0.100 | 2.0 |")

    def test_another_gpu_only_adds(self):
        measured = {}
        for title, us in ("Forward", 10), ("Quant and formula", 40):
            measured[title] = [result("NVIDIA H100", us)]
            share_of_copy.record(self.page, title, measured)
        gone, come = self.changes(manual.PAGE)
        self.assertEqual((gone, len(come)), ([], 3))
        self.assertEqual(come[-1], "| Forward, quant and formula | NVIDIA H100 | 2 | 0.500 | 0.250 |")
        gone, come = self.changes(manual.points_beside(manual.PAGE))
        self.assertEqual((gone, come[0]), ([], "## Forward, on NVIDIA H100"))
