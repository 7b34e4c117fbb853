"""The sweep's shapes, its report, and the fit of the cost model to its times."""

import json
import random
import unittest

import support
from bench import sweep
from bench.points import find_points, fntune
from bench.shapes import CHAINS, MB, write_shapes
from python.exported import HAS_TORCH

if HAS_TORCH:
    from bench import fit_costs


class Shapes(support.Case):
    def test_every_chain_trains_at_a_size_in_the_range(self):
        points = find_points(write_shapes(self.folder, 1, len(CHAINS), 20, 500))
        self.assertEqual(sorted(point.spec["name"].rsplit("_", 2)[0] for point in points), sorted(CHAINS))
        for point in points:
            self.assertTrue(point.is_backward and 20 * MB <= point.bytes <= 500 * MB, point.label)

    def test_a_seed_decides_them(self):
        def sizes(seed, count):
            return [json.loads(path.read_text())["sizes"] for path in write_shapes(self.folder, seed, count, 2, 500)]

        self.assertEqual(sizes(5, 3), sizes(5, 4)[:3])
        self.assertNotEqual(sizes(5, 3), sizes(6, 3))


class Results(support.Case):
    def test_a_search_gives_each_pass_with_its_variants(self):
        path = self.folder / "small.json"
        path.write_text(json.dumps({"shape": [2, 64], "dtype": "bf16", "norm": "rms", "backward": True}))
        results = sweep.search(path, 3, ["--device", "emulator", "--db", self.folder / "db"], "--max-variants", "1")
        self.assertEqual([(each["pass"], each["seed"]) for each in results], [("forward", 3), ("backward", 3)])
        self.assertEqual([list(each["times"]) for each in results], [[each["variant"]] for each in results])

    def test_the_worst_come_first(self):
        shared = {"sizes": {"M": 8}, "variant": "resident", "bytes": 60 * MB, "copy_us": 10, "cached": False}
        times = ("a", "forward", 10), ("a", "backward", 40), ("b", "forward", 20), ("b", "backward", 10)
        results = [shared | {"name": name, "pass": way, "us": us, "seconds": us / 10} for name, way, us in times]
        lines = sweep.report(results, 2).splitlines()
        self.assertEqual([line.split(" | ")[0] for line in lines[2:5]], ["| a backward", "| b", ""])
        self.assertEqual(
            lines[-2:], ["| forward | 2 | 0.707 | 0.500 | 2.0 |", "| backward | 2 | 0.500 | 0.250 | 4.0 |"]
        )


@unittest.skipUnless(HAS_TORCH, "PyTorch is not installed")
class Fit(support.Case):
    def test_times_are_joined_to_the_costs_of_their_variants(self):
        spec = {"shape": [4096, 1024], "dtype": "bf16", "norm": "rms", "weight": True, "backward": True}
        spec["space"] = {"threads": [64, 128], "vector": 8}
        (self.folder / "spec.json").write_text(json.dumps(spec))
        legal = fntune("show", self.folder / "spec.json", "--costs", "--device", "emulator")["results"][1]["variants"]
        result = {"key": "k", "seed": 1, "pass": "backward", "spec": spec}
        runs = {legal[-1]["variant"]: 30, "no longer legal": 1}, {legal[0]["variant"]: 20}
        (self.folder / "results").write_text("".join(json.dumps(result | {"times": each}) + "\n" for each in runs))
        (task,) = fit_costs.read_tasks(self.folder / "results")
        self.assertEqual((task.terms, task.times), ([legal[0]["terms"], legal[-1]["terms"]], [20, 30]))

    def test_a_term_that_is_weighed_wrongly_is_found_and_helps_on_other_tasks(self):
        generator, truth = random.Random(0), {"grid": 4, "spills": 1, "vector": 0.25}

        def task():
            terms = [{name: generator.uniform(0, 0.2) for name in truth} for _ in range(30)]
            return fit_costs.Task(0, "forward", terms, [1 + sum(truth[n] * each[n] for n in truth) for each in terms])

        factors, others = fit_costs.fit([task() for _ in range(12)]), [task() for _ in range(40)]
        self.assertTrue(factors["grid"] > 1.5 * factors["spills"] > 2 * factors["vector"], factors)
        before, after = (sum(fit_costs.loss_of_shortlist(t, f, 1) - 1 for t in others) for f in ({}, factors))
        self.assertLess(after, before / 3)
