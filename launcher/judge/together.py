"""Judge servers that are to run at once, so that each has devices, ports and memory of its own."""

from collections.abc import Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace as replace_field
from math import ceil, floor

from msgspec.structs import replace

from launcher.core.errors import UsageError
from launcher.core.findings import Finding
from launcher.facts.taken import Companion, beside, claim_of, devices_of, others
from launcher.facts.vacancies import holders_of, pool_of
from launcher.judge import Case, Judgement, Policy, judge, launch_of
from launcher.judge.layouts import layout_overrides

MOST_SERVERS = 64
SHARED_PART = 0.9  # of a device that several servers share; each one's runtime takes some of the rest
CLASHES = ("devices-busy", "port-busy", "name-twice", "memory-together")


def judge_together(cases: Iterable[Case], policy: Policy) -> list[Judgement]:
    """In the cases' order. Each is judged beside those that passed before it."""
    cases = list(cases)
    if len(cases) > MOST_SERVERS:
        raise UsageError(f"one command brings up at most {MOST_SERVERS} servers, and this has {len(cases):,}")
    keeping: AbstractContextManager[object] = nullcontext()
    if policy.deep:
        from launcher.facts.deep.worker import keeping_workers

        keeping = keeping_workers()
    with keeping:
        judged = _in_turn(cases, policy)
        if _lacks_devices(judged) and any(case.spec.parallel.auto for case in cases):
            cases = _on_equal_shares(judged, policy)
            judged = _in_turn(cases, policy)
        clashes = [finding for one in judged for finding in one.findings if _is_clash(finding)]
        if len(cases) < 2 or not clashes:
            return judged
        sharing = _sharing(judged) if _lacks_devices(judged) else ()
        offers = dict.fromkeys(
            [_unlisted(judged) if sharing else (), sharing, *(one.overrides for one in clashes)]
        )
        passing = (words for words in offers if words and _passes(cases, words, policy))
        words = next(passing, ())
    return [
        replace_field(one, findings=tuple(_reworded(found, judged, words, sharing) for found in one.findings))
        for one in judged
    ]


def _in_turn(cases: Sequence[Case], policy: Policy) -> list[Judgement]:
    """Those that name their devices or port choose first."""

    def freedom(number: int) -> int:
        spec = cases[number].spec
        return (spec.serve.port is None) + (not any(name.endswith("VISIBLE_DEVICES") for name in spec.env))

    passed: list[Companion] = []
    judged = {}
    for number in sorted(range(len(cases)), key=freedom):
        with beside(tuple(passed)):
            judged[number] = one = judge(cases[number], policy)
        if one.verdict != "reject":
            passed.append((claim_of(one.launch, _label(one.case)), one.launch))
    return [judged[number] for number in range(len(cases))]


def _label(case: Case) -> str:
    varied = [word for word in case.overrides if word.lstrip("+").partition("=")[0] in case.varied]
    return " ".join(varied) or case.spec.model.name


def _is_clash(finding: Finding) -> bool:
    return finding.code in CLASHES and finding.severity == "error"


def _lacks_devices(judged: Sequence[Judgement]) -> bool:
    return any(_is_clash(found) and found.code == "devices-busy" for one in judged for found in one.findings)


def _on_equal_shares(judged: Sequence[Judgement], policy: Policy) -> list[Case]:
    """Left to itself, the first server with parallel=auto takes every device."""
    choosing = [one for one in judged if one.case.spec.parallel.auto and not one.launch.roles]
    needs, free = _count(judged)
    fixed = sum(needs) - sum(len(devices_of(one.launch)) for one in choosing)
    share = max(1, (free - fixed) // max(1, len(choosing)))

    def settled(case: Case) -> Case:
        spec = replace(case.spec, platform=replace(case.spec.platform, devices=share))
        best = launch_of(replace_field(case, spec=spec), policy.mode).spec
        if best.parallel.auto:  # none fits in its share
            return case
        return case.followed_by(["parallel.auto=false", *layout_overrides(best)[1:]])

    return [settled(one.case) if one in choosing else one.case for one in judged]


def _passes(cases: Sequence[Case], words: tuple[str, ...], policy: Policy) -> bool:
    """Overrides reach every server of the command. A server that would be short of memory is no fix."""
    judged = _in_turn([case.followed_by(words) for case in cases], policy)
    return not any(one.verdict == "reject" or _is_tight(one) for one in judged)


def _is_tight(judgement: Judgement) -> bool:
    memory = judgement.launch.memory
    return bool(judgement.launch.spec.engine.memory_fraction and (memory is None or memory.likely_overflows))


def _count(judged: Sequence[Judgement]) -> tuple[list[int], int]:
    """The devices that each server needs, and those that no running launch holds."""
    launches = [one.launch for one in judged if devices_of(one.launch)]
    pool = {
        name for one in judged for name in pool_of(one.launch, one.case.spec).ids if devices_of(one.launch)
    }
    held = {name for _, names in holders_of(launches[0], list(pool), others(launches[0])) for name in names}
    return [len(devices_of(launch)) for launch in launches], len(pool - held)


def _unlisted(judged: Sequence[Judgement]) -> tuple[str, ...]:
    variables = {one.launch.platform.visible_variable: one.case.spec.env for one in judged}
    return tuple(f"~env.{name}" for name, env in variables.items() if name in env)


def _sharing(judged: Sequence[Judgement]) -> tuple[str, ...]:
    needs, free = _count(judged)
    if not free or sum(needs) <= free:
        return ()
    return (f"engine.memory_fraction={floor(100 * SHARED_PART / ceil(sum(needs) / free)) / 100}",)


def _reworded(
    finding: Finding, judged: Sequence[Judgement], words: tuple[str, ...], sharing: tuple[str, ...]
) -> Finding:
    if not _is_clash(finding):
        return finding
    # The fix that was tried on this server alone gives way to one that was tried on all.
    if finding.overrides != words:
        finding = replace(finding, overrides=words, settings=())
    if finding.code != "devices-busy":
        return finding
    needs, free = _count(judged)
    if sum(needs) > free:
        total = f"the {len(needs)} servers need {' + '.join(map(str, needs))} = {sum(needs)} devices"
        finding = replace(finding, message=f"{total}, with {free} free. For this one, {finding.message}")
    if words and words == sharing:
        return replace(finding, fix="Start fewer, or let them share devices: by the estimates they fit.")
    if words and words == _unlisted(judged):
        return replace(finding, fix="Leave out the list of devices, and each gets free ones.")
    return finding
