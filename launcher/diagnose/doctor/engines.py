"""One interpreter: its packages, whether they belong together, and what they can run here."""

import sys
from collections.abc import Iterator

from msgspec.structs import replace

from launcher.backends import backend_named, backend_names
from launcher.config.compose import config_of, expand
from launcher.config.schema import to_spec
from launcher.core.call import cached_for_call
from launcher.core.platforms import PLATFORMS
from launcher.core.releases import line, pip_name, releases
from launcher.core.site import Site, host_of
from launcher.core.spec import PlatformName, RunSpec
from launcher.core.tables import CONF
from launcher.core.versions import Installed
from launcher.diagnose.doctor.check import Check
from launcher.diagnose.doctor.machine import cann_version
from launcher.diagnose.doctor.requirements import requirement_checks
from launcher.diagnose.doctor.toolchain import MODULES, toolchain_checks
from launcher.diagnose.doctor.trial import trial
from launcher.facts.detect import inventory
from launcher.facts.installed import installed_in, survey_of
from launcher.facts.releases import needs
from launcher.facts.versions import engine_site
from launcher.judge import Case, Judgement, Policy, judge
from launcher.judge.catalogue import all_rules
from launcher.recipes import recipe_for
from launcher.rules.containers import CONTAINERS
from launcher.rules.versions import RELEASES

BROKEN_PACKAGES = ("missing-package", "torch-npu-beside-cuda")
UNREACHABLE = ("ssh-hosts", "ssh-unreachable", "ssh-platform")
POLICY = Policy("run", ignore=("port-busy", "devices-busy"))


@cached_for_call
def presets(platform: PlatformName) -> list[RunSpec]:
    names = sorted(path.stem for path in (CONF / "model").glob("*.yaml"))
    points = expand([f"model={','.join(names)}", f"platform={platform}"], sweep=True)
    return [spec for point in points if (spec := to_spec(config_of(point))).model.path]


def placed(preset: RunSpec, asked: RunSpec) -> RunSpec:
    """With the interpreter, the image and the host that the user asked about."""
    engine = replace(preset.engine, python=asked.engine.python, image=asked.engine.image)
    where = {key: getattr(asked, key) for key in ("container", "scheduler", "cluster", "ssh")}
    return replace(preset, engine=engine, **where)


def title(asked: RunSpec) -> str:
    image, host = asked.engine.image, host_of(asked).host
    python = asked.engine.python or ("python3" if image or host else sys.executable)
    return python + f" in {image}" * bool(image) + f" on {host}" * bool(host)


def obstacles(section: str, asked: RunSpec) -> Iterator[Check]:
    """Why the host or the image cannot be used."""
    rules, found = all_rules(), judge(Case(placed(presets(asked.platform.name)[0], asked)), POLICY).findings
    for one in found:
        if one.severity == "error" and (rules[one.code].topic == CONTAINERS or one.code in UNREACHABLE):
            yield Check(section, one.code, one.severity, one.message, one.fix)


def engine_checks(asked: RunSpec) -> Iterator[Check]:
    """`asked` has at most one host."""
    section, site = title(asked), engine_site(asked, may_contact=True)
    blocked = list(obstacles(section, asked)) if site is None or site.is_far else []
    if blocked or site is None:
        fix = "Run `launch doctor` with scheduler=local on a node that has Docker or Podman."
        yield from blocked or [Check(section, "image", "note", "not checked: only a job can start it", fix)]
        return
    installed = installed_in(asked.engine.python, (), site)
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
    judged = {backend: judgements(asked, backend) for backend in backends}
    problems = list(dict.fromkeys(package_problems(section, judged)))
    problems += surveyed(section, asked, site, backends)
    launch = next((one.launch for found in judged.values() for one in found), None)
    if launch and launch.hardware.detected and all(one.status != "error" for one in problems):
        problems += trial(section, launch)
    yield from problems
    if all(one.status != "error" for one in problems):
        yield from (runnable(section, backend, found) for backend, found in judged.items() if found)


def surveyed(section: str, asked: RunSpec, site: Site, backends: list[str]) -> Iterator[Check]:
    platform, survey = asked.platform.name, survey_of(asked.engine.python, MODULES, site)
    if survey.problem:
        yield Check(section, "requirements", "note", f"not checked, nor the toolchain: {survey.problem}")
        return
    spec = presets(platform)[0]
    engines = [package for name in backends for package in backend_named(name).packages(spec)]
    yield from requirement_checks(section, survey, engines, cuda=platform == "cuda")
    if not PLATFORMS[platform].has_devices:
        return
    if site.is_far:
        yield Check(section, "toolchain", "note", "not checked in an image or on another host")
    elif inventory(platform).cards:
        yield from toolchain_checks(section, platform, survey)


def worker_fits(installed: Installed) -> bool:
    major, minor = line(max(releases("diffusers")))
    return installed.packages["diffusers"].startswith(f"{major}.{minor}.")


def judgements(asked: RunSpec, backend: str) -> list[Judgement]:
    platform = asked.platform.name
    specs = [spec for spec in presets(platform) if recipe_for(spec.model.family).route(backend, platform)]
    return [judge(Case(placed(replace(spec, backend=backend), asked)), POLICY) for spec in specs]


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
        if (
            wanted
            and cann
            and found[0].launch.spec.inherits_env
            and cann.split(".")[:2] != str(wanted).split(".")[:2]
        ):
            detail = f"vllm-ascend {plugin} is made for CANN {wanted}, not {cann}"
            yield Check(
                section, "CANN", "warning", detail, f"Install CANN {wanted}, or use the plugin's image."
            )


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
