"""A spec's `check`: tolerance, data, files and vary."""

from check import faults
from check.faults import RARE
from check.verdicts import CheckCase
from support import on_each_device
from tune.tiny import QUICK, D, inputs


@on_each_device
class UsersChecks(CheckCase):
    def test_a_loose_tolerance_admits_a_truncating_store(self):
        self.change_template(*faults.TRUNCATES_BF16)
        self.assert_passes(check={"tolerance": {"y": {"rtol": 1e-2, "atol": 1e-3}}})

    def test_a_tolerance_tighter_than_fp32_rejects_a_right_kernel(self):
        self.assert_passes(dtype="fp32")
        self.assert_wrong("outside its bound", dtype="fp32", check={"tolerance": {"y": {"rtol": 1e-9}}})

    def test_no_tolerance_admits_nan(self):
        self.change_template(*faults.stores_bits(faults.BF16_NAN, faults.LAST_ELEMENT))
        self.assert_wrong("is -?nan", check={"tolerance": {"y": {"atol": 1e30}}})

    def test_data_reaches_what_the_default_does_not(self):
        self.change_template(*faults.FAILS_ON_RARE_WEIGHT)
        self.assert_passes()
        self.assert_wrong("^smoke", check={"data": {"weight": {"mean": RARE, "std": 1}}})
        self.assert_wrong("^smoke", check={"data": {"weight": {"min": RARE - 1, "max": RARE + 1}}})

    def test_a_file_reaches_what_the_default_does_not(self):
        self.change_template(*faults.FAILS_ON_RARE_WEIGHT)
        self.write("mild.json", inputs())
        self.write("rare.json", inputs() | {"weight": [1] * (D - 1) + [RARE]})
        self.assertEqual(self.assert_passes(check={"files": ["mild.json"]})["stages"]["files"], 1)
        self.assert_wrong(r"^files: .*rare\.json.* y\[\d, ?63\] is 0", check={"files": ["mild.json", "rare.json"]})


class Files(CheckCase):
    def assert_file_refused(self, *phrases):
        spec = self.spec(check={"files": ["layer.json"]})
        for command in ("check", "search"):
            self.assert_refused([command, spec], "tiny.json", "check.files", "layer.json", *phrases)

    def test_they_are_relative_to_the_spec(self):
        self.write("specs/layer.json", inputs())
        (result,) = self.results("check", self.spec("specs/tiny.json", check={"files": ["layer.json"]}), *QUICK)
        self.assertEqual(result["stages"]["files"], 1)

    def test_a_missing_file(self):
        self.assert_file_refused("No such file")

    def test_a_file_whose_tensors_disagree(self):
        self.write("layer.json", inputs() | {"weight": [1, 2, 3]})
        self.assert_file_refused("weight")

    def test_a_file_that_fits_no_point(self):
        self.write("layer.json", {"x": [[1, 2, 3]], "weight": [1, 2, 3]})
        self.assert_file_refused("3 wide")


class Vary(CheckCase):
    def test_every_combination_is_checked(self):
        self.change_template(*faults.skips_store("Op::operands[I].dtype == FP16 && Op::OPERANDS == 2"))
        spec = self.spec(check={"vary": {"dtype": ["bf16", "fp16"], "weight": [True, False]}})
        results = self.results("check", spec, *QUICK, status=1)
        self.assertCountEqual([result["outcome"] for result in results], ["passed"] * 3 + ["wrong"])
        (failed,) = (result for result in results if result["outcome"] == "wrong")
        self.assertRegex(failed["reproduce"], "dtype=.?fp16.*weight=false")

    def test_a_bad_value_is_refused_before_any_check(self):
        self.assert_refused(
            ["check", self.spec(check={"vary": {"dtype": ["bf16", "fp61"]}})], "tiny.json", "fp61", "vary"
        )
