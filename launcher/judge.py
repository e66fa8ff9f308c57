"""Run the rules on a launch, and try out each fix before it is offered."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from msgspec.structs import replace

from launcher.backends import backend_named
from launcher.command import Written
from launcher.config.aliases import with_changes
from launcher.config.compose import Point, config_of
from launcher.config.edit import value_at
from launcher.config.overrides import override_text, value_text
from launcher.config.schema import Config, to_config, to_spec
from launcher.errors import UsageError
from launcher.findings import Changes, Finding, Problem, Verdict, verdict
from launcher.launch import Launch, Mode
from launcher.resolve import resolve
from launcher.rules import rules_for
from launcher.spec import RunSpec

MAX_TRIED_OPTIONS = 8
# A rehearsal should take seconds, so its request is small unless an override says otherwise.
REHEARSAL = {"image.height": 256, "image.width": 256, "image.steps": 4, "text.max_tokens": 16}
SEVERITY_ORDER = ("error", "warning", "note")


@dataclass(frozen=True)
class Policy:
    mode: Mode = "dry-run"
    ignore: tuple[str, ...] = ()
    strict: bool = False


@dataclass(frozen=True)
class Case:
    """What is put before the judge."""

    spec: RunSpec
    overrides: list[str] = field(default_factory=list)
    written: Written | None = None


@dataclass(frozen=True)
class Judgement:
    case: Case
    launch: Launch
    findings: tuple[Finding, ...]
    verdict: Verdict


def case_for(point: Point, request: Config) -> Case:
    """`request` holds what came in beside the overrides, such as the prompts."""
    config = config_of(point) | request
    if config.get("rehearse"):
        config = with_changes(config, {k: v for k, v in REHEARSAL.items() if k not in point.changes})
    return Case(to_spec(config), point.overrides)


def problems(launch: Launch) -> Iterator[tuple[str, Problem]]:
    """Every rule's reports, by code, with no fix tried."""
    incomplete = launch.written is not None and not launch.written.complete
    for rule in rules_for(launch):
        for problem in rule.check(launch):
            unsure = incomplete or _unread_variable_may_mend(launch, problem)
            if unsure and problem.severity == "error" and rule.topic not in ("flags", "assumptions"):
                message = f"{problem.message} (unless the part of the command that was not read changes this)"
                problem = replace(problem, severity="warning", message=message)
            yield rule.code, problem


def _unread_variable_may_mend(launch: Launch, problem: Problem) -> bool:
    return any(
        key.startswith("env.") and value is not None and launch.may_set(key.removeprefix("env."))
        for changes in problem.options
        for key, value in changes.items()
    )


def launch_of(case: Case, mode: Mode) -> Launch:
    if case.spec.parallel.auto:
        from launcher.layouts import resolve_auto

        return resolve_auto(case.spec, mode)
    return resolve(case.spec, mode, case.written)


def judge(case: Case, policy: Policy) -> Judgement:
    launch = launch_of(case, policy.mode)
    found = list(problems(launch))
    errors = {code for code, problem in found if problem.severity == "error"}
    findings = []
    for code, problem in found:
        if code in policy.ignore and problem.severity != "note":
            findings.append(Finding(code, "note", f"ignored {problem.severity}: {problem.message}"))
        else:
            changes = _best_option(case, policy.mode, code, problem, errors)
            findings.append(_finding(case, launch, code, problem, changes))
    findings.sort(key=lambda finding: SEVERITY_ORDER.index(finding.severity))
    return Judgement(case, launch, tuple(findings), verdict(findings, policy.strict))


def _best_option(case: Case, mode: Mode, code: str, problem: Problem, errors: set[str]) -> Changes:
    """Of the options that clear the finding, the one that adds and then leaves the fewest errors."""
    cleared = []
    for changes in problem.options[:MAX_TRIED_OPTIONS]:
        try:
            spec = to_spec(with_changes(to_config(case.spec), changes))
            left = [(c, p.severity) for c, p in problems(launch_of(Case(spec, [], case.written), mode))]
        except UsageError:
            continue
        if not any(c == code and severity != "note" for c, severity in left):
            remaining = {c for c, severity in left if severity == "error"}
            if not remaining:
                return changes
            cleared.append(((len(remaining - errors), len(remaining)), changes))
    return min(cleared, key=lambda pair: pair[0])[1] if cleared else {}


def _finding(case: Case, launch: Launch, code: str, problem: Problem, changes: Changes) -> Finding:
    overrides = tuple(override_text(key, value) for key, value in changes.items())
    if not changes:
        return Finding(code, problem.severity, problem.message, problem.fix)
    if case.written:
        spelt = "; ".join(_in_flags(launch, key, value) for key, value in changes.items())
        return Finding(code, problem.severity, problem.message, f"{problem.fix} Try: {spelt}", overrides)
    config = to_config(launch.spec)
    settings = tuple(
        f"{key}={value_text(old)} ({_origin(key, case.overrides)})"
        for key in changes
        if (old := value_at(config, key)) not in (None, value_at(to_config(RunSpec()), key))
    )
    return Finding(code, problem.severity, problem.message, problem.fix, overrides, settings)


def _in_flags(launch: Launch, key: str, value: object) -> str:
    group, _, name = key.partition(".")
    if spelt := backend_named(launch.backend).spell(key, value):
        return spelt
    if group == "env":
        return f"unset {name}" if value is None else f"export {name}={value}"
    if group == "versions":
        return f"install {name.replace('_', '-')}=={value}"
    return override_text(key, value)


def _origin(key: str, overrides: list[str]) -> str:
    given = {word.lstrip("+").partition("=")[0]: word for word in overrides}
    return "command line" if key in given else given.get(key.partition(".")[0], "config")
