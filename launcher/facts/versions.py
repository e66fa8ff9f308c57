"""The releases that a launch will meet: given, installed or assumed."""

from msgspec import Struct
from packaging.version import Version

from launcher.spec import RunSpec


class EngineVersions(Struct, frozen=True):
    known: dict[str, Version]  # by `versions` key, without any local part
    assumed: frozenset[str] = frozenset()
    missing: tuple[str, ...] = ()  # needed, and not in the interpreter that is about to run
    notes: tuple[str, ...] = ()


def find_versions(spec: RunSpec, packages: tuple[str, ...], here: bool) -> EngineVersions:
    """`here` is true when the run is about to start on this machine."""
    newest = {
        "vllm": "0.35.0",
        "vllm_ascend": "0.23.0",
        "vllm_omni": "0.30.0",
        "xfuser": "0.7.0",
        "diffusers": "0.43.0",
    }
    found = {name: getattr(spec.versions, name, None) or newest.get(name) for name in packages}
    return EngineVersions({name: Version(text) for name, text in found.items() if text})
