"""A recipe holds what is particular to a model family: which backend runs which layout where."""

from typing import Literal

from msgspec import Struct

from launcher.core.spec import PlatformName


class Route(Struct, frozen=True, forbid_unknown_fields=True):
    """One backend on some platforms."""

    backend: str
    platforms: tuple[PlatformName, ...]
    axes: tuple[str, ...]
    evidence: str  # what was run, and what was only checked against source
    lacks: dict[str, str] = {}  # why an axis that one might expect is missing
    serves: bool = False  # it can stay up and answer requests


class Recipe(Struct, frozen=True, forbid_unknown_fields=True):
    title: str
    output: Literal["image", "text", "speech"]
    routes: tuple[Route, ...]  # in order of preference
    names: str = "^$"  # a pattern for the family's hub ids and folder names

    def route(self, backend: str, platform: str) -> Route | None:
        return next((r for r in self.routes if r.backend == backend and platform in r.platforms), None)
