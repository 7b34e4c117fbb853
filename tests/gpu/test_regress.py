"""`regress` on a real GPU, and what timing a winner again says of the search."""

import support
from check import faults
from gpu import figures
from gpu.test_search import FITS_IN_L2
from tune.tiny import TinyCase

RUNS = 10
# Each has a width of its own, by which a template tells them apart.
SHAPES = {
    "large": [8192, 3072],
    "medium": [512, 5120],
    "small": [16, 2048],
    "slowed": [16384, 4096],
    "spoilt": [64, 1024],
}
# In these the last row's block is the last to start, and a branch after its store moves no load.
PLAIN_SPACE = {"schedule": "resident", "loads": "early", "cluster": 1, "copy": "plain"}


def last_block_waits(nanoseconds, where):
    """The block that ends last, and with it the kernel, takes this much longer."""
    wait = f"""
        u64 start, now;
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
        do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now)); while (now - start < {nanoseconds});
    """
    return faults.after_store(wait, f"{where} && {faults.LAST_ELEMENT}")


@support.needs_gpu
class Regress(TinyCase):
    device = "cuda"

    def slow_down_by(self, fraction, us):
        """Part of a wait is hidden and the branch to it has a cost, so the first guess is corrected once."""
        guess = round(1000 * fraction * us)
        self.change_template(*last_block_waits(guess, f"Op::D == {SHAPES['slowed'][1]}"))
        (found,) = self.results("regress", "slowed", "--threshold", 1000)
        corrected = max(0, guess + round(1000 * (fraction - found["change"]) * us))
        self.change_template(faults.after_store("")[0], f"now - start < {guess}", f"now - start < {corrected}")

    @support.alone
    def test_ten_runs_catch_the_slowed_and_the_spoilt_winner_and_no_other(self):
        specs = [
            self.write(f"{name}.json", FITS_IN_L2 | {"shape": shape, "space": PLAIN_SPACE})
            for name, shape in SHAPES.items()
        ]
        stored = {winner["name"]: winner for winner in self.results("search", *specs, "--max-variants", 6)}
        self.slow_down_by(0.1, stored["slowed"]["us"])
        self.change_template(*faults.skips_store(f"Op::D == {SHAPES['spoilt'][1]} && {faults.LAST_ROW}"))
        runs = [{found["name"]: found for found in self.results("regress", status=1)} for _ in range(RUNS)]

        for name in ("large", "medium", "small", "slowed"):
            us, copy_us, changes, noises = (
                sorted(run[name][field] or 0 for run in runs) for field in ("us", "copy_us", "change", "noise")
            )
            ((among_rivals,),) = self.sql("SELECT min(us) FROM trials WHERE key = ?", stored[name]["key"])
            figures.report(
                f"regress of {name}: stored {stored[name]['us']:.3f} us ({among_rivals:.3f} among rivals), copy "
                f"{stored[name]['copy_us']:.3f}; in {RUNS} runs {us[0]:.3f} to {us[-1]:.3f}, copy {copy_us[0]:.3f} to "
                f"{copy_us[-1]:.3f}; time / copy {changes[0]:+.1%} to {changes[-1]:+.1%}, noise up to {noises[-1]:.1%}"
            )
        for name, verdict in (dict.fromkeys(SHAPES, "ok") | {"slowed": "slower", "spoilt": "wrong"}).items():
            with self.subTest(name):
                self.assertEqual([run[name]["verdict"] for run in runs], [verdict] * RUNS, runs[0][name])
                self.assertEqual(runs[0][name]["same_code"], verdict == "ok")
                self.assertEqual(runs[0][name]["changed"], ["templates"])
        self.assertLess(max(run["slowed"]["change"] for run in runs), 0.14, "the planted slowdown is too easy to see")
        self.assertEqual(self.sql("SELECT count(*) FROM regressions"), [(1 + RUNS * len(SHAPES),)])

        self.fntune("regress", "slowed", "spoilt", "--update", status=1)
        after = {winner["name"]: winner["us"] for winner in self.results("db", "list")}
        self.assertGreater(after["slowed"], 1.05 * stored["slowed"]["us"])
        self.assertEqual(after["spoilt"], stored["spoilt"]["us"])

    @support.alone
    def test_two_searches_agree_when_their_winners_are_timed_again(self):
        spec = self.write("large.json", FITS_IN_L2 | {"shape": SHAPES["large"]})
        ratios = []
        for seed in (1, 2):
            self.fntune("search", spec, "--max-variants", 12, "--seed", seed, "--force")
            (found,) = self.results("regress")
            ratios.append(found["us"] / found["copy_us"])
        line = figures.report(f"two searches' winners, timed again: {ratios[0]:.3f} and {ratios[1]:.3f} times the copy")
        self.assertLess(max(ratios) / min(ratios), 1.02, line)

    @support.alone
    def test_a_cold_time_does_not_depend_on_which_variants_ran_before(self):
        self.fntune("search", self.write("small.json", FITS_IN_L2), "--max-variants", 8)
        trials = self.sql("SELECT variant, us FROM trials WHERE outcome = 'passed' ORDER BY rowid")
        for place, (variant, us) in {"first": trials[0], "last": trials[-1]}.items():
            self.sql("UPDATE winners SET variant = ?, us = ?", variant, us)
            (found,) = self.results("regress", "--threshold", 100)
            line = figures.report(f"the variant tried {place}: {us:.2f} us among the others, {found['us']:.2f} alone")
            self.assertAlmostEqual(found["us"] / us, 1, delta=0.06, msg=line)
