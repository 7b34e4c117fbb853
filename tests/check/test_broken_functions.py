"""Each device function is broken in turn, in random formulas that use it. The check must reject it or warn.

To hunt for blind spots, FNTUNE_TEST_ROUNDS=N tries N formulas for each.
"""

import json
import os
import random
import re
import subprocess

import support
from kernel.harness import one_test_each

ROUNDS = int(os.environ.get("FNTUNE_TEST_ROUNDS", 1))
CHAINS_IN_A_FORMULA = 7
VARIANT = "resident threads=32 rows=1 vector=1"

# For each function: a step that uses it, and wrong bodies over the parameters a, b and c.
FUNCTIONS = {
    "add": ("{a} + b", "sub(a, b)", "a"),
    "sub": ("{a} - b", "sub(b, a)", "a"),
    "mul": ("{a} * b", "a", "add(a, b)"),
    "divide": ("{a} / 3", "mul(a, b)", "trunc(divide(a, b))"),
    "negate": ("-{a}", "a", "0"),
    "square": ("{a} ** 2", "add(a, a)", "a"),
    "fma": ("{a} + b * x", "mul(a, b)", "fma(a, c, b)"),
    "fms": ("b * x - {a}", "fma(a, b, c)", "fnma(a, b, c)"),
    "fnma": ("{a} - b * x", "fma(a, b, c)", "fms(a, b, c)"),
    "times_reciprocal": ("({a} + x) / (amax(x) + 2)", "mul(a, b)", "a"),
    "same": ("{a} * x ** 0", "0"),
    "less": ("{a} + (b < {limit})", "less_equal(a, b)", "0", "1"),
    "less_equal": ("{a} + (b <= {limit})", "less(a, b)", "0", "1"),
    "greater": ("{a} + (b > {limit})", "greater_equal(a, b)", "0", "1"),
    "greater_equal": ("{a} + (b >= {limit})", "greater(a, b)", "0", "1"),
    "equal": ("{a} + (b == {limit})", "less_equal(a, b)", "0"),
    "not_equal": ("{a} + (b != {limit})", "less(a, b)", "1"),
    "where": ("where(b, {a}, x + 1)", "b", "a > 0 ? b : c"),
    "minimum": ("min({a} - 0.125, {limit})", "a", "b"),
    "maximum": ("max({a} - 0.125, {limit})", "a", "b"),
    "abs": ("abs({a} - {limit})", "a", "negate(a)"),
    "sqrt": ("sqrt({a})", "a", "rsqrt(a)"),
    "rsqrt": ("rsqrt({a})", "divide(1, a)", "sqrt(a)"),
    "exp": ("exp({a})", "exp2(a)", "add(1, a)"),
    "exp2": ("exp2({a})", "exp(a)", "exp2(trunc(a))"),
    "log": ("log({a})", "log2(a)", "sub(a, 1)"),
    "log2": ("log2({a})", "log(a)", "floor(log2(a))"),
    "tanh": ("tanh({a})", "erf(a)", "clamp(a, -1, 1)"),
    "erf": ("erf({a})", "tanh(a)", "clamp(a, -1, 1)"),
    "sigmoid": ("sigmoid({a})", "sigmoid(negate(a))", "sigmoid(mul(a, 1.702F))"),
    "floor": ("floor({a} * 3.3)", "ceil(a)", "a"),
    "ceil": ("ceil({a} * 3.3)", "floor(a)", "a"),
    "trunc": ("trunc({a} * 3.3)", "add(trunc(a), 1)", "a"),
    "round": ("round({a} * 3.3)", "floor(a)", "a"),
    "sin": ("sin({a})", "cos(a)", "a"),
    "cos": ("cos({a})", "sin(a)", "1"),
    "expm1": ("expm1({a})", "exp(a)", "a"),
    "log1p": ("log1p({a})", "log(a)", "a"),
    "exp_below": ("exp({a} + x - max({a} + x))", "exp(a)", "exp2(sub(a, b))"),
    "maximum_number": ("logsumexp({a} + x)", "b"),
}

# Some of these leave a function's domain, or keep it to one side of a condition, as users' formulas do.
BEFORE = ["x", "x + 0.5", "rms_norm(x, 1e-6)", "x * x + 0.25", "1 - abs(x)", "x * 2 - 1", "tanh(x) - 2", "mean(x * x)"]
AFTER = [
    "{a}",
    "{a} * 3",
    "{a} + x",
    "mean({a})",
    "where(keep, x, {a})",
    "where(keep == 2, {a}, x)",
    "{a} * (keep > 9)",
]
LIMITS = [0, 1, -2, 96, -4096]
OPERANDS = [True, "[D]", "[M]", "[]", {"shape": "[M]", "dtype": "int32"}, {"dtype": "int8"}]


BATCHES = range(0, len(FUNCTIONS), CHAINS_IN_A_FORMULA)
MUTANTS = [(name, body) for name, (_, *bodies) in FUNCTIONS.items() for body in bodies]


# $MUTANT picks a body when the kernel is loaded, which spares compiling each. The GPU's build stays whole.
PRELUDE = """
#ifndef __CUDA_ARCH__
extern "C" char *getenv(const char *);
extern "C" int atoi(const char *);
static const int MUTANT = atoi(getenv("MUTANT"));
"""
STAND_IN = """
inline float any_{name}({parameters}) {{ return {choices} {name}({arguments}); }}
"""
PARAMETERS = {
    "a, b, c": ["fma", "fms", "fnma", "times_reciprocal", "where"],
    "a, b": ["add", "sub", "mul", "divide", "minimum", "maximum", "exp_below", "maximum_number"],
}
PARAMETERS["a, b"] += ["less", "less_equal", "greater", "greater_equal", "equal", "not_equal"]


def breakable_functions():
    """Goes between the templates and the op, so that no sum or conversion gives a mutant away."""
    text = PRELUDE
    for name in FUNCTIONS:
        arguments = next((arguments for arguments, names in PARAMETERS.items() if name in names), "a")
        parameters = "float " + arguments.replace(", ", ", float ")
        choices = " ".join(f"MUTANT == {number} ? {body} :" for number, (of, body) in enumerate(MUTANTS) if of == name)
        text += STAND_IN.format(name=name, parameters=parameters, choices=choices, arguments=arguments)
    return text + "".join(f"#define {name} any_{name}\n" for name in FUNCTIONS) + "#endif\n"


def random_spec(draw, functions):
    """A chain for each function, whose names all end in the function's. A large sharp output lies beside them."""
    inputs, formula, outputs = {"other": True}, ["sharp = other"], {"sharp": True}
    for name in functions:
        step = FUNCTIONS[name][0].format(a="a", limit=draw.choice(LIMITS))
        # The roundings keep the function from being fused with a neighbour.
        chain = f"a = fp16({draw.choice(BEFORE)})\nf = fp16({step})\ny = {draw.choice(AFTER).format(a='f')}"
        formula += re.sub(r"\b(x|b|keep|y)\b", rf"\1_{name}", chain).splitlines()
        inputs[f"x_{name}"] = True
        inputs |= {
            f"{each}_{name}": draw.choice(OPERANDS) for each in ["b", "keep"] if re.search(rf"\b{each}\b", chain)
        }
        outputs[f"y_{name}"] = True
    spec = {"shape": "[M,D]", "sizes": {"M": 4, "D": 32}, "dtype": draw.choice(["bf16", "fp16", "fp32"])}
    return spec | {"inputs": inputs, "formula": formula, "outputs": outputs}


class BrokenFunctions(support.Case):
    wants_cubins = False

    def check(self, mutant):
        self.environment["MUTANT"] = str(mutant)
        command = [self.program, "check", "op.json", "--device", "emulator", "--json", "--variant", VARIANT]
        done = subprocess.run(command, cwd=self.folder, env=self.environment, capture_output=True, text=True)
        (result,) = json.loads(done.stdout)["results"]
        return result, done.stderr

    @one_test_each(range(ROUNDS * len(BATCHES)))
    def test_each_is_rejected_or_warned_of(self, seed):
        turn, batch = divmod(seed, len(BATCHES))
        order = random.Random(turn).sample(list(FUNCTIONS), len(FUNCTIONS))
        functions = order[BATCHES[batch] :][:CHAINS_IN_A_FORMULA]
        spec = self.write("op.json", random_spec(random.Random(seed), functions)).read_text()
        schedule = support.template("resident.cuh").read_text()
        self.change_template("resident.cuh", schedule, schedule + breakable_functions())
        whole, _ = self.check(mutant=-1)
        self.assertEqual(whole["outcome"], "passed", f"{whole}\n{spec}")
        missed, rejected = [], 0
        for number, (name, body) in enumerate(MUTANTS):
            if name in functions:
                result, warnings = self.check(number)
                rejected += result["outcome"] == "wrong"
                if result["outcome"] != "wrong" and not re.search(rf"warning: .*_{name}\b", warnings):
                    missed.append(f"{name} as {body}")
        self.assertEqual(missed, [], spec)
        self.assertGreaterEqual(rejected, len(functions), "warnings alone would pass a checker that sees nothing")

    def test_every_function_of_the_operation_table_is_broken(self):
        operations = json.loads(self.call(self.program, "--language").stdout)["operations"]
        named = {operation["cuda"] for operation in operations if operation["cuda"]}
        self.assertEqual(set(FUNCTIONS), named | {"fma", "fms", "fnma"})
