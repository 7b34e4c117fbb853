"""Each element-wise function, over the whole range of fp32."""

import math

import support
from kernel.harness import ValueCase, one_test_each
from kernel.tensors import fp32_neighbours, fp32_rows, stored, to_safetensors

COLUMNS = 64
SMALLEST_NORMAL = 2.0**-126


def sigmoid(x):
    return 1 / (1 + math.exp(-x)) if x > 0 else math.exp(x) / (1 + math.exp(x))


def gelu_tanh(x):
    return x * sigmoid(2 * math.sqrt(2 / math.pi) * (x + 0.044715 * x**3))


FAMILIES = {
    "exponentials": {
        "exp(x)": math.exp,
        "exp2(x)": lambda x: 2**x,
        "log(x)": math.log,
        "log2(x)": math.log2,
        "tanh(x)": math.tanh,
        "sigmoid(x)": sigmoid,
    },
    "near_zero_and_waves": {
        "log1p(x)": math.log1p,
        "expm1(x)": math.expm1,
        "softplus(x)": lambda x: x if x > 40 else math.log1p(math.exp(x)),
        "sin(x)": math.sin,
        "cos(x)": math.cos,
    },
    "activations": {
        "relu(x)": lambda x: max(x, 0),
        "silu(x)": lambda x: x * sigmoid(x),
        "gelu(x)": lambda x: x * math.erfc(-x / math.sqrt(2)) / 2,
        "gelu_tanh(x)": gelu_tanh,
    },
    "powers": {
        "sqrt(x)": math.sqrt,
        "rsqrt(x)": lambda x: 1 / math.sqrt(x),
        "3 / x": lambda x: 3 / x,
        "x ** 3": lambda x: x**3,
        "x ** -1": lambda x: 1 / x,
        "x ** 0.5": math.sqrt,
        "x ** 0.75": lambda x: math.pow(x, 0.75),
    },
    "steps": {
        "abs(x)": abs,
        "floor(x)": math.floor,
        "ceil(x)": math.ceil,
        "trunc(x)": math.trunc,
        "round(x)": round,
        "sign(x)": lambda x: (x > 0) - (x < 0),
        "min(x, 1)": lambda x: min(x, 1),
        "max(-1, x)": lambda x: max(-1, x),
        "clamp(x, -0.5, 2)": lambda x: min(max(x, -0.5), 2),
        "where(x, 2, 3)": lambda x: 2 if x else 3,
        "(x < 1) + 2 * (x <= 1) + 4 * (x == 1)": lambda x: (x < 1) + 2 * (x <= 1) + 4 * (x == 1),
        "(x > 1) + 2 * (x >= 1) + 4 * (x != 1)": lambda x: (x > 1) + 2 * (x >= 1) + 4 * (x != 1),
    },
}

# Where an implementation changes method, overflows or underflows.
BRANCH_POINTS = [0.5, 0.7, 1, 2, math.sqrt(0.5), math.sqrt(2), 9.011, 87.33654, 88.72284, 100, 103.9721, 110]
BRANCH_POINTS += [126, 127, 128, 130, 149, 150, 160, 2**23, 2**24, 2**31, SMALLEST_NORMAL]
# Where sin or cos is nearest zero, so that reducing the angle must lose nothing.
BRANCH_POINTS += [turns * math.pi / 2 for turns in [1, 2, 3, 161, 322, 33433, 636619]] + [2**20, 16367173 * 2.0**72]

nan, inf = math.nan, math.inf
SPECIAL_VALUES = [nan, inf, -inf, 0.0, -1.0]
AT_SPECIAL_VALUES = {
    "exp(x)": [nan, inf, 0, 1, 1 / math.e],
    "exp2(x)": [nan, inf, 0, 1, 0.5],
    "log(x)": [nan, inf, nan, -inf, nan],
    "log2(x)": [nan, inf, nan, -inf, nan],
    "sqrt(x)": [nan, inf, nan, 0, nan],
    "rsqrt(x)": [nan, 0, nan, inf, nan],
    "log1p(x)": [nan, inf, nan, 0, -inf],
    "expm1(x)": [nan, inf, -1, 0, math.expm1(-1)],
    "softplus(x)": [nan, inf, 0, math.log(2), math.log1p(1 / math.e)],
    "sin(x)": [nan, nan, nan, 0, math.sin(-1)],
    "cos(x)": [nan, nan, nan, 1, math.cos(-1)],
    "tanh(x)": [nan, 1, -1, 0, math.tanh(-1)],
    "sigmoid(x)": [nan, 1, 0, 0.5, sigmoid(-1)],
    "relu(x)": [nan, inf, 0, 0, 0],
    "min(x, 1)": [nan, 1, -inf, 0, -1],
    "max(1, x)": [nan, inf, 1, 1, 1],
    "clamp(x, -0.5, 2)": [nan, 2, -0.5, 0, -0.5],
    "floor(x)": SPECIAL_VALUES,
    "x != x": [1, 0, 0, 0, 0],
    "x >= 0": [0, 1, 0, 1, 0],
}


def finite_range():
    sizes = [fraction * 2.0**exponent for exponent in range(-149, 128) for fraction in [1, 1.1, 1.37, 1.5, 1.99]]
    sizes += [step / 97 for step in range(1200)] + [step / 7 for step in range(1200)]
    sizes += [near for point in BRANCH_POINTS for near in fp32_neighbours(point)]
    return [sign * stored("fp32", size) for size in sizes for sign in [1, -1]]


def spec_of(expressions):
    return {
        "shape": [4, COLUMNS],
        "dtype": "fp32",
        "inputs": {"x": True},
        "formula": [f"y{number} = {expression}" for number, expression in enumerate(expressions)],
        "outputs": {f"y{number}": True for number in range(len(expressions))},
    }


def as_file(values):
    return to_safetensors({"x": fp32_rows(values, COLUMNS)})


def value_if_defined(function, x):
    try:
        return stored("fp32", function(x))
    except (ValueError, ZeroDivisionError, OverflowError):
        return None


@support.on_each_device
class Functions(ValueCase):
    wants_cubins = False

    def evaluate(self, expressions, values):
        outputs = self.outputs(spec_of(expressions), as_file(values)).values()
        return {text: output.values[: len(values)] for text, output in zip(expressions, outputs, strict=True)}

    @one_test_each(FAMILIES)
    def test_within_their_bounds(self, family):
        self.write("range.safetensors", as_file(finite_range() + SPECIAL_VALUES))
        spec = spec_of(FAMILIES[family]) | {"check": {"files": ["range.safetensors"]}}
        (result,) = self.check({family: spec}, "--max-variants", 1)
        self.assertEqual(result["stages"]["files"], 1)

    @one_test_each(FAMILIES)
    def test_agree_with_python(self, family):
        points = finite_range()
        for expression, values in self.evaluate(FAMILIES[family], points).items():
            wrong = []
            for x, got in zip(points, values, strict=True):
                want = value_if_defined(FAMILIES[family][expression], x)
                # As in PyTorch, the left tail of an activation is x times a factor that is accurate beside 1.
                atol = 4 * SMALLEST_NORMAL + (5e-7 * abs(x) if family == "activations" else 0)
                rtol = 0 if family == "steps" else 2e-5 if "0.75" in expression else 1e-6
                if want is not None and not math.isclose(got, want, rel_tol=rtol, abs_tol=atol if rtol else 0):
                    wrong.append(f"{got!r}, not {want!r}, at {x!r}")
            with self.subTest(expression):
                self.assertEqual(wrong[:5], [], f"{len(wrong)} are wrong")

    def test_nan_infinity_zero_and_outside_the_domain(self):
        for expression, values in self.evaluate(AT_SPECIAL_VALUES, SPECIAL_VALUES).items():
            self.assert_close(values, AT_SPECIAL_VALUES[expression], expression, rtol=1e-6)

    def test_exp2_and_log2_are_exact_on_powers_of_two(self):
        exponents = [float(exponent) for exponent in range(-149, 128)]
        powers = [2**exponent for exponent in exponents]
        values = self.evaluate(FAMILIES["exponentials"], exponents + powers)
        self.assert_close(values["exp2(x)"][: len(powers)], powers, "exp2")
        self.assert_close(values["log2(x)"][len(powers) :], exponents, "log2")
