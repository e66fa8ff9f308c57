"""Rank the layouts that pass on the hardware, and choose one for `parallel=auto`."""

from collections.abc import Sequence
from dataclasses import dataclass
from dataclasses import replace as replace_launch

from msgspec.structs import replace

from launcher.config.overrides import override_text
from launcher.errors import UsageError
from launcher.findings import Finding, verdict
from launcher.judge import SEVERITY_ORDER, Case, Judgement, Policy
from launcher.launch import Launch, Mode
from launcher.layouts.reasons import reason
from launcher.layouts.search import Trial, on_one_device, trials_by_size, usable
from launcher.resolve import resolve
from launcher.spec import Parallel, RunSpec


@dataclass(frozen=True)
class Ranked:
    judgement: Judgement  # its case has the overrides that give this layout
    latency: float  # estimated, as a multiple of the lowest
    throughput: float  # estimated, as a share of the highest
    reason: str


def ranked(spec: RunSpec, policy: Policy, overrides: Sequence[str] = ()) -> list[Ranked]:
    """Best first. `overrides` are those that gave the spec."""
    base = on_one_device(spec, policy.mode)
    if base.memory is None:
        raise UsageError(f"cannot rank layouts: {_why_unknown(base)}")
    passing: list[tuple[Trial, Judgement]] = []
    for trials in trials_by_size(spec, base):
        judged = [(trial, _judgement(trial, policy, overrides)) for trial in trials if not trial.overflows]
        if passing := [(trial, judgement) for trial, judgement in judged if judgement.verdict != "reject"]:
            break
    passing.sort(key=lambda pair: pair[0].order)
    fastest = min((trial.cost.seconds for trial, _ in passing), default=1)
    busiest = max((trial.cost.rate for trial, _ in passing), default=1)
    return [
        Ranked(judgement, trial.cost.seconds / fastest, trial.cost.rate / busiest, reason(trial.launch))
        for trial, judgement in passing
    ]


def resolve_auto(spec: RunSpec, mode: Mode) -> Launch:
    """The best layout. Where none fits, `parallel.auto` stays on, and a rule refuses for it."""
    base = on_one_device(spec, mode)
    if base.memory is None:
        usual = resolve(replace(spec, parallel=spec.model.layout), mode)
        return usual.deciding(
            f"parallel=auto takes the model's usual {usual.parallel.label}: {_why_unknown(base)}"
        )
    if trials := usable(spec, base):
        best = min(trials, key=lambda trial: trial.order).launch
        goal = spec.parallel.goal
        return best.deciding(
            f"parallel=auto takes {best.parallel.label}, by estimated {goal}: {reason(best)}"
        )
    tried = [trial.launch for trials in trials_by_size(spec, base) for trial in trials]
    if not tried:  # the degrees that were set, or the platform, allow none: their own rules say why
        return resolve(replace(spec, parallel=replace(spec.parallel, auto=False)), mode)
    closest = min(tried, key=lambda launch: launch.memory.total_gib if launch.memory else 0)
    return replace_launch(
        closest, spec=replace(closest.spec, parallel=replace(closest.parallel, auto=True)), asked=spec
    )


def layout_overrides(parallel: Parallel) -> list[str]:
    return ["parallel=single", *(override_text(f"parallel.{axis}", n) for axis, n in parallel.used.items())]


def _why_unknown(base: Launch) -> str:
    return base.model.problem or next(iter(base.model.notes), "the model's size is not known")


def _judgement(trial: Trial, policy: Policy, overrides: Sequence[str]) -> Judgement:
    """As the judge gives it, but with no fix tried out: that would cost more than the search."""
    findings = [
        Finding(code, "note", f"ignored {problem.severity}: {problem.message}")
        if code in policy.ignore and problem.severity != "note"
        else Finding(code, problem.severity, problem.message, problem.fix)
        for code, problem in trial.found
    ]
    findings.sort(key=lambda finding: SEVERITY_ORDER.index(finding.severity))
    kept = [word for word in overrides if not word.startswith("parallel") or word.startswith("parallel.goal")]
    case = Case(trial.spec, kept + layout_overrides(trial.spec.parallel))
    return Judgement(case, trial.launch, tuple(findings), verdict(findings, policy.strict))
