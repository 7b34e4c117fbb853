"""Commands stay quick when much is stored."""

from store import scale
from support import Case


class Scale(Case):
    def test_ten_thousand_winners(self):
        few, many = (scale.measure(self.folder, winners, trials=0) for winners in (1000, 10000))
        self.assertEqual(len(self.results("db", "list", "--db", "10000.db")), 10000)
        for kind, commands in many.items():
            for command, seconds in commands.items():
                with self.subTest(kind=kind, command=command):
                    self.assertLess(seconds, 0.2)
                    # The clock counts in ticks of some milliseconds.
                    self.assertLess(seconds, 10 * (few[kind][command] + 0.004))
