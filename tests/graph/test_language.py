"""Each operation, reducer and dtype in the program's tables, on the reference, in a kernel and in PyTorch.

A new row of a table is tested with no change here. The three share a row's expansion, so each expression is also run as
Python, where a name means PyTorch's function of that name unless `meanings` says otherwise.
"""

import json
import math
import subprocess

import support
from kernel.harness import ValueCase, one_test_each, values_of
from kernel.tensors import e2m1_values, noise
from python.exported import OpCase, torch

TABLES = json.loads(subprocess.run([support.PROGRAM, "--language"], capture_output=True, check=True).stdout)
COLUMNS, GROUP = 24, 6
# A quarter of the lanes have no column, and a group is no power of two.
VARIANT = "resident threads=32 rows=1 vector=1"
OUTPUTS_IN_A_SPEC = 16


def spellings(operation):
    name, arguments = operation["name"], ", ".join("abc"[: operation["arity"]])
    if operation["syntax"] != "call":
        by_syntax = {"none": [], "infix": [f"a {name} b"], "prefix": [f"{name}a"], "power": ["a ** 3", "a ** 0"]}
        return by_syntax[operation["syntax"]]
    if name == "dropout":  # its mask is not PyTorch's, and it has tests of its own
        return []
    if operation["reach"] == "norm":
        arguments = arguments.replace("b", "0.25")
    calls = [f"{name}({arguments})"]
    if operation["takes_width"]:
        calls.append(f"{name}({arguments}, width={GROUP})")
    if operation["reach"] == "reduce":
        calls.append(f"a / {name}({calls[-1]})")
    return calls


EXPRESSIONS = [text for operation in TABLES["operations"] for text in spellings(operation)]
BATCHES = range(math.ceil(len(EXPRESSIONS) / OUTPUTS_IN_A_SPEC))


def rows(seed):
    """Mixed, positive and negative; then with many ties; then with a NaN, with each infinity, and all -inf."""
    mixed = noise(COLUMNS, seed)
    sizes = [abs(value) + 0.125 for value in mixed]
    finite = [mixed, sizes, [-size for size in sizes], [round(value) + 0.5 for value in mixed]]
    return finite + [[*mixed[1:], last] for last in (math.nan, math.inf, -math.inf)] + [[-math.inf] * COLUMNS]


def spec_of(outputs, dtypes):
    """`outputs` has an expression and a dtype for each; `dtypes` has one for each input."""
    return {
        "name": "tables",
        "shape": [len(rows(0)), COLUMNS],
        "dtype": "fp32",
        "inputs": {name: {"dtype": dtype} for name, dtype in dtypes.items()},
        "formula": [f"y{number} = {text}" for number, (text, _) in enumerate(outputs)],
        "outputs": {f"y{number}": {"dtype": dtype} for number, (_, dtype) in enumerate(outputs)},
    }


def operations_case(batch):
    outputs = [(text, "fp32") for text in [*EXPRESSIONS[batch :: len(BATCHES)], "a + b + c"]]
    return spec_of(outputs, dict.fromkeys("abc", "fp32")), {name: rows(name) for name in "abc"}


DTYPES_IN_A_SPEC = 8
DTYPE_BATCHES = range(math.ceil(len(TABLES["dtypes"]) / DTYPES_IN_A_SPEC))


def dtypes_case(batch):
    """Each is loaded, rounded to and stored. The products pass the range of the 8-bit ones."""
    dtypes = TABLES["dtypes"][batch :: len(DTYPE_BATCHES)]
    names, stored = [row["name"] for row in dtypes], [row["name"] for row in dtypes if not row["is_input_only"]]
    outputs = [pair for name in stored for pair in [(f"{name}(a * 300) + {name}", "fp32"), ("a * 300", name)]]
    outputs += [(f"a + {name}", "fp32") for name in names if name not in stored]
    whole_numbers = [[2 ** ((row + column) % 3) for column in range(COLUMNS)] for row in range(len(rows(0)))]
    inputs = {"a": rows("a")} | dict.fromkeys(names, whole_numbers)
    return spec_of(outputs, {"a": "fp32"} | {name: name for name in names}), inputs


CASES = {f"operations_{batch}": operations_case(batch) for batch in BATCHES}
CASES |= {f"dtypes_{batch}": dtypes_case(batch) for batch in DTYPE_BATCHES}


def meanings():
    """The functions of a formula that are not PyTorch's of the same name."""
    functional = torch.nn.functional

    def reduction(function):
        return lambda value, width=None: function(value.unflatten(-1, (-1, width or value.size(-1))), -1)

    def in_groups(function):
        return lambda value, *rest, width=COLUMNS: function(value.unflatten(-1, (-1, width)), *rest).flatten(-2)

    def by_arity(of_one, of_two):
        return lambda *values, **width: of_one(*values, **width) if len(values) == 1 else of_two(*values)

    def rotate_half(value, width=COLUMNS):
        first, second = value.unflatten(-1, (-1, width)).chunk(2, -1)
        return torch.cat([-second, first], -1).flatten(-2)

    return {
        "gelu_tanh": lambda value: functional.gelu(value, approximate="tanh"),
        "where": lambda condition, a, b: torch.where(condition != 0, a, b),
        "sum": reduction(torch.sum),
        "mean": reduction(torch.mean),
        "amax": reduction(lambda groups, axis: groups.abs().amax(axis)),
        "min": by_arity(reduction(torch.amin), torch.minimum),
        "max": by_arity(reduction(torch.amax), torch.maximum),
        "logsumexp": reduction(torch.logsumexp),
        "softmax": in_groups(lambda groups: groups.softmax(-1)),
        "log_softmax": in_groups(lambda groups: groups.log_softmax(-1)),
        "layer_norm": in_groups(lambda groups, eps: functional.layer_norm(groups, groups.shape[-1:], eps=eps)),
        "rms_norm": in_groups(lambda groups, eps: functional.rms_norm(groups, groups.shape[-1:], eps=eps)),
        "rotate_half": rotate_half,
        "rotate_pairs": lambda value: rotate_half(value, width=2),
    }


class AgainstTheReference(ValueCase):
    def run_spec(self, spec, inputs, *arguments):
        text = json.dumps(inputs).replace("NaN", '"nan"').replace("-Infinity", '"-inf"').replace("Infinity", '"inf"')
        outputs = self.outputs(spec, text, *arguments)
        return [values_of(outputs[name], math.prod(spec["shape"])) for name in spec["outputs"]]

    def assert_as_the_reference(self, spec, inputs, got):
        wanted = self.run_spec(spec, inputs, "--device", "reference")
        for line, values, wanted_values in zip(spec["formula"], got, wanted, strict=True):
            with self.subTest(line):
                self.assert_close(values, wanted_values, line, rtol=1e-5, atol=2e-6)


@support.on_each_device
class InAKernel(AgainstTheReference):
    @one_test_each(CASES)
    def test(self, case):
        self.assert_as_the_reference(*CASES[case], self.run_spec(*CASES[case], "--variant", VARIANT))


class InPyTorch(AgainstTheReference, OpCase):
    @one_test_each(CASES)
    def test(self, case):
        from fntune.runtime._packing import pack_e2m1

        def tensor_of(values, word):
            (row,) = (row for row in TABLES["dtypes"] if row["name"] == word)
            tensor = torch.tensor(values, dtype=torch.float32)
            return pack_e2m1(tensor) if word == "fp4_e2m1" else tensor.to(getattr(torch, row["torch"]))

        def flat(tensor):
            values = tensor.double().flatten().tolist()
            is_packed = tensor.dtype == torch.uint8 and 2 * tensor.size(-1) == COLUMNS
            return e2m1_values(map(int, values)) if is_packed else values

        spec, inputs = CASES[case]
        tensors = {name: tensor_of(inputs[name], spec["inputs"][name]["dtype"]) for name in inputs}
        self.assert_as_the_reference(spec, inputs, [flat(y) for y in self.op(spec)(**tensors)])

    @one_test_each(BATCHES)
    def test_names_mean_what_they_do_there(self, batch):
        spec, inputs = operations_case(batch)
        tensors = {name: torch.tensor(values).double() for name, values in inputs.items()}
        names = vars(torch.nn.functional) | vars(torch) | meanings() | tensors
        values = [eval(line.partition(" = ")[2], names) for line in spec["formula"]]
        self.assert_as_the_reference(spec, inputs, [value.double().flatten().tolist() for value in values])
