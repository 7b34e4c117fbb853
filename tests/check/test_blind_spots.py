"""The checker draws both sides of each condition, and says what it could not see."""

import json

import support
from kernel.harness import one_test_each

IGNORES_CONDITION = "math.cuh", "bits_of(condition) << 1 ? a : b", "a"
CROSS_ENTROPY = {"loss": "-mean(t * log(p) + (1 - t) * log(1 - p))", "dp": "(p - t) / D"}
PROBABILITIES = {"data": {"p": {"min": 0.05, "max": 0.95}}}
NORM = "rms_norm(x, 1e-6)"

# Each is true on all ordinary data, and the input is `k`.
MASKS = {
    "int32_rows": ("k", {"shape": "[M]", "dtype": "int32"}),
    "bf16_rows": ("k", "[M]"),
    "one_value": ("k", "[1]"),
    "passed_with_the_call": ("k", "[]"),
    "ignored_label": ("k != -100", {"shape": "[M]", "dtype": "int32"}),
    "inverted": ("1 - k", {"shape": "[D]", "dtype": "fp32"}),
    "far_threshold": ("k * 2 + 1 < 1e6", "[]"),
    "one_hot": ("index(D) != k", {"shape": "[M]", "dtype": "int32"}),
    "large_weight": (f"{NORM} * k < 500", "[D]"),
}

PLAIN_CHAINS = {
    "normalize": {
        "s": "sum(x ** 2)",
        "n": "where(s == 0, 0, sqrt(where(s == 0, 1, s)))",
        "y": "x / where(n < 1e-12, 1e-12, n)",
    },
    "by_column": {"y": "where(index(D) < 64, x, -x) + where(index(D) < 16, 1, x)"},
    "clipped_codes": {"v": f"{NORM} + w", "s": "max(amax(v), 1e-9) / 127", "y": "clamp(v / s, -128, 127)"},
    "needless_limits": {"y": "abs(x ** 2) + sqrt(max(mean(x ** 2), 0)) * w"},
    "nan_to_zero": {"y": "where(x != x, 0, x)"},
}


class BlindSpotCase(support.Case):
    wants_cubins = False

    def check(self, inputs, steps, outputs=None, status=0, **keys):
        """The results, and what was printed beside them."""
        spec = {"shape": "[M,D]", "sizes": {"M": 4, "D": 64}, "dtype": "bf16", "inputs": inputs, **keys}
        spec["formula"] = [f"{name} = {value}" for name, value in steps.items()]
        spec["outputs"] = outputs or dict.fromkeys(steps, True)
        done = self.fntune("check", self.write("op.json", spec), "--max-variants", 1, "--json", status=status)
        return json.loads(done.stdout)["results"], done.stderr


class Slack(BlindSpotCase):
    def test_a_small_output_that_is_nan_is_named_beside_a_large_one_that_is_sharp(self):
        (result,), warnings = self.check({"p": True, "t": True}, CROSS_ENTROPY)
        self.assertRegex(warnings, r"\A[^\n]*warning: .*slack: 100% of the elements of loss .*\n\Z")
        self.assertEqual(result["slack_by_output"]["loss"], 1)
        self.assertLess(result["slack"], 0.05)
        self.assertIn("100% in loss", self.fntune("check", "op.json", "--max-variants", 1).stdout)
        self.assertIn("elements of loss", self.fntune("search", "op.json", "--max-variants", 1).stderr)

    def test_suitable_data_ends_the_warning_and_finds_a_wrong_logarithm(self):
        inputs = {"p": True, "t": True}
        self.assertEqual(self.check(inputs, CROSS_ENTROPY, check=PROBABILITIES)[1], "")
        self.change_template("math.cuh", "scaled_log(a, LN_2, 1)", "scaled_log(a, 1, LOG2_E)")
        (result,), _ = self.check(inputs, CROSS_ENTROPY, check=PROBABILITIES, status=1)
        self.assertIn("loss[", result["message"])

    def test_a_tolerance_does_not_excuse_nan(self):
        _, warnings = self.check({"p": True, "t": True}, CROSS_ENTROPY, check={"tolerance": {"loss": {"rtol": 0.1}}})
        self.assertIn("elements of loss", warnings)

    def test_a_gradient_is_named(self):
        _, warnings = self.check({"x": True, "w": "[D]"}, {"y": "x + sqrt(w - 50)"}, backward=True)
        self.assertRegex(warnings, "backward .* elements of grad_w ")
        self.assertNotIn("grad_x", warnings)

    def test_nan_that_an_integer_hides_is_named(self):
        _, warnings = self.check({"x": True}, {"y": "log(-1 - x ** 2)"}, {"y": {"dtype": "int8"}})
        self.assertRegex(warnings, r"`int8\(log\(.*` within its domain")

    def test_nan_in_a_few_columns_is_named(self):
        _, warnings = self.check({"x": True}, {"y": "where(index(D) < 8, log(-1 - x ** 2), x)"})
        self.assertRegex(warnings, r"`log\(.*` within its domain \(for y\)")


@support.on_each_device
class BothSides(BlindSpotCase):
    @one_test_each(MASKS)
    def test_a_where_that_ignores_its_condition_is_rejected(self, name):
        condition, operand = MASKS[name]
        op = {"x": True, "k": operand}, {"y": f"where({condition}, {NORM}, 0)"}
        self.assertEqual(self.check(*op)[1], "")
        self.change_template(*IGNORES_CONDITION)
        (result,), _ = self.check(*op, status=1)
        self.assertEqual(result["outcome"], "wrong")

    def test_a_flag_behind_another_is_tried_on_both_sides(self):
        op = {"x": True, "a": "[]", "b": "[]"}, {"y": "(x + (a != -2)) * (b > 9)"}
        self.change_template("math.cuh", "sub(1, equal(a, b))", "1")
        self.assertEqual(self.check(*op, status=1)[0][0]["outcome"], "wrong")

    def test_a_tie_is_drawn(self):
        self.change_template("math.cuh", "return less_equal(b, a);", "return less(b, a);")
        (result,), _ = self.check({"x": {"dtype": "fp32"}}, {"y": "x >= 0.3"}, status=1)
        self.assertIn("values at which conditions turn", result["message"])


class OneSide(BlindSpotCase):
    def test_stated_data_is_kept_and_each_pass_warns(self):
        inputs, data = {"x": True, "keep": "[M]"}, {"data": {"keep": {"min": 1, "max": 2}}}
        results, warnings = self.check(inputs, {"y": "where(keep, x, 0)"}, check=data, backward=["x"])
        self.assertEqual(results[0]["untested_sides"], ["`where(keep, x, 0)` with a false condition (for y)"])
        self.assertRegex(warnings, r"backward .*never tested `where\(keep, grad_y, 0\)` with a false condition")

    def test_each_kind_of_condition_is_named_once(self):
        steps = {
            "a": "where(tanh(x) > 2, 1, x)",
            "b": "min(tanh(x), 3)",
            "c": "abs(tanh(x) + 4)",
            "d": "index(M) < 9999",
        }
        (result,), warnings = self.check({"x": True}, steps)
        untested = [
            "`tanh(x) > 2` true (for a)",
            "`min(tanh(x), 3)` choosing its second argument (for b)",
            "`abs(tanh(x) + 4)` with a negative argument (for c)",
            "`index(M) < 9999` false (for d)",
        ]
        self.assertEqual(result["untested_sides"], untested)
        self.assertIn(", nor ".join(untested), warnings)

    def test_a_side_that_only_gives_nan_does_not_count(self):
        _, warnings = self.check({"x": True}, {"y": "where(x > 1, log(-1 - x ** 2), x)"})
        self.assertIn("with a true condition", warnings)

    def test_beyond_eight_conditions_the_rest_are_counted(self):
        _, warnings = self.check({"x": True}, {"y": " + ".join(f"(tanh(x) > {limit})" for limit in range(2, 13))})
        self.assertIn("`tanh(x) > 9` true (for y), nor a side of 3 more", warnings)


class NoFalseAlarm(BlindSpotCase):
    @one_test_each(PLAIN_CHAINS)
    def test_chain(self, name):
        steps = PLAIN_CHAINS[name]
        inputs = {"x": True} | ({"w": "[D]"} if any(value.endswith(" w") for value in steps.values()) else {})
        self.assertEqual(self.check(inputs, steps, {"y": True}, backward=True)[1], "")

    @one_test_each(["qserve_layer_norm_general_fuse_sum", "vllm_add_rms_norm_fp8_token_capped"])
    def test_config(self, name):
        self.assertEqual(self.fntune("check", name, "--set", "sizes.D=4096", "--max-variants", 1).stderr, "")
