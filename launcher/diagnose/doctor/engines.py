"""One interpreter: its packages, whether they belong together, and what they can run here."""

import io
import re
import subprocess
import sys
from collections.abc import Iterator

from msgspec.structs import replace

from launcher.backends import backend_named, backend_names
from launcher.config.compose import config_of, expand
from launcher.config.paths import anchored
from launcher.config.schema import to_spec
from launcher.core.call import cached_for_call
from launcher.core.platforms import PLATFORMS
from launcher.core.releases import line, pip_name, releases
from launcher.core.spec import PlatformName, RunSpec
from launcher.core.tables import CONF
from launcher.core.versions import Installed
from launcher.diagnose.causes import find_causes
from launcher.diagnose.doctor.check import Check
from launcher.diagnose.doctor.machine import cann_version
from launcher.diagnose.doctor.requirements import requirement_checks
from launcher.diagnose.doctor.toolchain import MODULES, toolchain_checks, torch_targets
from launcher.diagnose.events import NETS
from launcher.facts.detect import inventory
from launcher.facts.failures import all_signatures
from launcher.facts.installed import installed_in, survey_of
from launcher.facts.releases import needs
from launcher.judge import Case, Judgement, Policy, judge
from launcher.judge.catalogue import all_rules
from launcher.recipes import recipe_for
from launcher.rules.versions import RELEASES

TRIAL_SECONDS = 120
# It names torch's CUDA targets before the sum, which fails where the first device is not among them.
TRIAL = """import contextlib, {imports}
with contextlib.suppress(Exception):
    print(*torch.cuda.get_arch_list(), flush=True)
(torch.ones(2, device={platform!r}) * 2).cpu()"""
BROKEN_PACKAGES = ("missing-package", "torch-npu-beside-cuda")
POLICY = Policy("run", ignore=("port-busy", "devices-busy"))


@cached_for_call
def presets(platform: PlatformName) -> list[RunSpec]:
    names = sorted(path.stem for path in (CONF / "model").glob("*.yaml"))
    points = expand([f"model={','.join(names)}", f"platform={platform}"], sweep=True)
    return [spec for point in points if (spec := to_spec(config_of(point))).model.path]


def with_python(spec: RunSpec, python: str | None) -> RunSpec:
    return anchored(replace(spec, engine=replace(spec.engine, python=python)))


def engine_checks(platform: PlatformName, python: str | None) -> Iterator[Check]:
    python = with_python(RunSpec(), python).engine.python
    section, installed = python or sys.executable, installed_in(python)
    if installed.problem:
        yield Check(
            section, "python", "error", installed.problem, "Name the bin/python of the engine's environment."
        )
        return
    packages = (f"{pip_name(name)} {release}" for name, release in sorted(installed.packages.items()))
    yield Check(section, "packages", "ok", ", ".join([f"Python {installed.python}", *packages]))
    engines = {name: backend_named(name).packages(RunSpec())[0] for name in sorted(backend_names())}
    backends = [name for name, package in engines.items() if package in installed.packages]
    if not backends:
        fix = "Install launch with the extra [diffusers], or name an engine's interpreter with --python."
        yield Check(section, "engines", "note", "none, so it can only check launches", fix)
        return
    if len(backends) > 1 and "diffusers" in backends and not worker_fits(installed):
        backends.remove("diffusers")  # other engines bring a diffusers of their own, which is no fault
    judged = {backend: judgements(platform, python, backend) for backend in backends}
    problems = list(dict.fromkeys(package_problems(section, judged)))
    problems += surveyed(section, platform, backends)
    if has_cards(platform) and all(one.status != "error" for one in problems):
        problems += trial(section, platform)
    yield from problems
    if all(one.status != "error" for one in problems):
        yield from (runnable(section, backend, found) for backend, found in judged.items() if found)


def has_cards(platform: PlatformName) -> bool:
    return PLATFORMS[platform].has_devices and bool(inventory(platform).cards)


def surveyed(section: str, platform: PlatformName, backends: list[str]) -> Iterator[Check]:
    survey = survey_of(section, MODULES)
    if survey.problem:
        yield Check(section, "requirements", "note", f"not checked, nor the toolchain: {survey.problem}")
        return
    spec = presets(platform)[0]
    engines = [package for name in backends for package in backend_named(name).packages(spec)]
    yield from requirement_checks(section, survey, engines, cuda=platform == "cuda")
    if has_cards(platform):
        yield from toolchain_checks(section, platform, survey)


def worker_fits(installed: Installed) -> bool:
    major, minor = line(max(releases("diffusers")))
    return installed.packages["diffusers"].startswith(f"{major}.{minor}.")


def judgements(platform: PlatformName, python: str | None, backend: str) -> list[Judgement]:
    specs = [spec for spec in presets(platform) if recipe_for(spec.model.family).route(backend, platform)]
    return [judge(Case(with_python(replace(spec, backend=backend), python)), POLICY) for spec in specs]


def package_problems(section: str, judged: dict[str, list[Judgement]]) -> Iterator[Check]:
    """The same rules as for a launch."""
    rules = all_rules()
    for found in filter(None, judged.values()):
        for finding in found[0].findings:
            if rules[finding.code].topic == RELEASES or finding.code in BROKEN_PACKAGES:
                yield Check(section, finding.code, finding.severity, finding.message, finding.fix)
        for one in found:
            for finding in one.findings:
                if finding.code == "optional-package":  # only this model needs it, so nothing is broken
                    detail = f"for {one.case.spec.model.name}, {finding.message}"
                    yield Check(section, finding.code, "note", detail, finding.fix)
        plugin = found[0].launch.versions.stated("vllm_ascend")
        wanted, cann = plugin and needs("vllm_ascend", plugin).get("cann"), cann_version()
        if wanted and cann and cann.split(".")[:2] != str(wanted).split(".")[:2]:
            detail = f"vllm-ascend {plugin} is made for CANN {wanted}, not {cann}"
            yield Check(
                section, "CANN", "warning", detail, f"Install CANN {wanted}, or use the plugin's image."
            )


def trial(section: str, platform: PlatformName) -> Iterator[Check]:
    """Only using the device shows whether this torch, the driver and the chip go together."""
    imports = ", ".join(("torch", *PLATFORMS[platform].packages))
    code = TRIAL.format(imports=imports, platform=platform)
    try:
        done = subprocess.run([section, "-c", code], capture_output=True, timeout=TRIAL_SECONDS)
    except subprocess.TimeoutExpired:
        detail = f"a sum on the first device gave no answer in {TRIAL_SECONDS} s"
        yield Check(section, "torch", "error", detail, "Look in `dmesg` for the driver's complaints.")
        return
    if platform == "cuda":
        yield from torch_targets(
            section, re.findall(r"\b(?:sm|compute)_\w+", done.stdout.decode(errors="replace"))
        )
    yield trial_verdict(section, platform, done)


def trial_verdict(section: str, platform: PlatformName, done: subprocess.CompletedProcess[bytes]) -> Check:
    if done.returncode == 0:
        return Check(section, "torch", "ok", f"computes on {platform}")
    cause = next(iter(find_causes(io.BytesIO(done.stderr))), None)
    if cause is None or cause.code not in {signature.code for signature in all_signatures()}:
        said = cause.message if cause else f"exit status {done.returncode}"
        fix = "Install the build of torch that fits the driver and the device."
        return Check(section, "torch", "error", f"cannot compute on {platform}: {said}", fix)
    busy = cause.code in ("device-out-of-memory", "device-occupied")
    fix = cause.fix.removesuffix(NETS["doctor"]).strip()
    return Check(section, "torch", "warning" if busy else "error", f"{cause.meaning}: {cause.message}", fix)


def runnable(section: str, backend: str, found: list[Judgement]) -> Check:
    """By each model's default layout."""
    passing = [one.case.spec.model.name for one in found if one.verdict != "reject"]
    refused = [
        f"{one.case.spec.model.name} ({one.findings[0].code})" for one in found if one.verdict == "reject"
    ]
    parts = [f"accepts {', '.join(passing)}"] * bool(passing) + [f"refuses {', '.join(refused)}"] * bool(
        refused
    )
    fix = "`launch layouts model=NAME` looks for a layout that fits." if refused else ""
    return Check(section, backend, "ok" if passing else "note", "; ".join(parts), fix)
