"""vLLM derives most flags from the type hints of its config classes. This derives the same keywords."""

import ast
import re
from pathlib import Path
from typing import Any

from engine_source.source import Definition, definition, functions, strings

Keywords = dict[str, Any]
# Each alternative of a hint by its name ("int", "list", "Literal", "dataclass" ...), with what it holds.
Hints = dict[str, Any]
SYNONYMS = {"List": "list", "Dict": "dict", "Tuple": "tuple", "Set": "set"}


class ConfigFields:
    def __init__(self, package: Path) -> None:
        self.package = package
        arg_utils = package / "engine" / "arg_utils.py"
        deriving = functions(arg_utils, "get_kwargs", "_compute_kwargs")
        self.deriving = "\n".join(map(ast.unparse, deriving))
        self.sized = {name for function in deriving for name in strings(function) if name}
        self.takes_pairs = "nullable_kvs" in arg_utils.read_text(encoding="utf-8")

    def keywords(self, path: Path, class_name: str) -> dict[str, Keywords]:
        found = definition(self.package, path, class_name)
        if not found or not isinstance(found.node, ast.ClassDef):
            return {}
        fields: dict[str, Keywords] = {}
        for base in found.node.bases:
            fields |= self.keywords(found.path, ast.unparse(base))
        for statement in found.node.body:
            if isinstance(statement, ast.AnnAssign):
                name = ast.unparse(statement.target)
                fields[name] = self._keywords(name, self._hints(found.path, statement.annotation))
        return fields

    def _keywords(self, name: str, hints: Hints) -> Keywords:
        optional = {"nullable": True} if "None" in hints else {}
        collection = next((hints[kind] for kind in ("tuple", "list", "set") if kind in hints), None)
        if "dataclass" in hints:
            own_syntax = "from_cli" in self.deriving and "def from_cli" in ast.unparse(
                hints["dataclass"].node
            )
            keys = self._closed_keys(hints["dataclass"].node)
            return optional | {"kind": "json_or_text" if own_syntax else "json", "keys": keys}
        if hints.keys() == {"bool", "str", "None"} and "'nargs'] = '?'" in self.deriving:
            return {"nargs": "?"}
        if "bool" in hints:
            return {"action": "BooleanOptionalAction" if "BooleanOptional" in self.deriving else "store_true"}
        if "Literal" in hints:
            kind = "int" if isinstance(hints["Literal"][0], int) else "text"
            return optional | {"kind": kind, "choices": [] if "str" in hints else hints["Literal"]}
        if collection is not None:
            item = self._keywords("", collection) if len(collection) == 1 else {}
            return optional | item | {"nargs": "+", "action": None}
        if "int" in hints and name in self.sized:
            takes_auto = name == "max_model_len" and "_or_auto" in self.deriving
            return optional | {"kind": "length" if takes_auto else "size"}
        if "dict" in hints and not hints.keys() & {"int", "float"}:
            only_json = not hints.keys() - {"dict", "None"} and not self.takes_pairs
            return optional | {"kind": "json" if only_json else "json_or_text"}
        return optional | {"kind": next((kind for kind in ("int", "float") if kind in hints), "text")}

    def _closed_keys(self, config: ast.ClassDef) -> list[str]:
        """The keys of a config class that refuses all others."""
        decorators = " ".join(map(ast.unparse, config.decorator_list))
        if "extra=" not in decorators and decorators.startswith("config"):
            decorators = "".join(map(ast.unparse, functions(self.package / "config" / "utils.py", "config")))
        rewrites_input = re.search(r"model_validator\(mode='(before|wrap)|alias=", ast.unparse(config))
        if "extra='forbid'" not in decorators or config.bases or rewrites_input:
            return []
        return sorted(ast.unparse(field.target) for field in config.body if isinstance(field, ast.AnnAssign))

    def _hints(self, path: Path, node: ast.expr) -> Hints:
        match node:
            case ast.BinOp(left, _, right):
                return self._union(path, [left, right])
            case ast.Constant(None):
                return {"None": None}
            case ast.Subscript(generic, inside):
                items = inside.elts if isinstance(inside, ast.Tuple) else [inside]
                match SYNONYMS.get(name := ast.unparse(generic).rpartition(".")[2], name):
                    case "Optional":
                        return self._union(path, items) | {"None": None}
                    case "Union":
                        return self._union(path, items)
                    case "Annotated" | "SkipValidation" | "InitVar":
                        return self._hints(path, items[0])
                    case "Literal":
                        return self._literal(path, items)
                    case kind:
                        return {kind: self._hints(path, items[0])}
            case ast.Name(name):
                return self._named(name, definition(self.package, path, name))
        return {"other": None}

    def _named(self, name: str, found: Definition | None) -> Hints:
        if found is None:
            return {SYNONYMS.get(name, name): {}}
        if not isinstance(found.node, ast.ClassDef):
            return self._hints(found.path, found.node)
        if any(
            "dataclass" in (text := ast.unparse(d)) or "config" in text for d in found.node.decorator_list
        ):
            return {"dataclass": found}
        return {"dict" if any(ast.unparse(b).startswith("dict") for b in found.node.bases) else "other": None}

    def _literal(self, path: Path, items: list[ast.expr]) -> Hints:
        values: list[Any] = []
        for item in items:
            nested = (
                [item.value] if isinstance(item, ast.Constant) else self._hints(path, item).get("Literal")
            )
            if not nested:
                return {"str": None}
            values += nested
        return {"Literal": values}

    def _union(self, path: Path, nodes: list[ast.expr]) -> Hints:
        union: Hints = {}
        for node in nodes:
            hints = self._hints(path, node)
            if "Literal" in hints:
                hints["Literal"] = union.get("Literal", []) + hints["Literal"]
            union |= hints
        return union
