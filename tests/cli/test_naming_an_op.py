"""OP as a file, a name in the database, a shipped config, or nothing."""

from tune.tiny import QUICK, TinyCase, inputs, with_rows

CONFIG = "flux_gated_adaln"


class NamingAnOp(TinyCase):
    def test_a_searched_spec_outlives_its_file_with_its_overrides(self):
        searched = self.search("--set", "sizes.M=5", "--set", "name=kept")
        (self.folder / "tiny.json").unlink()
        shown = self.shown("kept")
        self.assertEqual((shown["sizes"]["M"], shown["variant"]), (5, searched["variant"]))
        self.assertTrue(self.results("search", "kept")[0]["cached"])

    def test_a_config_gives_way_to_the_database_and_that_to_a_file(self):
        self.assertEqual(self.results("show", CONFIG)[0]["sizes"]["D"], 3072)
        self.search(name=CONFIG)
        self.assertEqual(self.shown(CONFIG)["sizes"]["M"], 4)
        self.spec(CONFIG, **with_rows(5))
        self.assertEqual(self.shown(CONFIG)["sizes"]["M"], 5)

    def test_none_means_the_one_searched_last_even_if_cached(self):
        for name in ("first", "second", "first"):
            self.search(name=name)
            self.assertEqual(self.shown()["name"], name)
            self.assertIn(f"{name}_args", self.fntune("export", "--header").stdout)

    def test_none_before_any_search(self):
        for command in (["show"], ["export", "--header"]):
            self.assert_refused(command, "nothing has been searched", "fntune search")

    def test_a_misspelt_name_in_the_database_gets_a_suggestion(self):
        self.search(name="my_own_norm")
        self.assert_refused(["show", "my_own_nrom"], "'my_own_norm'")

    def test_a_name_keeps_its_files_when_used_from_another_folder(self):
        self.write("layer.json", inputs())
        self.search(check={"files": ["layer.json"]})
        (self.folder / "elsewhere").mkdir()
        self.folder /= "elsewhere"
        (result,) = self.results("check", "tiny", "--db", "../fntune.db", *QUICK)
        self.assertEqual(result["stages"]["files"], 1)

    def test_paths_with_spaces_and_accents(self):
        place = "Zoë's modèles"
        self.environment["FNTUNE_CACHE"] = str(self.folder / place / "caché dir")
        spec, database = self.spec(f"{place}/my norm.json"), ("--db", f"{place}/résultats 1.db")
        self.write(f"{place}/entrée 1.json", inputs())
        self.assertEqual(self.results("search", spec, *database, *QUICK)[0]["name"], "my_norm")
        self.fntune("export", "--header", *database, "-o", f"{place}/en-tête 1.cuh")
        self.fntune("run", spec, *database, "--in", f"{place}/entrée 1.json", "--out", f"{place}/sortie é.json")
        self.assertIn("my_norm_args", (self.folder / place / "en-tête 1.cuh").read_text())
        self.assertIn('"y"', (self.folder / place / "sortie é.json").read_text())
