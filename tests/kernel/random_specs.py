"""Seeded random specs, by formula and by flags. A seed always gives the same spec."""

import random
import string

from kernel.harness import SCHEDULES
from kernel.tensors import CODE_DTYPES, REAL_DTYPES

# Each step takes the last value `a` to another of about the same size, so that error bounds stay narrow.
# `b` and `c` are operands or earlier values, and `dim` is a leading dimension. `w` and `v` are any two group widths,
# `wider` is a multiple of `w`, and `e` is even.
STEPS = [
    "{a} + {b}",
    "{a} - {b} * {c}",
    "-{a} * {b}",
    "{a} / (abs({b}) + 1)",
    "{b} / (2 + {a} ** 2)",
    "{a} ** 3 / 8 + {b}",
    "(abs({a}) + 0.5) ** 0.75 * {b}",
    "{a} * ({b} * {b} + 1) ** -2",
    "{a} + ({a} < {b}) - ({b} >= {c})",
    "where({a} <= {b}, {a}, {c} + 1)",
    "{a} * (({b} > 0) + 0.5)",
    "{a} + (floor({b}) == trunc({b})) + (ceil({c}) != 1)",
    "sqrt({a} * {a} + 1) * {b}",
    "{a} * rsqrt(abs({b}) + 0.5)",
    "exp(clamp({a}, -3, 1)) * {b}",
    "exp2(min({a}, 2)) + {b}",
    "log(abs({a}) + 2) * {b}",
    "log2({b} ** 2 + 2) * {a}",
    "tanh({a}) + {b}",
    "sigmoid({a}) * {b}",
    "silu({a}) + {b}",
    "gelu({a}) + {b}",
    "gelu_tanh({b}) + {a}",
    "relu({a}) + max({b}, {c})",
    "fp16({a}) + bf16({b})",
    "{a} + int8({b} * 20) / 16",
    "fp8_e4m3({b}) + {a} * fp8_e5m2({c})",
    "{a} + sum(abs({b})) / D",
    "{a} - mean({a} * {b})",
    "{a} / (amax({a}) + 1) * 4",
    "layer_norm({a}, 1e-5) + {b}",
    "rms_norm({a}, 1e-6) * {b}",
    "{a} + sum({a} * {b}, {w}) / {w}",
    "{a} * rsqrt(mean({a} ** 2, {w}) + 0.25)",
    "{a} / max(amax({a}, {w}), 0.5)",
    "{a} + mean(amax({a}, {w}) * x, {v}) * mean(abs({a}), {v})",
    "{a} + amax(mean({a}, {w}), {wider}) * {b} + mean(amax({a}, {w}))",
    "{a} * {b} + rotate_pairs({a}) * {c}",
    "{a} * {b} + rotate_half({a}) * {c}",
    "{a} + rotate_half({a} * {b}, {e})",
    "{a} + index({dim}) / {dim} + {b}",
    "where(index(D) < D / 3, {a}, {b} + 1)",
    "sin({a}) * {b} + cos({a} * 2) * {c}",
    "log1p(abs({a})) * {b} + expm1(min({c}, 1))",
    "softplus({a}) + round({b}) * sign({c})",
    "{a} * detach({a} + {b}) / 4",
    "softmax(tanh({a})) * D * {b} + softmax({a}, width={w})",
    "log_softmax({a}) + logsumexp({a} * {b}) + logsumexp({a}, {w})",
    "{a} + softmax(where(index(D) < D / 3, -inf, {a}))",
    "dropout({a}, 0.25) + rotate_half(dropout({a} * {b}, 0.5), {e})",
    "rms_norm({a}, 1e-2, width={w}) + layer_norm({a} + x, 0.1, width={v})",
]
SIDE_STEPS = ["amax({a}, {w})", "sum(abs({a}), {w}) + 1", "mean({a} * {a})", "amax({a}) + 1", "{a} + {b}"]
STEPS_IN_A_FORMULA = 4

# Nested groups that do not line up with lanes cost the product of their widths.
WIDEST_GROUP = 48


class Draft:
    """What both kinds of spec draw: sizes, layouts, strides and a place in the search space."""

    def __init__(self, seed, multiples):
        self.random = random.Random(seed)
        self.schedule = SCHEDULES[seed % len(SCHEDULES)]
        self.unit = self.random.choice([1, 1, 2, 4, 8, 8])  # divides every width
        self.columns = self.unit * self.random.choice(multiples)
        self.leading = self.random.choice(["M", "BT", "BT", "BT", "BTH", ""])
        self.sizes = {dim: self.random.randint(2, 4) for dim in self.leading} | {"D": self.columns}
        self.full = self.bracketed(self.sizes)
        self.spec = {"shape": self.full, "sizes": self.sizes, "dtype": self.random.choice(REAL_DTYPES)}

    @staticmethod
    def bracketed(entries):
        return f"[{','.join(entries)}]"

    def chance(self, probability):
        return self.random.random() < probability

    def width(self, units=1):
        step = self.unit * units
        widths = range(step, WIDEST_GROUP + 1, step)
        return self.random.choice([width for width in widths if self.columns % width == 0])

    def layout(self):
        if self.chance(0.15):
            return self.random.choice(["[]", "[1]"])
        leading = [dim if self.chance(0.5) else "1" for dim in self.leading]
        if self.chance(0.5):
            leading = [dim for dim in leading if dim != "1"]
        last = self.random.choice(["D", "D", "D", "1", f"D/{self.width()}", f"D%{self.width()}"])
        return self.bracketed([*leading, last])

    def operand(self, layout, dtypes=REAL_DTYPES):
        if layout == "[]":
            return layout
        operand = {"shape": layout, "dtype": self.random.choice(dtypes) if self.chance(0.4) else self.spec["dtype"]}
        return operand | (self.strides() if layout == self.full else {})

    def strides(self):
        """Now and then, those of a full operand with gaps between its rows or its columns."""
        if self.chance(0.75):
            return {}
        strides = [self.random.choice([1, 1, 1, 2])]
        for size in list(self.sizes.values())[:0:-1]:
            strides.insert(0, strides[0] * size + self.random.choice([0, 1, 8]))
        return {"strides": strides}

    def output(self, dtypes):
        return {"dtype": self.random.choice(dtypes)} | self.strides()

    def finish(self, backward, in_place):
        """Pins a variant that can run the spec, most often one that the cost model would not have put first."""
        schedule = self.schedule
        if (backward and schedule == "resident") or (in_place and schedule == "streaming"):
            schedule = "persistent"
        threads = [count for count in [1, 2, 4, 8, 16, 32, 64, 96, 128] if 1 / 2 <= self.columns / count <= 16]
        vector = self.random.choice([self.unit, self.unit, max(self.unit // 2, 1)])
        space = {"schedule": schedule, "vector": vector}
        if schedule == "streaming":
            space["threads"] = self.random.choice([32, 64, 96])
        else:
            space |= {"threads": self.random.choice(threads), "loads": self.random.choice(["late", "early"])}
        if schedule == "persistent" and vector >= 4:
            space["stages"] = self.random.choice([0, 1, 2])
        may_go_in_bulk = space.get("stages") or (schedule == "streaming" and not backward)
        if may_go_in_bulk and self.columns % 16 == 0 and self.chance(0.7):
            space["copy"] = "bulk"
        elif schedule != "streaming" and space.get("stages", 0) <= 1 and vector >= 4 and self.chance(0.5):
            space["copy"] = "realign"
        if not in_place and 32 <= space["threads"] < self.columns // vector and self.chance(0.6):
            space["cluster"] = 2
        return self.spec | {"space": space}


class FormulaDraft(Draft):
    def __init__(self, seed):
        super().__init__(seed, multiples=[2, 6, 12, 14, 16, 18, 30, 32, 42, 48, 70, 96])
        self.inputs = {"x": self.operand(self.full)}
        self.values = ["x"]
        self.lines = []

    def other_value(self):
        if self.chance(0.25):
            return self.random.choice(self.values[:-1] or self.values)
        name = f"p{len(self.inputs)}"
        layout = self.full if self.chance(0.2) else self.layout()
        self.inputs[name] = self.operand(layout, REAL_DTYPES * 2 + CODE_DTYPES + ["int32"])
        dtype = "fp32" if layout == "[]" else self.inputs[name]["dtype"]
        return {"int8": f"({name} / 32)", "int32": f"({name} / 1024)"}.get(dtype, name)

    def assign(self, name, step):
        width = self.width()
        draws = {
            "a": lambda: self.values[-1],
            "b": self.other_value,
            "c": self.other_value,
            "w": lambda: width,
            "wider": lambda: self.width(units=width // self.unit),
            "v": self.width,
            "e": lambda: self.width(units=2),
            "dim": lambda: self.random.choice(self.leading or "D"),
        }
        fields = sorted({field for _, field, _, _ in string.Formatter().parse(step) if field})
        self.lines.append(f"{name} = {step.format(**{field: draws[field]() for field in fields})}")


def random_formula(seed, backward=False):
    """Any run of len(STEPS) / 2 seeds uses every step."""
    draft = FormulaDraft(seed)
    steps = [STEPS[(seed + turn * len(STEPS) // 2) % len(STEPS)] for turn in range(2)]
    steps += draft.random.sample(STEPS, STEPS_IN_A_FORMULA - len(steps))
    draft.random.shuffle(steps)
    outputs = {}
    for number, step in enumerate(steps):
        name = "y" if number == len(steps) - 1 else f"t{number}"
        draft.assign(name, step)
        draft.values.append(name)
        if draft.chance(0.3):
            draft.assign(f"side{number}", draft.random.choice(SIDE_STEPS))
            outputs[f"side{number}"] = {"dtype": draft.random.choice(REAL_DTYPES)}
    in_place = not backward and draft.chance(0.3)
    if in_place:
        outputs["y"] = {"dtype": draft.inputs["x"]["dtype"]}
        draft.spec["in_place"] = {"y": "x"}
    else:
        outputs["y"] = draft.output(REAL_DTYPES if backward else REAL_DTYPES * 2 + CODE_DTYPES)
    draft.spec |= {"inputs": draft.inputs, "formula": draft.lines, "outputs": outputs, "backward": backward}
    return draft.finish(backward, in_place)


def add_quant(draft):
    per = draft.random.choice(["token", "tensor", draft.width()])
    quant = {"dtype": draft.random.choice(CODE_DTYPES), "per": per, "scale_dtype": draft.random.choice(REAL_DTYPES)}
    quant |= {"sum": draft.chance(0.4), "smooth": draft.chance(0.4) and draft.operand(draft.layout())}
    if isinstance(per, int) and len(draft.leading) == 1 and draft.chance(0.5):
        quant["scale_strides"] = [1, 4]
    draft.spec["quant"] = quant


def random_flags(seed, backward=False):
    draft = Draft(seed, multiples=[3, 5, 7, 12, 16, 21, 33, 40, 64, 97])
    spec = draft.spec
    spec |= {"norm": draft.random.choice(["layer", "layer", "rms", "rms", "none"]), "backward": backward}
    spec["x"] = draft.operand(draft.full)
    if draft.chance(0.2):
        spec["x"]["dtype"] = draft.random.choice(["int32", "int8"])
        spec["x_scale"] = draft.operand(draft.layout())
        spec["weight"] = draft.operand("[D]")
    if draft.chance(0.6):
        spec["residual"] = draft.operand(draft.full)
    for name in ["gate", "weight", "bias", "scale", "shift"]:
        if draft.chance(0.45):
            spec[name] = draft.operand(draft.layout() if draft.chance(0.7) else "[D]")
    if "weight" in spec and draft.chance(0.3):
        spec["weight_offset"] = 1
    if spec["norm"] != "none":
        spec |= {"eps": draft.random.choice([None, 1e-3, "[]"]), "stats": draft.chance(0.3)}
    spec["round"] = draft.random.choice([None, [], ["updated", "normalized"], ["normalized"], ["y"], "all", "all"])
    in_place = {}
    if not backward and "residual" in spec and spec["norm"] != "none" and draft.chance(0.4):
        in_place["updated"] = "residual"
    elif draft.chance(0.3):
        spec["updated"] = draft.chance(0.6) and draft.output(REAL_DTYPES)
    if not backward and draft.chance(0.5):
        add_quant(draft)
    elif not backward and spec["x"]["dtype"] == spec["dtype"] and draft.chance(0.5):
        in_place["y"] = "x"
    else:
        spec["y"] = draft.output(REAL_DTYPES)
    spec["in_place"] = in_place or None
    return draft.finish(backward, in_place)
