"""What a model's name says of it, where its files cannot."""

import re
from pathlib import PurePath

from launcher.core.recipe import recipe_for
from launcher.core.tables import table

GENERATION = r"(?:[._-]?[a-z]?(\d(?:[._]?\d)?)(?![a-z\d]|\.\d))?"
SIZE = re.compile(r"(?<![a-z\d.])\d+(?:\.\d+)?[bm](?![a-z])")
LONGEST_NAME = 255


def name_of(path: str) -> str:
    """In lower case. A snapshot in Hugging Face's cache has its repository's name."""
    cached = re.search(r"models--[^/]+--([^/]+)/snapshots/", path)
    return (cached[1] if cached else PurePath(path).name).lower()[:LONGEST_NAME]


def is_other_pipeline(path: str) -> bool:
    """Whether it is the name of a released pipeline that has no recipe."""
    name = name_of(path)
    sized = any(re.fullmatch(entry["names"], name) for entry in table("pipelines"))
    return sized or recipe_for("other").checkpoint_named(name) is not None


def plainly_differs(path: str, like: str) -> bool:
    """Whether the name gives a line of models, a generation or a size that the other's does not."""
    name, other = name_of(path), name_of(like)
    known = _lineages(other)
    return not set(SIZE.findall(name)) <= set(SIZE.findall(other)) or any(
        line not in known or generation not in ("", known[line] or "1")
        for line, generation in _lineages(name).items()
    )


def _lineages(name: str) -> dict[str, str]:
    """Each line that the name mentions, with the digits of its generation."""
    return {
        line: re.sub(r"\D", "", found[1] or "")
        for line, pattern in table("lineages").items()
        if (found := re.search(f"(?<![a-z])(?:{pattern}){GENERATION}", name))
    }
