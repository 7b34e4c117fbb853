"""A streaming variant that keeps its costly values on the chip gives the same bits as one that works them out again."""

import re

import support
from kernel.harness import ValueCase, one_test_each

LABEL = {"shape": "[M]", "dtype": "int64"}
CAPPED_LOSS = {
    "inputs": {"x": True, "label": LABEL},
    "formula": [
        "t = tanh(x / 3)",
        "hot = index(D) == label",
        "loss = logsumexp(3 * t) - sum(where(hot, 3 * t, 0))",
        "slope = (softmax(3 * t) - hot) * (1 - t * t)",
    ],
    "outputs": {"loss": {"dtype": "fp32"}, "slope": True},
    "in_place": {"slope": "x"},
}
# Values of two dtypes, made in two sweeps, of which one is also stored.
TWO_NORMS = {
    "inputs": {"x": True, "gate": True, "w": "[D]"},
    "formula": ["h = bf16(x * silu(gate))", "y = layer_norm(tanh(rms_norm(h, 1e-5) * w), 1e-5)"],
    "outputs": {"h": True, "y": True},
}
DROPPED = {"norm": "layer", "affine": True, "dropout": 0.25, "residual": True}

# A spec, its width, a variant, and how many of its steps to keep.
CASES = {
    "some_steps": (CAPPED_LOSS, 2700, "streaming threads=64 rows=1 vector=4", 8),
    "all_steps_of_a_cluster": (CAPPED_LOSS, 2800, "streaming threads=32 rows=1 vector=8 cluster=2 copy=bulk", 6),
    "two_values": (TWO_NORMS, 165, "streaming threads=32 rows=1 vector=1", 4),
}


def spec_of(chain, columns):
    return {"shape": "[M,D]", "sizes": {"M": 3, "D": columns}, "dtype": "bf16", **chain}


@support.on_each_device
class Stash(ValueCase):
    wants_cubins = False

    @one_test_each(CASES)
    def test_the_check_passes_and_the_bits_are_the_same_with(self, case):
        chain, columns, variant, kept = CASES[case]
        spec = spec_of(chain, columns)
        self.check({case: spec}, "--variant", f"{variant} keep={kept}")
        values = {"shape": [3, columns], "repeat": [(n * 37 % 101 - 50) / 16 for n in range(101)]}
        inputs = {"x": values, "gate": values, "w": values | {"shape": [columns]}, "label": [0, 7, columns - 1]}
        inputs = {name: inputs[name] for name in chain["inputs"]}
        runs = [self.outputs(spec, inputs, "--variant", f"{variant} keep={steps}") for steps in [kept, 0]]
        self.assert_same_bits(*runs, case)

    def test_backward_with_sums_over_rows(self):
        spec = spec_of(DROPPED | {"updated": False, "backward": True}, 200)
        results = self.check({"dropped": spec | {"space": {"schedule": "streaming", "keep": 4}}}, "--max-variants", 1)
        self.assertEqual([result["variant"].endswith("keep=4") for result in results], [True, True])

    def test_a_replay_really_reads_the_stash(self):
        self.change_template("stash.cuh", "load_shared<PIECE>(first + i * VECTORS * PIECE", "load_shared<PIECE>(first")
        chain, columns, variant, kept = CASES["all_steps_of_a_cluster"]
        path = self.write("spec.json", spec_of(chain, columns))
        self.fntune("check", path, "--variant", f"{variant} keep={kept}", status=1)


class WhatIsKept(ValueCase):
    def test_only_what_is_costly_and_needed_again(self):
        plain_loss = CAPPED_LOSS | {"formula": ["t = x * 2", *CAPPED_LOSS["formula"][1:]]}
        activated = {"norm": "rms", "activation": "gelu"}
        for chain, bytes_a_column in [(CAPPED_LOSS, 4), (TWO_NORMS, 6), (DROPPED, 2), (plain_loss, 0), (activated, 0)]:
            source = self.fntune("show", self.write("spec.json", spec_of(chain, 64)), "--source").stdout
            self.assertEqual(int(re.search(r"COSTLY_BYTES = (\d+)", source)[1]), bytes_a_column, chain)

    def test_refusals(self):
        for chain, variant, cause in [
            ({"norm": "rms"}, "streaming threads=32 keep=4", "costly enough"),
            (CAPPED_LOSS, "streaming threads=32 keep=3", "a multiple of 4"),
            (CAPPED_LOSS, "resident threads=32 keep=4", "no use for keep"),
        ]:
            done = self.fntune("check", self.write("spec.json", spec_of(chain, 512)), "--variant", variant, status=2)
            self.assertIn(cause, done.stderr)
