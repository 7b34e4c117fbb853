"""Random formulas and flag specs pass `fntune check`, in every schedule.

To hunt for faults, FNTUNE_TEST_ROUNDS=N runs N times as many.
"""

import os
import statistics

import support
from kernel.harness import ValueCase, one_test_each
from kernel.random_specs import random_flags, random_formula

ROUNDS = int(os.environ.get("FNTUNE_TEST_ROUNDS", 1))

# Of the elements compared, the share whose bound allows more than one answer. Most of backward's is in the
# gradient of amax, which has a test of its own.
MOST_SLACK = {"forward": 0.05, "backward": 0.35}


@support.on_each_device
class RandomSpecs(ValueCase):
    def check_batch(self, draw, batch, backward):
        if batch % 2:
            self.go_without_cubins()
        count = (1 if backward else 2) * (15 if self.on_gpu else 2)
        specs = {f"seed_{seed}": draw(seed, backward) for seed in range(batch * count, (batch + 1) * count)}
        results = self.check(specs, "--max-variants", 1)
        self.assertEqual(len(results), count * (2 if backward else 1))
        for direction in {result["pass"] for result in results}:
            slack = statistics.mean(result["slack"] for result in results if result["pass"] == direction)
            self.assertLess(slack, MOST_SLACK[direction], direction)

    @one_test_each(range(4 * ROUNDS))
    def test_formulas(self, batch):
        self.check_batch(random_formula, batch, backward=False)

    @one_test_each(range(2 * ROUNDS))
    def test_formulas_backward(self, batch):
        self.check_batch(random_formula, batch, backward=True)

    @one_test_each(range(2 * ROUNDS))
    def test_flags(self, batch):
        self.check_batch(random_flags, batch, backward=False)

    @one_test_each(range(2 * ROUNDS))
    def test_flags_backward(self, batch):
        self.check_batch(random_flags, batch, backward=True)
