"""The releases that a launch will meet: given, installed or assumed."""

from functools import lru_cache

from msgspec import Struct
from msgspec.structs import asdict
from packaging.version import InvalidVersion, Version

from launcher.errors import UsageError
from launcher.facts.installed import Installed, installed_in
from launcher.facts.releases import Known, best_fit, line, releases
from launcher.spec import RunSpec, Versions

# Each is assumed to fit those before it.
ASSUMABLE = ("vllm_omni", "vllm_ascend", "vllm", "xfuser", "diffusers")
# They count wherever they are known, needed by name or not.
COMPANIONS = ("torch", "torch_npu", "transformers", "diffusers")


class EngineVersions(Struct, frozen=True):
    known: dict[str, Version]  # by `versions` key, without any local part
    assumed: frozenset[str] = frozenset()
    missing: tuple[str, ...] = ()  # needed, and not in the interpreter that is about to run
    notes: tuple[str, ...] = ()
    odd: dict[str, str] = {}  # builds whose number says nothing of their age; they are assumed instead
    custom: frozenset[str] = frozenset()  # not as released: a dev build, or one with a local part
    broken: str | None = None  # why the interpreter that is about to run cannot
    unfit: str | None = None  # its build that cannot use the platform

    def stated(self, package: str) -> Version | None:
        """The release where it was given or read, not assumed."""
        return None if package in self.assumed else self.known.get(package)


def pip_name(package: str) -> str:
    return package.replace("_", "-")


def find_versions(spec: RunSpec, packages: tuple[str, ...], here: bool) -> EngineVersions:
    """`here` is true when the run is about to start on this machine."""
    return _find(spec.versions, packages, spec.platform.name, spec.engine.python, here)


@lru_cache(maxsize=256)
def _find(
    versions: Versions, packages: tuple[str, ...], platform: str, python: str | None, here: bool
) -> EngineVersions:
    given = {name: text for name, text in asdict(versions).items() if text}
    for name, text in given.items():
        if _parsed(text) is None:
            raise UsageError(f"versions.{name}={text[:80]} is not a version. Write one such as 0.30.0.")
    installed = installed_in(python) if here or not given.keys() >= set(packages) else Installed()
    unfit = installed.unfit_for(platform, packages[0])
    absent = tuple(name for name in packages if name not in installed.packages)
    lacking = _lacking(installed, packages[0], platform)
    agrees = all(_parsed(installed.packages.get(name, "")) == _parsed(text) for name, text in given.items())
    texts = installed.packages | given if agrees and (here or not (unfit or lacking)) else given
    wanted = {*packages, *COMPANIONS} - (set() if platform == "npu" else {"torch_npu", "vllm_ascend"})
    texts = {name: text for name, text in texts.items() if name in wanted}
    known, odd = _understood(texts)
    assumed = []
    for name in ASSUMABLE:
        if name in packages and name not in known and (release := best_fit(name, packages, known)):
            known[name] = release
            assumed.append(name)
    notes = _newer_notes(known)
    if guessed := [f"{pip_name(name)} {known[name]}" for name in assumed if name not in odd]:
        why = installed.problem or (f"{python} holds {unfit or lacking}" if unfit or lacking else "")
        notes.insert(0, f"assumed {', '.join(guessed)}{f' ({why})' if python and why else ''}")
    return EngineVersions(
        known,
        frozenset(assumed),
        absent if here and not installed.problem else (),
        () if here and (absent or installed.problem) else tuple(notes),
        odd,
        frozenset(name for name, text in texts.items() if "+" in text or "dev" in text),
        installed.problem if here else None,
        unfit if here else None,
    )


def _parsed(text: str) -> Version | None:
    try:
        return Version(Version(text).public) if len(text) < 200 else None
    except InvalidVersion:
        return None


def _lacking(installed: Installed, engine: str, platform: str) -> str | None:
    plugin = "vllm_ascend" if engine.startswith("vllm") else "torch_npu"
    required = (engine, plugin) if platform == "npu" else (engine,)
    return next((f"no {pip_name(name)}" for name in required if name not in installed.packages), None)


def _understood(texts: dict[str, str]) -> tuple[Known, dict[str, str]]:
    """Builds without git tags call themselves 0.1.dev..., and images number the plugin by an old tag."""
    known = {
        name: version
        for name, text in texts.items()
        if (version := _parsed(text)) and line(version) > ((0, 1) if version.is_devrelease else (0, 0))
    }
    vllm = known.get("vllm")
    for name in ("vllm_ascend", "vllm_omni"):
        if vllm and name in known and known[name].is_devrelease and line(known[name]) < line(vllm):
            del known[name]
    return known, {name: text for name, text in texts.items() if name not in known}


def _newer_notes(known: Known) -> list[str]:
    return [
        f"{pip_name(name)} {known[name]} is newer than any release that the rules know, "
        f"so it is judged as {max(releases(name))}"
        for name in ASSUMABLE
        if name in known and line(known[name]) > line(max(releases(name)))
    ]
