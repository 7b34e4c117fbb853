"""Which winner is used, when a point has several."""

from tune.tiny import TWO_WARPS, TinyCase, inputs

H100, A100 = "NVIDIA Imaginary H100", "NVIDIA Imaginary A100"
STREAMING = "streaming threads=32 rows=1 vector=2"


class ChoiceOfWinner(TinyCase):
    def setUp(self):
        super().setUp()
        self.search()

    def add_timed(self, device, arch, variant):
        change = "UPDATE winners SET device = ?, arch = ?, variant = ?, us = 2.5, copy_us = 2 WHERE us IS NULL"
        self.sql(change, device, arch, variant)
        self.assertFalse(self.search()["cached"], "another GPU's winner answered the search")

    def test_an_untimed_winner_never_displaces_a_timed_one(self):
        self.add_timed(H100, 90, TWO_WARPS)
        self.search("--force")
        shown = self.shown()
        self.assertEqual((shown["device"], shown["variant"], shown["us"], shown["copy_us"]), (H100, TWO_WARPS, 2.5, 2))
        exported = self.fntune("export", "--header")
        self.assertIn(TWO_WARPS, exported.stdout)
        self.assertNotIn("untimed", exported.stdout + exported.stderr)
        self.assertIn(H100, exported.stderr)
        self.write("in.json", inputs())
        self.assertIn(TWO_WARPS, self.fntune("run", "tiny", "--in", "in.json", "--out", "-").stderr)

    def test_gpu_comes_before_arch(self):
        self.add_timed(H100, 90, TWO_WARPS)
        self.add_timed(A100, 80, STREAMING)
        self.assertEqual(self.shown("--arch", "sm_90")["variant"], TWO_WARPS)
        self.assertEqual(self.shown("--arch", "sm_80")["variant"], STREAMING)
        self.assertEqual(self.shown("--arch", "sm_90", "--gpu", "a100")["variant"], STREAMING)

    def test_a_gpu_with_no_winner_is_not_given_anothers(self):
        self.add_timed(H100, 90, TWO_WARPS)
        self.sql("DELETE FROM winners WHERE us IS NULL")
        self.assert_refused(["export", "--header", "--gpu", "B200"], "no winner on B200")

    def test_a_stored_variant_that_cannot_run_is_not_used(self):
        for variant in ("resident threads=48 rows=1 vector=1", "from a later release"):
            with self.subTest(variant):
                self.sql("UPDATE winners SET variant = ?", variant)
                self.assertRegex(self.fntune("export", "--header", status=2).stderr, f"{variant}.*\n.*no winner")
                self.assertFalse(self.search()["cached"])
