"""Formula expressions, and their text. Equal expressions are one object, so `is` compares them."""

import collections
import math
import weakref
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from .nodes import Unfusable

_PRECEDENCE = {"<": 1, "<=": 1, ">": 1, ">=": 1, "==": 1, "!=": 1, "+": 2, "-": 2, "*": 3, "/": 3, "neg": 4, "**": 5}
_ATOM = 6
_LONGEST_INLINE = 72


@dataclass(frozen=True, eq=False)
class Expression:
    word: str  # an operator, a function, a number, or $ and an input's name
    args: tuple["Expression", ...]
    value: float | None  # of a number

    def argument_of(self, word: str) -> "Expression | None":
        return self.args[0] if self.word == word else None


Operand = Expression | float

_made: "weakref.WeakValueDictionary[tuple[str, tuple[Expression, ...]], Expression]" = weakref.WeakValueDictionary()


def _intern(word: str, args: tuple[Expression, ...] = (), value: float | None = None) -> Expression:
    return _made.setdefault((word, args), Expression(word, args, value))


def variable(name: str) -> Expression:
    return _intern(f"${name}")


def number(value: float) -> Expression:
    if not isinstance(value, int | float) or math.isnan(value):
        raise Unfusable(f"the constant {value!r} is not a number")
    return _intern(repr(float(value)).removesuffix(".0"), value=value)


def dropout(value: Expression, share: float) -> Expression:
    """Unlike any other, since each has its own mask."""
    return Expression("dropout", (value, number(share)), None)


def apply(word: str, *operands: Operand) -> Expression:
    """`word` of the operands, in one spelling, with norms that were written by hand recognised."""
    args = tuple(operand if isinstance(operand, Expression) else number(operand) for operand in operands)
    if word == "*" and args[0] is args[1]:
        return apply("**", args[0], 2)
    if word == "**" and args[1].value in (0.5, -0.5):
        return apply("sqrt" if args[1].value == 0.5 else "rsqrt", args[0])
    if word == "/" and args[0].value == 1 and (radicand := args[1].argument_of("sqrt")):
        return apply("rsqrt", radicand)
    if word in ("*", "/") and args[1].value == 1:
        return args[0]
    return _as_norm(word, args) or _intern(word, args)


def _as_norm(word: str, args: tuple[Expression, ...]) -> Expression | None:
    """A norm has a cheaper derivative than its parts do."""
    if word not in ("*", "/"):
        return None
    for value, factor in (args, args[::-1]) if word == "*" else (args,):
        radicand = factor.argument_of("rsqrt" if word == "*" else "sqrt")
        if radicand is None or radicand.word != "+":
            continue
        for variance, eps in (radicand.args, radicand.args[::-1]):
            if eps.value is not None and eps.value >= 0 and variance is apply("mean", apply("**", value, 2)):
                centred = value.word == "-" and value.args[1] is apply("mean", value.args[0])
                return apply("layer_norm", value.args[0], eps) if centred else apply("rms_norm", value, eps)
    return None


def count_uses(roots: Iterable[Expression]) -> collections.Counter[Expression]:
    uses: collections.Counter[Expression] = collections.Counter()
    waiting = list(roots)
    while waiting:
        expression = waiting.pop()
        uses[expression] += 1
        if uses[expression] == 1:
            waiting += expression.args
    return uses


def formula_lines(outputs: Mapping[str, Expression]) -> list[str]:
    """Assignments to the outputs, with a temporary for whatever is used twice or is long."""
    uses = count_uses(outputs.values())
    output_names = {expression: name for name, expression in outputs.items()}
    assigned: dict[Expression, str] = {}
    lines: list[str] = []

    def spell(expression: Expression, at_least: int = 0) -> str:
        """Its text, bracketed unless it binds at least so tightly."""
        if expression in assigned:
            return assigned[expression]
        word, args = expression.word, expression.args
        binds = _PRECEDENCE.get(word, _ATOM)
        if not args:
            return f"({word})" if word.startswith("-") and at_least else word.removeprefix("$")
        if word == "neg":
            text = f"-{spell(args[0], _ATOM)}"
        elif binds == _ATOM:
            text = f"{word}({', '.join(spell(arg) for arg in args)})"
        else:
            chains = word in ("+", "-", "*", "/")
            text = f"{spell(args[0], binds + (not chains))} {word} {spell(args[1], binds + 1)}"
        if expression in output_names or uses[expression] > 1 or len(text) > _LONGEST_INLINE:
            assigned[expression] = output_names.get(expression, f"t{len(lines)}")
            lines.append(f"{assigned[expression]} = {text}")
            return assigned[expression]
        return text if binds >= at_least else f"({text})"

    for name, expression in outputs.items():
        if (text := spell(expression)) != name:
            lines.append(f"{name} = {text}")
    return lines
