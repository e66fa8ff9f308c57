"""Follow the `add_argument` calls that build a parser. Where a value's form is unclear, it is any text."""

import ast
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from engine_source.config_fields import ConfigFields, Keywords
from engine_source.source import functions, in_order, strings, tree

Entry = dict[str, Any]  # the fields of launcher.facts.flags.Flag, but for its span
KINDS = {
    "int": "int",
    "float": "float",
    "_nonneg_finite_float": "float",
    "human_readable_int": "size",
    "json.loads": "json",
    "_json_object": "json",
    "_parse_stage_overrides": "json",
}
HELP = {"name": "help", "kind": "switch", "aliases": ["-h"]}


class Parser:
    def __init__(self, package: Path, pairs_enable_with_disable: bool = False) -> None:
        self.package = package
        self.pairs_enable_with_disable = pairs_enable_with_disable
        self.entries: dict[str, Entry] = {"help": HELP}
        self.variables: dict[str, Any] = {}

    def follow(self, path: Path, bodies: Iterable[ast.AST], receiver: str = "") -> None:
        for node in (node for body in bodies for node in in_order(body)):
            match node:
                case ast.Assign([ast.Name(name)], ast.Call(ast.Name("get_kwargs"), [ast.Name(config)])):
                    self.variables.setdefault(name, ConfigFields(self.package).keywords(path, config))
                case ast.Assign([ast.Name(name)], ast.Subscript() as value):
                    self.variables[name] = self._keywords(value)
                case ast.Assign([ast.Subscript(owner, ast.Constant(str(key)))], value):
                    self._set(self._keywords(owner), key, value)
                case ast.AugAssign(ast.Subscript(owner, ast.Constant("choices"))):
                    self._keywords(owner).pop("choices", None)
                case ast.Delete([ast.Subscript(owner, ast.Constant(str(key)))]):
                    self._keywords(owner).pop(key, None)
                case ast.Call(ast.Attribute(owner, "add_argument")) if receiver in ast.unparse(owner):
                    keywords: Keywords = {}
                    for keyword in node.keywords:
                        self._set(keywords, keyword.arg, keyword.value)
                    self.add([str(a.value) for a in node.args if isinstance(a, ast.Constant)], keywords)
                case ast.For(_, ast.List(rows), body) if "add_argument" in ast.unparse(body[-1]):
                    for row in rows:
                        self.add(strings(row)[:1], {})

    def add(self, options: list[str], keywords: Keywords) -> None:
        options = [option.replace("_", "-") for option in options]
        long = [option for option in options if option.startswith("--")]
        if not long:
            return
        named = f"--{keywords.get('dest')}".replace("_", "-")
        main = named if named in long else long[0]
        action, kind, nargs = (
            keywords.get("action") or "",
            keywords.get("kind", "text"),
            keywords.get("nargs"),
        )
        negations = [f"--no-{option[2:]}" for option in long] if "BooleanOptional" in action else []
        for one, other in (("--enable-", "--disable-"), ("--disable-", "--enable-")):
            if negations and self.pairs_enable_with_disable:
                negations += [other + option.removeprefix(one) for option in long if option.startswith(one)]
        if negations or action in ("store_true", "store_false", "store_const", "count"):
            kind = "switch"
        elif action == "StoreBoolean":
            kind = "boolean"
        elif kind == "text" and keywords.get("mentions_json") and not nargs and not keywords.get("choices"):
            kind = "json_or_text"
        entry = {
            "name": main[2:],
            "kind": kind,
            "aliases": [option for option in options if option != main],
            "negations": negations,
            "count": "append" if action == "append" else nargs if nargs in ("?", "*", None) else "+",
            "choices": sorted({str(choice) for choice in keywords.get("choices") or ()}),
            "keys": keywords.get("keys"),
            "nullable": keywords.get("nullable"),
        }
        self.entries[main[2:]] = {key: value for key, value in entry.items() if value}

    def _keywords(self, node: ast.expr) -> Keywords:
        match node:
            case ast.Name(name):
                return self.variables.get(name, {})
            case ast.Subscript(owner, ast.Constant(str(key))):
                found = self._keywords(owner).get(key)
                return found if isinstance(found, dict) else {}
            case ast.Dict(keys, values):
                keywords: Keywords = {}
                for name_node, value in zip(keys, values, strict=True):
                    self._set(keywords, strings(name_node)[0] if name_node else None, value)
                return keywords
        return {}

    def _set(self, keywords: Keywords, key: str | None, value: ast.expr) -> None:
        text = ast.unparse(value)
        if key is None:
            keywords |= self._keywords(value)
        elif key == "type":
            inner = text.removeprefix("optional_type(").removesuffix(")")
            own_json = inner.endswith((".from_cli", ".from_json"))
            keywords["kind"] = KINDS.get(inner, "json_or_text" if own_json else "text")
            keywords["keys"] = []
            keywords["nullable"] = text.startswith(("optional_type", "nullable"))
            if text.startswith(
                "lambda"
            ):  # It respells the word before argparse compares it with the choices.
                keywords["choices"] = []
        elif key == "help":
            keywords["mentions_json"] = "JSON" in text
        elif key in ("action", "nargs", "dest", "choices"):
            try:
                keywords[key] = ast.literal_eval(value)
            except ValueError:
                keywords[key] = [] if key == "choices" else text


def vllm_flags(package: Path) -> dict[str, Entry]:
    helpers = package / "utils" / "argparse_utils.py"
    parser = Parser(package, helpers.is_file() and b"class EnableDisableAction" in helpers.read_bytes())
    (front,) = [
        path for path in package.glob("entrypoints/*/cli_args.py") if functions(path, "make_arg_parser")
    ]
    fields = parser.variables["frontend_kwargs"] = ConfigFields(package).keywords(front, "FrontendArgs")
    parser.follow(front, functions(front, "_customize_cli_kwargs", "add_cli_args", "make_arg_parser"))
    for name, keywords in fields.items():
        parser.add([f"--{name}"], keywords)
    engine = package / "engine" / "arg_utils.py"
    parser.follow(engine, functions(engine, "add_cli_args"))
    for path in (package / "scripts.py", package / "entrypoints" / "cli" / "serve.py"):
        parser.follow(path, functions(path, "main", "subparser_init"), receiver="serve_parser")
    return parser.entries


def omni_flags(package: Path) -> dict[str, Entry]:
    parser, path = Parser(package), package / "entrypoints" / "cli" / "serve.py"
    parser.follow(path, functions(path, "subparser_init"))
    return parser.entries


def xfuser_flags(package: Path, builder: str) -> dict[str, Entry]:
    parser, path = Parser(package), package / "config" / "args.py"
    builders = functions(path, builder)
    called = {node.id for function in builders for node in in_order(function) if isinstance(node, ast.Name)}
    helpers = [node for node in tree(path).body if isinstance(node, ast.FunctionDef) and node.name in called]
    parser.follow(path, [*builders, *helpers])
    return parser.entries if builders else {}
