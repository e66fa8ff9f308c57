"""The releases that a launch will meet."""

import msgspec
from msgspec import Struct
from packaging.version import Version


class Installed(msgspec.Struct, frozen=True):
    python: str = ""  # its version
    packages: dict[str, str] = {}  # versions as written, with any local part, by import name
    modules: tuple[str, ...] = ()  # optional ones that it can import, though they have no metadata
    torch_build: str | None = None  # cuda, rocm or cpu
    problem: str | None = None  # why the interpreter could not be asked

    def unfit_for(self, platform: str, engine: str) -> str | None:
        """The build that keeps this interpreter's engine off the platform, in words."""
        vllm = self.packages.get("vllm", "") if engine.startswith("vllm") else ""
        if platform == "cuda" and vllm.endswith(("+cpu", ".cpu", "+empty", ".empty")):
            return f"vllm {vllm}, which has no CUDA kernels"
        if platform == "cuda" and self.torch_build == "cpu":
            return f"torch {self.packages['torch']}, a CPU-only build"
        return None


class EngineVersions(Struct, frozen=True):
    known: dict[str, Version]  # by `versions` key, without any local part
    assumed: frozenset[str] = frozenset()
    missing: tuple[str, ...] = ()  # needed, and not in the interpreter that is about to run
    notes: tuple[str, ...] = ()
    odd: dict[str, str] = {}  # builds whose number says nothing of their age; they are assumed instead
    custom: frozenset[str] = frozenset()  # not as released: a dev build, or one with a local part
    broken: str | None = None  # why the interpreter that is about to run cannot
    unfit: str | None = None  # its build that cannot use the platform
    installed: Installed | None = None  # the interpreter's packages, where they are the ones that will run
    contradicted: dict[str, str] = {}  # stated releases that the interpreter or the image does not hold
    gpu_torch: str | None = None  # torch's version as written, where it is a CUDA or ROCm build
    doubt: str | None = None  # why the interpreter of a Slurm job looks unusable from here

    @property
    def not_assumed(self) -> dict[str, Version]:
        return {name: version for name, version in self.known.items() if name not in self.assumed}

    def stated(self, package: str) -> Version | None:
        """The release where it was given or read, not assumed."""
        return None if package in self.assumed else self.known.get(package)
