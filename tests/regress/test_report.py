"""`report`. Its page is also well-formed XML, which is how these tests read it."""

import re
import xml.etree.ElementTree as ET

from check import faults
from regress.stored import AWKWARD, StoredCase
from tune.tiny import THREE_VARIANTS

SHOWN = AWKWARD.replace("\x1b", "\u241b")
# The first is the winner. A copy takes 10 us.
TRIALS = [
    ("resident threads=32 rows=1 vector=2", "passed", "", 12.5),
    ("resident threads=32 rows=2 vector=2", "passed", "", 13),
    ("resident threads=32 rows=4 vector=2", "passed", "", 15),
    ("resident threads=64 rows=1 vector=1", "passed", "", 25),
    ("streaming threads=32 rows=1 vector=2", "spilled", "8 bytes do not fit", None),
    ("resident threads=32 rows=8 vector=2", "wrong", AWKWARD, None),
]


def words(element):
    return " ".join(" ".join(element.itertext()).split())


def marks(figure, *classes):
    """The place and the tip of each mark in a figure's plots that has these classes."""
    return [
        (*map(float, re.match(r"M([\d.]+) ([\d.]+)", path.get("d")).groups()), path.findtext("title"))
        for path in figure.iter("path")
        if path.find("title") is not None and set(classes) <= set(path.get("class").split())
    ]


def x_tick(plot, label):
    (x,) = (float(text.get("x")) for text in plot.iter("text") if text.text == label)
    return x


class Report(StoredCase):
    def page(self, *arguments):
        self.assertEqual(self.fntune("report", "-o", "report.html", *arguments).stdout, "")
        return ET.parse(self.folder / "report.html").getroot()

    def figures(self, page):
        (section,) = page.findall(".//section[@id]")
        return {figure.findtext("figcaption/h3"): figure for figure in section.iter("figure")}

    def store_trials(self):
        self.sql("DELETE FROM trials")
        self.sql("UPDATE winners SET variant = ?", TRIALS[0][0])
        for trial in TRIALS:
            self.sql("INSERT INTO trials SELECT key, device, arch, cache, ?, ?, ?, ?, 30 FROM winners", *trial)

    def add_run(self, second, run_on, verdict, us=None, detail=""):
        self.sql(
            "INSERT INTO regressions SELECT key, device, arch, cache, ?, ?, variant, ?, ?, ?, ?, '', '' FROM winners",
            *(second, run_on, verdict, detail, us, us and 10),
        )

    def timed(self, **changes):
        self.search(**changes)
        self.pretend_timed()
        self.store_trials()

    def test_variants_lie_at_their_share_of_copy_with_the_winner_marked(self):
        self.timed()
        figure = self.figures(self.page())["Spread of variants"]
        ((winner_x, _, tip),) = marks(figure, "winner")
        self.assertEqual(winner_x, x_tick(figure, "0.8"))
        self.assertIn(TRIALS[0][0], tip)
        others = marks(figure, "trial")
        self.assertEqual([tip.partition(":")[0] for *_, tip in others], [trial[0] for trial in TRIALS[1:4]])
        self.assertEqual(others[-1][0], x_tick(figure, "0.4"))

    def test_share_of_copy_is_plotted_against_the_logarithm_of_the_bytes(self):
        self.search_rows(4, 5)
        self.pretend_timed()
        self.sql("UPDATE winners SET bytes = 1000000, us = 10")
        self.sql("UPDATE winners SET bytes = 1000, us = 20 WHERE sizes LIKE '%:4,%'")
        page = self.page()
        background = page.find(".//g[@id='size-background']")
        small, large = marks(self.figures(page)["Share of copy against size"])
        self.assertEqual((small[0], large[0]), (x_tick(background, "1 kB"), x_tick(background, "1 MB")))
        self.assertIn(f" {large[1]}H", background.find("path[@class='copy']").get("d"))
        self.assertGreater(small[1], large[1])
        self.assertIn("0.71 of a copy's speed", words(page))

    def test_each_axis_that_varied_has_the_cost_of_leaving_its_best_value(self):
        self.timed()
        headings, cells = self.figures(self.page())["Which axes mattered"].iter("tr")
        found = {words(heading): words(cell) for heading, cell in zip(headings[1:], cells[1:], strict=True)}
        self.assertEqual(found, {"threads": "32 +100%", "rows": "1 +12%", "vector": "2 +100%"})

    def test_rejections_are_counted_and_have_their_causes(self):
        self.timed()
        text = words(self.figures(self.page())["Rejections"])
        self.assertIn("2 of the 6 variants tried. passed 4 spilled 1 wrong 1", text)
        self.assertIn(f"{TRIALS[4][0]} 8 bytes do not fit", text)

    def test_an_untimed_winner_has_its_variants_rejections_and_runs(self):
        self.change_template(*faults.skips_store("K::ROWS == 2"))
        self.fntune("search", self.spec(space=THREE_VARIANTS))
        self.fntune("regress")
        figures = self.figures(self.page())
        self.assertEqual(list(figures), ["Variants, untimed", "Rejections", "Regression runs"])
        plot = figures["Variants, untimed"]
        self.assertEqual([len(marks(plot, kind)) for kind in ("winner", "trial", "rejected")], [1, 2, 1])
        self.assertRegex(words(figures["Rejections"]), r"1 wrong .*rows=2.* outside its bound")
        self.assertRegex(marks(figures["Regression runs"], "ok")[0][2], r"UTC on emulator: ok")

    def test_history_is_in_order_and_the_emulator_clears_no_alarm_of_a_gpu(self):
        self.timed()
        self.add_run(86400, "Some GPU", "slower", 14)
        self.add_run(60, "Some GPU", "ok", 12.5)
        self.add_run(90000, "emulator", "ok")
        page = self.page()
        first, second, third = marks(self.figures(page)["Regression runs"])
        self.assertEqual(first[2], "1970-01-01 00:01 UTC on Some GPU: ok, 12.5 µs, 0.80 of a copy\n")
        self.assertTrue(first[0] < second[0] < third[0] and first[1] < second[1] < third[1])
        self.assertIn("1 of 1 winners failed", words(page))
        self.add_run(99000, "Some GPU", "ok", 12.5)
        self.assertIn("0 of 1 winners failed", words(self.page()))

    def test_text_stays_text_and_nothing_is_fetched(self):
        self.timed(description=AWKWARD)
        self.add_run(1, AWKWARD, AWKWARD, 12, AWKWARD)
        self.search(name="second", dtype="fp16")
        for column in ("name", "pass", "sizes", "variant", "cache"):
            self.sql(f"UPDATE winners SET {column} = ? WHERE device = 'emulator'", AWKWARD)
        for table in ("winners", "trials", "regressions"):
            self.sql(f"UPDATE {table} SET device = ? || CAST(x'ff' AS TEXT) WHERE device = 'Some GPU'", AWKWARD)
        self.sql("UPDATE trials SET outcome = ? WHERE outcome = 'spilled'", AWKWARD)
        page = self.page("--db", self.database.rename(self.folder / "<script>.db"))
        self.assertIn(SHOWN, [element.text for element in page.findall(".//p[@class='about']")])
        self.assertIsNone(page.find(".//script"))
        self.assertNotRegex(page.findtext(".//style"), r"url\(|@import")
        places = {f"#{element.get('id')}" for element in page.iter()}
        links = [element.get("href") or element.get("src") for element in page.iter()]
        self.assertLessEqual(set(links) - {None}, places)

    def test_wild_numbers_stay_on_the_page(self):
        self.timed()
        self.add_run(1 << 62, "Some GPU", "ok", 1e-300)
        for values in ["us = 1e300", "us = 0.001, bytes = 0", "copy_us = 1e300, bytes = 9e18", "copy_us = NULL"]:
            with self.subTest(values):
                self.sql(f"UPDATE winners SET {values}")
                for path in self.page().iter("path"):
                    self.assertNotRegex(path.get("d"), r"nan|inf|\d{5}")

    def test_ops_and_options_narrow_it_and_the_bytes_are_the_same_each_time(self):
        self.timed()
        self.search(name="second", dtype="fp16")
        for arguments, names in [([], ["second", "tiny"]), (["second"], ["second"]), (["--gpu", "some"], ["tiny"])]:
            self.assertEqual([heading.text for heading in self.page(*arguments).iter("h2")], names)
            self.assertEqual(self.fntune("report", *arguments).stdout, (self.folder / "report.html").read_text())
        self.assertEqual(self.results("report", "-o", "report.html"), self.results("db", "list"))

    def test_refusals(self):
        self.assert_refused(["report", "-o", "report.html"], "has no winners")
        self.search()
        self.assert_refused(["report", "-o", "fntune.db"], "overwrite")
        self.assert_refused(["report", "--json"], "-o FILE")
        self.assert_refused(["report", "-o", "no/such/folder.html"], "no/such/folder.html")
