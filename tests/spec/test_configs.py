"""The configs that ship in configs/."""

import json
import random

import support
from kernel.harness import ValueCase, one_test_each

CONFIGS = {path.stem: path for path in sorted((support.ROOT / "configs").glob("*.json"))}
PARTS = 14


class Descriptions(ValueCase):
    def test_each_is_shown_by_name_with_a_description_and_at_most_three_points(self):
        self.assertTrue(CONFIGS)
        for name, path in CONFIGS.items():
            with self.subTest(name):
                self.assertTrue(json.loads(path.read_text()).get("description"))
                points = [result for result in self.results("show", name) if result["pass"] == "forward"]
                self.assertEqual({point["name"] for point in points}, {name})
                self.assertLessEqual(len(points), 3)


@support.on_each_device
class Kernels(ValueCase):
    wants_cubins = False

    @one_test_each(range(PARTS))
    def test_pass_check(self, part):
        """Every point of every config on the GPU; on the emulator, a sample."""
        names = list(CONFIGS)[part::PARTS]
        if self.on_gpu:
            results = self.results("check", *names, "--max-variants", 1)
        else:
            names = [random.Random(part).choice(names)]
            sizes = self.results("show", *names)[0]["sizes"]
            results = self.results("check", *names, "--set", f"sizes={json.dumps(sizes)}", "--max-variants", 1)
        self.assertEqual({result["name"] for result in results}, set(names))
