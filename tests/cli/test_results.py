"""What `search`, `db list` and `show` print."""

from support import on_each_device
from tune.tiny import QUICK, THREE_VARIANTS, TWO_WARPS, D, TinyCase

WINNER_KEYS = {"name", "pass", "sizes", "device", "arch", "variant", "bytes", "us", "copy_us"}
BYTES = 2 * (4 * D + D + 4 * D)


@on_each_device
class Results(TinyCase):
    def test_search_and_db_list_as_json(self):
        searched = self.search()
        (listed,) = self.results("db", "list")
        self.assertEqual({key: searched[key] for key in WINNER_KEYS}, {key: listed[key] for key in WINNER_KEYS})
        expected = {"name": "tiny", "pass": "forward", "sizes": {"M": 4, "D": D}, "bytes": BYTES}
        expected |= {"cached": False, "tried": 1, "rejected": 0}
        self.assertEqual({key: searched[key] for key in expected}, expected)
        self.assertGreater(searched["seconds"], 0)
        untimed = self.device == "emulator"
        self.assertEqual(
            [searched["device"] == "emulator", searched["us"] is None, searched["copy_us"] is None], [untimed] * 3
        )

    def test_search_and_db_list_as_tables(self):
        tables = self.fntune("search", self.spec(), *QUICK).stdout, self.fntune("db", "list").stdout
        for table in tables:
            self.assertRegex(
                table, f"winner +us +GB/s +of copy.*\ntiny +forward +M=4 D={D} +{self.shown()['variant']} "
            )

    def test_show_has_the_formula_operands_bytes_winner_and_runners_up(self):
        (searched,) = self.results("search", self.spec(space=THREE_VARIANTS))
        printed = self.fntune("show").stdout
        for line in (
            r"y = .*rms_norm\(x",
            r"input +weight +bf16 +\[D\]",
            f"{BYTES} bytes",
            f"winner +{searched['variant']}",
        ):
            self.assertRegex(printed, line)
        self.assertEqual(printed.count("runner-up"), 2)


class List(TinyCase):
    def test_arch_narrows_it(self):
        for arch in ("sm_80", "sm_90"):
            self.fntune("search", self.spec(), "--arch", arch, *QUICK)
        self.assertEqual([result["arch"] for result in self.results("db", "list")], [80, 90])
        self.assertEqual([result["arch"] for result in self.results("db", "list", "--arch", "sm_80")], [80])
        self.assertIn("no winners for that --arch", self.fntune("db", "list", "--arch", "sm_89").stderr)


class Show(TinyCase):
    def test_before_a_search(self):
        self.assertIn("not searched yet", self.fntune("show", self.spec()).stdout)
        self.assertIsNone(self.shown("tiny.json")["variant"])

    def test_what_backward_reads(self):
        printed = self.fntune("show", self.spec(residual=True, backward=True)).stdout
        (reads,) = (line.partition(": ")[2] for line in printed.splitlines() if line.startswith("Backward reads"))
        self.assertCountEqual(reads.split(", "), ["updated", "weight", "grad_y", "grad_updated"])

    def test_source_is_the_winners_unless_a_variant_is_given(self):
        winner = self.search()["variant"]
        self.assertRegex(self.fntune("show", "--source").stdout, f"(?s){winner}\n.*__global__")
        self.assertRegex(
            self.fntune("show", "--source", "--variant", TWO_WARPS).stdout, f"(?s){TWO_WARPS}\n.*__global__"
        )
