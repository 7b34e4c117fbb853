"""What `fntune check` prints."""

import json
import re

from check import faults
from check.verdicts import CheckCase
from support import on_each_device
from tune.tiny import QUICK, TWO_WARPS, D


@on_each_device
class Failure(CheckCase):
    def test_it_names_the_worst_element_and_its_bound(self):
        one_ulp_off_or_1024 = "site.at[0] == 2 && column == 5 ? 0x4480u : bits.word[0] + 1"
        self.change_template(*faults.stores_bits(one_ulp_off_or_1024))
        printed = self.fntune("check", self.spec(), "--variant", TWO_WARPS, status=1).stdout
        pattern = r"y\[2, ?5\] is 1024, outside its bound \[(\S+), (\S+)\] around (\S+);"
        self.assertRegex(printed, pattern)
        low, high, value = map(float, re.search(pattern, printed).groups())
        self.assertLessEqual(low, high)
        self.assertAlmostEqual(low, value, delta=abs(value) / 128)
        self.assertAlmostEqual(high, value, delta=abs(value) / 128)

    def test_its_command_reproduces_that_failure_alone(self):
        self.change_template(*faults.skips_store(f"Op::D == {D} && Op::operands[I].dtype == FP16"))
        spec = self.spec(
            "it's here/tiny.json", sizes={"M": 4, "D": [32, D]}, check={"vary": {"dtype": ["bf16", "fp16"]}}
        )
        printed = self.fntune("check", spec, *QUICK, "--seed", 7, "--set", "eps=0.5", status=1).stdout
        self.assertIn("3 of 4 variants pass", printed)
        ((message, command),) = re.findall(r" +(.*)\n +To reproduce it: (.*)", printed)
        (again,) = json.loads(self.paste(command, "--json", status=1).stdout)["results"]
        self.assertEqual(again["message"], message)


class Report(CheckCase):
    wants_cubins = True

    def test_the_seed_changes_the_data(self):
        self.change_template(*faults.stores_bits(faults.BF16_NAN))
        arguments = "check", self.spec(), "--variant", TWO_WARPS, "--seed"
        first, same, other = (self.results(*arguments, seed, status=1)[0]["message"] for seed in (1, 1, 2))
        self.assertEqual(first, same)
        self.assertNotEqual(first, other)

    def test_a_check_that_can_see_little_warns(self):
        done = self.fntune("check", self.spec(check={"data": {"x": {"min": 0, "max": 0}}}, eps=0), *QUICK)
        self.assertRegex(done.stderr, r"warning: .*slack: 100% .*check\.data")

    def test_a_tight_check_does_not_warn(self):
        self.assertEqual(self.fntune("check", self.spec(), *QUICK).stderr, "")


class CompileOnly(CheckCase):
    wants_cubins = True

    def test_an_fp8_output_compiles_for_old_and_new_gpus_with_no_device(self):
        self.environment["CXX"] = "/no/such/compiler"
        spec = self.spec(quant={"dtype": "fp8_e4m3", "per": "token"})
        for arch in ("sm_80", "sm_120"):
            done = self.fntune("check", spec, "--compile-only", "--arch", arch, "--device", "cuda", *QUICK)
            self.assertRegex(done.stdout, rf"compiles for {arch}, [1-9]\d* registers")

    def test_its_json_does_not_claim_a_pass_on_any_device(self):
        (result,) = self.results("check", self.spec(), "--compile-only", "--arch", "sm_89", *QUICK)
        self.assertEqual([result[key] for key in ("outcome", "device", "arch")], ["compiled", None, 89])

    def test_a_compile_error_fails_with_the_compilers_words(self):
        self.change_template(*faults.DOES_NOT_COMPILE)
        (result,) = self.results("check", self.spec(), "--compile-only", *QUICK, status=1)
        self.assertEqual(result["outcome"], "did not compile")
        self.assertIn("no_such_function", result["message"])
