"""Asking `fntune check` about one variant of the tiny spec."""

from tune.tiny import TWO_WARPS, TinyCase


class CheckCase(TinyCase):
    wants_cubins = False

    def verdict(self, status, variant, changes):
        """That of the last pass."""
        return self.results("check", self.spec(**changes), "--variant", variant, status=status)[-1]

    def assert_passes(self, variant=TWO_WARPS, **changes):
        result = self.verdict(0, variant, changes)
        self.assertEqual(result["outcome"], "passed")
        return result

    def assert_wrong(self, pattern, variant=TWO_WARPS, **changes):
        result = self.verdict(1, variant, changes)
        self.assertEqual(result["outcome"], "wrong", result)
        self.assertRegex(result["message"], pattern)
        return result
