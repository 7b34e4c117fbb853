"""Searches that share a database, and searches that are killed."""

import random
import signal
import time

from tune.tiny import QUICK, TinyCase, with_rows


class ManySearches(TinyCase):
    def test_sixteen_at_once_on_a_database_that_is_not_there(self):
        rows = list(range(1, 17))
        for name in ("fntune.db", "winners.txt"):
            options = *QUICK, "--db", name
            searches = [self.start("search", self.spec(f"op{m}.json", **with_rows(m)), *options) for m in rows]
            self.assertEqual([(search.communicate()[1], search.returncode) for search in searches], [("", 0)] * 16)
            self.assertEqual(self.stored_rows("--db", name), rows)
            self.assertEqual([self.shown(f"op{m}", "--db", name)["sizes"]["M"] for m in rows], rows)

    def test_a_hundred_kills_lose_no_finished_point(self):
        self.search("--db", "warm_up.db")
        start = time.monotonic()
        self.search("--db", "timing.db")
        one_point = time.monotonic() - start
        chance = random.Random(0)
        for name in ("fntune.db", "winners.txt"):
            stored = []
            for kill in range(50):
                spec = self.spec(**with_rows(list(range(4, 12 + len(stored)))), space={"threads": 32, "rows": 1})
                search = self.start("search", spec, *QUICK, "--db", name)
                while kill == 25 and not self.stored_rows("--db", name):
                    self.assertIsNone(search.poll())
                time.sleep(chance.uniform(0, min(1.5 * one_point, 0.2)))
                search.kill()
                self.assertIn(search.wait(), (0, -signal.SIGKILL))
                before, stored = stored, self.stored_rows("--db", name)
                self.assertEqual(stored[: len(before)], before)
            cached = [result["cached"] for result in self.results("search", spec, *QUICK, "--db", name)]
            self.assertEqual(cached, [True] * len(stored) + [False] * (len(cached) - len(stored)))
