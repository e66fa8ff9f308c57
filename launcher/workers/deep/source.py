"""Read the engine's source around a line, to tell which of its other lines led there."""

from __future__ import annotations

import ast
import linecache
from collections.abc import Iterator
from types import FrameType
from typing import TypeGuard


def _holders(frame: FrameType, line: int) -> list[ast.stmt]:
    """The statements that hold a line, outermost first."""
    try:
        tree = ast.parse("".join(linecache.getlines(frame.f_code.co_filename)))
    except (SyntaxError, ValueError):
        return []
    return [node for node in ast.walk(tree) if isinstance(node, ast.stmt) and line in _lines(node)]


def _lines(node: ast.stmt | ast.expr) -> range:
    return range(node.lineno, (node.end_lineno or node.lineno) + 1)


def statement_at(frame: FrameType, line: int) -> ast.stmt | None:
    return next(reversed(_holders(frame, line)), None)


def deciding_lines(frame: FrameType, line: int) -> tuple[set[int], set[str]]:
    """The lines of a function that led to this one: its own statement, and earlier ones that could have
    returned, or that set a variable which it reads. Also the variables that they read."""
    functions = [n for n in _holders(frame, line) if isinstance(n, ast.FunctionDef | ast.AsyncFunctionDef)]
    lines, wanted = {line}, set[str]()
    body = functions[-1].body if functions else []
    # To call a method of what was imported, such as the platform, does not change that.
    imported = {n.asname or n.name for one in body for n in ast.walk(one) if isinstance(n, ast.alias)}
    imported |= {name for name, one in frame.f_globals.items() if not isinstance(one, list | dict | set)}
    imported -= {name.id for one in body for name in ast.walk(one) if _is_set(name)}
    for statement in reversed(list(_leading_to(line, body))):
        nodes = list(ast.walk(statement))
        names = [node for node in nodes if isinstance(node, ast.Name)]
        sets = {name.id for name in names if _is_set(name)} | _filled(nodes) - imported
        if isinstance(statement, ast.Expr):  # a call such as `_lazy_init()` may have left a global unset
            sets |= {name for name in wanted if frame.f_globals.get(name, "") is None}
        is_on_the_way = isinstance(statement, ast.expr) or line in _lines(statement)
        if is_on_the_way or sets & wanted or any(isinstance(n, ast.Return) for n in nodes):
            lines.update(_lines(statement))
            wanted |= {name.id for name in names} - {"self", "cls", "logger"}
    return lines, wanted


def _is_set(node: ast.AST) -> TypeGuard[ast.Name]:
    return isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)


def _leading_to(line: int, block: list[ast.stmt]) -> Iterator[ast.stmt | ast.expr]:
    """The statements up to a line. Of an `if` that holds it, only the test and the branch that was taken."""
    for statement in block:
        if isinstance(statement, ast.If) and line in _lines(statement):
            yield statement.test
            is_else = statement.orelse and line >= statement.orelse[0].lineno
            yield from _leading_to(line, statement.orelse if is_else else statement.body)
        elif statement.lineno <= line:
            yield statement


def _filled(nodes: list[ast.AST]) -> set[str]:
    """The variables that are changed in place, as by `reasons.append(...)` or `reasons[name] = ...`."""
    calls = [n.value.func for n in nodes if isinstance(n, ast.Expr) and isinstance(n.value, ast.Call)]
    stores = [n for n in nodes if isinstance(n, ast.Subscript) and isinstance(n.ctx, ast.Store)]
    holders = [node.value for node in (*calls, *stores) if isinstance(node, ast.Attribute | ast.Subscript)]
    return {holder.id for holder in holders if isinstance(holder, ast.Name)}


def only_raises(frame: FrameType, line: int) -> bool:
    """Such a function stands in for one that is missing, and its caller made the choice."""
    *_, function, statement = None, None, *_holders(frame, line)
    if not (isinstance(function, ast.FunctionDef) and isinstance(statement, ast.Raise)):
        return False
    return len(function.body) == 1 + bool(ast.get_docstring(function))
