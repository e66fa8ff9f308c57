"""Arithmetic and tests, where everything in them is known. None means that it is not."""

import ast
import operator
import re
from collections.abc import Callable
from fnmatch import fnmatchcase

from launcher.pasted.shell.state import GAP

MAX_EXPRESSION = 200
LARGEST = 2**63
OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: lambda a, b: abs(a) // abs(b) * (1 if a * b > 0 else -1),  # The shell rounds toward zero.
    ast.Mod: lambda a, b: abs(a) % abs(b) * (1 if a > 0 else -1),
    ast.Pow: lambda a, b: a**b if 0 <= b < 64 else LARGEST,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}
COMPARISONS = {"-eq": "==", "-ne": "!=", "-lt": "<", "-le": "<=", "-gt": ">", "-ge": ">="}


def whole_number(text: str) -> int | None:
    return int(text) if re.fullmatch(r"\s*-?(0|[1-9]\d{0,17})\s*", text, re.ASCII) else None


def arithmetic(expression: str, variable: Callable[[str], str]) -> int | None:
    def value(node: ast.expr) -> int:
        match node:
            case ast.Constant(int(number)):
                result: int | None = number
            case ast.Name(name):
                result = whole_number(variable(name))
            case ast.UnaryOp(ast.USub(), operand):
                result = -value(operand)
            case ast.BinOp(left, sign, right):
                result = OPERATORS[type(sign)](value(left), value(right))
            case ast.Compare(left, [comparison], [right]):
                result = OPERATORS[type(comparison)](value(left), value(right))
            case _:
                result = None
        if result is None or abs(result) >= LARGEST:
            raise ValueError(expression)
        return int(result)

    # Python reads `--i` as a double negation, and warns about a digit that touches a letter.
    if len(expression) > MAX_EXPRESSION or re.search(r"--|\b\d+[^\W\d]|[^\w\s+*/%()<>=!-]", expression):
        return None
    try:
        return value(ast.parse(" ".join(expression.split()), mode="eval").body)
    except (SyntaxError, ValueError, KeyError, ZeroDivisionError):
        return None


def holds(words: list[str]) -> bool | None:
    """The outcome of `[ ... ]` or `[[ ... ]]`, from the words between the brackets."""
    for joints, deciding in ((("||", "-o"), True), (("&&", "-a"), False)):
        if cut := next((i for i, word in enumerate(words) if word in joints), 0):
            sides = holds(words[:cut]), holds(words[cut + 1 :])
            return deciding if deciding in sides else None if None in sides else not deciding
    if any(GAP in word for word in words):
        return None
    match words:
        case ["!", _, *_]:
            outcome = holds(words[1:])
            return None if outcome is None else not outcome
        case [text] | ["-n", text]:
            return bool(text)
        case ["-z", text]:
            return not text
        case [left, "=" | "==" | "!=" as sign, right]:
            return fnmatchcase(left, right) == (sign != "!=")
        case [left, sign, right] if sign in COMPARISONS:
            number = arithmetic(f"({left}) {COMPARISONS[sign]} ({right})", lambda _: GAP)
            return None if number is None else bool(number)
    return None
