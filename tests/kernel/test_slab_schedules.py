"""The schedules for spatial rows, on the chains that take their less usual paths."""

from kernel.harness import one_test_each
from support import Case, on_each_device

IMAGE = {"shape": "[N,H,W,C]", "sizes": {"N": 2, "H": 8, "W": 8, "C": 8}, "dtype": "bf16", "free": "[H,W]"}
RESIDUAL = IMAGE | {"norm": "group", "groups": 2, "residual": True, "weight": True}
RUNNING_MEAN = IMAGE | {
    "over": "[N,H,W]",
    "inputs": {"x": True, "running": {"shape": "[C]", "dtype": "fp32"}},
    "formula": ["moved = 0.9 * running + 0.1 * mean(x)", "y = layer_norm(x, 1e-5) + running"],
    "outputs": {"y": True, "moved": {"dtype": "fp32"}},
    "in_place": {"y": "x", "moved": "running"},
}
CHAINED = "chained threads=32 vector=4 lanes=2 steps=1 turns=2 grid=2"
CLUSTER = "onchip threads=32 vector=4 lanes=2 steps=2 cluster=4"
PLANTED = {
    "counters_left_dirty": (
        "chained.cuh",
        "part<u64>(0)[i] = 0;",
        "part<u64>(0)[i] = i ? arguments.template part<u64>(0)[i] : 0;",
    ),
    "a_sweep_waits_for_a_later_ticket": (
        "chained.cuh",
        "own.sweep = turn % Op::SWEEPS;",
        "own.sweep = (turn + 1) % Op::SWEEPS;",
    ),
    "deferred_chunks_never_run": ("chained.cuh", "? ticket - chunks", "? ticket"),
    "moments_merged_about_their_own_pivots": (
        "states.cuh",
        "about(part(i), pivot).word[SQUARES]",
        "part(i).word[SQUARES]",
    ),
}


@on_each_device
class Chains(Case):
    wants_cubins = False

    def check(self, spec, variant):
        results = self.results("check", self.write("spec.json", spec), "--variant", variant)
        self.assertEqual({result["outcome"] for result in results}, {"passed"})

    def test_a_later_sweep_reads_back_a_stored_residual_sum(self):
        self.assertIn("RESUMES = true", self.fntune("show", self.write("spec.json", RESIDUAL), "--source").stdout)
        self.check(RESIDUAL, CHAINED)

    def test_a_running_mean_is_updated_in_place(self):
        self.check(RUNNING_MEAN, CLUSTER)


class Faults(Case):
    """The emulator runs one block at a time, so it shows a wait that a busy GPU would never end."""

    wants_cubins = False

    @one_test_each(list(PLANTED))
    def test_the_check_fails(self, fault):
        self.change_template(*PLANTED[fault])
        spec = self.write("spec.json", RESIDUAL | {"sizes": RESIDUAL["sizes"] | {"N": 1}})
        results = self.results("check", spec, "--variant", CHAINED, status=1)
        self.assertIn(results[0]["outcome"], {"wrong", "faulted"})
