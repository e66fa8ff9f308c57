"""The names that a vLLM release registers."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from engine_source.source import definition, in_order, strings, tree


def vllm_names(package: Path) -> dict[str, set[str]]:
    return {
        "tool_parsers": set(_parsers(package, "tool_parsers")),
        "reasoning_parsers": set(_parsers(package, "reasoning", "reasoning_parsers")),
        "quantizations": set(_quantizations(package)),
        "architectures": set(_architectures(package)),
    }


def _keys_or_items(node: ast.AST) -> list[str]:
    parts = node.keys if isinstance(node, ast.Dict) else [node]
    return [name for part in parts if part for name in strings(part)]


def _parsers(package: Path, *folders: str) -> Iterator[str]:
    homes = [home / folder for home in (package, package / "entrypoints" / "openai") for folder in folders]
    for path in (path for home in homes for path in home.rglob("*.py")):
        for node in in_order(tree(path)):
            match node:
                case ast.Assign([ast.Name(name)], table) if name.endswith("_TO_REGISTER"):
                    yield from _keys_or_items(table)
                case ast.Call(ast.Attribute(_, "register_module"), arguments, keywords):
                    for argument in (*arguments, *keywords):
                        yield from strings(argument)


def _quantizations(package: Path) -> list[str]:
    path = package / "model_executor" / "layers" / "quantization" / "__init__.py"
    found = definition(package, path, "QuantizationMethods") or definition(
        package, path, "QUANTIZATION_METHODS"
    )
    return _keys_or_items(found.node) if found else []


def _architectures(package: Path) -> Iterator[str]:
    models = package / "model_executor" / "models"
    for node in tree(next(p for p in (models / "registry.py", models / "__init__.py") if p.is_file())).body:
        match node:
            case ast.Assign([ast.Name(name)], ast.Dict(keys, values)) if re.fullmatch(r"\w+_MODELS", name):
                for key, value in zip(keys, values, strict=True):
                    yield from strings(key) if key and isinstance(value, ast.Tuple) else ()
