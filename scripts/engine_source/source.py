"""Look names up in a release's source, as Python would when running it."""

import ast
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple


@lru_cache(maxsize=256)
def tree(path: Path) -> ast.Module:
    return ast.parse(path.read_bytes())


def in_order(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    for child in ast.iter_child_nodes(node):
        yield from in_order(child)


def strings(node: ast.AST) -> list[str]:
    return [n.value for n in in_order(node) if isinstance(n, ast.Constant) and isinstance(n.value, str)]


def functions(path: Path, *names: str) -> list[ast.FunctionDef]:
    found = in_order(tree(path)) if path.is_file() else iter(())
    return [node for node in found if isinstance(node, ast.FunctionDef) and node.name in names]


class Definition(NamedTuple):
    path: Path
    node: ast.ClassDef | ast.expr


def _run_time_statements(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    for statement in body:
        if isinstance(statement, ast.If) and "TYPE_CHECKING" in ast.unparse(statement.test):
            yield from statement.orelse
        else:
            yield statement


def definition(package: Path, path: Path, name: str) -> Definition | None:
    """The class or value that a module's name stands for, through imports within the package."""
    for statement in reversed(list(_run_time_statements(tree(path).body))):
        match statement:
            case ast.ClassDef() if statement.name == name:
                return Definition(path, statement)
            case ast.Assign([ast.Name(target)], value) | ast.AnnAssign(ast.Name(target), _, value) if (
                target == name and value
            ):
                return Definition(path, value)
            case ast.ImportFrom(module, aliases, level):
                base = path.parents[level - 1] if level else package.parent
                stem = base.joinpath(*(module or "").split("."))
                files = [file for file in (stem / "__init__.py", stem.with_suffix(".py")) if file.is_file()]
                for alias in aliases:
                    if (alias.asname or alias.name) == name and files and files[0] != path:
                        return definition(package, files[0], alias.name)
    return None
