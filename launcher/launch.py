"""A launch: the settled spec with the facts that rules and backends need."""

from __future__ import annotations

import re
import sys
from dataclasses import dataclass, replace
from functools import cache, cached_property
from operator import eq, ge, gt, le, lt
from typing import TYPE_CHECKING, Any, Literal

from packaging.version import Version

from launcher.command import ANY_VARIABLE

if TYPE_CHECKING:
    from launcher.command import Written
    from launcher.facts.hardware import Hardware
    from launcher.facts.shape import DiffusionShape, LanguageShape, ModelFacts
    from launcher.facts.versions import EngineVersions
    from launcher.memory import Memory
    from launcher.recipes.base import Recipe
    from launcher.spec import BackendName, Parallel, PlatformName, RunSpec

Mode = Literal["run", "dry-run", "check"]
COMPARISONS = {">=": ge, ">": gt, "<=": le, "<": lt, "==": eq}


@dataclass(frozen=True)
class Launch:
    spec: RunSpec
    mode: Mode
    backend: BackendName
    recipe: Recipe
    hardware: Hardware
    versions: EngineVersions
    model: ModelFacts
    written: Written | None = None  # set for a pasted command
    decisions: tuple[str, ...] = ()  # what the plan chose where the user did not
    asked: RunSpec | None = None  # the unsettled spec, where parallel=auto found no layout

    @property
    def platform(self) -> PlatformName:
        return self.spec.platform.name

    @property
    def parallel(self) -> Parallel:
        return self.spec.parallel

    @property
    def args(self) -> dict[str, Any]:
        return self.spec.engine.args

    @property
    def python(self) -> str:
        return self.spec.engine.python or sys.executable

    @property
    def language(self) -> LanguageShape | None:
        return self.model.language

    @property
    def diffusion(self) -> DiffusionShape | None:
        return self.model.diffusion

    @property
    def devices_needed(self) -> int:
        """Over all nodes. Stages name their devices; everything else takes one per rank."""
        named = [device for stage in self.spec.stages.values() for device in stage.devices or ()]
        return max(named) + 1 if named else self.parallel.world

    @cached_property
    def memory(self) -> Memory | None:
        from launcher.memory import estimate

        return estimate(self)

    def runs(self, span: str) -> bool:
        """Whether the launch uses a release in a span such as "vllm>=0.11.1,<0.13"."""
        package, bounds = parse_span(span)
        version = self.versions.known.get(package)
        return version is not None and all(COMPARISONS[sign](version, edge) for sign, edge in bounds)

    def may_set(self, variable: str) -> bool:
        """Whether a pasted script may give the variable a value that could not be read."""
        unknown = self.written.unknown_env if self.written else ()
        return variable not in self.spec.env and (variable in unknown or ANY_VARIABLE in unknown)

    def deciding(self, reason: str, spec: RunSpec | None = None) -> Launch:
        """This launch with a changed spec, and the note that announces the change."""
        return replace(self, spec=spec or self.spec, decisions=(*self.decisions, reason))


@cache
def parse_span(span: str) -> tuple[str, list[tuple[str, Version]]]:
    """Plain ordering, unlike pip's: 0.13.0rc1 is below 0.13, so name the rc where it matters."""
    package = re.split(r"[<>=]", span)[0].strip()
    return package, [(sign, Version(edge)) for sign, edge in re.findall(r"([<>=]=?)\s*([\w.]+)", span)]
