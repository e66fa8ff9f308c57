"""A recipe holds what is particular to a model family: which backend runs which layout where."""

from typing import Literal

from msgspec import Struct

from launcher.spec import BackendName, PlatformName


class Route(Struct, frozen=True):
    """One backend on some platforms."""

    backend: BackendName
    platforms: tuple[PlatformName, ...]
    axes: tuple[str, ...]
    evidence: str  # what was run, and what was only checked against source
    lacks: dict[str, str] = {}  # why an axis that one might expect is missing
    serves: bool = False  # it can stay up and answer requests


class Recipe(Struct, frozen=True):
    title: str
    output: Literal["image", "text", "speech"]
    routes: tuple[Route, ...]  # in order of preference
    names: str = "^$"  # a pattern for the family's hub ids and folder names

    def route(self, backend: str, platform: str) -> Route | None:
        return next((r for r in self.routes if r.backend == backend and platform in r.platforms), None)


SOURCE_ONLY = "checked against source"
CONFIG_ONLY = "the engine's parser and config accept the plan; never run"
DIFFUSERS_RUN = "run on cpu with small weights; cuda and npu checked against source"
XDIT_RUN = "run on gloo with small weights and a CPU attention kernel; cuda and npu checked against source"
NO_NPU_PIPEFUSION = "xfuser asserts that PipeFusion is off on NPU"
OMNI_IGNORES = "vLLM-Omni would start with only a warning, and not split the sequence"
OMNI_NO_DP = {
    "dp": "vLLM-Omni's dp ranks would all work on the same request; start one server for each replica"
}
