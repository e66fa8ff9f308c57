"""The architectures whose class lacks a feature.

It follows each registered class through its bases. Where a base cannot be followed, nothing is said to be
lacking.
"""

import ast
import re
from collections import defaultdict
from functools import cache
from pathlib import Path

from packaging.version import Version

from launcher.core.releases import within

MODELS = "vllm.model_executor.models"
ENTRY = re.compile(r'"(\w+)":\s*\(\s*(?:#.*\s*)?"([\w.]+)",\s*"(\w+)",?\s*\)')
PLAIN_BASES = ("nn.Module", "torch.nn.Module", "Protocol", "Generic", "ABC")
# What shows a feature, in the source of a class or of one of its bases.
SIGNS = {
    "pp": r"SupportsPP|supports_pp",
    "lora": r"SupportsLoRA|supports_lora",
    "eplb": r"MixtureOfExperts|num_moe_layers|set_eplb_state|SupportsMultiModal",
}
# Before these, support was a list in the config, or the feature did not exist.
KNOWN_IN = {"pp": "vllm>=0.6.3", "lora": "vllm>=0.5.1", "eplb": "vllm>=0.9.2"}


@cache
def definitions(path: Path, root: Path) -> dict[str, list[ast.ClassDef | tuple[str, str]]]:
    """Each name of a module: its classes, and the modules and names that it stands for."""
    package = path.relative_to(root.parent).parts[:-1]
    found: dict[str, list[ast.ClassDef | tuple[str, str]]] = defaultdict(list)
    pending: list[ast.AST] = [ast.parse(path.read_bytes())]
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Module | ast.If | ast.Try | ast.ExceptHandler):
            pending += ast.iter_child_nodes(node)
        elif isinstance(node, ast.ClassDef):
            found[node.name].append(node)
        elif isinstance(node, ast.Assign):  # such as the real base, beside a stand-in for type checkers
            module = ".".join(package if path.stem == "__init__" else (*package, path.stem))
            found[ast.unparse(node.targets[0])].append((module, ast.unparse(node.value)))
        elif isinstance(node, ast.ImportFrom):
            parents = package[: len(package) - node.level + 1] if node.level else ()
            for alias in node.names:
                origin = ".".join([*parents, *filter(None, [node.module])])
                found[alias.asname or alias.name].append((origin, alias.name))
    return found


@cache
def lineage(root: Path, module: str, name: str) -> str | None:
    """The source of a class and its bases, or None where one of them cannot be found."""
    if name in PLAIN_BASES:
        return ""
    stem = root.parent.joinpath(*module.split("."))
    path = next((p for p in (stem.with_suffix(".py"), stem / "__init__.py") if p.is_file()), None)
    parts = []
    for meaning in definitions(path, root).get(name, []) if path else []:
        if isinstance(meaning, tuple):
            parts.append(None if meaning == (module, name) else lineage(root, *meaning))
            continue
        parts.append(ast.unparse(meaning))
        for base in (ast.unparse(base).partition("[")[0] for base in meaning.bases):
            parts.append(None if base == name else lineage(root, module, base))
    return "\n".join(map(str, parts)) if parts and None not in parts else None


def lacking(root: Path) -> set[tuple[str, str]]:
    folder = root / "model_executor" / "models"
    registry = folder / ("registry.py" if (folder / "registry.py").is_file() else "__init__.py")
    found = set()
    for architecture, module, name in ENTRY.findall(registry.read_text(encoding="utf-8")):
        source = lineage(root, module if module.startswith("vllm.") else f"{MODELS}.{module}", name)
        # A class that builds another in __new__ says nothing about that one.
        if source and "def __new__" not in source:
            found |= {(feature, architecture) for feature in SIGNS if not re.search(SIGNS[feature], source)}
    lineage.cache_clear()
    definitions.cache_clear()
    return found


def lacking_by_catalogue(root: Path, release: Version) -> dict[str, set[str]]:
    found = lacking(root)
    return {
        f"without_{feature}": {
            name for lacked, name in found if lacked == feature and within(versions, release)
        }
        for feature, versions in KNOWN_IN.items()
    }
